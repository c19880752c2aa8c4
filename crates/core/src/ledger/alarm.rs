//! Events about limits and observed rules: each at most once a window, and so many an hour for a tenant.
//!
//! What has been told is kept in accounts, which a call has at hand anyway. So telling nothing costs no look-up and no
//! write, on any replica and after a restart.

use serde::{Deserialize, Serialize};
use serde_json::json;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Tx, counter::Counter};
use crate::{
    Event, EventKind, HOUR, Limit, MINUTE, Mode, NodeId, Notice, Payer, PrincipalPath, Quota, Scope, Timestamp,
};

const MOST_EVENTS_AN_HOUR: u16 = 1000;
/// About users and visitors, whom callers can mint at will. They cannot use up the share of the others.
const MOST_MINTED_EVENTS_AN_HOUR: u16 = 60;

/// What a counter knows of its limit, and what it has told about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Alarm {
    /// With any raise.
    pub amount: u64,
    mode: Mode,
    thresholds: SmallVec<[u8; 8]>,
    /// The highest threshold that was told, and until when that holds.
    crossed: (u8, Timestamp),
    reached_until: Timestamp,
}

impl Alarm {
    /// A limit that has changed has everything to tell again.
    pub fn arm(&mut self, quota: &Quota, amount: u64) {
        if self.amount != amount || self.mode != quota.limit.mode || self.thresholds != quota.thresholds {
            *self = Self { amount, mode: quota.limit.mode, thresholds: quota.thresholds.clone(), ..Self::default() };
        }
    }

    /// The highest threshold that `spent` has crossed and that is yet to be told.
    fn news(&self, spent: u64, now: Timestamp) -> Option<u8> {
        let told = if now < self.crossed.1 { self.crossed.0 } else { 0 };
        let is_crossed = |percent: u8| u128::from(spent) * 100 >= u128::from(self.amount) * u128::from(percent);
        self.thresholds.iter().copied().filter(|percent| spent > 0 && *percent > told && is_crossed(*percent)).max()
    }
}

/// What an account has told besides what its counters have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Told {
    /// For a tenant: its events in the hour that ends then, about its own principals and about minted ones.
    hour_ends: Timestamp,
    events: [u16; 2],
    /// The codes of observed rules, each with the end of its quiet time.
    rules: Vec<(SmolStr, Timestamp)>,
}

/// A limit that is, or would be, in a call's way.
#[derive(Clone, Copy)]
pub(super) struct Breach<'a> {
    pub scope: &'a Scope,
    /// Which of the scope's quotas.
    pub quota: usize,
    pub need: u64,
}

/// A call that an event is about.
pub(super) struct Occasion<'a> {
    pub payer: &'a Payer,
    pub task: Option<NodeId>,
    pub model: &'a str,
}

impl Occasion<'_> {
    /// The principal on the call's chain that has the account `node`. `None` for the installation, a pool or a task.
    fn principal(&self, node: NodeId) -> Option<(NodeId, PrincipalPath)> {
        let depth = self.payer.nodes.iter().position(|other| *other == node)?;
        let names = self.payer.path.names().take(depth);
        Some((node, names.fold(None, |parent, name| Some(PrincipalPath::under(parent.as_ref(), name)))?))
    }

    fn notice(&self, kind: EventKind, node: NodeId, message: String, mut details: serde_json::Value) -> Notice {
        details["caller"] = json!(self.payer.path);
        details["key"] = json!(self.payer.key);
        details["task"] = json!(self.task);
        details["model"] = json!(self.model);
        Notice { principal: self.principal(node), ..Notice::new(kind, message, details) }
    }
}

fn quiet_until(counter: &Counter, now: Timestamp) -> Timestamp {
    let length = counter.gauge.window.rolling_length();
    if length.is_zero() { counter.current().end } else { now + length.max(MINUTE) }
}

impl Tx<'_> {
    /// Tells that a principal's or a pool's limit has refused a call, or would have. The scope's account must be prepared.
    pub(super) fn tell_breach(&mut self, Breach { scope, quota, need }: Breach<'_>, call: &Occasion<'_>) {
        let (now, node) = (self.now(), scope.node);
        let is_told = now < self.account(node).counters[quota].alarm.reached_until;
        // Visitors can mint networks, so a pool's event comes from the share of theirs, and is about their surface.
        let (share_of, about) = match call.payer.nodes[..] {
            [.., surface, visitor] if call.payer.pools.contains(&node) => (visitor, surface),
            _ => (node, node),
        };
        if is_told || !call.payer.nodes.contains(&about) || !self.take_event(share_of, call.payer) {
            return;
        }
        let counter = &mut self.edit_account(node).counters[quota];
        counter.alarm.reached_until = quiet_until(counter, now);
        let limit = Limit { amount: counter.alarm.amount, ..scope.quotas[quota].limit.clone() };
        let [spent, need] = [counter.balance().0, need].map(|amount| limit.unit.describe(amount));
        let (kind, did) = match limit.mode {
            Mode::Enforce => (EventKind::LimitReached, "refused"),
            Mode::Observe => (EventKind::WouldRefuse, "would have refused"),
        };
        let (owner, caller) = (&scope.name, &call.payer.path);
        let message = format!("The limit of {limit} on {owner} {did} a call of {caller}: {spent} spent, {need} needed");
        let details = json!({ "limit": limit, "spent": spent, "needed": need, "resets_at": counter.resets_at() });
        self.tell(call.notice(kind, about, message, details));
    }

    /// Tells, once an hour, that an observed rule would have refused a call. The payer's accounts must be loaded.
    pub(super) fn tell_observed_rule(&mut self, code: &str, reason: &str, call: &Occasion<'_>) {
        let (now, node) = (self.now(), call.payer.principal());
        let is_told = self.account(node).told.rules.iter().any(|(told, until)| told == code && now < *until);
        if is_told || !self.take_event(node, call.payer) {
            return;
        }
        let rules = &mut self.edit_account(node).told.rules;
        rules.retain(|(_, until)| now < *until);
        rules.push((code.into(), now + HOUR));
        let message = format!("An observed rule would have refused a call of {}: {reason}", call.payer.path);
        self.tell(call.notice(EventKind::WouldRefuse, node, message, json!({ "code": code })));
    }

    /// Tells of the thresholds that a charge has crossed. The payer's accounts must be loaded.
    pub(super) fn tell_thresholds(&mut self, call: &Occasion<'_>) {
        let now = self.now();
        for &node in &call.payer.nodes {
            let has_news = |(_, counter): &(_, &Counter)| counter.alarm.news(counter.all_spent(), now).is_some();
            let crossed = self.account(node).counters.iter().enumerate().filter(has_news);
            for index in crossed.map(|(index, _)| index).collect::<Vec<_>>() {
                // The call may have been admitted in a window that is over.
                let counter = &mut self.edit_account(node).counters[index];
                let spent = if counter.advance(now) { counter.balance().0 } else { 0 };
                if let Some(percent) = counter.alarm.news(spent, now).filter(|_| self.take_event(node, call.payer)) {
                    self.tell_threshold(node, index, percent, call);
                }
            }
        }
    }

    fn tell_threshold(&mut self, node: NodeId, index: usize, percent: u8, call: &Occasion<'_>) {
        let now = self.now();
        let counter = &mut self.edit_account(node).counters[index];
        counter.alarm.crossed = (percent, quiet_until(counter, now));
        let (gauge, Alarm { amount, mode, .. }) = (&counter.gauge, &counter.alarm);
        let (unit, per, models) = (gauge.unit, gauge.window.period, gauge.models.clone());
        let limit = Limit { unit, amount: *amount, per, mode: *mode, models };
        let spent = unit.describe(counter.balance().0);
        let owner = call.principal(node).map_or_else(|| "The installation".into(), |(_, path)| path.to_string());
        let message = format!("{owner} has spent {spent}, which is past {percent}% of its limit of {limit}");
        let details = json!({ "limit": limit, "percent": percent, "spent": spent, "resets_at": counter.resets_at() });
        self.tell(call.notice(EventKind::Threshold, node, message, details));
    }

    /// Takes one event about `node` from its tenant's share. False if that is used up.
    fn take_event(&mut self, node: NodeId, payer: &Payer) -> bool {
        let depth = payer.nodes.iter().position(|other| *other == node).unwrap_or(0);
        let is_minted = payer.path.names().take(depth).any(PrincipalPath::is_minted_name);
        let most = if is_minted { MOST_MINTED_EVENTS_AN_HOUR } else { MOST_EVENTS_AN_HOUR };
        let (now, tenant) = (self.now(), if depth == 0 { NodeId::INSTALLATION } else { payer.top() });
        let told = &self.account(tenant).told;
        if now < told.hour_ends && told.events[usize::from(is_minted)] >= most {
            return false;
        }
        let told = &mut self.edit_account(tenant).told;
        if told.hour_ends <= now {
            (told.hour_ends, told.events) = (now + HOUR, [0; 2]);
        }
        told.events[usize::from(is_minted)] += 1;
        true
    }

    /// Unlike [`Tx::raise`] it takes effect at once, as the note that it was told does.
    fn tell(&mut self, notice: Notice) {
        let event = Event { id: self.new_id(), at: self.now(), notice };
        self.ledger.pending.events.push(event);
    }
}
