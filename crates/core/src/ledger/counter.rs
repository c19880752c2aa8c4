//! A counter: what one gauge shows for one node, kept as buckets of spent and held amounts.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::alarm::Alarm;
use crate::{Amounts, Call, Gauge, MINUTE, Span, Timestamp};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Bucket {
    pub span: Span,
    pub spent: u64,
    pub held: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Counter {
    pub gauge: Gauge,
    pub alarm: Alarm,
    /// The time for which the buckets are complete. Outside it, the counter must be rebuilt from history.
    known: Span,
    /// Oldest first.
    buckets: SmallVec<[Bucket; 1]>,
    /// The bucket and the reach at the latest `advance`, which spares most calls the calendar arithmetic.
    #[serde(skip)]
    current: Span,
    #[serde(skip)]
    reach: Span,
}

impl Counter {
    pub fn new(gauge: Gauge, known: Span, buckets: impl IntoIterator<Item = Bucket>) -> Self {
        let (alarm, current, reach) = Default::default();
        Self { gauge, alarm, known, buckets: buckets.into_iter().collect(), current, reach }
    }

    /// Moves to the window of `now`. False if the counter does not know that window.
    pub fn advance(&mut self, now: Timestamp) -> bool {
        let window = &self.gauge.window;
        if self.current.contains(now) && window.rolling_length().is_zero() {
            return true;
        }
        let reach = window.reach(now);
        if !self.known.covers(reach) {
            return false;
        }
        (self.current, self.reach) = (window.bucket_at(now), reach);
        if self.known.start < reach.start {
            self.known.start = reach.start;
            self.buckets.retain(|bucket| bucket.span.end > reach.start);
        }
        true
    }

    /// The bucket that a call is admitted in now.
    pub fn current(&self) -> Span {
        self.current
    }

    fn counted(&self) -> impl Iterator<Item = &Bucket> {
        self.buckets.iter().filter(|bucket| bucket.span.overlaps(self.reach))
    }

    /// Spent and held in the current window.
    pub fn balance(&self) -> (u64, u64) {
        self.counted().fold((0, 0), |(spent, held), bucket| {
            (bucket.spent.saturating_add(spent), bucket.held.saturating_add(held))
        })
    }

    /// At least what the current window has spent, without working out which that is.
    pub fn all_spent(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.spent).fold(0, u64::saturating_add)
    }

    /// When all that the window counts will have left it.
    pub fn resets_at(&self) -> Option<Timestamp> {
        let newest = self.counted().filter(|bucket| bucket.spent > 0 || bucket.held > 0).last();
        self.gauge.window.expiry_of(newest.map_or(self.current, |bucket| bucket.span))
    }

    /// When so much will have left the window that no more than `allowed` remains, if ever.
    pub fn falls_to(&self, allowed: u64) -> Option<Timestamp> {
        let comes_back = self.gauge.unit.comes_back();
        let lasting = |bucket: &Bucket| bucket.spent.saturating_add(if comes_back { 0 } else { bucket.held });
        let mut remaining = self.counted().map(lasting).fold(0, u64::saturating_add);
        let last_to_leave = self.counted().find(|bucket| {
            remaining = remaining.saturating_sub(lasting(bucket));
            remaining <= allowed
        })?;
        self.gauge.window.expiry_of(last_to_leave.span)
    }

    /// Holds for a call that is admitted in the current bucket.
    pub fn hold(&mut self, call: &Call) {
        if !self.gauge.counts_call(call) {
            return;
        }
        let index = self.buckets.partition_point(|bucket| bucket.span.end <= call.admitted_at);
        if !self.buckets.get(index).is_some_and(|bucket| bucket.span.contains(call.admitted_at)) {
            let span = self.gauge.window.bucket_at(call.admitted_at);
            self.buckets.insert(index, Bucket { span, spent: 0, held: 0 });
        }
        let held = &mut self.buckets[index].held;
        *held = held.saturating_add(call.held.held(self.gauge.unit));
    }

    /// Charges `cost` in the bucket that admitted the call, in place of its hold or of an earlier charge.
    pub fn charge(&mut self, call: &Call, replaced: Option<&Amounts>, cost: &Amounts) {
        let is_rolling = !self.gauge.window.rolling_length().is_zero();
        if replaced.is_some() && is_rolling && call.admitted_at + MINUTE > self.known.start {
            // A rebuild may have put the earlier charge in another bucket of its minute, so rebuild again.
            (self.known, self.buckets) = Default::default();
        }
        let unit = self.gauge.unit;
        let bucket = self.buckets.iter_mut().rev().find(|bucket| bucket.span.contains(call.admitted_at));
        let Some(bucket) = bucket.filter(|_| self.gauge.counts_call(call)) else { return };
        match replaced {
            Some(replaced) => bucket.spent = bucket.spent.saturating_sub(replaced.spent(unit)),
            None => bucket.held = bucket.held.saturating_sub(call.held.held(unit)),
        }
        bucket.spent = bucket.spent.saturating_add(cost.spent(unit));
    }
}
