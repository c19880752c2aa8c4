//! A ledger that keeps no receipts, and makes each principal when its first call comes.

use std::sync::Arc;

use foldhash::HashMap;
use outlay_core::{
    CallId, NodeId, Policy, PrincipalPath, Receipt, Result, Span, Timestamp,
    directory::Caller,
    ledger::{Archive, Head, Ledger, RecordKey, Row, Totals, Tx},
};

const MOST_CALLERS: usize = 65_536;

/// The ledger is never told to forget, and has every limit from the start, so it needs nothing from an archive.
struct NoArchive;

impl Archive for NoArchive {
    fn record(&self, _: &RecordKey) -> Result<Option<Row>> {
        Ok(None)
    }

    fn receipt(&self, _: CallId) -> Result<Option<Receipt>> {
        Ok(None)
    }

    fn totals(&self, _: NodeId, _: Span) -> Result<Totals> {
        Ok(Totals { as_of: 0, by_model: Vec::new() })
    }
}

pub(super) struct Stage {
    ledger: Ledger,
    callers: HashMap<PrincipalPath, Arc<Caller>>,
    /// The version of the directory that `callers` were read from.
    generation: u64,
}

impl Default for Stage {
    fn default() -> Self {
        Self { ledger: Ledger::new(Head::default(), []), callers: HashMap::default(), generation: 0 }
    }
}

impl Stage {
    pub fn transact<T>(&mut self, now: Timestamp, work: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
        self.ledger.drop_entries();
        self.ledger.transact(&NoArchive, now, work)
    }

    pub fn set_policies(
        &mut self,
        installation: Policy,
        policies: impl IntoIterator<Item = (PrincipalPath, Policy)>,
    ) -> Result<()> {
        self.transact(Timestamp::MIN, |tx| tx.set_installation_policy(installation))?;
        policies.into_iter().try_for_each(|(path, policy)| {
            let policy = without_rules_on_credentials(policy);
            self.transact(Timestamp::MIN, |tx| make(tx, &path).and_then(|()| tx.set_policy(&path, policy)).map(drop))
        })
    }

    pub fn caller(&mut self, path: &PrincipalPath) -> Result<Arc<Caller>> {
        let generation = self.ledger.head().generation;
        if std::mem::replace(&mut self.generation, generation) != generation || self.callers.len() > MOST_CALLERS {
            self.callers.clear();
        }
        if let Some(caller) = self.callers.get(path) {
            return Ok(Arc::clone(caller));
        }
        let chain = self.transact(Timestamp::MIN, |tx| make(tx, path).and_then(|()| tx.chain_at(path)))?;
        let caller = Arc::new(Caller::new(chain));
        self.callers.insert(path.clone(), Arc::clone(&caller));
        Ok(caller)
    }
}

/// Past calls were let in by their credentials, which a replay does not have.
fn without_rules_on_credentials(mut policy: Policy) -> Policy {
    policy.task.iter_mut().for_each(|task| task.required = None);
    let each_child = policy.each_child.map(|defaults| Box::new(without_rules_on_credentials(*defaults)));
    Policy { partner: None, each_child, ..policy }
}

fn make(tx: &mut Tx<'_>, path: &PrincipalPath) -> Result<()> {
    let mut parent = NodeId::INSTALLATION;
    for name in path.names() {
        parent = tx.child_id(parent, name)?.unwrap_or_else(|| tx.add_child(parent, name, Policy::default()));
    }
    Ok(())
}
