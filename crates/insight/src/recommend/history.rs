//! What a principal spent in each minute, hour and day in which it spent anything.

use std::{cmp::Reverse, collections::BTreeMap};

use outlay_core::{Amounts, Period, Result, Timestamp, Usd, Window, Zone};

pub type Series = BTreeMap<Timestamp, Amounts>;

#[derive(Debug, Default)]
pub struct History {
    /// One series for each principal.
    pub hours: Vec<Series>,
    /// Those of some of the hours.
    minutes: Vec<Amounts>,
}

impl History {
    /// Asks `minutes_of` for at most `hours_sampled` hours: the dearest, and others evenly spread by rank.
    pub fn gather(
        mut hours: Series,
        hours_sampled: usize,
        mut minutes_of: impl FnMut(Timestamp) -> Result<Series>,
    ) -> Result<Self> {
        hours.retain(|_, amounts| amounts.usd > Usd::ZERO);
        let mut ranked: Vec<_> = hours.iter().collect();
        ranked.sort_by_key(|(_, amounts)| Reverse(amounts.usd));
        let mut minutes = Vec::new();
        for (start, _) in ranked.iter().step_by(ranked.len().div_ceil(hours_sampled).max(1)) {
            minutes.extend(minutes_of(**start)?.into_values().filter(|amounts| amounts.usd > Usd::ZERO));
        }
        Ok(Self { hours: if hours.is_empty() { Vec::new() } else { vec![hours] }, minutes })
    }

    /// Adds the windows of another principal of the same kind.
    pub fn pool(&mut self, other: Self) {
        self.hours.extend(other.hours);
        self.minutes.extend(other.minutes);
    }

    /// The end of the first hour with any spend, by when that spend had happened for certain.
    pub(super) fn started_by(&self) -> Option<Timestamp> {
        self.hours.iter().filter_map(|series| series.keys().next()).min().map(|start| *start + outlay_core::HOUR)
    }

    pub(super) fn windows(&self, period: Period, zone: &Zone) -> Vec<Amounts> {
        if period == Period::Minute {
            return self.minutes.clone();
        }
        let (window, mut sums) = (Window { period, zone: zone.clone() }, Vec::<Amounts>::new());
        for series in &self.hours {
            let mut end = Timestamp::MIN;
            for (start, amounts) in series {
                match sums.last_mut().filter(|_| *start < end) {
                    Some(sum) => *sum = sum.saturating_add(*amounts),
                    None => {
                        end = window.bucket_at(*start).end;
                        sums.push(*amounts);
                    }
                }
            }
        }
        sums
    }
}
