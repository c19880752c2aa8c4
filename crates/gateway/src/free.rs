//! Model lists and token counts. They cost nothing, so they take no hold and work on a spent budget.

use std::sync::Arc;

use http::Response;

use crate::{
    MIB, Reply,
    call::Inbound,
    refusal::Refusal,
    route::Action,
    stage::{
        inspect::inspect,
        routing::Choice,
        send::{read_whole, relay_whole},
        stored,
    },
};

/// OpenRouter's list of models is the longest, at about a megabyte.
const MAX_REPLY_BYTES: usize = 8 * MIB;

pub async fn serve(mut call: Inbound<'_>) -> Result<Response<Reply>, Refusal> {
    call.share.free_routes.take(1.0, "model lists and token counts")?;
    while !call.gateway.store.is_current(&call.caller).await? {
        call.authenticate_again().await?;
    }
    let (upstreams, rules) = (&call.gateway.upstreams, call.caller.chain.rules());
    call.caller.check_may_call()?;
    if call.caller.task.is_some() {
        let caller = Arc::clone(&call.caller);
        call.gateway.store.transact(move |tx| tx.check_task_alive(&caller)).await??;
    }
    let (upstream, request) = if call.route.action == Action::CountTokens {
        let mut inspection = inspect(&call).await?;
        let Choice { upstream, target, .. } = Choice::asked_for(&call, &mut inspection)?;
        rules.check_model(&target)?;
        stored::recall(&call, &inspection, upstream).await?;
        let body = inspection.edit_for_counting(&call.body, None).parts;
        (upstream, upstream.request(&call.route.to_model(&inspection.model), call.head, &body))
    } else {
        let upstream = upstreams.first_for(call.route)?;
        (upstream, upstream.request(call.route, call.head, &[]))
    };
    let (head, exchange) = upstream.pool.send(request).await.map_err(|broken| Refusal::from(&broken))?;
    let body = read_whole(upstream, exchange, MAX_REPLY_BYTES).await.map_err(|broken| Refusal::from(&broken))?;
    relay_whole(upstream, head, body)
}
