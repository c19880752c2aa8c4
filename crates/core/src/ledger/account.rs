//! A node's account: one counter for each of its limits, rebuilt from history whenever a limit is new.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    Kind, Raise, Record, RecordKey, Tx,
    alarm::Told,
    counter::{Bucket, Counter},
    decode,
};
use crate::{
    Amounts, Call, Gauge, MINUTE, NodeId, Receipt, Result, Scope, Span, Timestamp, Usd,
    task::{Attempts, ModelSpend},
};

/// What is added to a tenant's holds for one model, because a call cost more than its hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Surcharge {
    #[schema(value_type = String)]
    pub model: SmolStr,
    pub extra: Amounts,
    pub until: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Account {
    pub node: NodeId,
    /// Covers the admission of every call so far. `None` before the first.
    active: Option<Span>,
    /// Once the account is prepared for a scope, these match its quotas one for one.
    pub counters: Vec<Counter>,
    pub surcharges: Vec<Surcharge>,
    pub raises: Vec<Raise>,
    pub told: Told,
    /// Kept for the top task of each tree.
    pub attempts: Attempts,
    /// Kept for a task, which has no rows in the stored totals.
    by_model: Vec<ModelSpend>,
    expires_at: Option<Timestamp>,
}

impl Account {
    fn new(node: NodeId) -> Self {
        let (counters, surcharges, raises, told, attempts, by_model) = Default::default();
        Self { node, active: None, counters, surcharges, raises, told, attempts, by_model, expires_at: None }
    }

    fn key_of(node: NodeId) -> RecordKey {
        RecordKey::new(Self::KIND).with_number(node.number())
    }

    pub fn hold(&mut self, call: &Call) {
        let (start, end) = (call.admitted_at, call.admitted_at + Duration::from_millis(1));
        let active = self.active.get_or_insert(Span { start, end });
        *active = Span { start: active.start.min(start), end: active.end.max(end) };
        self.counters.iter_mut().for_each(|counter| counter.hold(call));
    }

    /// Charges `cost` in place of the call's hold, or of an earlier charge.
    pub fn charge(&mut self, call: &Call, replaced: Option<&Amounts>, cost: &Amounts) {
        self.counters.iter_mut().for_each(|counter| counter.charge(call, replaced, cost));
        if !call.payer.tasks.contains(&self.node) {
            return;
        }
        let model = &call.target.model;
        let index = self.by_model.iter().position(|spend| spend.model == *model).unwrap_or_else(|| {
            self.by_model.push(ModelSpend { model: model.clone(), usd: Usd::ZERO, calls: 0 });
            self.by_model.len() - 1
        });
        let (spend, replaced) = (&mut self.by_model[index], replaced.copied().unwrap_or_default());
        spend.usd = spend.usd.saturating_sub(replaced.usd).saturating_add(cost.usd);
        spend.calls = spend.calls.saturating_sub(replaced.requests) + cost.requests;
    }

    /// Tells each counter the amount of its limit that is in force.
    fn arm(&mut self, scope: &Scope, now: Timestamp) {
        for (counter, quota) in self.counters.iter_mut().zip(&scope.quotas) {
            let raise = Raise::in_force(&self.raises, quota, now);
            counter.alarm.arm(quota, raise.map_or(quota.limit.amount, |raise| raise.amount));
        }
    }

    pub fn surcharge(&self, model: &str, now: Timestamp) -> Option<Amounts> {
        let mut surcharges = self.surcharges.iter();
        surcharges.find(|surcharge| surcharge.model == model && now < surcharge.until).map(|surcharge| surcharge.extra)
    }
}

impl Record for Account {
    const KIND: Kind = Kind::Account;

    fn key(&self) -> RecordKey {
        Self::key_of(self.node)
    }

    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }
}

const LOADED: &str = "an account is loaded before it is used";

impl Tx<'_> {
    /// Spares a node that was just made the search for an account that it cannot have.
    pub(crate) fn open_account(&mut self, node: NodeId) {
        if self.ledger.accounts.get(&node).is_none() {
            self.ledger.accounts.load(node, Account::new(node));
        }
    }

    /// Makes the account one that the store deletes, at `time`. Like a hold, this takes effect at once.
    pub(crate) fn keep_account(&mut self, node: NodeId, time: Timestamp) -> Result<()> {
        if self.load_account(node)?.expires_at != Some(time) {
            self.edit_account(node).expires_at = Some(time);
        }
        Ok(())
    }

    pub(crate) fn has_called(&mut self, node: NodeId) -> Result<bool> {
        Ok(self.load_account(node)?.active.is_some())
    }

    pub(crate) fn attempts(&mut self, task: NodeId) -> Result<&Attempts> {
        Ok(&self.load_account(task)?.attempts)
    }

    pub(crate) fn spend_by_model(&mut self, task: NodeId) -> Result<Vec<ModelSpend>> {
        Ok(self.load_account(task)?.by_model.clone())
    }

    pub(super) fn load_account(&mut self, node: NodeId) -> Result<&mut Account> {
        self.ledger.accounts.touch_or_load(node, || match self.archive.record(&Account::key_of(node))? {
            Some(row) => decode(&row.value),
            None => Ok(Account::new(node)),
        })
    }

    pub(super) fn account(&self, node: NodeId) -> &Account {
        self.ledger.accounts.get(&node).expect(LOADED)
    }

    pub(super) fn edit_account(&mut self, node: NodeId) -> &mut Account {
        let sequence = self.ledger.pending_sequence();
        let (account, is_first_edit) = self.ledger.accounts.edit(&node, sequence).expect(LOADED);
        if is_first_edit {
            self.ledger.changed_accounts.push(node);
        }
        account
    }

    /// Gives the scope's account exactly the counters of its quotas, each in its current window.
    pub(super) fn prepare_account(&mut self, scope: &Scope) -> Result<()> {
        let now = self.now();
        let account = self.load_account(scope.node)?;
        account.expires_at = scope.task_forgotten_at.or(account.expires_at);
        let mut pairs = account.counters.iter_mut().zip(&scope.quotas);
        if pairs.all(|(counter, quota)| counter.gauge == quota.gauge && counter.advance(now))
            && account.counters.len() == scope.quotas.len()
        {
            account.arm(scope, now);
            return Ok(());
        }
        let account = self.account(scope.node);
        let counters = scope.quotas.iter().map(|quota| {
            let alike = account.counters.iter().filter(|counter| counter.gauge == quota.gauge);
            let mut kept = alike.min_by_key(|counter| counter.alarm.amount != quota.limit.amount).cloned();
            kept.take_if(|counter| counter.advance(now)).map_or_else(|| self.rebuild(account, &quota.gauge), Ok)
        });
        let counters = counters.collect::<Result<_>>()?;
        let account = self.load_account(scope.node)?;
        account.counters = counters;
        account.arm(scope, now);
        Ok(())
    }

    /// Spend belongs to the node and not to a limit, so a counter starts from what its window has already cost.
    fn rebuild(&self, account: &Account, gauge: &Gauge) -> Result<Counter> {
        let reach = gauge.window.reach(self.now());
        let has_later_calls = account.active.is_some_and(|active| active.end > reach.end);
        let known = Span { start: reach.start, end: if has_later_calls { reach.end } else { Timestamp::MAX } };
        let buckets = match account.active {
            Some(active) => self.past_buckets(account.node, gauge, reach, active)?,
            None => Vec::new(),
        };
        let mut counter = Counter::new(gauge.clone(), known, buckets);
        counter.advance(self.now());
        Ok(counter)
    }

    fn past_buckets(&self, node: NodeId, gauge: &Gauge, reach: Span, active: Span) -> Result<Vec<Bucket>> {
        let counts = |call: &Call| call.payer.is_totalled_in(node) && gauge.counts(&call.target.model);
        let open: Vec<_> = self.ledger.open.values().filter(|call| counts(call)).collect();
        let recent: Vec<_> = self.ledger.recent_receipts().filter(|(_, receipt)| counts(&receipt.call)).collect();
        // Totals are kept by the minute. A minute that several buckets share goes to the last of them, which errs high.
        let end = reach.end.min(active.end);
        let minute_edge = |edge: Timestamp| if edge < end { edge.floor(MINUTE) } else { edge.ceil(MINUTE) };

        let mut buckets = Vec::new();
        let mut start = reach.start.max(active.start);
        while start < end {
            let span = gauge.window.bucket_at(start);
            let minutes = Span { start: minute_edge(span.start), end: minute_edge(span.end) };
            let admitted = open.iter().filter(|call| span.contains(call.admitted_at));
            let held = admitted.map(|call| call.held.held(gauge.unit)).fold(0, u64::saturating_add);
            buckets.push(Bucket { span, spent: self.spent_in(node, gauge, minutes, &recent)?, held });
            start = span.end;
        }
        Ok(buckets)
    }

    fn spent_in(&self, node: NodeId, gauge: &Gauge, minutes: Span, recent: &[(u64, &Receipt)]) -> Result<u64> {
        if minutes.is_empty() {
            return Ok(0);
        }
        let totals = self.archive.totals(node, minutes)?;
        let archived = totals.by_model.iter().filter(|(model, _)| gauge.counts(model));
        let mut spent = archived.map(|(_, amounts)| amounts.spent(gauge.unit)).fold(0, u64::saturating_add);
        for (sequence, receipt) in recent {
            if *sequence > totals.as_of && minutes.contains(receipt.call.admitted_at) {
                let replaced = receipt.replaced().map_or(0, |outcome| outcome.cost.spent(gauge.unit));
                spent = spent.saturating_sub(replaced).saturating_add(receipt.outcome().cost.spent(gauge.unit));
            }
        }
        Ok(spent)
    }
}
