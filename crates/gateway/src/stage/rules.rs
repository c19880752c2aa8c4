//! The rules of the caller's whole chain on which model a call may use, and what input.

use std::time::{Duration, SystemTime};

use outlay_core::{Quota, Unit, ledger::Verdict};
use outlay_dialects::Inspection;
use outlay_pricing::Model;

use super::{
    bound::Plan,
    count::{Counted, count},
    inspect::options,
    routing::Choice,
};
use crate::{call::Inbound, refusal::Refusal};

pub fn check_media(call: &Inbound<'_>, inspection: &Inspection) -> Result<(), Refusal> {
    Ok(call.caller.chain.rules().check_media(has_media(inspection), &call.caller.payer.path)?)
}

pub fn has_media(inspection: &Inspection) -> bool {
    let call_has = &inspection.description;
    inspection.has_media || call_has.audio_input || call_has.output.audio || call_has.output.image
}

pub fn check_model(call: &Inbound<'_>, inspection: &Inspection, choice: &Choice<'_>) -> Result<(), Refusal> {
    call.caller.chain.rules().check_model(&choice.target)?;
    inspection.check(choice.model, options(&call.caller))?;
    check_bounded(call, choice.model)
}

/// Limits on dollars, the default cap among them, count nothing of a self-hosted model without a price.
fn check_bounded(call: &Inbound<'_>, model: &Model) -> Result<(), Refusal> {
    if model.gpu.is_none() || model.costs_money(SystemTime::now().into()) {
        return Ok(());
    }
    let bounds =
        |quota: &Quota| matches!(quota.limit.unit, Unit::GpuMillis | Unit::Tokens) && quota.binds(&model.name, false);
    if call.caller.chain.scopes().iter().flat_map(|scope| &scope.quotas).any(bounds) {
        return Ok(());
    }
    let (model, path) = (&model.name, &call.caller.payer.path);
    let message = format!(
        "{model} has no price, and no limit bounds its use by {path}. The operator can add a limit, such as \
         3600gpu_seconds/day, or set usd_per_gpu_hour under [models.{model:?}]."
    );
    Err(Refusal::lasting("gpu_limit_required", message))
}

/// Compares the input without safety allowances, and counts it first where that could change the answer.
pub async fn check_size(call: &Inbound<'_>, plan: &mut Plan, most: u64, counted: &mut Counted) -> Result<(), Refusal> {
    let size = |plan: &Plan| plan.quote.worst.input().without_allowances();
    let could_pass = plan.quote.if_counted.as_ref().is_some_and(|least| least.input().without_allowances() <= most);
    if size(plan) > most && could_pass {
        // A caller who cannot afford even the smallest call triggers no counting.
        let ask = plan.ask(call);
        if let Verdict::Refused(refusal) = call.gateway.store.transact(move |tx| tx.weigh(&ask, Duration::ZERO)).await?
        {
            return Err(refusal.into());
        }
        Box::pin(count(call, plan, counted)).await?;
    }
    if size(plan) <= most {
        return Ok(());
    }
    let figure = if plan.is_counted() && plan.quote.worst.input().unseen == 0 { "has" } else { "may have up to" };
    let (tokens, path) = (size(plan), &call.caller.payer.path);
    let message = format!("This call {figure} {tokens} input tokens, and the `max_input_tokens` for {path} is {most}.");
    Err(Refusal::lasting("input_too_large", message))
}
