//! Filters and groups pages. It goes no deeper into one than it must to tell a filter or a group.

use foldhash::{HashMap, HashSet};
use outlay_core::Result;
use smol_str::SmolStr;

use super::{
    Dimension, Figures, Labels, Member, Page, UsageFilter,
    page::{Branch, NO_KEY},
};

/// What figures count towards. A group's number is an id, or the place of a name.
#[derive(Clone, Copy)]
pub(super) enum Sum {
    Total,
    Group(u64),
}

pub(super) struct Survey<'a> {
    pub filter: &'a UsageFilter,
    pub by: Option<Dimension>,
    /// The only groups that are wanted, once they have been ranked.
    chosen: Option<HashSet<u64>>,
    names: Vec<SmolStr>,
    places: HashMap<SmolStr, u64>,
}

/// As much as a set of labels says, which is worked out once for a page.
#[derive(Clone, Copy)]
struct Verdict {
    is_admitted: bool,
    group: Option<u64>,
    /// Whether it also counts for the principal or key that it is under.
    counts_for_branch: bool,
}

impl<'a> Survey<'a> {
    pub fn new(filter: &'a UsageFilter, by: Option<Dimension>) -> Self {
        Self { filter, by, chosen: None, names: Vec::new(), places: HashMap::default() }
    }

    pub fn keep_to(&mut self, groups: &[u64]) {
        self.chosen = Some(groups.iter().copied().collect());
    }

    pub fn member(&self, group: u64) -> Member {
        match self.by {
            Some(Dimension::Model | Dimension::Upstream | Dimension::TaskType) => {
                Member::Name(self.names[group as usize].clone())
            }
            Some(Dimension::Key) => Member::Key(group.into()),
            _ => Member::Principal(group.into()),
        }
    }

    /// For figures of the filter's node that have only labels.
    pub fn sums_of(&mut self, labels: &Labels) -> impl Iterator<Item = Sum> {
        self.judge(labels).sums()
    }

    pub fn read(&mut self, page: &Page<'_>, visit: impl FnMut(Sum, Figures)) -> Result<()> {
        let verdicts: Vec<_> = page.labels.iter().map(|labels| self.judge(labels)).collect();
        if !verdicts.iter().any(|verdict| verdict.is_admitted) {
            return Ok(());
        }
        Walk { survey: self, verdicts, visit }.find_node(&page.root, None)
    }

    fn judge(&mut self, labels: &Labels) -> Verdict {
        let group = match self.by {
            Some(Dimension::Model) => self.place_of(&labels.model),
            Some(Dimension::Upstream) => self.place_of(&labels.upstream),
            Some(Dimension::TaskType) => self.place_of(&labels.task_type),
            Some(Dimension::Agent) => labels.agent,
            _ => None,
        };
        let is_admitted = self.filter.admits(labels);
        Verdict {
            is_admitted,
            group: group.filter(|group| is_admitted && self.wants(*group)),
            counts_for_branch: is_admitted && (self.by != Some(Dimension::Partner) || labels.agent.is_some()),
        }
    }

    fn place_of(&mut self, name: &SmolStr) -> Option<u64> {
        (!name.is_empty()).then(|| {
            *self.places.entry(name.clone()).or_insert_with(|| {
                self.names.push(name.clone());
                self.names.len() as u64 - 1
            })
        })
    }

    fn wants(&self, group: u64) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen.contains(&group))
    }
}

impl Verdict {
    fn sums(self) -> impl Iterator<Item = Sum> {
        self.is_admitted.then_some(Sum::Total).into_iter().chain(self.group.map(Sum::Group))
    }
}

/// A survey of one page.
struct Walk<'a, Visit> {
    survey: &'a Survey<'a>,
    /// One for each of the page's labels.
    verdicts: Vec<Verdict>,
    visit: Visit,
}

impl<Visit: FnMut(Sum, Figures)> Walk<'_, Visit> {
    /// A principal that has moved is in the page more than once. `top` is the top-level one that leads here.
    fn find_node(&mut self, branch: &Branch<'_>, top: Option<u64>) -> Result<()> {
        if branch.id != self.survey.filter.node.number() {
            return branch.each_child(|child| {
                if child.is_key() { Ok(()) } else { self.find_node(child, top.or(Some(child.id))) }
            });
        }
        sum_with_key(self.survey.filter, branch, &mut |labels, figures| {
            self.verdicts[labels].sums().for_each(|sum| (self.visit)(sum, figures));
        })?;
        match (self.survey.by, top) {
            (Some(Dimension::Level(depth)), _) => self.group_level(branch, depth),
            (Some(Dimension::Partner), Some(top)) => self.add_to_group(branch, top),
            (Some(Dimension::Partner), None) => self.group_level(branch, 1),
            (Some(Dimension::Caller | Dimension::Key), _) => self.group_keys(branch),
            _ => Ok(()),
        }
    }

    fn group_level(&mut self, branch: &Branch<'_>, depth: usize) -> Result<()> {
        match depth.checked_sub(1) {
            Some(rest) => {
                branch.each_child(|child| if child.is_key() { Ok(()) } else { self.group_level(child, rest) })
            }
            None => self.add_to_group(branch, branch.id),
        }
    }

    fn group_keys(&mut self, principal: &Branch<'_>) -> Result<()> {
        principal.each_child(|child| {
            if !child.is_key() {
                return self.group_keys(child);
            }
            let group = if self.survey.by == Some(Dimension::Key) { child.id } else { principal.id };
            // The installation has the same number, and is no group either.
            if group == NO_KEY { Ok(()) } else { self.add_to_group(child, group) }
        })
    }

    fn add_to_group(&mut self, branch: &Branch<'_>, group: u64) -> Result<()> {
        if !self.survey.wants(group) {
            return Ok(());
        }
        sum_with_key(self.survey.filter, branch, &mut |labels, figures| {
            if self.verdicts[labels].counts_for_branch {
                (self.visit)(Sum::Group(group), figures);
            }
        })
    }
}

/// Shows lines that add up to what the filter's key, or every key, has in the branch.
fn sum_with_key(filter: &UsageFilter, branch: &Branch<'_>, visit: &mut impl FnMut(usize, Figures)) -> Result<()> {
    if filter.key.is_none_or(|key| branch.is_key() && branch.id == key.number() && branch.id != NO_KEY) {
        return branch.sum(visit);
    }
    branch.each_child(|child| sum_with_key(filter, child, visit))
}
