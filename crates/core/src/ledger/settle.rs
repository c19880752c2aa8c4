//! Closing holds, correcting estimates, and overruns.

use std::sync::Arc;

use serde_json::json;
use smallvec::SmallVec;

use super::{Surcharge, Tx, alarm::Occasion};
use crate::{
    Amounts, Call, CallId, CallState, Chain, Correction, DAY, Error, EventKind, Line, Notice, Outcome, Receipt, Result,
    Unit, Usd,
};

/// Keeps a receipt's size bounded.
const MOST_CORRECTIONS: usize = 100;
/// Far above what any one call can cost, so a larger figure is a slip.
const LARGEST_CORRECTION: Usd = Usd::from_dollars(100_000);

impl Tx<'_> {
    /// Closes a hold. Repeating it does nothing, except that a known outcome corrects an estimate.
    pub fn settle(&mut self, call: &Call, outcome: &Outcome) -> Result<()> {
        // If the commit that opened the call was lost, another replica may have used its id since.
        let is_same = |booked: &Call| booked.replica == call.replica;
        if let Some(call) = self.open_call(call.id).filter(|open| is_same(open)) {
            let first_outcome = outcome.clone();
            return self.book(Receipt { call, closed_at: self.now(), first_outcome, corrections: Vec::new() });
        }
        let is_estimate = |outcome: &Outcome| outcome.state == CallState::Estimated;
        match self.receipt(call.id)? {
            Some(receipt) if is_same(&receipt.call) && is_estimate(receipt.outcome()) && !is_estimate(outcome) => {
                self.book_correction(receipt, outcome.clone()).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Notes that an open call's client has its answer or has hung up, which makes a resend of it a retry.
    pub fn note_client_done(&mut self, call: &Call) -> Result<()> {
        if let Some(task) = call.payer.tasks.first().filter(|_| self.ledger.open.contains_key(&call.id)) {
            let now = self.now();
            self.load_account(*task)?;
            self.edit_account(*task).attempts.note_ended(call, now);
        }
        Ok(())
    }

    /// Charges the whole hold of each open call that `is_orphan`. Returns how many there were.
    pub fn charge_orphans(&mut self, is_orphan: impl Fn(&Call) -> bool) -> Result<usize> {
        let mut orphans: Vec<_> = self.ledger.open_calls().filter(|call| is_orphan(call)).cloned().collect();
        orphans.sort_by_key(|call| call.id);
        for call in &orphans {
            self.settle(call, &Outcome::unknown(call, "the gateway stopped before the call ended"))?;
        }
        Ok(orphans.len())
    }

    /// Replaces an estimated charge with what an operator found on the provider's bill.
    pub fn correct(&mut self, id: CallId, usd: Usd, reason: &str) -> Result<Receipt> {
        if usd > LARGEST_CORRECTION {
            return Err(Error::Invalid(format!("usd: one call cannot have cost more than ${LARGEST_CORRECTION}")));
        }
        if self.open_call(id).is_some() {
            return Err(Error::Conflict(format!("{id} is still in flight")));
        }
        let receipt = self.receipt(id)?.ok_or_else(|| Error::NotFound(format!("there is no call {id}")))?;
        if receipt.first_outcome.state != CallState::Estimated {
            let state = receipt.first_outcome.state.as_str();
            return Err(Error::Conflict(format!("{id} is {state}; only an estimated charge can be corrected")));
        }
        if receipt.corrections.len() >= MOST_CORRECTIONS {
            return Err(Error::Conflict(format!("{id} has been corrected {MOST_CORRECTIONS} times already")));
        }
        let before = receipt.outcome().cost;
        let line = Line { item: "correction".into(), quantity: 1, rate_usd: usd, per: 1, usd, model: None };
        let outcome = Outcome::settled(Amounts { usd, ..before }, vec![line]).with_note(reason);
        let receipt = self.book_correction(receipt, outcome)?;
        let message = format!("Corrected {id} from ${} to ${usd}", before.usd);
        let details = json!({ "call": id, "before_usd": before.usd, "usd": usd, "reason": reason });
        self.raise(Notice::audit("correct_call", message, details).about_payer(&receipt.call.payer));
        Ok(receipt)
    }

    pub fn open_call(&self, id: CallId) -> Option<Arc<Call>> {
        self.ledger.open.get(&id).cloned()
    }

    pub fn open_calls(&self) -> impl ExactSizeIterator<Item = &Arc<Call>> {
        self.ledger.open_calls()
    }

    /// `None` while the call is open.
    pub fn receipt(&self, id: CallId) -> Result<Option<Receipt>> {
        match self.ledger.recent_receipts().rfind(|(_, receipt)| receipt.call.id == id) {
            Some((_, receipt)) => Ok(Some(receipt.clone())),
            None => self.archive.receipt(id),
        }
    }

    /// The surcharges in force on the chain's top-level principal.
    pub fn surcharges(&mut self, chain: &Chain) -> Result<Vec<Surcharge>> {
        let now = self.now();
        Ok(self
            .load_account(chain.top())?
            .surcharges
            .iter()
            .filter(|surcharge| now < surcharge.until)
            .cloned()
            .collect())
    }

    /// Ends the surcharge on `model`, or on all models, and returns those that ended.
    pub fn clear_overruns(&mut self, chain: &Chain, model: Option<&str>) -> Result<Vec<Surcharge>> {
        let is_named = |surcharge: &Surcharge| model.is_none_or(|model| surcharge.model == model);
        let cleared: Vec<_> = self.surcharges(chain)?.into_iter().filter(is_named).collect();
        if let Some(path) = chain.path().filter(|_| !cleared.is_empty()) {
            self.edit_account(chain.top()).surcharges.retain(|surcharge| !is_named(surcharge));
            let notice =
                Notice::audit("clear_overruns", format!("Cleared overruns of {path}"), json!({ "cleared": cleared }));
            self.raise(notice.about(chain.node(), path));
        }
        Ok(cleared)
    }

    fn book_correction(&mut self, mut receipt: Receipt, outcome: Outcome) -> Result<Receipt> {
        receipt.corrections.push(Correction { at: self.now(), outcome });
        self.book(receipt.clone())?;
        Ok(receipt)
    }

    /// Puts the receipt's latest charge on every account that the call drew on.
    fn book(&mut self, receipt: Receipt) -> Result<()> {
        let call = &receipt.call;
        let mut accounts = SmallVec::<[_; 8]>::new();
        for node in call.payer.accounts() {
            // A late correction must not bring back the account of a node that has been forgotten.
            if self.has_called(node)? {
                accounts.push(node);
            }
        }
        let (cost, replaced) = (&receipt.outcome().cost, receipt.replaced().map(|outcome| &outcome.cost));
        for node in accounts {
            self.edit_account(node).charge(call, replaced, cost);
        }
        self.note_client_done(call)?;
        let occasion =
            Occasion { payer: &call.payer, task: call.payer.tasks.last().copied(), model: &call.target.model };
        self.tell_thresholds(&occasion);
        if let Some((code, reason)) = call.observed_sizes.as_ref().and_then(|sizes| sizes.broken_by(receipt.outcome()))
        {
            self.tell_observed_rule(code, &reason, &occasion);
        }
        let overran = |unit| cost.spent(unit) > call.held.held(unit);
        if let Some(unit) = [Unit::Usd, Unit::Tokens, Unit::GpuMillis].into_iter().find(|unit| overran(*unit)) {
            self.book_overrun(call, cost, unit);
        }
        self.ledger.open.remove(&call.id);
        self.ledger.pending.receipts.push(receipt);
        Ok(())
    }

    fn book_overrun(&mut self, call: &Call, cost: &Amounts, unit: Unit) {
        let (model, now) = (&call.target.model, self.now());
        let excess = Amounts { cached_tokens: 0, ..cost.saturating_sub(call.held) };
        let needed =
            excess.saturating_add(excess).saturating_add(call.surcharge.as_deref().copied().unwrap_or_default());
        let account = self.edit_account(call.payer.top());
        // The larger of the two and not their sum, so that a burst of equal overruns counts once.
        let extra = account.surcharge(model, now).unwrap_or_default().combine(needed, u64::max);
        account.surcharges.retain(|surcharge| surcharge.model != *model && now < surcharge.until);
        account.surcharges.push(Surcharge { model: model.clone(), extra, until: now + DAY });

        let (used, held) = (unit.describe(cost.spent(unit)), unit.describe(call.held.held(unit)));
        let message =
            format!("{} used {used} of {model} under a hold of {held}; holds for it are larger for a day", call.id);
        let details = json!({ "call": call.id, "model": model, "held": call.held, "cost": cost, "surcharge": extra });
        self.raise(Notice::new(EventKind::Overrun, message, details).about_payer(&call.payer));
    }
}
