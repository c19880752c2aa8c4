//! Proposes limits and task bounds: a multiple of the 99th percentile, plus room for the holds that are open at once.

mod history;
mod sample;

use std::{
    cmp::Reverse,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use outlay_core::{Amounts, Chain, DAY, HOUR, Limit, Mode, Period, Policy, PrincipalPath, Timestamp, Unit, Usd, Zone};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::sample::Tasks;
pub use self::{
    history::{History, Series},
    sample::{Findings, Sample},
};

/// Each period, how many active windows it needs, and how long the history must be for even a provisional limit.
const PERIODS: [(Period, usize, Duration); 3] =
    [(Period::Minute, 30, Duration::ZERO), (Period::Hour, 24, HOUR), (Period::Day, 7, DAY)];
const TASKS_NEEDED: usize = 30;
/// The commonest, since callers choose them.
const MOST_TASK_TYPES: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub multiple: f64,
    /// Proposes limits even from too little history.
    pub is_provisional: bool,
    pub now: Timestamp,
}

/// What lies directly below a principal.
#[derive(Debug, Default)]
pub struct Children {
    /// The history of some of those that callers minted.
    pub minted: History,
    /// The limits that are proposed for the others.
    pub limits: Vec<Limit>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Recommendation {
    pub principal: PrincipalPath,
    pub proposals: Vec<Proposal>,
    /// Where there is too little history, and which limits stay as they are.
    pub notes: Vec<String>,
    /// Its whole policy with the proposals in it. Null if they change nothing.
    pub policy: Option<Policy>,
    /// Stands for the limits and task bounds that it started from, so that applying it later undoes no change.
    pub basis: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Proposal {
    #[serde(flatten)]
    pub subject: Subject,
    pub usd: Usd,
    pub p99_usd: Usd,
    /// The peak of concurrent holds, which `usd` has room for.
    pub held_usd: Usd,
    /// How many windows or tasks it rests on.
    pub observed: usize,
    pub would_refuse: WouldRefuse,
}

/// What a proposal limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "on", rename_all = "snake_case")]
pub enum Subject {
    Principal {
        #[schema(value_type = String)]
        per: Period,
    },
    /// From the children that callers minted.
    EachChild {
        #[schema(value_type = String)]
        per: Period,
    },
    TaskType {
        task_type: String,
        steps: u64,
    },
}

/// Of the observed windows or tasks, as if the peak of holds were always open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WouldRefuse {
    /// How many of them would have reached it.
    pub times: usize,
    /// At the average cost of their calls.
    pub calls: u64,
    pub usd: Usd,
}

impl Recommendation {
    /// The most that the principal itself could spend in each window, as proposed.
    pub fn limits(&self) -> Vec<Limit> {
        let own = self.proposals.iter().filter_map(|proposal| match proposal.subject {
            Subject::Principal { per } => Some(Limit::usd(proposal.usd, per)),
            _ => None,
        });
        on_each_window(&own.collect::<Vec<_>>())
    }
}

/// A window without a limit of its own has that of the next longer one, all of which can be spent in it.
fn on_each_window(limits: &[Limit]) -> Vec<Limit> {
    let first_from = |place: usize| {
        let limit = PERIODS[place..].iter().find_map(|(per, ..)| limits.iter().find(|limit| limit.per == *per))?;
        Some(Limit { per: PERIODS[place].0, ..limit.clone() })
    };
    (0..PERIODS.len()).filter_map(first_from).collect()
}

impl Settings {
    /// `own` is the principal's policy as it was set.
    pub fn recommend(
        &self,
        chain: &Chain,
        own: Policy,
        history: &History,
        children: &Children,
        sample: &Findings,
    ) -> Recommendation {
        let principal = chain.path().expect("recommendations are for principals").clone();
        let basis = basis_of(chain);
        let mut draft = Recommendation { principal, proposals: Vec::new(), notes: Vec::new(), policy: None, basis };
        if chain.policy().surface.is_some() {
            draft.notes.push("A surface's limits are divided among its visitors, so set them by its budget.".into());
            return draft;
        }
        let Some((held, held_by_child)) = sample.peaks_held(chain.node()).filter(|_| !history.hours.is_empty()) else {
            draft.notes.push(match history.hours.is_empty() {
                true => "Too little history: it has spent nothing.".into(),
                false => "None of its calls is among the latest; ask for this principal alone.".into(),
            });
            return draft;
        };
        let (mut policy, effective) = (own.clone(), chain.policy());
        let mut below = children.limits.clone();
        if !children.minted.hours.is_empty() {
            let proposed = self.limits(
                &children.minted,
                held_by_child,
                &[],
                chain.zone(),
                |per| Subject::EachChild { per },
                &mut draft,
            );
            below.extend(on_each_window(&proposed));
            let mut each_child = effective.each_child.clone().unwrap_or_default();
            if let Some(limits) = merge(each_child.limits().to_vec(), proposed, each_child.limits(), &mut draft.notes) {
                each_child.limits = Some(limits);
                policy.each_child = Some(each_child);
            }
        }
        let proposed = self.limits(history, held, &below, chain.zone(), |per| Subject::Principal { per }, &mut draft);
        if !proposed.is_empty() {
            let mut limits = effective.limits().to_vec();
            // The default cap was nobody's choice, so a daily limit takes its place. A shorter one alone must not.
            limits.pop_if(|_| chain.has_default_cap() && proposed.iter().any(|limit| limit.per == Period::Day));
            policy.limits = merge(limits, proposed, effective.limits(), &mut draft.notes).or(policy.limits);
        }
        let mut types: Vec<_> = sample.tasks_of(chain.node()).collect();
        types.sort_by_key(|(_, tasks)| Reverse(tasks.costs.len()));
        for (task_type, tasks) in types.into_iter().take(MOST_TASK_TYPES) {
            let Some((usd, steps)) = self.task_bounds(task_type, tasks, &mut draft) else { continue };
            let task = policy.task.get_or_insert_with(|| effective.task.clone().unwrap_or_default());
            let bounds = task.types.get_or_insert_default().entry(task_type.to_string()).or_default();
            bounds.usd = Some(bounds.usd.map_or(usd, |set| set.min(usd)));
            bounds.steps = Some(bounds.steps.map_or(steps, |set| set.min(steps)));
        }
        Recommendation { policy: (policy != own).then_some(policy), ..draft }
    }

    fn limits(
        &self,
        history: &History,
        held: Usd,
        below: &[Limit],
        zone: &Zone,
        subject: fn(Period) -> Subject,
        draft: &mut Recommendation,
    ) -> Vec<Limit> {
        let (mut proposals, mut lacking) = (Vec::<(Period, Proposal)>::new(), Vec::new());
        let age = self.now.since(history.started_by().unwrap_or(self.now));
        for (per, needed, least_age) in PERIODS {
            let windows = history.windows(per, zone);
            if windows.len() < needed {
                lacking.push(format!("{} of {needed} active {per}s", windows.len()));
            }
            if windows.len() >= needed || (self.is_provisional && age >= least_age && !windows.is_empty()) {
                let child = below.iter().filter(|limit| limit.per == per).map(|limit| limit.amount).max();
                let proposal = self.propose(subject(per), &windows, held, child.unwrap_or(0));
                // A shorter window with as much room could never bind.
                proposals.retain(|(_, shorter)| shorter.usd < proposal.usd);
                proposals.push((per, proposal));
            }
        }
        if !lacking.is_empty() {
            let whose = if matches!(subject(Period::Day), Subject::EachChild { .. }) { " of its children" } else { "" };
            draft.notes.push(format!("Too little history{whose}: {}.", lacking.join(", ")));
        }
        proposals.into_iter().map(|(per, proposal)| Limit::usd(draft.proposals.push_mut(proposal).usd, per)).collect()
    }

    fn task_bounds(&self, task_type: &str, tasks: &Tasks, draft: &mut Recommendation) -> Option<(Usd, u64)> {
        let count = tasks.costs.len();
        if count < TASKS_NEEDED {
            draft.notes.push(format!("Too little history: {count} of {TASKS_NEEDED} tasks of type {task_type:?}."));
            self.is_provisional.then_some(())?;
        }
        let steps = round_up(self.times(p99(&tasks.costs, Unit::Requests)));
        let proposal =
            self.propose(Subject::TaskType { task_type: task_type.into(), steps }, &tasks.costs, tasks.peak_held, 0);
        Some((draft.proposals.push_mut(proposal).usd, steps))
    }

    /// It leaves the others their usual spend when one child uses up its own limit of `child_nanos`.
    fn propose(&self, subject: Subject, observed: &[Amounts], held_usd: Usd, child_nanos: u64) -> Proposal {
        let p99_usd = Usd::from_nanos(p99(observed, Unit::Usd));
        let spend = self.times(p99_usd.nanos()).max(p99_usd.nanos().saturating_add(child_nanos));
        let usd = Usd::from_nanos(round_up(spend.saturating_add(held_usd.nanos())));
        let most_steps = if let Subject::TaskType { steps, .. } = subject { steps } else { u64::MAX };
        let mut would_refuse = WouldRefuse::default();
        for spent in observed {
            let part = |whole: u64, over: u64, all: u64| {
                (u128::from(whole) * u128::from(over)).div_ceil(all.max(1).into()) as u64
            };
            let (nanos, over) = (spent.usd.nanos(), spent.usd.saturating_sub(usd.saturating_sub(held_usd)).nanos());
            let calls = part(spent.requests, over, nanos).max(spent.requests.saturating_sub(most_steps));
            would_refuse.times += usize::from(calls > 0);
            would_refuse.calls += calls;
            would_refuse.usd = would_refuse.usd.saturating_add(Usd::from_nanos(part(nanos, calls, spent.requests)));
        }
        Proposal { subject, usd, p99_usd, held_usd, observed: observed.len(), would_refuse }
    }

    fn times(&self, amount: u64) -> u64 {
        ((amount as f64 * self.multiple).ceil() as i64).unsigned_abs()
    }
}

/// A digest of all that a recommendation may rewrite, whether it is the principal's own or inherited.
pub fn basis_of(chain: &Chain) -> String {
    let Policy { limits, task, each_child, .. } = chain.policy();
    let state = serde_json::json!([chain.node(), limits, task, each_child]).to_string();
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(state))
}

/// `limits` with the proposed ones in place of their like, or `None` if that equals `current`. It never raises one
/// that is enforced, since that may be a budget.
fn merge(
    mut limits: Vec<Limit>,
    proposed: Vec<Limit>,
    current: &[Limit],
    notes: &mut Vec<String>,
) -> Option<Vec<Limit>> {
    for new in proposed {
        let is_alike = |old: &Limit| old.unit == Unit::Usd && old.per == new.per && old.models.is_empty();
        match limits.iter().find(|old| is_alike(old) && old.mode == Mode::Enforce && old.amount <= new.amount) {
            Some(old) if old.amount == new.amount => {}
            Some(old) => notes.push(format!("The limit of {old} is lower than the proposed one, and stays.")),
            None => {
                limits.retain(|old| !is_alike(old));
                limits.push(new);
            }
        }
    }
    (limits != current).then_some(limits)
}

/// By nearest rank, so that of fewer than a hundred it is the highest. `observed` is never empty.
fn p99(observed: &[Amounts], unit: Unit) -> u64 {
    let mut values: Vec<_> = observed.iter().map(|amounts| amounts.spent(unit)).collect();
    let rank = (values.len() * 99).div_ceil(100);
    *values.select_nth_unstable(rank - 1).1
}

/// To two significant digits.
fn round_up(amount: u64) -> u64 {
    let unit = 10_u64.pow(amount.checked_ilog10().unwrap_or(0).saturating_sub(1));
    amount.div_ceil(unit).saturating_mul(unit)
}
