//! Every filter with every grouping, against plain sums over the calls.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use fastrand::Rng;
use outlay_core::{
    Call, HOUR, KeyId, Limit, MINUTE, NodeId, Period, Policy, Span, Target, Timestamp, Usd,
    directory::Caller,
    ledger::{Ask, Verdict},
};
use outlay_store::{
    Backdater, Books, Sqlite,
    books::{Dimension, Figures, Member, Question, UsageFilter},
};
use smol_str::SmolStr;

use crate::{
    client::{Flat, cents, cost},
    place::Place,
};

const CALLS: u32 = 4000;
const HOURS: u32 = 10;
const TREE: [&str; 9] = ["a", "a/x", "a/x/1", "a/x/2", "a/y", "a/y/1", "b", "b/z", "c"];

fn unlimited() -> Policy {
    Policy { limits: Some(vec![Limit::usd(Usd::from_dollars(1_000_000), Period::Day)]), ..Policy::default() }
}

/// Principals at every depth spend, and `a/x` moves halfway through, in the middle of an hour.
fn write_calls(place: &Place, start: Timestamp) -> outlay_core::Result<Vec<Arc<Call>>> {
    let (mut store, mut random) = (Backdater::open(Box::new(Sqlite::open(place.path())?))?, Rng::with_seed(1));
    let mut nodes = Vec::new();
    for path in TREE {
        let path = path.parse()?;
        nodes.push(store.transact(start, |tx| tx.set_policy(&path, unlimited()).and(tx.principal(&path)))?.id);
    }
    let mut calls = Vec::new();
    for number in 0..CALLS {
        let (now, spender) = (start + HOUR * HOURS / CALLS * number, random.usize(..nodes.len()));
        if number == CALLS / 2 + 99 {
            store.transact(now, |tx| tx.move_principal(&"a/x".parse()?, &"b/z/x".parse()?))?;
        }
        let mut caller = Caller::new(store.transact(now, |tx| tx.chain(nodes[spender]))?.expect("it lives"));
        let mut either = |one: &str, other: &str| SmolStr::from(if random.bool() { one } else { other });
        let target = Target { model: either("small", "large"), upstream: either("east", "west"), ..Target::default() };
        let payer = Arc::make_mut(&mut caller.payer);
        payer.task_type = Some(either("review", "")).filter(|name| !name.is_empty());
        payer.key = random.bool().then(|| KeyId::from(1 + spender as u64 / 2));
        payer.agent = (random.u8(..4) == 0).then(|| (nodes[random.usize(2..4)], payer.path.clone()));
        let price = random.u64(1..1000);
        let ask = Ask { caller: Arc::new(caller), target, quote: Arc::new(Flat(price)), conduct: Default::default() };
        let Verdict::Admitted(call) = store.transact(now, |tx| tx.hold(&ask, Duration::ZERO, 0.into()))? else {
            panic!("the limits are ample")
        };
        store.transact(now, |tx| tx.settle(&call, &cost(price)))?;
        calls.push(call);
        if number % 500 == 499 {
            store.commit()?;
        }
    }
    Ok(calls)
}

fn is_admitted(call: &Call, filter: &UsageFilter) -> bool {
    let payer = &call.payer;
    payer.nodes.contains(&filter.node)
        && filter.key.is_none_or(|key| payer.key == Some(key))
        && (filter.task_type.is_none() || filter.task_type == payer.task_type)
        && filter.upstream.as_ref().is_none_or(|upstream| *upstream == call.target.upstream)
        && filter.agent.is_none_or(|agent| payer.agent.as_ref().is_some_and(|(own, _)| *own == agent))
}

fn member_of(call: &Call, root: NodeId, by: Dimension) -> Option<Member> {
    let payer = &call.payer;
    match by {
        Dimension::Level(depth) => {
            payer.nodes.iter().skip_while(|node| **node != root).nth(depth).copied().map(Member::Principal)
        }
        Dimension::Caller => Some(Member::Principal(payer.principal())),
        Dimension::Key => payer.key.map(Member::Key),
        Dimension::Task => None,
        Dimension::TaskType => payer.task_type.clone().map(Member::Name),
        Dimension::Model => Some(Member::Name(call.target.model.clone())),
        Dimension::Upstream => Some(Member::Name(call.target.upstream.clone())),
        Dimension::Partner => payer.agent.as_ref().map(|_| Member::Principal(payer.top())),
        Dimension::Agent => payer.agent.as_ref().map(|(agent, _)| Member::Principal(*agent)),
    }
}

fn check(books: &Books, calls: &[Arc<Call>], question: &Question) {
    let Question { filter, by: Some(by), span, interval: Some(interval), .. } = question else { panic!("no series") };
    let index = |time: Timestamp| (time.since(span.start).as_secs() / interval.as_secs()) as usize;
    let (mut total, mut groups) = (vec![0; index(span.end)], Vec::<(Member, Vec<u64>)>::new());
    for call in calls.iter().filter(|call| span.contains(call.admitted_at) && is_admitted(call, filter)) {
        total[index(call.admitted_at)] += cents(&call.held);
        let Some(member) = member_of(call, filter.node, *by) else { continue };
        if groups.iter().all(|(known, _)| *known != member) {
            groups.push((member.clone(), vec![0; total.len()]));
        }
        let (_, series) = groups.iter_mut().find(|(known, _)| *known == member).expect("it was added");
        series[index(call.admitted_at)] += cents(&call.held);
    }
    groups.sort_by_key(|(_, series)| std::cmp::Reverse(series.iter().sum::<u64>()));
    groups.truncate(question.most_groups);

    let report = books.usage(question).expect("the books read");
    let series_of = |sum: Figures, series: &[Figures]| {
        let series: Vec<_> = series.iter().map(|figures| cents(&figures.amounts())).collect();
        assert_eq!(cents(&sum.amounts()), series.iter().sum::<u64>(), "{filter:?} by {by:?}");
        series
    };
    let found = report.groups.iter().map(|group| (group.member.clone(), series_of(group.figures, &group.series)));
    assert_eq!((series_of(report.total, &report.series), found.collect()), (total, groups), "{filter:?} by {by:?}");
}

#[test]
fn every_report_matches_the_calls() {
    use Dimension::{Agent, Caller, Key, Level, Model, Partner, TaskType, Upstream};
    let (place, start) = (Place::folder(), "2027-01-04T20:00:00Z".parse().unwrap());
    let calls = write_calls(&place, start).unwrap();
    let database = Sqlite::open(place.path()).unwrap();
    let books = Books::open(&database).unwrap();
    let moved = &calls.iter().find(|call| call.payer.path.as_str() == "a/x/1").unwrap().payer.nodes;
    let (principals, span) = (&moved[1..], Span { start: start + HOUR, end: Timestamp::MAX });
    for (node, hours) in principals.iter().zip(books.hourly_usage(principals, span).unwrap()) {
        let mut expected = BTreeMap::<_, u64>::new();
        for call in calls.iter().filter(|call| span.contains(call.admitted_at) && call.payer.nodes.contains(node)) {
            *expected.entry(call.admitted_at.floor(HOUR)).or_default() += cents(&call.held);
        }
        assert_eq!(hours.iter().map(|(hour, amounts)| (*hour, cents(amounts))).collect::<BTreeMap<_, _>>(), expected);
    }
    for node in moved.iter().copied() {
        let all = UsageFilter::below(node);
        let filters = [
            UsageFilter { key: Some(2.into()), ..all.clone() },
            UsageFilter { upstream: Some("east".into()), ..all.clone() },
            UsageFilter { agent: Some(moved[3]), task_type: Some("review".into()), ..all.clone() },
            all,
        ];
        for filter in filters {
            for by in [Level(1), Level(2), Caller, Key, TaskType, Model, Upstream, Partner, Agent] {
                for (interval, most_groups) in [(HOUR, 20), (HOUR, 1), (MINUTE, 3)] {
                    let (filter, span) = (filter.clone(), Span { start: start + HOUR, end: start + HOUR * HOURS });
                    let (by, interval) = (Some(by), Some(interval));
                    check(&books, &calls, &Question { filter, by, span, is_open_ended: false, interval, most_groups });
                }
            }
        }
    }
}
