//! The spend-rate detector, at one time scale.
//!
//! Real traffic has spikes far higher than any bar worth setting, but they pass. So the sign of trouble is a run:
//! four steps in a row, each several times as dear as the principal's busy ones. Idle steps do not break a run, which
//! lets one scale serve callers of any pace, and leaves nothing to gain from pausing.

use std::time::Duration;

use outlay_core::{HOUR, MINUTE, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    levels::Levels,
    rhythm::{Burst, Habits, Rhythm},
};

const RUN: usize = 4;
/// A scale judges once it has learned this many steps.
pub(super) const WARM_UP_STEPS: u32 = 30;
/// A longer pause ends a run.
const LONGEST_PAUSE: Duration = Duration::from_mins(65);
/// How far above a level that recurs at this hour a step may go.
const ROOM_ABOVE_RECURRING: f64 = 1.5;
/// In a quiet hour the bar falls to this multiple of what is usual then, but not below half the busy level.
const ROOM_IN_QUIET_HOURS: f64 = 8.0;
/// One step needs no run if it is this many times the bar of a busy hour, and several times the highest ever learned.
const SHOCK: f64 = 25.0;
/// What a subtraction can leave of a step that should be empty.
const ROUNDING: f64 = 1e-10;

pub(super) struct Scale {
    pub step: Duration,
    /// The bar, as a multiple of the busy level.
    multiple: f64,
    /// No cheaper step is ever over the bar.
    pub trivial_usd: f64,
    /// Whether steps are long enough for an idle one, or a quiet hour, to mean something.
    is_slow: bool,
}

pub(super) const SCALES: [Scale; 4] = [
    Scale { step: Duration::from_secs(10), multiple: 4.0, trivial_usd: 0.05, is_slow: false },
    Scale { step: MINUTE, multiple: 4.0, trivial_usd: 0.05, is_slow: false },
    Scale { step: Duration::from_mins(5), multiple: 4.0, trivial_usd: 0.05, is_slow: true },
    Scale { step: HOUR, multiple: 3.0, trivial_usd: 0.5, is_slow: true },
];

impl Scale {
    /// The 95th percentile of the steps. For a principal that is mostly idle, a high one of its active steps.
    fn busy_level(&self, levels: &Levels) -> f64 {
        if self.is_slow { levels.top_of_all_steps(0.05).max(levels.top(0.15)) } else { levels.top(0.05) }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Step {
    pub start: Timestamp,
    /// Without the spend of descendants that have an incident of their own.
    pub usd: f64,
    pub all_usd: f64,
    /// The part of `usd` that ancestors count too.
    pub passed_up_usd: f64,
    pub calls: u32,
}

/// What a step is judged by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Bar {
    pub expected: f64,
    pub limit: f64,
    shock: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rate {
    /// The latest active steps. The last is still open.
    steps: [Step; RUN],
    /// The steps in a row that are over the bar.
    run: Option<Burst>,
    is_open_step_over: bool,
    pub bar: Option<Bar>,
    /// The hour and the count of learned steps at which the bar is next worked out.
    bar_due: (Timestamp, u32),
    pub recurring: f64,
    pub levels: Levels,
    pub calls_per_step: f32,
    rhythm: Rhythm,
    habits: Habits,
}

/// What may be learned from a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    Full,
    /// It is part of an incident, so it counts only if it recurs.
    IfItRecurs,
    None,
}

impl Rate {
    pub fn open_step(&self) -> &Step {
        &self.steps[RUN - 1]
    }

    pub fn step_at(&self, start: Timestamp) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.start == start)
    }

    /// Adds to the open step. True if that sounds the alarm, which it does at most twice a step.
    pub fn add(&mut self, usd: f64, is_counted: bool, is_passed_up: bool) -> bool {
        let step = &mut self.steps[RUN - 1];
        step.all_usd += usd;
        if !is_counted {
            return false;
        }
        let before = step.usd;
        step.usd += usd;
        step.passed_up_usd += if is_passed_up { usd } else { 0.0 };
        step.calls = step.calls.saturating_add(1);
        let Some(bar) = self.bar.filter(|bar| step.usd > bar.limit) else { return false };
        let is_shock = before <= bar.shock && step.usd > bar.shock;
        if std::mem::replace(&mut self.is_open_step_over, true) {
            return is_shock;
        }
        let run = self.run.get_or_insert(Burst { started_at: step.start, opening_usd: 0.0, steps: 0 });
        run.steps += 1;
        if run.steps as usize == RUN {
            // The open step is partial, so the three before it stand for the burst.
            run.opening_usd = self.steps[..RUN - 1].iter().map(|step| step.usd).sum();
        }
        is_shock || (run.steps as usize >= RUN && !self.habits.include(run))
    }

    /// When the current run began.
    pub fn over_since(&self) -> Option<Timestamp> {
        self.run.map(|run| run.started_at)
    }

    /// Closes the open step, and opens the one at `start`. `siblings` learns whatever this does.
    pub fn roll(&mut self, scale: &Scale, start: Timestamp, trust: Trust, mut siblings: Option<&mut Levels>) {
        let closed = *self.open_step();
        let pause = start.since(closed.start + scale.step);
        let ended = self.run.take_if(|_| !self.is_open_step_over || pause > LONGEST_PAUSE);
        if trust != Trust::None && closed.all_usd > 0.0 {
            let sustained = self.steps.iter().map(|step| step.all_usd).fold(f64::MAX, f64::min);
            self.rhythm.note(closed.start, sustained, trust != Trust::Full);
            if let Some(run) = ended.filter(|run| run.steps as usize >= RUN) {
                self.habits.note(run, closed.start);
            }
        }
        if trust == Trust::Full && self.run.is_none() {
            // A run that ended short of an alarm was a spike like any other.
            let spike = ended.filter(|run| (run.steps as usize) < RUN).map(|run| run.started_at);
            let first = spike.or((!self.is_open_step_over).then_some(closed.start)).unwrap_or(Timestamp::MAX);
            let mut idle_steps = (pause.as_secs() / scale.step.as_secs()).cast_signed();
            for step in self.steps.iter().filter(|step| step.start >= first && step.usd > ROUNDING) {
                self.levels.learn(step.usd, std::mem::take(&mut idle_steps), start);
                self.calls_per_step += (step.calls as f32 - self.calls_per_step) / self.levels.count().min(1000) as f32;
                siblings.iter_mut().for_each(|siblings| siblings.learn(step.usd, 0, start));
            }
        }
        if pause > LONGEST_PAUSE {
            self.steps = Default::default();
        }
        self.steps.rotate_left(1);
        self.steps[RUN - 1] = Step { start, ..Step::default() };
        self.is_open_step_over = false;
    }

    /// Brings the bar up to date. A principal that is too new for one of its own takes it from `siblings`.
    pub fn set_bar(&mut self, scale: &Scale, siblings: Option<&Levels>) {
        let (now, count) = (self.open_step().start, self.levels.count());
        let (hour, due_count) = self.bar_due;
        if hour != now.floor(HOUR) || count >= due_count {
            self.bar_due = (now.floor(HOUR), count.saturating_add(1 + count / 32));
            self.recurring = self.rhythm.season_at(now).recurring * ROOM_ABOVE_RECURRING;
            self.bar = self.bar_at(scale, now, siblings);
        }
    }

    pub fn bar_at(&self, scale: &Scale, time: Timestamp, siblings: Option<&Levels>) -> Option<Bar> {
        let levels = [Some(&self.levels), siblings].into_iter().flatten().find(|them| them.count() >= WARM_UP_STEPS)?;
        let (busy, season) = (scale.busy_level(levels), self.rhythm.season_at(time));
        let keeps_hours = || self.rhythm.is_regular(time, busy / ROOM_IN_QUIET_HOURS, busy / 2.0);
        let usual = season.usual.filter(|_| scale.is_slow && keeps_hours());
        let in_quiet_hours = usual.map_or(f64::MAX, |usual| (usual * ROOM_IN_QUIET_HOURS).max(busy / 2.0));
        let least = (season.recurring * ROOM_ABOVE_RECURRING).max(scale.trivial_usd);
        let in_busy_hours = (busy * scale.multiple).max(least);
        Some(Bar {
            expected: if usual.is_some() { season.recurring } else { levels.top(0.5) },
            limit: in_busy_hours.min(in_quiet_hours).max(least),
            shock: (in_busy_hours * SHOCK).max(levels.top(0.0) * scale.multiple).max(scale.trivial_usd * 100.0),
        })
    }

    /// The start of the oldest step that is kept and is not before `start`.
    pub fn kept_since(&self, start: Timestamp) -> Timestamp {
        self.steps[0].start.max(start)
    }

    /// What was expected of the active steps from `start` on, and what they cost.
    pub fn since(&self, start: Timestamp) -> (f64, f64) {
        let expected = self.bar.map_or_else(|| self.levels.top(0.5), |bar| bar.expected);
        let steps = self.steps.iter().filter(|step| step.start >= start && step.usd > ROUNDING);
        steps.fold((0.0, 0.0), |sums, step| (sums.0 + expected, sums.1 + step.usd))
    }

    /// Whether the open step is dear only in a way that has been seen often enough.
    pub fn is_customary(&self) -> bool {
        self.open_step().usd <= self.recurring || self.run.is_some_and(|run| self.habits.include(&run))
    }

    /// Stops counting its steps towards ancestors, and returns what they had of them, if anything.
    pub fn withdraw(&mut self) -> Option<[Step; RUN]> {
        let steps = self.steps;
        self.steps.iter_mut().for_each(|step| step.passed_up_usd = 0.0);
        steps.iter().any(|step| step.passed_up_usd > 0.0).then_some(steps)
    }

    /// Takes out what a descendant withdrew. Any run may have been its doing, and starts over.
    pub fn excuse(&mut self, withdrawn: &[Step]) {
        for step in &mut self.steps {
            let theirs = withdrawn.iter().find(|theirs| theirs.start == step.start);
            step.usd = (step.usd - theirs.map_or(0.0, |theirs| theirs.passed_up_usd)).max(0.0);
            step.passed_up_usd = step.passed_up_usd.min(step.usd);
        }
        (self.run, self.is_open_step_over) = (None, false);
    }
}
