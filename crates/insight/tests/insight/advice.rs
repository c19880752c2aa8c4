//! Recommendations and exposure.

use std::{collections::BTreeMap, sync::Arc};

use outlay_core::{Amounts, Call, Chain, Outcome, Policy, Receipt, Target};
use outlay_insight::{
    exposure::{FlagCode, exposure},
    recommend::{Children, History, Recommendation, Sample, Settings, WouldRefuse},
};
use serde_json::{Value, json};

use crate::traffic::{DAY, HOUR, at, payer, usd};

fn policy(written: Value) -> Policy {
    serde_json::from_value(written).expect("a policy")
}

/// That of `org`.
fn chain(written: &Value) -> Chain {
    Chain::installation(Policy::default(), 0).descend(1.into(), "org", policy(written.clone()))
}

fn amounts(dollars: f64) -> Amounts {
    Amounts { usd: usd(dollars), requests: 10, ..Amounts::default() }
}

/// A call that holds a dollar for two seconds.
fn receipt(second: i64) -> Receipt {
    let call = Call {
        id: second.unsigned_abs().into(),
        admitted_at: at(second),
        replica: 0.into(),
        payer: payer(0),
        target: Target { model: "m".into(), upstream: "u".into(), route: "r".into(), ..Target::default() },
        held: amounts(1.0),
        surcharge: None,
        output_limit: 1,
        fitted: false,
        deadline: None,
        fingerprint: None,
        is_retry: false,
        opens_task: false,
        would_refuse: None,
        observed_sizes: None,
    };
    let first_outcome = Outcome::settled(amounts(0.1), Vec::new());
    Receipt { call: Arc::new(call), closed_at: at(second + 2), first_outcome, corrections: Vec::new() }
}

/// For `org`, which spent $2 in two minutes of each hour, but $100 in its first, with two calls open at a time.
fn recommend(written: Value, hours: i64) -> Recommendation {
    let series = (0..hours).map(|hour| (at(hour * HOUR), amounts(if hour == 0 { 100.0 } else { 2.0 })));
    let minutes = |_| Ok(BTreeMap::from([0, 60].map(|second| (at(second), amounts(1.0)))));
    let history = History::gather(series.collect(), 24, minutes).expect("a history");
    let mut sample = Sample::default();
    (0..9).rev().for_each(|second| _ = sample.add(&receipt(second)));
    let settings = Settings { multiple: 3.0, is_provisional: false, now: at(30 * DAY) };
    settings.recommend(&chain(&written), policy(written), &history, &Children::default(), &sample.finish(true))
}

fn limits(recommendation: &Recommendation) -> Vec<String> {
    recommendation.policy.iter().flat_map(Policy::limits).map(ToString::to_string).collect()
}

#[test]
fn a_limit_is_a_multiple_of_the_p99_plus_the_peak_of_holds() {
    let recommendation = recommend(json!({ "limits": [{ "usd": "1", "per": "hour", "mode": "observe" }] }), 240);
    assert_eq!(limits(&recommendation), ["$5 per minute", "$8 per hour", "$440 per day"]);
    let hourly = &recommendation.proposals[1];
    assert_eq!((hourly.p99_usd, hourly.held_usd, hourly.observed), (usd(2.0), usd(2.0), 240));
    assert_eq!(hourly.would_refuse, WouldRefuse { times: 1, calls: 10, usd: usd(100.0) });
    assert_eq!(recommendation.notes, [""; 0]);
}

#[test]
fn short_history_is_named_and_leaves_the_default_cap_in_place() {
    let recommendation = recommend(json!({}), 20);
    assert_eq!(limits(&recommendation), ["$10 per day", "$5 per minute"]);
    assert_eq!(recommendation.notes, ["Too little history: 20 of 24 active hours, 1 of 7 active days."]);
    assert!(recommend(json!({}), 2).policy.is_none());
}

#[test]
fn a_limit_that_could_never_bind_is_left_out_but_its_parent_keeps_room() {
    let hours = (0..48).map(|hour| (at(hour * HOUR), amounts(2.0))).collect();
    let in_one_minute = |_| Ok(BTreeMap::from([(at(0), amounts(2.0))]));
    let history = History::gather(hours, 48, in_one_minute).expect("a history");
    let mut sample = Sample::default();
    sample.add(&receipt(0));
    let (settings, none) = (Settings { multiple: 3.0, is_provisional: false, now: at(30 * DAY) }, json!({}));
    let found = settings.recommend(&chain(&none), policy(none), &history, &Children::default(), &sample.finish(true));
    assert_eq!(limits(&found), ["$10 per day", "$7 per hour"]);
    assert_eq!(found.limits().iter().map(ToString::to_string).collect::<Vec<_>>(), ["$7 per minute", "$7 per hour"]);
}

#[test]
fn an_enforced_limit_is_never_raised() {
    let recommendation =
        recommend(json!({ "limits": [{ "usd": "50", "per": "day" }, { "usd": "50", "per": "hour" }] }), 240);
    assert_eq!(limits(&recommendation), ["$50 per day", "$5 per minute", "$8 per hour"]);
}

#[test]
fn exposure_counts_how_often_each_limit_can_be_spent() {
    let ceilings = |limits: Value, zone: &str| {
        let chain = chain(&json!({ "limits": limits, "time_zone": zone, "partner": { "agents": [] } }));
        let found = exposure(&chain, &[], &[], at(0)).expect("a partner is a way in");
        let flags: Vec<_> = found.flags.iter().map(|flag| flag.code).collect();
        (format!("{} {} {}", found.hour.usd, found.day.usd, found.month.usd), flags)
    };
    let one = |per: &str| json!([{ "usd": "1", "per": per }]);
    assert_eq!(ceilings(one("minute"), "UTC"), ("60 1440 44640".into(), vec![]));
    assert_eq!(ceilings(one("hour"), "Europe/Berlin").0, "1 25 745");
    assert_eq!(ceilings(one("5h"), "UTC").0, "1 5 149");
    assert_eq!(ceilings(one("week"), "UTC"), ("1 1 6".into(), vec![FlagCode::NoShortLimit]));
    let observed = ceilings(json!([{ "usd": "1", "per": "hour", "mode": "observe" }]), "UTC");
    assert_eq!(
        observed,
        ("10 10 310".into(), vec![FlagCode::NoShortLimit, FlagCode::OnlyObserved, FlagCode::DefaultCap])
    );
}
