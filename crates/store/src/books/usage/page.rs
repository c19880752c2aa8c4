//! A page: all the usage of one stretch of time, as one value that is quick to go through.
//!
//! It is the tree of those who spent, with keys as its leaves. A key has a line for each set of labels. A principal
//! with many lines below it has their sums too, and every branch has its length, so a reader decodes only what it needs.

use outlay_core::{Error, KeyId, NodeId, Result};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Figures;

pub(super) const NO_KEY: u64 = 0;

/// A branch's id, and the bytes of its children and of its lines, which follow in that order.
pub(super) type Header = ([u8; 8], usize, usize);
/// The place of its labels, and its figures.
pub(super) type Line = (usize, Figures);

/// A name is empty where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Labels {
    pub model: SmolStr,
    pub upstream: SmolStr,
    pub task_type: SmolStr,
    /// Who did the work, where the tenant is a partner.
    pub agent: Option<u64>,
}

/// Who a line is booked to, as the tree stood at the time.
#[derive(Clone, Copy)]
pub struct Spender<'a>(pub(super) &'a [u64]);

impl Spender<'_> {
    /// From the top level down.
    pub fn principals(self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.0[..self.0.len().saturating_sub(1)].iter().copied().map(NodeId::from)
    }

    pub fn key(self) -> Option<KeyId> {
        self.0.last().copied().filter(|key| *key != NO_KEY).map(KeyId::from)
    }

    pub fn is_below(self, node: NodeId) -> bool {
        node == NodeId::INSTALLATION || self.principals().any(|principal| principal == node)
    }
}

pub(super) struct Page<'a> {
    pub labels: Vec<Labels>,
    /// The installation.
    pub root: Branch<'a>,
}

impl<'a> Page<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let (labels, mut tree) = postcard::take_from_bytes::<Vec<Labels>>(bytes).map_err(damaged)?;
        Ok(Self { root: Branch::take(&mut tree, labels.len())?, labels })
    }

    /// Shows each key's lines, with the place of their labels.
    pub fn read(&self, mut visit: impl FnMut(Spender<'_>, usize, Figures)) -> Result<()> {
        self.root.each_child(|child| child.read(&mut Vec::new(), &mut visit))
    }
}

/// A principal and all below it, or a key.
#[derive(Clone, Copy)]
pub(super) struct Branch<'a> {
    pub id: u64,
    children: &'a [u8],
    lines: &'a [u8],
    label_count: usize,
}

impl<'a> Branch<'a> {
    #[inline]
    fn take(bytes: &mut &'a [u8], label_count: usize) -> Result<Self> {
        let ((id, children, lines), rest) = postcard::take_from_bytes::<Header>(bytes).map_err(damaged)?;
        *bytes = rest;
        let mut part = |length| bytes.split_off(..length).ok_or_else(|| damaged("a branch is cut short"));
        Ok(Self { id: u64::from_le_bytes(id), children: part(children)?, lines: part(lines)?, label_count })
    }

    pub fn is_key(&self) -> bool {
        self.children.is_empty()
    }

    #[inline]
    pub fn each_child(&self, mut visit: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let mut rest = self.children;
        while !rest.is_empty() {
            visit(&Self::take(&mut rest, self.label_count)?)?;
        }
        Ok(())
    }

    /// Shows the fewest lines that add up to the branch.
    pub fn sum(&self, visit: &mut impl FnMut(usize, Figures)) -> Result<()> {
        if self.lines.is_empty() {
            return self.each_child(|child| child.sum(visit));
        }
        let mut rest = self.lines;
        while !rest.is_empty() {
            let ((labels, figures), after) = postcard::take_from_bytes::<Line>(rest).map_err(damaged)?;
            if labels >= self.label_count {
                return Err(damaged("a line has no labels"));
            }
            visit(labels, figures);
            rest = after;
        }
        Ok(())
    }

    fn read(&self, chain: &mut Vec<u64>, visit: &mut impl FnMut(Spender<'_>, usize, Figures)) -> Result<()> {
        chain.push(self.id);
        if self.is_key() {
            self.sum(&mut |labels, figures| visit(Spender(chain), labels, figures))?;
        }
        self.each_child(|child| child.read(chain, visit))?;
        chain.pop();
        Ok(())
    }
}

#[cold]
fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("a page of usage is damaged: {cause}"))
}
