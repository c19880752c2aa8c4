//! The one place where a paid call leaves. It takes the hold by value, so no route can skip the hold.

use std::{
    fmt::Display,
    future::poll_fn,
    io::Write,
    pin::pin,
    sync::Arc,
    task::{Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::Either;
use outlay_core::{Call, Target};
use outlay_dialects::{Failure, Framing, MAX_ERROR_BYTES, Meter, Reading};
use outlay_store::Held;
use tokio_util::sync::CancellationToken;

use super::{
    bound::Plan,
    meter::Metered,
    settle::{Flight, Stop},
    tether::Tether,
};
use crate::{
    ProviderKey, Reply,
    call::Inbound,
    headers,
    refusal::Refusal,
    transport::{Broken, Exchange, Head},
    upstream::Upstream,
    whole,
};

/// Once this has been polled, the call is settled whether or not its client stays. A paid provider's answer is read to
/// its end, while a self-hosted model's is cancelled.
pub async fn send(inbound: Inbound<'_>, plan: Box<Plan>, mut held: Held) -> Response<Reply> {
    let Inbound { gateway, route, head, share, body, .. } = inbound;
    let Plan { inspection, quote, is_renamed, .. } = *plan;
    let (call, upstream, dialect) = (Arc::clone(held.call()), Arc::clone(&quote.upstream), route.dialect);
    let request = {
        let edited = inspection.edit(&body, &quote.worst, call.output_limit, None);
        upstream.request(&route.to_model(&inspection.model), head, &edited.parts)
    };
    let strips_usage = !inspection.wants_usage;
    let sets_output_limit = inspection.description.output_limit.unwrap_or(0) != call.output_limit;
    held.mark_sent();
    let tether = Tether::new(&gateway.store, &mut held);
    let mut flight = Flight::new(Arc::clone(gateway), share, held, quote, inspection.in_thread);
    // A large body is freed as soon as it is written, and not when the answer comes.
    drop((body, inspection));

    let client_left = flight.held_time().map(|_| CancellationToken::new());
    let _cancels_when_dropped = client_left.clone().map(CancellationToken::drop_guard);

    let exchange = async move {
        let sent = upstream.pool.send_within(request, flight.held_time().unwrap_or(Duration::MAX));
        let sent = match &client_left {
            Some(client_left) => Box::pin(client_left.run_until_cancelled(sent)).await,
            None => Some(sent.await),
        };
        let (head, exchange) = match sent {
            Some(Ok(reply)) => reply,
            Some(Err(broken)) => return Err(flight.settle_broken(&broken)),
            None => {
                flight.settle_answer(Reading::default(), &Stop::Cancelled, 0);
                return Err(Refusal::lasting("cancelled", "The call was cancelled."));
            }
        };
        flight.note_status(head.status);
        if !head.status.is_success() {
            let body = Box::pin(read_whole(&upstream, exchange, MAX_ERROR_BYTES)).await.unwrap_or_default();
            flight.settle_failure(Failure::classify(upstream.provider(), head.status, &body));
            return relay_whole(&upstream, head, body);
        }
        let framing = Framing::of(head.headers.get(header::CONTENT_TYPE).map_or(b"", HeaderValue::as_bytes));
        let body = Metered::new(exchange, Meter::new(dialect, framing, strips_usage), framing, flight);
        Ok(relay_head(&upstream, head, Either::Right(body)))
    };
    let reply = while_tethered(gateway.background.see_through(exchange), tether).await;
    let mut reply = reply.unwrap_or_else(|refusal| whole(refusal.render(dialect)));
    disclose(&call, sets_output_limit, reply.headers_mut());
    if is_renamed {
        disclose_model(&call.target, reply.headers_mut());
    }
    reply
}

/// Waits for the head of the reply, unless the call's task ends first. A body still to come takes the tether on.
async fn while_tethered(
    reply: impl Future<Output = Result<Response<Reply>, Refusal>>,
    mut tether: Tether,
) -> Result<Response<Reply>, Refusal> {
    let mut reply = pin!(reply);
    poll_fn(|context| {
        let Poll::Ready(mut reply) = reply.as_mut().poll(context) else {
            return Poll::Ready(Err(ready!(tether.poll_ended(context))));
        };
        match reply.as_mut().map(Response::body_mut) {
            Ok(Either::Right(body)) => body.tether = std::mem::take(&mut tether),
            _ => tether.release(),
        }
        Poll::Ready(reply)
    })
    .await
}

pub async fn read_whole(upstream: &Upstream, exchange: Exchange, max_bytes: usize) -> Result<Bytes, Broken> {
    Ok(ProviderKey::redact(upstream.key.as_ref(), exchange.read_up_to(max_bytes).await?.into()))
}

/// Passes on a reply that needs no metering.
pub fn relay_whole(upstream: &Upstream, head: Head, body: Bytes) -> Result<Response<Reply>, Refusal> {
    if head.status == StatusCode::UNAUTHORIZED {
        tracing::warn!("the upstream {} does not accept its key", upstream.name);
    }
    if head.status.is_redirection() || head.status.is_informational() {
        tracing::warn!("the upstream {} answered {}; check its base_url", upstream.name, head.status);
        let message = "The provider answered with a redirect, which Outlay never follows.";
        return Err(Refusal::with_status(StatusCode::BAD_GATEWAY, "upstream_redirect", message));
    }
    Ok(relay_head(upstream, head, Either::Left(body.into())))
}

fn relay_head(upstream: &Upstream, head: Head, body: Reply) -> Response<Reply> {
    let mut reply = Response::new(body);
    *reply.status_mut() = head.status;
    *reply.headers_mut() = head.headers;
    upstream.key.iter().for_each(|key| headers::redact(reply.headers_mut(), key));
    reply
}

fn disclose(call: &Call, sets_output_limit: bool, headers: &mut HeaderMap) {
    headers.insert(headers::CALL_ID, header_value(call.id));
    headers.insert(headers::HELD_USD, header_value(call.held.usd));
    if sets_output_limit {
        headers.insert(headers::OUTPUT_LIMIT, call.output_limit.into());
    }
}

fn disclose_model(target: &Target, headers: &mut HeaderMap) {
    let names = [(headers::MODEL, Some(&target.model)), (headers::DOWNGRADED_FROM, target.downgraded_from.as_ref())];
    headers.extend(names.into_iter().filter_map(|(header, model)| Some((header, HeaderValue::from_str(model?).ok()?))));
}

fn header_value(figure: impl Display) -> HeaderValue {
    let mut text = std::io::Cursor::new([0; 32]);
    write!(text, "{figure}").expect("ids and amounts are short");
    HeaderValue::from_bytes(&text.get_ref()[..text.position() as usize]).expect("ids and amounts are ASCII")
}
