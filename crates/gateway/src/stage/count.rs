//! Counts a call's input when the quick bound is in the way: with the local tokenizer, or else at the provider.

use std::{slice, sync::Arc, time::Duration};

use outlay_dialects::{CountRequest, Counting};
use outlay_pricing::Count;
use smol_str::SmolStr;

use super::bound::Plan;
use crate::{MIB, call::Inbound, refusal::Refusal, upstream::Upstream};

const COUNT_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(2);
const MAX_REPLY_BYTES: usize = 64 * 1024;
/// A local count of this much takes about as much of a tenant's share as one at the provider.
const BYTES_WORTH_A_CALL: f32 = MIB as f32;

/// A call's count, kept in case a change of policy sends the call through the stages again. It holds as long as the
/// model is the same, and the policy removes the same tools.
#[derive(Default)]
pub struct Counted(Option<(Count, SmolStr, Vec<SmolStr>)>);

/// Tightens the plan's bound. Every failure is a passing refusal.
pub async fn count(call: &Inbound<'_>, plan: &mut Plan, counted: &mut Counted) -> Result<(), Refusal> {
    let removed_tools = &plan.inspection.removed_tools;
    let count = match &counted.0 {
        Some((count, model, removed)) if *model == plan.target.model && removed == removed_tools => *count,
        _ => make(call, plan).await?,
    };
    counted.0 = Some((count, plan.target.model.clone(), removed_tools.clone()));
    plan.tighten(count)
}

async fn make(call: &Inbound<'_>, plan: &Plan) -> Result<Count, Refusal> {
    const WORK: &str = "calls had to be counted";
    call.share.counting.take(call.body.len() as f32 / BYTES_WORTH_A_CALL, WORK)?;
    let (inspection, body, model) = (plan.inspection.clone(), call.body.clone(), Arc::clone(plan.quote.model()));
    let gateway = Arc::clone(call.gateway);
    let counted_here = call.share.offload(move || {
        Some(match inspection.counting(&body, &model, &inspection.model)? {
            Counting::Local(text) => Ok(text.run(&gateway.counter)),
            Counting::Remote(request) => Err(request),
        })
    });
    let count = match counted_here.await {
        Some(Ok(count)) => Ok(count),
        Some(Err(request)) => {
            call.share.counting.take(1.0, WORK)?;
            let asked = tokio::time::timeout(COUNT_TIMEOUT, ask(call, &plan.quote.upstream, &request));
            asked.await.unwrap_or_else(|_| Err("the provider did not answer in time".into()))
        }
        None => Err("there is no way to count it".into()),
    };
    count.map_err(|why| {
        let message = format!("This call fits only if its input is counted, and counting failed: {why}.");
        Refusal::passing("count_failed", message, RETRY_AFTER_FAILURE)
    })
}

async fn ask(call: &Inbound<'_>, upstream: &Upstream, request: &CountRequest) -> Result<Count, String> {
    let outbound = upstream.own_request(&request.path, &call.head.headers, slice::from_ref(&request.body));
    let sent = upstream.pool.send(outbound.ok_or("the model's name does not fit in a path")?).await;
    let (head, exchange) = sent.map_err(|_| "the provider cannot be reached")?;
    let reply = exchange.read_up_to(MAX_REPLY_BYTES).await.map_err(|_| "the provider's answer broke off")?;
    let count = head.status.is_success().then(|| request.read(&reply)).flatten();
    count.ok_or_else(|| format!("the provider answered {} with no count", head.status))
}
