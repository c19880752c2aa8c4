//! Answers a question about usage from the cheapest source that can: a node's totals, a task's receipts, or pages.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use foldhash::HashMap;
use outlay_core::{CallId, KeyId, ModelPattern, NodeId, Result, Span, Timestamp};
use smol_str::SmolStr;

use super::{
    Draft, Entry, Figures, GRAINS, Labels, Page,
    survey::{Sum, Survey},
};
use crate::{
    Books,
    books::{
        CallFilter,
        totals::{self, split},
    },
};

/// The series of more principals than this are quicker to find in pages than in the totals of each.
const MOST_SERIES_FROM_TOTALS: usize = 10;

#[derive(Clone, Debug)]
pub struct UsageFilter {
    /// This principal, or the installation, and all below it.
    pub node: NodeId,
    pub key: Option<KeyId>,
    pub task: Option<NodeId>,
    pub task_type: Option<SmolStr>,
    pub models: Option<Vec<ModelPattern>>,
    pub upstream: Option<SmolStr>,
    pub agent: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// The principals this many levels below the filter's node, counting from 1.
    Level(usize),
    /// The principal that made the call.
    Caller,
    Key,
    Task,
    TaskType,
    Model,
    Upstream,
    Partner,
    Agent,
}

pub struct Question {
    pub filter: UsageFilter,
    pub by: Option<Dimension>,
    /// Whole minutes, or whole intervals.
    pub span: Span,
    /// Whether the span runs up to now, so that a page which goes on past its end can stand in for finer ones.
    pub is_open_ended: bool,
    /// A minute, an hour or a day.
    pub interval: Option<Duration>,
    pub most_groups: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Member {
    Principal(NodeId),
    Key(KeyId),
    Task(NodeId),
    Name(SmolStr),
}

pub struct Group {
    pub member: Member,
    pub figures: Figures,
    pub series: Vec<Figures>,
}

#[derive(Default)]
pub struct Report {
    pub total: Figures,
    /// One for each interval of the span.
    pub series: Vec<Figures>,
    /// The dearest first.
    pub groups: Vec<Group>,
    /// Whether the span has more tasks than can be ranked, of which the oldest were left out.
    pub omits_old_tasks: bool,
}

impl UsageFilter {
    pub fn below(node: NodeId) -> Self {
        Self { node, key: None, task: None, task_type: None, models: None, upstream: None, agent: None }
    }

    /// Whether a node's totals, which tell only models apart, have all that it needs.
    fn is_plain(&self) -> bool {
        self.key.is_none()
            && self.task.is_none()
            && self.task_type.is_none()
            && self.upstream.is_none()
            && self.agent.is_none()
    }

    pub(super) fn admits(&self, labels: &Labels) -> bool {
        self.task_type.as_ref().is_none_or(|name| *name == labels.task_type)
            && self.upstream.as_ref().is_none_or(|name| *name == labels.upstream)
            && self.agent.is_none_or(|agent| labels.agent == Some(agent.number()))
            && self.models.as_ref().is_none_or(|models| models.iter().any(|model| model.matches(&labels.model)))
    }
}

/// A span, and the one grain that it is to be read in. Without one, the coarsest that fit are.
type Reach = (Span, Option<Duration>);

impl Books {
    pub fn usage(&self, question: &Question) -> Result<Report> {
        self.sql.in_snapshot(|| {
            let Question { filter, by, span, most_groups, .. } = question;
            let mut survey = Survey::new(filter, by.filter(|by| *by != Dimension::Task));
            let end = if question.is_open_ended { span.end.ceil(GRAINS[GRAINS.len() - 1]) } else { span.end };
            let (mut report, mut sums) = (Report::default(), HashMap::<u64, Figures>::default());
            self.scan_usage(&mut survey, (Span { end, ..*span }, None), |_, sum, figures| match sum {
                Sum::Total => report.total += figures,
                Sum::Group(group) => *sums.entry(group).or_default() += figures,
            })?;
            let mut ranked: Vec<_> = sums.iter().map(|(group, figures)| (Reverse(figures.weight()), *group)).collect();
            ranked.sort_unstable();
            let chosen: Vec<_> = ranked.into_iter().take(*most_groups).map(|(_, group)| group).collect();
            let group = |group: &u64| Group { member: survey.member(*group), figures: sums[group], series: Vec::new() };
            report.groups = chosen.iter().map(group).collect();
            if let Some(interval) = question.interval {
                self.add_series(question, interval, &mut survey, &chosen, &mut report)?;
            }
            if *by == Some(Dimension::Task) {
                (report.groups, report.omits_old_tasks) = self.dearest_tasks(filter, *span, *most_groups)?;
            }
            if let Some(task) = filter.task {
                report.total += Figures::of_refusals(self.refusals_of_task(task)?);
            }
            Ok(report)
        })
    }

    fn add_series(
        &self,
        Question { filter, span, .. }: &Question,
        interval: Duration,
        survey: &mut Survey<'_>,
        chosen: &[u64],
        report: &mut Report,
    ) -> Result<()> {
        let index = |time: Timestamp| (time.since(span.start).as_secs() / interval.as_secs()) as usize;
        let (empty, reach) = (vec![Figures::default(); index(span.end)], (*span, Some(interval)));
        if filter.is_plain()
            && matches!(survey.by, Some(Dimension::Level(_)))
            && chosen.len() <= MOST_SERIES_FROM_TOTALS
        {
            let series_of = |node| {
                let (mut series, filter) = (empty.clone(), UsageFilter { node, ..filter.clone() });
                let add = |time, _, figures| series[index(time)] += figures;
                self.scan_usage(&mut Survey::new(&filter, None), reach, add).map(|()| series)
            };
            report.series = series_of(filter.node)?;
            for (group, node) in report.groups.iter_mut().zip(chosen) {
                group.series = series_of(NodeId::from(*node))?;
            }
            // The totals of a principal that was moved here also have what it spent elsewhere.
            let adds_up = |group: &Group| {
                group.series.iter().fold(group.figures, |rest, part| rest - *part) == Figures::default()
            };
            if report.groups.iter().all(adds_up) {
                return Ok(());
            }
        }
        report.series.clone_from(&empty);
        report.groups.iter_mut().for_each(|group| group.series.clone_from(&empty));
        let places: HashMap<_, _> = chosen.iter().zip(0_usize..).collect();
        survey.keep_to(chosen);
        self.scan_usage(survey, reach, |time, sum, figures| match sum {
            Sum::Total => report.series[index(time)] += figures,
            Sum::Group(group) => report.groups[places[&group]].series[index(time)] += figures,
        })
    }

    /// Shows figures that add up to what the filter admits, and to each group, with their start.
    fn scan_usage(
        &self,
        survey: &mut Survey<'_>,
        (span, grain): Reach,
        mut visit: impl FnMut(Timestamp, Sum, Figures),
    ) -> Result<()> {
        let filter = survey.filter;
        let parts = |grains| grain.map_or_else(|| split(span, grains), |grain| vec![(grain, span)]);
        if filter.is_plain() && matches!(survey.by, None | Some(Dimension::Model)) {
            for (grain, part) in parts(&totals::GRAINS) {
                for (start, model, figures) in self.series(filter.node, grain, part)? {
                    survey.sums_of(&Labels { model, ..Labels::default() }).for_each(|sum| visit(start, sum, figures));
                }
            }
            return Ok(());
        }
        let mut read =
            |start, bytes: &[u8]| survey.read(&Page::open(bytes)?, |sum, figures| visit(start, sum, figures));
        match filter.task {
            Some(task) => {
                self.pages_of_task(task, span)?.into_iter().try_for_each(|(start, page)| read(start, &page.encode()))
            }
            None => self.scan_pages(&parts(&GRAINS), read),
        }
    }

    fn pages_of_task(&self, task: NodeId, span: Span) -> Result<BTreeMap<Timestamp, Draft>> {
        let filter = CallFilter { node: task, only_estimated: false, before: Some(CallId::first_at(span.end)) };
        let mut pages = BTreeMap::<_, Draft>::new();
        self.scan_calls(&filter, |receipt| {
            let entry = Entry::of_charge(&receipt);
            if span.contains(entry.minute) {
                pages.entry(entry.minute).or_default().add_entry(&entry);
            }
            receipt.call.id >= CallId::first_at(span.start)
        })?;
        Ok(pages)
    }
}
