//! Usage by every label, kept as pages: one for each minute, hour, day and eight days.
//!
//! A report on ten thousand principals reads a few dozen values, where rows would be a million. The archiver only
//! appends a fresh page for each minute that it touches, and now and then folds the fresh ones into the others.

mod draft;
mod figures;
mod page;
mod report;
mod survey;
mod tasks;

use std::{collections::BTreeMap, time::Duration};

use foldhash::HashMap;
use outlay_core::{Amounts, DAY, HOUR, MINUTE, NodeId, Result, Span, Timestamp};

pub(crate) use self::figures::Entry;
use self::{draft::Draft, page::Page};
pub use self::{
    figures::Figures,
    page::{Labels, Spender},
    report::{Dimension, Group, Member, Question, Report, UsageFilter},
};
use super::{Books, totals::split};
use crate::{Insert, Value};

/// From the finest. Each is a multiple of the one before.
const GRAINS: [Duration; 4] = [MINUTE, HOUR, DAY, DAY.saturating_mul(8)];
/// Folding rewrites whole pages, so it waits until there is about as much to add as they hold.
const MOST_FRESH_BYTES: u64 = 1 << 20;
const MOST_FRESH_PAGES: u64 = 256;

const ADD_FRESH: Insert =
    Insert { table: "fresh_usage", columns: &["start", "sequence", "page"], on_conflict: "DO NOTHING" };
const REPLACE: Insert = Insert {
    table: "usage_pages",
    columns: &["grain", "start", "page"],
    on_conflict: "(grain, start) DO UPDATE SET page = excluded.page",
};

impl Books {
    /// Shows the usage of `span`, which is made of whole minutes, once for each spender and set of labels.
    pub fn usage_lines(&self, span: Span, mut visit: impl FnMut(Spender<'_>, &Labels, Figures)) -> Result<()> {
        let mut sum = Draft::default();
        self.sql.in_snapshot(|| self.scan_pages(&split(span, &GRAINS), |_, bytes| sum.add_page(bytes)))?;
        let bytes = sum.encode();
        let page = Page::open(&bytes)?;
        page.read(|spender, labels, figures| visit(spender, &page.labels[labels], figures))
    }

    /// What each of `nodes` and all below it were charged in each hour of `span`. For many nodes this reads far less
    /// than their totals would take.
    pub fn hourly_usage(&self, nodes: &[NodeId], span: Span) -> Result<Vec<BTreeMap<Timestamp, Amounts>>> {
        let places: HashMap<_, _> = nodes.iter().zip(0_usize..).map(|(node, place)| (node.number(), place)).collect();
        let (mut series, mut sums) =
            (vec![BTreeMap::<_, Amounts>::new(); nodes.len()], HashMap::<_, Figures>::default());
        self.sql.in_snapshot(|| {
            self.scan_pages(&[(HOUR, span)], |start, bytes| {
                Page::open(bytes)?.read(|spender, _, figures| {
                    for place in spender.principals().filter_map(|node| places.get(&node.number())) {
                        *sums.entry(*place).or_default() += figures;
                    }
                })?;
                for (place, figures) in sums.drain() {
                    let sum = series[place].entry(start.floor(HOUR)).or_default();
                    *sum = sum.saturating_add(figures.amounts());
                }
                Ok(())
            })
        })?;
        Ok(series)
    }

    /// Shows the pages that make up `parts`, each with its start. It needs a snapshot, since folding moves lines.
    fn scan_pages(
        &self,
        parts: &[(Duration, Span)],
        mut visit: impl FnMut(Timestamp, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut each = |row: &[Value<'_>]| visit(row[0].time()?, row[1].blob()?);
        for (grain, part) in parts {
            let sql = "SELECT start, page FROM usage_pages WHERE grain = ?3 AND start >= ?1 AND start < ?2 \
                       UNION ALL SELECT start, page FROM fresh_usage WHERE start >= ?1 AND start < ?2";
            self.sql.query(sql, &[part.start.into(), part.end.into(), grain.as_secs().into()], &mut each)?;
        }
        Ok(())
    }

    /// `sequence` is that of the last batch that the entries come from.
    pub(super) fn write_usage(&self, entries: &[Entry<'_>], sequence: u64) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut minutes = BTreeMap::<_, Draft>::new();
        entries.iter().for_each(|entry| minutes.entry(entry.minute).or_default().add_entry(entry));
        let rows =
            minutes.into_iter().flat_map(|(minute, page)| [minute.into(), sequence.into(), page.encode().into()]);
        self.sql.insert(&ADD_FRESH, &rows.collect::<Vec<Value>>())?;
        self.write_task_totals(entries)?;
        let is_enough =
            |row: &[Value<'_>]| Ok(row[0].unsigned()? >= MOST_FRESH_PAGES || row[1].unsigned()? >= MOST_FRESH_BYTES);
        let sql = "SELECT count(*), coalesce(sum(length(page)), 0) FROM fresh_usage";
        if self.sql.collect(sql, &[], is_enough)? == [true] { self.fold_fresh_pages() } else { Ok(()) }
    }

    fn fold_fresh_pages(&self) -> Result<()> {
        let page_of = |row: &[Value<'_>]| Ok((row[0].time()?, row[1].blob()?.to_vec()));
        let mut additions = self.sql.collect("SELECT start, page FROM fresh_usage", &[], page_of)?;
        for grain in GRAINS {
            let mut sums = BTreeMap::<_, Draft>::new();
            for (start, page) in additions.drain(..) {
                sums.entry(start.floor(grain)).or_default().add_page(&page)?;
            }
            for (start, mut sum) in sums {
                // What this grain gains is all that the next one does, in fewer lines.
                let addition = std::mem::take(&mut sum).encode();
                sum.add_page(&addition)?;
                additions.push((start, addition));
                let [grain, start] = [grain.as_secs().into(), Value::from(start)];
                let sql = "SELECT page FROM usage_pages WHERE grain = ?1 AND start = ?2";
                self.sql.query(sql, &[grain.clone(), start.clone()], &mut |row| sum.add_page(row[0].blob()?))?;
                self.sql.insert(&REPLACE, &[grain, start, sum.encode().into()])?;
            }
        }
        self.sql.execute("DELETE FROM fresh_usage", &[]).map(drop)
    }
}
