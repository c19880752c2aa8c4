//! What a principal does again and again: its hours of the day and week, and its habitual bursts.
//!
//! Flagged spend is kept here too, but counts only once it has recurred, so one attack excuses no other.

use std::{collections::VecDeque, time::Duration};

use outlay_core::{DAY, HOUR, Timestamp};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::levels::Level;

/// Two weeks, and the hour on either side that absorbs jitter and clock changes.
const HOURS_KEPT: usize = 14 * 24 + 2;
/// Something is a habit once it has happened this often in a week.
const REPEATS: usize = 3;
/// A weekday that was this many times quieter than the others, two weeks running, has a rhythm of its own.
const DAY_OFF: f64 = 4.0;
/// A shorter lull can fall on the same hour of two weeks by chance.
const HOURS_AROUND_A_DAY_OFF: i64 = 4;
const MOST_BURSTS: usize = 8;
const BURSTS_KEPT_FOR: Duration = DAY.saturating_mul(7);
/// Bursts are alike when their levels are within this ratio.
const LIKENESS: f64 = 1.25;

fn hour_of(time: Timestamp) -> i64 {
    time.millis() / 3_600_000
}

/// The highest level that was sustained in each hour.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rhythm {
    first_hour: i64,
    peaks: VecDeque<Level>,
    /// Those of the hours that had an incident, oldest first.
    flagged_hours: VecDeque<i64>,
}

/// What earlier days say about one hour.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Season {
    /// The level that keeps coming back at this hour.
    pub recurring: f64,
    /// A high estimate of what is usual at this hour, once there are days enough to tell.
    pub usual: Option<f64>,
}

impl Rhythm {
    pub fn note(&mut self, time: Timestamp, sustained: f64, is_flagged: bool) {
        if self.peaks.is_empty() {
            self.first_hour = hour_of(time);
        }
        let Ok(index) = usize::try_from(hour_of(time) - self.first_hour) else { return };
        let expired = (index + 1).saturating_sub(HOURS_KEPT);
        self.peaks.drain(..expired.min(self.peaks.len()));
        self.first_hour += expired.cast_signed() as i64;
        let index = index - expired;
        self.peaks.resize(self.peaks.len().max(index + 1), Level::default());
        self.peaks[index] = self.peaks[index].max(Level::of(sustained));
        while self.flagged_hours.pop_front_if(|hour| *hour < self.first_hour).is_some() {}
        if is_flagged && self.flagged_hours.back() < Some(&hour_of(time)) {
            self.flagged_hours.push_back(hour_of(time));
        }
    }

    /// Whether `active` has recurred at some hour of the last three days, and `busy` has seldom come at an odd one. A
    /// principal that works at odd times, or has been away, has no hours that are quieter than others.
    pub fn is_regular(&self, time: Timestamp, active: f64, busy: f64) -> bool {
        (0..72).step_by(3).any(|hours| self.season_at(time - HOUR * hours).recurring >= active)
            && self.days_with_odd_hours(Level::of(active), Level::of(busy)) < REPEATS
    }

    /// An hour is odd if it was busy and not flagged, while neither most days nor the same weekday were active around then.
    fn days_with_odd_hours(&self, active: Level, busy: Level) -> usize {
        let (mut is_near_activity, mut active_days) = ([false; HOURS_KEPT + 1], [0; 24]);
        for (hour, _) in self.peaks.iter().enumerate().filter(|(_, peak)| **peak >= active) {
            is_near_activity[hour.saturating_sub(1)..=hour + 1].fill(true);
        }
        for day in is_near_activity.chunks(24) {
            active_days.iter_mut().zip(day).for_each(|(days, is_active)| *days += usize::from(*is_active));
        }
        let is_odd = |hour: usize| {
            let weeks = [hour.wrapping_sub(7 * 24), hour + 7 * 24];
            2 * active_days[hour % 24] <= (self.peaks.len() - hour % 24).div_ceil(24)
                && !weeks.iter().any(|hour| is_near_activity.get(*hour) == Some(&true))
                && self.flagged_hours.binary_search(&(self.first_hour + hour.cast_signed() as i64)).is_err()
        };
        let odd_hours = self.peaks.iter().enumerate().filter(|(hour, peak)| **peak >= busy && is_odd(*hour));
        odd_hours.fold(0_u32, |days, (hour, _)| days | 1 << (hour / 24)).count_ones() as usize
    }

    pub fn season_at(&self, time: Timestamp) -> Season {
        let age = hour_of(time) - self.first_hour;
        let days = if self.peaks.is_empty() { 0 } else { (age + 1) / 24 };
        let peak = |hour: i64| usize::try_from(hour).ok().and_then(|hour| self.peaks.get(hour)).copied();
        let around = |days: i64, hours: i64| {
            (-hours..=hours).filter_map(|near| peak(age - 24 * days + near)).max().unwrap_or_default().value()
        };
        let days_ago = |days| around(days, 1);

        let ranked = |first: i64, last: i64| {
            let mut peaks: SmallVec<[f64; 7]> = (first..=last.min(days)).map(days_ago).collect();
            peaks.sort_by(|a, b| b.total_cmp(a));
            peaks
        };
        // While there are too few days for that many repeats, most of them must agree.
        let repeated = |peaks: &[f64]| peaks.get((peaks.len() / 2).min(REPEATS - 1)).copied().unwrap_or_default();

        let daily = ranked(1, 7);
        let (each_day, last_week) = (repeated(&daily), if days < 7 { 0.0 } else { days_ago(7) });
        if days < 14 {
            return Season { recurring: each_day.max(last_week), usual: (daily.len() >= REPEATS).then(|| daily[0]) };
        }
        let (each_week, either_week) = (last_week.min(days_ago(14)), last_week.max(days_ago(14)));
        let [last_off, earlier_off] = [7, 14].map(|days| around(days, HOURS_AROUND_A_DAY_OFF));
        if last_off.max(earlier_off) * DAY_OFF < each_day.min(repeated(&ranked(8, 13))) {
            return Season { recurring: each_week, usual: Some(either_week) };
        }
        Season { recurring: each_day.max(each_week), usual: Some(either_week.max(daily[daily.len() / 2])) }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Burst {
    pub started_at: Timestamp,
    /// What its first steps cost.
    pub opening_usd: f64,
    pub steps: u32,
}

/// The latest bursts that ended by themselves within an hour.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Habits(Vec<Burst>);

impl Habits {
    pub fn note(&mut self, burst: Burst, ended_at: Timestamp) {
        if ended_at.since(burst.started_at) < HOUR {
            self.0.insert(0, burst);
            self.0.truncate(MOST_BURSTS);
        }
    }

    /// Whether the burst is like several earlier ones, and has not yet run twice as long as they did.
    pub fn include(&self, burst: &Burst) -> bool {
        let alike = self.0.iter().filter(|earlier| {
            burst.started_at.since(earlier.started_at) < BURSTS_KEPT_FOR
                && (1.0 / LIKENESS..LIKENESS).contains(&(burst.opening_usd / earlier.opening_usd))
        });
        alike.clone().count() >= REPEATS && alike.into_iter().any(|earlier| burst.steps <= earlier.steps * 2)
    }
}
