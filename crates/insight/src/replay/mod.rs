//! Runs past calls through the detectors and, given policies, through the ledger that enforces them.

mod history;
mod report;
mod stage;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outlay_core::{
    Amounts, Call, Error, HOUR, Outcome, Payer, Policy, PriceTier, PrincipalPath, Receipt, RefusalCode, ReplicaId,
    Result, Target, Timestamp,
    ledger::{Ask, Quote, Verdict},
    task::{Conduct, TaskName, Turn},
};
use smol_str::{SmolStr, format_smolstr};

pub use self::{
    history::History,
    report::{Refused, Report},
};
use self::{report::Tally, stage::Stage};
use crate::anomaly::{Detectors, Spend, respond, task_of};

#[derive(Clone, Copy)]
pub struct PastCall<'a> {
    pub admitted_at: Timestamp,
    pub closed_at: Timestamp,
    pub principal: &'a PrincipalPath,
    /// Empty if unknown.
    pub model: &'a str,
    /// The dearest if unknown.
    pub price_tier: PriceTier,
    pub held: Amounts,
    pub cost: Amounts,
    /// A number that tells its task from all others, and the task's type.
    pub task: Option<(u64, &'a str)>,
}

impl<'a> From<&'a Receipt> for PastCall<'a> {
    fn from(receipt: &'a Receipt) -> Self {
        let call = &receipt.call;
        Self {
            admitted_at: call.admitted_at,
            closed_at: receipt.closed_at,
            principal: &call.payer.path,
            model: &call.target.model,
            price_tier: call.target.price_tier,
            held: call.held,
            cost: receipt.outcome().cost,
            task: task_of(&call.payer),
        }
    }
}

/// The request is gone, so counting and fitting are taken to bring a hold down to what the call cost, and no further.
struct PastQuote {
    held: Amounts,
    cost: Amounts,
}

impl Quote for PastQuote {
    fn output_limit(&self) -> u64 {
        u64::from(self.held != self.cost)
    }

    fn floor(&self) -> u64 {
        0
    }

    fn bound(&self, output_limit: u64) -> Amounts {
        if output_limit == 0 { self.cost } else { self.held.combine(self.cost, u64::max) }
    }

    fn bound_if_counted(&self, _: u64) -> Option<Amounts> {
        None
    }
}

struct InFlight {
    /// `None` without policies.
    hold: Option<Arc<Call>>,
    payer: Arc<Payer>,
    cost: Amounts,
    task: Option<(u64, SmolStr)>,
}

pub struct Replay {
    stage: Stage,
    enforces: bool,
    detectors: Detectors,
    /// By when they close, and then in order of arrival.
    in_flight: BTreeMap<(Timestamp, u64), InFlight>,
    tally: Tally,
}

impl Replay {
    /// Runs the detectors alone.
    pub fn observing() -> Self {
        let (stage, detectors, in_flight, tally) = Default::default();
        Self { stage, enforces: false, detectors, in_flight, tally }
    }

    /// A principal that `policies` leaves out has an empty one.
    pub fn enforcing(
        installation: Policy,
        policies: impl IntoIterator<Item = (PrincipalPath, Policy)>,
    ) -> Result<Self> {
        let mut replay = Self { enforces: true, ..Self::observing() };
        replay.stage.set_policies(installation, policies)?;
        Ok(replay)
    }

    /// Calls must come in the order of their admission.
    pub fn call(&mut self, past: &PastCall<'_>) -> Result<()> {
        self.close_until(past.admitted_at, past.admitted_at)?;
        let number = self.tally.count(past);
        let (hold, payer) = if self.enforces {
            let Some(hold) = self.admit(past)? else { return Ok(()) };
            let payer = Arc::clone(&hold.payer);
            (Some(hold), payer)
        } else {
            (None, Arc::clone(&self.stage.caller(past.principal)?.payer))
        };
        let call = InFlight { hold, payer, cost: past.cost, task: past.task.map(|(id, name)| (id, name.into())) };
        if past.closed_at <= past.admitted_at {
            return self.close(&call, past.admitted_at);
        }
        self.in_flight.insert((past.closed_at, number), call);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Report> {
        let end = self.in_flight.last_key_value().map(|((time, _), _)| *time).max(self.tally.last_time());
        let end = end.unwrap_or_default();
        self.close_until(end, end)?;
        // A task that the history cuts short can only look cheaper than it was.
        self.detectors.finish_tasks(end + HOUR);
        self.act_on_findings(end)?;
        Ok(self.tally.into_report(self.enforces))
    }

    fn admit(&mut self, past: &PastCall<'_>) -> Result<Option<Arc<Call>>> {
        let (now, caller) = (past.admitted_at, self.stage.caller(past.principal)?);
        let name = past.task.filter(|_| caller.has_tasks()).map(|(id, task_type)| TaskName {
            session: format_smolstr!("{id:x}"),
            task_type: (!task_type.is_empty()).then(|| task_type.into()),
            agent: None,
            parent_agent: None,
            turn: Turn::Same,
        });
        let patience = caller.chain.rules().max_wait();
        let ask = Ask {
            caller,
            target: Target { model: past.model.into(), price_tier: past.price_tier, ..Target::default() },
            quote: Arc::new(PastQuote { held: past.held, cost: past.cost }),
            conduct: Conduct { name, ..Conduct::default() },
        };
        let mut waited = Duration::ZERO;
        loop {
            match self.stage.transact(now, |tx| tx.hold(&ask, waited, ReplicaId::from(0)))? {
                Verdict::Admitted(hold) => {
                    self.tally.note_admitted(!waited.is_zero() || hold.fitted);
                    return Ok(Some(hold));
                }
                Verdict::Refused(refusal) if refusal.code == RefusalCode::ModelNotAllowed && past.model.is_empty() => {
                    let path = past.principal;
                    let problem = format!("the policy lists the models that {path} may call, so its rows need a model");
                    return Err(Error::Invalid(problem));
                }
                Verdict::Refused(refusal) => {
                    self.tally.note_refused(past, refusal);
                    return Ok(None);
                }
                Verdict::Outdated => return self.admit(past),
                // Its clock stands still while the calls that it waits for close early, which keeps calls in order.
                Verdict::Wait(_) | Verdict::CountFirst => {
                    let next = self.in_flight.first_key_value().map(|((time, _), _)| time.since(now));
                    waited = next.unwrap_or(patience).min(patience);
                    self.close_until(now + waited, now)?;
                }
            }
        }
    }

    /// Closes the calls that end by `time`, each at its own time but no later than `now`.
    fn close_until(&mut self, time: Timestamp, now: Timestamp) -> Result<()> {
        while let Some(next) = self.in_flight.first_entry().filter(|next| next.key().0 <= time) {
            let ((closed_at, _), call) = next.remove_entry();
            self.close(&call, closed_at.min(now))?;
        }
        Ok(())
    }

    fn close(&mut self, call: &InFlight, time: Timestamp) -> Result<()> {
        if let Some(hold) = &call.hold {
            self.stage.transact(time, |tx| tx.settle(hold, &Outcome::settled(call.cost, Vec::new())))?;
        }
        let task = call.task.as_ref().map(|(id, task_type)| (*id, task_type.as_str()));
        self.detectors.observe(Spend { time, payer: &call.payer, usd: call.cost.usd, task });
        self.act_on_findings(time)
    }

    fn act_on_findings(&mut self, now: Timestamp) -> Result<()> {
        for finding in self.detectors.take_findings() {
            if self.enforces
                && let Some(until) = self.stage.transact(now, |tx| respond(tx, &finding))?
            {
                self.detectors.note_restraint(finding.node, until);
            }
            self.tally.note_finding(finding);
        }
        Ok(())
    }
}
