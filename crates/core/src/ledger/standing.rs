//! How full a node's limits are, read from the same counters that enforce them.

use super::{Ask, Raise, Tx};
use crate::{Limit, Result, Scope, Timestamp, Unit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub limit: Limit,
    /// In the limit's unit, like `held`.
    pub spent: u64,
    pub held: u64,
    /// When all that is spent and held will have left the window. `None` for a total.
    pub resets_at: Option<Timestamp>,
    pub raise: Option<Raise>,
}

impl Tx<'_> {
    /// One for each of the scope's quotas, in order.
    pub fn standings(&mut self, scope: &Scope) -> Result<Vec<Standing>> {
        self.prepare_account(scope)?;
        let (account, now) = (self.account(scope.node), self.now());
        let counters = scope.quotas.iter().zip(&account.counters);
        let standings = counters.map(|(quota, counter)| {
            let (spent, held) = counter.balance();
            let spent = spent.saturating_sub(quota.uncounted);
            let raise = Raise::in_force(&account.raises, quota, now).cloned();
            Standing { limit: quota.limit.clone(), spent, held, resets_at: counter.resets_at(), raise }
        });
        Ok(standings.collect())
    }

    /// Whether so much is spent of any budget that the call would draw on. It drops what the transaction has staged.
    pub fn has_spent_percent(&mut self, ask: &Ask, percent: u8) -> Result<bool> {
        let tasks = self.task_terms(ask)?.unwrap_or_default();
        let mut has_spent = false;
        for scope in ask.caller.scopes().chain(&tasks.scopes) {
            has_spent |=
                scope.quotas.iter().zip(self.standings(scope)?).any(|(quota, Standing { limit, spent, .. })| {
                    matches!(limit.unit, Unit::Usd | Unit::GpuMillis)
                        && quota.binds(&ask.target.model, false)
                        && u128::from(spent) * 100 >= u128::from(limit.amount) * u128::from(percent)
                });
        }
        self.discard();
        Ok(has_spent)
    }
}
