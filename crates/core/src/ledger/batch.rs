//! One entry of the journal: all that one commit changed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{RecordKey, Refused, Row};
use crate::{Call, Event, NodeId, Receipt};

/// Where the journal stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// Batches are numbered from 1, with no gaps.
    pub sequence: u64,
    pub last_id: u64,
    /// Rises with each change that could alter what a credential may do.
    pub generation: u64,
    /// Tells this batch from another that had its number before a database was rolled back.
    pub stamp: u64,
}

/// It holds results, not commands, so whoever follows or archives it needs none of the logic that made it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub head: Head,
    /// New values in the order written. `None` deletes the record.
    pub records: Vec<(RecordKey, Option<Row>)>,
    pub opened: Vec<Arc<Call>>,
    /// Calls that were closed or corrected, each as it stood afterwards.
    pub receipts: Vec<Receipt>,
    pub refusals: Vec<Refused>,
    pub events: Vec<Event>,
    /// Tasks whose calls in flight are to be cut off, on whichever replica they run.
    pub cut_off: Vec<NodeId>,
}

impl Batch {
    /// The number of entries.
    pub fn len(&self) -> usize {
        let calls = self.opened.len() + self.receipts.len() + self.refusals.len();
        self.records.len() + calls + self.events.len() + self.cut_off.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn clear(&mut self) {
        let Self { head: _, records, opened, receipts, refusals, events, cut_off } = self;
        records.clear();
        opened.clear();
        receipts.clear();
        refusals.clear();
        events.clear();
        cut_off.clear();
    }
}
