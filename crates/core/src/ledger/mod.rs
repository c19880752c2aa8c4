//! The ledger's state machine.
//!
//! The state is an [`Archive`] plus the [`Batch`]es committed since. A [`Ledger`] keeps in memory all that those
//! batches changed, and loads the rest on demand. Its one writer repeats these steps, under the store's lock:
//!
//! 1. [`Ledger::follow`] each batch that another replica committed;
//! 2. [`Ledger::transact`] for each queued hold, settlement or change;
//! 3. [`Ledger::seal`] the changes into a batch, commit it, and only then answer.
//!
//! If a commit fails, the ledger is ahead of the store: drop it and open a new one.

mod account;
mod admission;
mod alarm;
mod archive;
mod batch;
mod cache;
mod counter;
mod hold;
mod lease;
mod observed;
mod obstacle;
mod pace;
mod raise;
mod record;
mod refused;
mod rollback;
mod settle;
mod share;
mod standing;
mod tx;
mod waiting;

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;

use self::{account::Account, cache::Cache};
pub use self::{
    account::Surcharge,
    admission::{FIT_AFTER, Quote},
    archive::{Archive, MemoryArchive, Totals},
    batch::{Batch, Head},
    hold::{Admission, Ask, Verdict},
    lease::Lease,
    raise::Raise,
    record::{Kind, Record, RecordKey, Row, decode, encode},
    refused::Refused,
    rollback::Rollback,
    standing::Standing,
    tx::Tx,
    waiting::{Place, Turn, WaitingRoom},
};
use crate::{Call, CallId, NodeId, Receipt, Result, Timestamp};

pub struct Ledger {
    /// The changes since the last seal. Its head has the number of the last sealed batch.
    pending: Batch,
    /// Sealed batches that the archive may not have yet, oldest first.
    tail: VecDeque<Arc<Batch>>,
    archived: u64,
    open: HashMap<CallId, Arc<Call>>,
    accounts: Cache<NodeId, Account>,
    changed_accounts: Vec<NodeId>,
    /// Other records, encoded. `None` remembers that there is no such record.
    records: Cache<RecordKey, Option<Row>>,
}

impl Ledger {
    /// Starts from an archive's head and the calls that were open then.
    pub fn new(head: Head, open: impl IntoIterator<Item = Arc<Call>>) -> Self {
        Self {
            pending: Batch { head, ..Batch::default() },
            tail: VecDeque::new(),
            archived: head.sequence,
            open: open.into_iter().map(|call| (call.id, call)).collect(),
            accounts: Cache::default(),
            changed_accounts: Vec::new(),
            records: Cache::default(),
        }
    }

    pub fn head(&self) -> Head {
        self.pending.head
    }

    pub fn open_calls(&self) -> impl ExactSizeIterator<Item = &Arc<Call>> {
        self.open.values()
    }

    /// Takes on the next batch of the journal, which was committed by another replica or an earlier run.
    pub fn follow(&mut self, batch: Arc<Batch>) -> Result<()> {
        let sequence = batch.head.sequence;
        assert_eq!(sequence, self.head().sequence + 1, "batches are followed in order");
        for (key, row) in &batch.records {
            match row {
                Some(row) if key.is(Kind::Account) => {
                    let account: Account = decode(&row.value)?;
                    self.accounts.change(account.node, account, sequence);
                }
                _ => self.records.change(key.clone(), row.clone(), sequence),
            }
        }
        self.open.extend(batch.opened.iter().map(|call| (call.id, Arc::clone(call))));
        for receipt in &batch.receipts {
            self.open.remove(&receipt.call.id);
        }
        self.pending.head = batch.head;
        self.tail.push_back(batch);
        Ok(())
    }

    /// Runs `work` at the time `now`. If it fails, the records and events that it wrote are dropped.
    pub fn transact<T, E>(
        &mut self,
        archive: &dyn Archive,
        now: Timestamp,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut tx = Tx::new(self, archive, now);
        let value = work(&mut tx)?;
        tx.keep();
        Ok(value)
    }

    pub fn has_changes(&self) -> bool {
        !self.pending.is_empty() || !self.changed_accounts.is_empty()
    }

    /// Gives the pending changes the stamp that they will be sealed with.
    pub fn stamp(&mut self, stamp: u64) {
        if self.has_changes() {
            self.pending.head.stamp = stamp;
        }
    }

    /// Closes the pending changes into the next batch. `None` if nothing changed.
    pub fn seal(&mut self) -> Option<Arc<Batch>> {
        for node in self.changed_accounts.drain(..) {
            let account = self.accounts.get(&node).expect("changed accounts stay cached");
            self.pending.records.push((account.key(), Some(Row::of(account))));
        }
        if self.pending.is_empty() {
            return None;
        }
        self.pending.head.sequence += 1;
        let next = Batch { head: self.pending.head, ..Batch::default() };
        let batch = Arc::new(std::mem::replace(&mut self.pending, next));
        self.tail.push_back(Arc::clone(&batch));
        Some(batch)
    }

    /// For a ledger that is never stored: drops the pending entries, and keeps the state that they led to.
    pub fn drop_entries(&mut self) {
        self.pending.clear();
    }

    /// Notes that the archive has every batch up to `sequence`.
    pub fn note_archived(&mut self, sequence: u64) {
        self.archived = self.archived.max(sequence);
        while self.tail.pop_front_if(|batch| batch.head.sequence <= sequence).is_some() {}
    }

    /// Forgets archived state that has not been used since the previous call of this.
    pub fn forget_idle(&mut self) {
        self.accounts.sweep(self.archived);
        self.records.sweep(self.archived);
    }

    fn pending_sequence(&self) -> u64 {
        self.pending.head.sequence + 1
    }

    /// The receipts that the archive may lack, oldest first, each with the number of its batch.
    fn recent_receipts(&self) -> impl DoubleEndedIterator<Item = (u64, &Receipt)> {
        let sealed = self.tail.iter().map(|batch| (batch.head.sequence, &**batch));
        sealed
            .chain([(self.pending_sequence(), &self.pending)])
            .flat_map(|(sequence, batch)| batch.receipts.iter().map(move |receipt| (sequence, receipt)))
    }
}
