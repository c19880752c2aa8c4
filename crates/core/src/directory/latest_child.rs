//! Lets a transaction tell that a principal has gained a child, since only the books can list children.

use serde::{Deserialize, Serialize};

use crate::{
    Error, HOUR, NodeId, PrincipalPath, Result, Timestamp,
    ledger::{Kind, Record, RecordKey, Tx},
};

/// The latest time that a principal gained a child, whether new or moved.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LatestChild {
    parent: NodeId,
    /// Tells it from every other.
    number: u64,
    at: Timestamp,
}

impl LatestChild {
    pub fn key_of(parent: NodeId) -> RecordKey {
        RecordKey::new(Self::KIND).with_bytes("adoption:").with_number(parent.number())
    }
}

impl Record for LatestChild {
    const KIND: Kind = Kind::Mark;

    fn key(&self) -> RecordKey {
        Self::key_of(self.parent)
    }

    /// It has only to outlast a request.
    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.at + HOUR)
    }
}

impl Tx<'_> {
    /// Deletes the principal `node`, which the books showed without children after they had shown `seen`.
    pub fn delete_childless(&mut self, path: &PrincipalPath, node: NodeId, seen: Option<&LatestChild>) -> Result<()> {
        let latest = self.get::<LatestChild>(&LatestChild::key_of(node))?;
        if self.principal(path)?.id != node || latest.is_some_and(|latest| Some(&latest) != seen) {
            return Err(Error::Conflict(format!("{path} has just gained a child, or been replaced; look at it again")));
        }
        self.delete_principal(path)
    }

    pub(super) fn note_child(&mut self, parent: NodeId) {
        let latest = LatestChild { parent, number: self.new_id(), at: self.now() };
        self.put(&latest);
    }
}
