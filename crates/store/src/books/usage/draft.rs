//! Sums usage up, and writes it as a page.

use std::collections::BTreeMap;

use foldhash::HashMap;
use outlay_core::{KeyId, NodeId, Result};
use serde::Serialize;
use smallvec::SmallVec;

use super::{
    Entry, Figures,
    page::{Header, Labels, Line, NO_KEY, Page, Spender},
};

/// Callers can mint users and name task types without end. Past this, the cheapest lines lose detail.
const MOST_LINES: usize = 100_000;
const FEWEST_LINES_SUMMED: usize = 8;

/// The principals from the top level down, and then the key.
type Chain = SmallVec<[u64; 6]>;

/// A page that is being summed up.
#[derive(Default)]
pub(super) struct Draft {
    labels: Vec<Labels>,
    places: HashMap<Labels, usize>,
    lines: BTreeMap<(Chain, usize), Figures>,
}

impl Draft {
    pub fn add_entry(&mut self, entry: &Entry<'_>) {
        let payer = entry.payer;
        let labels = self.place_of(&Labels {
            model: entry.model.clone(),
            upstream: entry.upstream.clone(),
            task_type: payer.task_type.clone().unwrap_or_default(),
            agent: payer.agent.as_ref().map(|(agent, _)| agent.number()),
        });
        let principals = payer.nodes.iter().skip(1).map(|node| node.number());
        let chain = principals.chain([payer.key.map_or(NO_KEY, KeyId::number)]).collect();
        *self.lines.entry((chain, labels)).or_default() += entry.figures;
    }

    pub fn add_page(&mut self, bytes: &[u8]) -> Result<()> {
        let page = Page::open(bytes)?;
        let places: Vec<_> = page.labels.iter().map(|labels| self.place_of(labels)).collect();
        page.read(|Spender(chain), labels, figures| {
            *self.lines.entry((Chain::from_slice(chain), places[labels])).or_default() += figures;
        })
    }

    pub fn encode(mut self) -> Vec<u8> {
        while self.lines.len() > MOST_LINES {
            self = self.coarsened();
        }
        let mut bytes = Vec::new();
        append(&mut bytes, &self.labels);
        write_principal(&mut bytes, NodeId::INSTALLATION.number(), 0, &self.lines.iter().collect::<Vec<_>>());
        bytes
    }

    /// Books the cheapest lines to their principal's parent, without key, task type or agent. No sum changes.
    fn coarsened(self) -> Self {
        let mut lines: Vec<_> = self.lines.into_iter().collect();
        // Lines that are already at the top have nowhere to go, so they do not take another's turn.
        lines.sort_by_key(|((chain, _), figures)| (chain.len() > 1, std::cmp::Reverse(figures.weight())));
        let (mut draft, kept) = (Self::default(), MOST_LINES * 3 / 4);
        for (rank, ((mut chain, labels), figures)) in lines.into_iter().enumerate() {
            let mut labels = self.labels[labels].clone();
            if rank >= kept {
                labels = if chain.len() > 1 {
                    Labels { task_type: "".into(), agent: None, ..labels }
                } else {
                    Labels::default()
                };
                chain.truncate(chain.len().saturating_sub(2));
                chain.push(NO_KEY);
            }
            let labels = draft.place_of(&labels);
            *draft.lines.entry((chain, labels)).or_default() += figures;
        }
        draft
    }

    fn place_of(&mut self, labels: &Labels) -> usize {
        self.places.get(labels).copied().unwrap_or_else(|| {
            self.places.insert(labels.clone(), self.labels.len());
            self.labels.push(labels.clone());
            self.labels.len() - 1
        })
    }
}

/// The chains of all `lines` have the principal just above `depth`.
fn write_principal(bytes: &mut Vec<u8>, id: u64, depth: usize, lines: &[(&(Chain, usize), &Figures)]) {
    let (start, mut children) = (bytes.len(), 0);
    let child_on = |chain: &Chain| (chain[depth], chain.len() == depth + 1);
    for lines in lines.chunk_by(|((one, _), _), ((other, _), _)| child_on(one) == child_on(other)) {
        let ((chain, _), _) = lines[0];
        match child_on(chain) {
            (key, true) => {
                let lines = lines.iter().map(|((_, labels), figures)| (*labels, **figures));
                finish_branch(bytes, key, bytes.len(), lines);
            }
            (principal, false) => write_principal(bytes, principal, depth + 1, lines),
        }
        children += 1;
    }
    let mut sums = BTreeMap::<_, Figures>::new();
    if children > 1 && lines.len() >= FEWEST_LINES_SUMMED {
        lines.iter().for_each(|((_, labels), figures)| *sums.entry(*labels).or_default() += **figures);
    }
    // Sums that are nearly as many as their lines would save no reading.
    let most = if sums.len() * 2 <= lines.len() { sums.len() } else { 0 };
    finish_branch(bytes, id, start, sums.into_iter().take(most));
}

/// Its children are the bytes from `start` on.
fn finish_branch(bytes: &mut Vec<u8>, id: u64, start: usize, lines: impl Iterator<Item = Line>) {
    let middle = bytes.len();
    lines.for_each(|line| append(bytes, &line));
    let end = bytes.len();
    append::<Header>(bytes, &(id.to_le_bytes(), middle - start, end - middle));
    let header = bytes.len() - end;
    bytes[start..].rotate_right(header);
}

fn append<T: Serialize>(bytes: &mut Vec<u8>, value: &T) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("a vector has room for any page");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_page_keeps_its_sums_and_its_biggest_lines() {
        let (mut draft, visitors) = (Draft::default(), MOST_LINES as u64 + 1);
        let labels = draft.place_of(&Labels::default());
        for visitor in 1..=visitors {
            draft.lines.insert((Chain::from_slice(&[7, 100 + visitor, NO_KEY]), labels), Figures::of_refusals(visitor));
        }
        let (bytes, mut lines) = (draft.encode(), Vec::new());
        let note = |spender: Spender, _, figures: Figures| lines.push((spender.0.to_vec(), figures.refusals()));
        Page::open(&bytes).and_then(|page| page.read(note)).expect("the page reads");
        assert!(lines.len() <= MOST_LINES && lines.iter().all(|(chain, _)| chain[0] == 7));
        assert_eq!(lines.iter().map(|(_, refusals)| refusals).sum::<u64>(), visitors * (visitors + 1) / 2);
        assert!(lines.contains(&(vec![7, 100 + visitors, NO_KEY], visitors)));
    }
}
