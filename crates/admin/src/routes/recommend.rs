//! Recommendations, from the stored totals and a bounded sample of receipts.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant, SystemTime},
};

use axum::{Json, extract::State};
use outlay_core::{Chain, DAY, HOUR, MINUTE, NodeId, Policy, PrincipalPath, Result, Span, Timestamp};
use outlay_insight::recommend::{Children, Findings, History, Recommendation, Sample, Series, Settings};
use outlay_store::{
    Books,
    books::{CallFilter, Dimension, Member, Question, UsageFilter},
};

use super::view::own_policy;
use crate::{
    Shared,
    error::{ApiError, Reply},
    extract::Query,
    wire::{Page, PolicySet, RecommendQuery, Recommendations},
};

const MOST_DAYS: u32 = 92;
/// The latest calls of all principals together, which show holds and tasks.
const SHARED_SAMPLE: usize = 30_000;
/// A principal with fewer calls in that gets a sample of its own, of this size, while time remains.
const OWN_SAMPLE: usize = 300;
const TIME_FOR_OWN_SAMPLES: Duration = Duration::from_millis(500);
/// Minutes are read for this many hours of each principal.
const HOURS_SAMPLED: usize = 24;
/// Pages hold everyone's usage, so for a few principals their own totals are less to read.
const FEWEST_READ_FROM_PAGES: usize = 200;
const MINTED_CHILDREN_SAMPLED: u64 = 100;
/// A parent whose children go on past the page also leaves room for this many, the dearest.
const DEAREST_CHILDREN: usize = 10;

/// Propose limits and task bounds from what each principal has spent
#[utoipa::path(
    get, path = "/admin/recommendations", tag = "reports", params(RecommendQuery),
    responses((status = OK, body = Recommendations))
)]
pub async fn recommend(State(admin): Shared, Query(query): Query<RecommendQuery>) -> Reply<Recommendations> {
    let now = Timestamp::from(SystemTime::now());
    let (since, multiple) = (query.since.unwrap_or(now - DAY * 30), query.multiple.unwrap_or(3.0));
    if !(now - DAY * MOST_DAYS..now).contains(&since) {
        return Err(ApiError::invalid(format!("since: must be within the last {MOST_DAYS} days")));
    }
    if !(1.0..=100.0).contains(&multiple) {
        return Err(ApiError::invalid("multiple: use a number from 1 to 100"));
    }
    let root = admin.node(query.principal.as_ref()).await?;
    let Page { items, next } = admin.operators_principals(query.principal, query.after, query.limit).await?;
    let mut nodes: Vec<_> = items.iter().map(|(node, _)| *node).collect();
    let on_page: BTreeSet<_> = items.iter().map(|(_, path)| path.clone()).collect();
    if next.is_some() {
        let span = Span { start: since.floor(HOUR), end: now.ceil(HOUR) };
        nodes.extend(admin.store.read(move |books| dearest_past_page(books, &items, span)).await?);
    }
    let subjects = admin.look_up_each(nodes, |tx, node| Ok(tx.chain(node)?.zip(Some(own_policy(tx, node)?))));
    let (mut subjects, settings) = (subjects.await?, Settings { multiple, is_provisional: query.provisional, now });
    subjects.retain(|(chain, _)| chain.path().is_some_and(|path| !path.is_minted()));
    let span = Span { start: since.floor(HOUR), end: Timestamp::MAX };
    let mut items = admin.store.read(move |books| recommendations(books, root, span, subjects, settings)).await?;
    items.retain(|item| on_page.contains(&item.principal));
    let changed = items.iter().filter_map(|item| Some((item.principal.to_string(), item.policy.clone()?)));
    let policies = PolicySet { principals: changed.collect(), ..PolicySet::default() };
    Ok(Json(Recommendations { since: span.start, multiple, items, policies, next }))
}

/// Only the page's last principal and its ancestors can have children on later pages. Each comes after its parent.
fn dearest_past_page(books: &Books, page: &[(NodeId, PrincipalPath)], span: Span) -> Result<Vec<NodeId>> {
    let line: Vec<_> =
        std::iter::successors(page.last().map(|(_, path)| path.clone()), PrincipalPath::parent).collect();
    let mut found = Vec::new();
    for (node, _) in page.iter().filter(|(_, path)| line.contains(path)) {
        let mut next = Some(*node);
        while let Some(parent) = next.take() {
            let (filter, by) = (UsageFilter::below(parent), Some(Dimension::Level(1)));
            let question =
                Question { filter, by, span, is_open_ended: true, interval: None, most_groups: DEAREST_CHILDREN };
            for group in books.usage(&question)?.groups {
                if let Member::Principal(child) = group.member
                    && page.iter().all(|(node, _)| *node != child)
                    && !found.contains(&child)
                {
                    found.push(child);
                    // The dearest one's limits leave room for its own children's in turn.
                    next = next.or(Some(child));
                }
            }
        }
    }
    Ok(found)
}

fn recommendations(
    books: &Books,
    root: NodeId,
    span: Span,
    subjects: Vec<(Chain, Policy)>,
    settings: Settings,
) -> Result<Vec<Recommendation>> {
    let shared = sample(books, root, span, SHARED_SAMPLE, None)?;
    let (mut time_left, mut by_parent) = (TIME_FOR_OWN_SAMPLES, BTreeMap::<_, Children>::new());
    let nodes: Vec<_> = subjects.iter().map(|(chain, _)| chain.node()).collect();
    let hours = if nodes.len() < FEWEST_READ_FROM_PAGES {
        nodes.iter().map(|node| series(books, *node, HOUR, span)).collect()
    } else {
        books.hourly_usage(&nodes, span)
    }?;
    let recommend = |((chain, policy), hours): ((Chain, Policy), _)| {
        let node = chain.node();
        let own = history(books, node, hours, HOURS_SAMPLED)?;
        let mut children = by_parent.remove(&chain.path().cloned()).unwrap_or_default();
        for child in
            books.children(node, "~", MINTED_CHILDREN_SAMPLED)?.iter().filter(|child| child.name.starts_with('~'))
        {
            children.minted.pool(history(books, child.id, series(books, child.id, HOUR, span)?, 1)?);
        }
        let started = Instant::now();
        let is_thin = !shared.is_whole && shared.calls_of(node) < OWN_SAMPLE && !own.hours.is_empty();
        let extra =
            (is_thin && !time_left.is_zero()).then(|| sample(books, node, span, OWN_SAMPLE, Some(started + time_left)));
        let extra = extra.transpose()?.filter(|extra| extra.calls_of(node) > shared.calls_of(node));
        time_left = time_left.saturating_sub(started.elapsed());
        let found = settings.recommend(&chain, policy, &own, &children, extra.as_ref().unwrap_or(&shared));
        by_parent.entry(found.principal.parent()).or_default().limits.extend(found.limits());
        Ok(found)
    };
    // Children go first, since a parent's limits leave room for theirs.
    let mut all = subjects.into_iter().zip(hours).rev().map(recommend).collect::<Result<Vec<_>>>()?;
    all.reverse();
    Ok(all)
}

fn sample(books: &Books, node: NodeId, span: Span, most: usize, deadline: Option<Instant>) -> Result<Findings> {
    let (mut sample, mut is_whole) = (Sample::default(), true);
    books.scan_calls(&CallFilter { node, only_estimated: false, before: None }, |receipt| {
        if !span.contains(receipt.call.admitted_at) {
            return false;
        }
        is_whole = sample.add(&receipt) < most && deadline.is_none_or(|deadline| Instant::now() < deadline);
        is_whole
    })?;
    Ok(sample.finish(is_whole))
}

fn history(books: &Books, node: NodeId, hours: Series, hours_sampled: usize) -> Result<History> {
    History::gather(hours, hours_sampled, |start| series(books, node, MINUTE, Span { start, end: start + HOUR }))
}

fn series(books: &Books, node: NodeId, grain: Duration, span: Span) -> Result<Series> {
    let mut sums = Series::new();
    for (start, _, figures) in books.series(node, grain, span)? {
        let sum = sums.entry(start).or_default();
        *sum = sum.saturating_add(figures.amounts());
    }
    Ok(sums)
}
