//! Relays a reply as it comes and reads its usage on the side.
//!
//! All of it happens while the client's connection polls the body. Only when the client has hung up, or has stopped
//! reading, does a background task read the rest. A self-hosted model's answer is cancelled instead.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame};
use outlay_dialects::{Ending, Framing, Meter, Relay};
use tokio::time::Sleep;

use super::{
    settle::{Flight, Stop},
    tether::Tether,
};
use crate::{secret::Redactor, transport::Exchange};

/// A host that ends just past the limit is left to report its usage.
const TOKENS_TOLERATED_PAST_LIMIT: u64 = 64;
/// How long a client that is behind has to read what arrived before an answer broke off.
const TIME_TO_FLUSH: Duration = Duration::from_millis(250);

/// The error that aborts a client's connection. After a clean close, most clients take half an answer for a whole one.
#[derive(Debug, thiserror::Error)]
#[error("the provider's answer broke off")]
pub struct BrokenOff;

/// The body of a successful reply.
pub struct Metered {
    /// `None` once the call is settled.
    source: Option<Box<Source>>,
    unsent: <Relay as IntoIterator>::IntoIter,
    /// Set if the answer broke off. The server writes out what it has while a body is pending, and drops it when a
    /// body fails.
    abort_after: Option<Pin<Box<Sleep>>>,
    pub(super) tether: Tether,
}

struct Source {
    exchange: Exchange,
    redactor: Redactor,
    meter: Meter,
    framing: Framing,
    flight: Flight,
}

impl Metered {
    pub(crate) fn new(exchange: Exchange, meter: Meter, framing: Framing, flight: Flight) -> Self {
        let source = Some(Box::new(Source { exchange, redactor: Redactor::default(), meter, framing, flight }));
        Self { source, unsent: Relay::new().into_iter(), abort_after: None, tether: Tether::default() }
    }
}

impl Body for Metered {
    type Data = Bytes;
    type Error = BrokenOff;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BrokenOff>>> {
        loop {
            if let Some(piece) = self.unsent.next() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
            if self.tether.poll_ended(context).is_ready() {
                return Poll::Ready(Some(Err(BrokenOff)));
            }
            let Some(source) = &mut self.source else { break };
            let (mut pieces, stop) = ready!(source.poll_burst(context));
            // The call is settled before the client is given its last bytes.
            if let Some((stop, source)) = stop.and_then(|stop| Some((stop, self.source.take()?))) {
                let is_whole = source.settle(stop, &mut pieces);
                self.abort_after = (!is_whole).then(|| Box::pin(tokio::time::sleep(TIME_TO_FLUSH)));
                self.tether.release();
            }
            self.unsent = pieces.into_iter();
        }
        match &mut self.abort_after {
            None => Poll::Ready(None),
            Some(pause) => pause.as_mut().poll(context).map(|()| Some(Err(BrokenOff))),
        }
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        let Some(mut source) = self.source.take().filter(|_| !std::thread::panicking()) else { return };
        if source.flight.held_time().is_some() {
            source.settle(Stop::Cancelled, &mut Relay::new());
            return;
        }
        Arc::clone(&source.flight.gateway).background.spawn(async move {
            loop {
                if let (mut unread, Some(stop)) = poll_fn(|context| source.poll_burst(context)).await {
                    return source.settle(stop, &mut unread);
                }
            }
        });
    }
}

impl Source {
    /// Meters all that has arrived, without waiting for more. Also says why nothing will follow, if so.
    fn poll_burst(&mut self, context: &mut Context<'_>) -> Poll<(Relay, Option<Stop>)> {
        let burst = match ready!(self.exchange.poll_bytes(context)) {
            Ok(burst) => burst,
            Err(broken) => return Poll::Ready((Relay::new(), Some(Stop::Broken(broken)))),
        };
        let has_ended = self.exchange.has_ended();
        let pieces = self.meter.feed(self.redactor.pass(self.flight.upstream().key.as_ref(), burst, has_ended));
        let allowed = self.flight.held_output_tokens().saturating_add(TOKENS_TOLERATED_PAST_LIMIT);
        let stop = if has_ended {
            Some(Stop::Ended)
        } else {
            (self.meter.output_tokens_at_least() > allowed).then_some(Stop::Cut)
        };
        Poll::Ready((pieces, stop))
    }

    /// Returns whether the answer is whole.
    fn settle(self, stop: Stop, pieces: &mut Relay) -> bool {
        let Self { exchange, meter, framing, flight, .. } = self;
        drop(exchange);
        let tokens_seen = meter.output_tokens_at_least();
        let (reading, is_whole) = if matches!(stop, Stop::Ended) {
            let (last, reading) = meter.finish();
            pieces.extend(last);
            // JSON that stops early shows it by itself.
            let is_whole = framing == Framing::Json || reading.ending != Ending::Unfinished || reading.usage.is_some();
            (reading, is_whole)
        } else {
            (meter.abort(), false)
        };
        flight.settle_answer(reading, &stop, tokens_seen);
        is_whole
    }
}
