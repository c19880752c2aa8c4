//! Sets the call's worst case aside, durably. The store waits and fits; this counts when the store asks for it.

use std::time::Duration;

use outlay_core::ledger::{Admission, Verdict};
use outlay_dialects::RefusalKind;
use outlay_store::{Held, NotHeld};

use super::{
    bound::Plan,
    count::{Counted, count},
};
use crate::{
    call::{Inbound, Setback},
    refusal::Refusal,
};

pub async fn hold(call: &Inbound<'_>, plan: &mut Plan, counted: &mut Counted) -> Result<Held, Setback> {
    let mut failed_count = None;
    loop {
        match call.gateway.store.hold(plan.ask(call), call.arrived).await {
            Ok(held) => return Ok(held),
            Err(NotHeld::CountFirst) => failed_count = count_if_possible(call, plan, counted).await,
            // With a count it might have fitted, so the limit does not have the last word.
            Err(NotHeld::Refused(refusal)) => return Err(failed_count.unwrap_or_else(|| refusal.into()).into()),
            Err(NotHeld::Outdated) => return Err(Setback::Outdated),
            Err(NotHeld::Draining) => {
                return Err(Refusal::new(RefusalKind::Unavailable, "shutting_down", "Outlay is shutting down.").into());
            }
            Err(NotHeld::Unavailable(error)) => return Err(error.into()),
        }
    }
}

/// What [`hold`] would do at first. `None` means that it would wait.
pub async fn weigh(call: &Inbound<'_>, plan: &mut Plan, counted: &mut Counted) -> Result<Option<Admission>, Setback> {
    call.share.troubles.check(call.caller.payer.principal(), &plan.quote.upstream.name)?;
    let mut failed_count = None;
    loop {
        let ask = plan.ask(call);
        match call.gateway.store.transact(move |tx| tx.weigh(&ask, Duration::ZERO)).await? {
            Verdict::Admitted(admission) => return Ok(Some(admission)),
            Verdict::Wait(_) => return Ok(None),
            Verdict::CountFirst => failed_count = count_if_possible(call, plan, counted).await,
            Verdict::Refused(refusal) => return Err(failed_count.unwrap_or_else(|| refusal.into()).into()),
            Verdict::Outdated => return Err(Setback::Outdated),
        }
    }
}

/// When counting fails the call goes on with its quick bound, which may still fit. Returns the failure.
async fn count_if_possible(call: &Inbound<'_>, plan: &mut Plan, counted: &mut Counted) -> Option<Refusal> {
    let failure = Box::pin(count(call, plan, counted)).await.err()?;
    plan.forgo_counting();
    Some(failure)
}
