//! One principal's spend rate against its own past.

use outlay_core::{
    Span,
    ledger::{decode, encode},
};
use outlay_insight::anomaly::{Baseline, Detectors, Figures, MOST_WATCHED, Spend, Stage};

use crate::traffic::{DAY, HOUR, MINUTE, Traffic, at, days, incidents, payer, usd};

const AGENT: &str = "org/agent";

fn calm(length: i64) -> Traffic {
    Traffic::new().steady(AGENT, 0..length, 300, 0.2)
}

#[test]
fn a_long_attack_is_one_incident_found_within_a_minute() {
    let traffic = Traffic::new().steady(AGENT, 0..8 * HOUR, 2, 0.01);
    let report = traffic.steady(AGENT, HOUR..6 * HOUR, 2, 0.09).observe();
    assert_eq!(incidents(&report), [(AGENT, "spend_rate", HOUR + 34)]);
    let Figures::SpendRate { expected_usd, observed_usd, seconds: 34 } = report.anomalies[0].figures else { panic!() };
    assert!((usd(0.15)..usd(0.25)).contains(&expected_usd) && (usd(1.4)..usd(2.0)).contains(&observed_usd));
}

#[test]
fn an_attack_does_not_train_the_baseline() {
    let attack = |traffic: Traffic, start| traffic.steady(AGENT, start..start + 10 * HOUR, 300, 1.5);
    assert_eq!(days(&attack(attack(calm(8 * DAY), 5 * DAY), 6 * DAY).observe()), [5, 6]);
}

#[test]
fn trivial_amounts_and_passing_spikes_raise_nothing() {
    let trivial = Traffic::new().steady(AGENT, 0..DAY, 300, 0.000_01).steady(AGENT, DAY / 2..DAY, 300, 0.01);
    assert_eq!(trivial.observe().anomalies, []);
    assert_eq!(calm(2 * DAY).steady(AGENT, DAY..DAY + 15 * MINUTE, 300, 4.0).observe().anomalies, []);
}

#[test]
fn one_enormous_call_is_enough() {
    let report = calm(2 * DAY).steady(AGENT, DAY..DAY + 1, 1, 500.0).observe();
    assert_eq!(incidents(&report), [(AGENT, "spend_rate", DAY)]);
}

#[test]
fn pauses_do_not_hide_an_attack() {
    let pulses = |traffic: Traffic, minute| traffic.steady(AGENT, minute * MINUTE..minute * MINUTE + 20, 2, 0.3);
    let report = Traffic::new().steady(AGENT, 0..3 * HOUR, 2, 0.01).each(120..150, pulses).observe();
    assert_eq!(incidents(&report), [(AGENT, "spend_rate", 123 * MINUTE + 8)]);
}

#[test]
fn a_nightly_job_is_part_of_the_rhythm_but_not_at_noon() {
    let job = |traffic: Traffic, start| traffic.steady(AGENT, start..start + HOUR, 300, 3.0);
    let nights = || calm(10 * DAY).each(0..10, |traffic, day| job(traffic, day * DAY + HOUR));
    assert_eq!(nights().observe().anomalies, []);
    assert_eq!(days(&job(nights(), 9 * DAY + 12 * HOUR).observe()), [9]);
}

#[test]
fn a_weekly_job_is_reported_only_the_first_time() {
    let job =
        |traffic: Traffic, week| traffic.steady(AGENT, (week * 7 + 3) * DAY..(week * 7 + 3) * DAY + HOUR, 300, 3.0);
    assert_eq!(days(&calm(28 * DAY).each(0..4, job).observe()), [3]);
}

#[test]
fn a_working_days_spend_is_odd_at_night_and_at_the_weekend() {
    let work = |traffic: Traffic, start| traffic.steady(AGENT, start..start + 8 * HOUR, 300, 5.0);
    let weekdays = |traffic, day| if day % 7 < 5 { work(traffic, day * DAY + 9 * HOUR) } else { traffic };
    let office = || calm(28 * DAY).each(0..28, weekdays);
    let later = |traffic: Traffic| days(&traffic.observe()).into_iter().filter(|day| *day > 0).collect::<Vec<_>>();
    assert_eq!(later(office()), [0; 0]);
    assert_eq!(later(work(office(), 22 * DAY + 22 * HOUR)), [22]);
    assert_eq!(later(work(office(), 26 * DAY + 9 * HOUR)), [26]);
}

#[test]
fn attacks_at_night_do_not_make_odd_hours_usual() {
    let workdays = Traffic::new().steady(AGENT, 0..30 * DAY, 300, 0.015);
    let mut traffic = workdays
        .each(0..30, |traffic, day| traffic.steady(AGENT, day * DAY + 9 * HOUR..day * DAY + 17 * HOUR, 300, 1.0));
    for (day, hour) in [(16, 20), (18, 23), (20, 6), (22, 1), (24, 3), (26, 21), (28, 5)] {
        traffic = traffic.steady(AGENT, day * DAY + hour * HOUR..day * DAY + (hour + 1) * HOUR, 300, 2.5);
    }
    assert!(days(&traffic.observe()).ends_with(&[16, 18, 20, 22, 24, 26, 28]));
}

#[test]
fn coming_back_from_a_holiday_is_not_odd() {
    let work = |traffic: Traffic, day| traffic.steady(AGENT, day * DAY + 9 * HOUR..day * DAY + 17 * HOUR, 300, 5.0);
    assert_eq!(Traffic::new().each(0..14, work).each(30..40, work).observe().anomalies, []);
}

#[test]
fn a_burst_that_keeps_coming_is_a_habit_until_it_lasts() {
    let burst = |traffic: Traffic, start, minutes| traffic.steady(AGENT, start..start + minutes * MINUTE, 60, 0.6);
    let habit = || calm(9 * DAY).each(0..8, |traffic, number| burst(traffic, 4 * DAY + number * 7 * HOUR, 25));
    assert_eq!(habit().observe().incidents, 3);
    assert_eq!(days(&burst(habit(), 8 * DAY + 10 * HOUR, 120).observe()).last(), Some(&8));
}

#[test]
fn a_lasting_rise_becomes_the_baseline() {
    let risen = calm(30 * DAY).steady(AGENT, 10 * DAY..30 * DAY, 300, 2.0);
    assert_eq!(days(&risen.steady(AGENT, 25 * DAY..25 * DAY + HOUR, 300, 20.0).observe()), [10, 25]);
}

fn feed(detectors: &mut Detectors, number: u64, seconds: std::ops::Range<i64>, dollars: f64) {
    let payer = payer(number);
    seconds
        .for_each(|second| detectors.observe(Spend { time: at(second), payer: &payer, usd: usd(dollars), task: None }));
}

#[test]
fn a_stored_baseline_goes_on_where_it_stopped() {
    let (mut before, mut after) = (Detectors::default(), Detectors::default());
    feed(&mut before, 1, 0..3 * HOUR, 0.01);
    let stored: Vec<Baseline> = before.unsaved(at(DAY)).map(|baseline| decode(&encode(baseline)).unwrap()).collect();
    assert_eq!((stored.len(), before.unsaved(at(DAY)).count()), (3, 0));
    let hour = &stored[0].outlook(Span { start: at(3 * HOUR), end: at(4 * HOUR) }).hours[0];
    assert!((usd(2.9)..usd(3.1)).contains(&hour.usual_usd) && (usd(11.6)..usd(12.4)).contains(&hour.alarm_usd));

    stored.into_iter().for_each(|baseline| after.restore(baseline));
    feed(&mut after, 1, 4 * HOUR..4 * HOUR + 40, 0.1);
    assert_eq!(after.take_findings().iter().map(|finding| finding.stage).collect::<Vec<_>>(), [Stage::Opens]);
}

#[test]
fn a_flood_of_names_does_not_push_out_a_regular() {
    let mut detectors = Detectors::default();
    feed(&mut detectors, 1, 0..HOUR, 0.01);
    (2..MOST_WATCHED as u64 * 3).for_each(|number| feed(&mut detectors, number, HOUR..HOUR + 1, 0.000_001));
    feed(&mut detectors, 1, HOUR..HOUR + 1, 0.01);
    assert!(detectors.watched() <= MOST_WATCHED + 2);
    assert_eq!(
        detectors.unsaved(at(DAY)).filter(|baseline| baseline.outlook(Span::default()).share_percent.is_some()).count(),
        2
    );
}
