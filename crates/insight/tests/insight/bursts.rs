//! An agent that works in bursts at no set hours.

use crate::traffic::{DAY, HOUR, Traffic, incidents};

const AGENT: &str = "org/agent";

fn four_weeks(seed: u64, bursts_a_day: i64) -> Traffic {
    Traffic::seeded(seed).bursts(AGENT, 0..28 * DAY, 28 * bursts_a_day, 0.2)
}

#[test]
fn its_ordinary_bursts_are_reported_less_than_once_a_month() {
    for bursts_a_day in [1, 2, 4] {
        let count: usize = (0..10).map(|seed| incidents(&four_weeks(seed, bursts_a_day).observe()).len()).sum();
        assert!(count < 10, "{count} incidents in ten months of {bursts_a_day} bursts a day");
    }
}

#[test]
fn a_burst_at_ten_times_its_pace_is_found_within_ten_minutes() {
    let start = 27 * DAY + 3 * HOUR;
    for seed in 0..10 {
        let report = four_weeks(seed, 2).steady(AGENT, start..start + HOUR, 6, 0.2).observe();
        assert!(incidents(&report).iter().any(|(.., time)| (start..start + 600).contains(time)), "seed {seed}");
    }
}
