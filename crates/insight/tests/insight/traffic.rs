//! Builds seeded traffic, and runs it through a replay.

use std::{ops::Range, sync::Arc};

use outlay_core::{Amounts, Payer, Policy, PrincipalPath, Timestamp, Usd};
use outlay_insight::{
    anomaly::Figures,
    replay::{PastCall, Replay, Report},
};

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 86_400;
/// A Monday's midnight.
const START: i64 = 1_799_020_800;

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_millis((START + seconds) * 1000)
}

pub fn usd(dollars: f64) -> Usd {
    format!("{dollars:.9}").parse().expect("an amount")
}

pub fn path(text: &str) -> PrincipalPath {
    text.parse().expect("a path")
}

/// The payer `org/NUMBER`.
pub fn payer(number: u64) -> Arc<Payer> {
    let (path, nodes) = (path(&format!("org/{number}")), [0, 1, number + 2].map(Into::into).into());
    Arc::new(Payer { path, nodes, pools: Vec::new(), key: None, tasks: Vec::new(), task_type: None, agent: None })
}

pub struct Traffic {
    random: fastrand::Rng,
    calls: Vec<(i64, PrincipalPath, Usd, Option<u64>)>,
}

impl Traffic {
    pub fn new() -> Self {
        Self::seeded(7)
    }

    pub fn seeded(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), calls: Vec::new() }
    }

    /// A call every `gap` seconds, each within 30% of `dollars`.
    pub fn steady(mut self, principal: &str, seconds: Range<i64>, gap: usize, dollars: f64) -> Self {
        for time in seconds.step_by(gap) {
            self.calls.push((time, path(principal), usd(dollars * (0.7 + 0.6 * self.random.f64())), None));
        }
        self
    }

    /// `count` bursts at random times, each of 10 to 50 minutes and at its own pace, of about a call a minute.
    pub fn bursts(mut self, principal: &str, seconds: Range<i64>, count: i64, dollars: f64) -> Self {
        for _ in 0..count {
            let (start, minutes, gap) =
                (self.random.i64(seconds.clone()), self.random.i64(10..=50), self.random.usize(40..=80));
            self = self.steady(principal, start..start + minutes * MINUTE, gap, dollars);
        }
        self
    }

    /// A task of two calls every ten seconds, from a third of `dollars` to three times as much.
    pub fn tasks(mut self, principal: &str, seconds: Range<i64>, dollars: f64) -> Self {
        for time in seconds.step_by(10) {
            let (cost, task) = (usd(dollars / 2.0 * 3_f64.powf(self.random.f64() * 2.0 - 1.0)), self.random.u64(..));
            self.calls.extend([time, time + 5].map(|time| (time, path(principal), cost, Some(task))));
        }
        self
    }

    /// Tasks that start together, and make a call a minute for up to ten minutes.
    pub fn batch(mut self, principal: &str, start: i64, tasks: usize) -> Self {
        for _ in 0..tasks {
            let (minutes, task) = (0..self.random.i64(1..=10), self.random.u64(..));
            self.calls.extend(minutes.map(|minute| (start + minute * MINUTE, path(principal), usd(0.01), Some(task))));
        }
        self
    }

    pub fn each(self, numbers: Range<i64>, add: impl FnMut(Self, i64) -> Self) -> Self {
        numbers.fold(self, add)
    }

    pub fn observe(self) -> Report {
        self.run(Replay::observing())
    }

    /// `policy` is that of `org`.
    pub fn enforce(self, policy: serde_json::Value) -> Report {
        let policies = [(path("org"), serde_json::from_value(policy).expect("a policy"))];
        self.run(Replay::enforcing(Policy::default(), policies).expect("valid policies"))
    }

    fn run(mut self, mut replay: Replay) -> Report {
        self.calls.sort_by_key(|call| call.0);
        for (time, principal, usd, task) in &self.calls {
            let (time, cost) = (at(*time), Amounts { usd: *usd, requests: 1, ..Amounts::default() });
            let task = task.map(|task| (task, "review"));
            let call = PastCall {
                admitted_at: time,
                closed_at: time,
                principal,
                model: "m",
                price_tier: Default::default(),
                held: cost,
                cost,
                task,
            };
            replay.call(&call).expect("a replay cannot fail");
        }
        replay.finish().expect("a replay cannot fail")
    }
}

/// The principal, kind and second of the finding that opened each incident.
pub fn incidents(report: &Report) -> Vec<(&str, &'static str, i64)> {
    let opening = report.anomalies.iter().filter(|anomaly| anomaly.time == anomaly.incident);
    let found = opening.map(|anomaly| {
        let kind = match anomaly.figures {
            Figures::SpendRate { .. } => "spend_rate",
            Figures::TaskCost { .. } => "task_cost",
            Figures::Share { .. } => "share",
        };
        (anomaly.principal.as_str(), kind, anomaly.time.millis() / 1000 - START)
    });
    found.collect()
}

/// The day on which each incident opened.
pub fn days(report: &Report) -> Vec<i64> {
    incidents(report).iter().map(|incident| incident.2 / DAY).collect()
}
