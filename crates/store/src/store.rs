//! The handle through which the rest of Outlay uses the ledger.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Instant, SystemTime},
};

use aws_lc_rs::hmac;
use outlay_core::{
    Error, Result,
    directory::{Caller, Denial},
    ledger::{Ask, Tx},
};
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio::sync::{Semaphore, oneshot};

use crate::{
    Activity, AuthError, Books, Credential, Database, Held, NotHeld, Settings,
    archiver::Archiver,
    callers::Callers,
    credential::{Subject, random_bytes},
    feed::{Feed, Feeds},
    inbox::{Applicant, Inbox, Job},
    refusals::Refusals,
    writer::Writer,
};

const MOST_READERS: usize = 4;

/// What the handle and its threads have in common.
pub(crate) struct Shared {
    pub database: Box<dyn Database>,
    pub settings: Settings,
    pub inbox: Arc<Inbox>,
    pub archiver: Archiver,
    pub callers: Callers,
    pub feeds: Feeds,
    pub refusals: Refusals,
    pub activity: Mutex<Activity>,
    pub is_leader: AtomicBool,
    pub is_draining: AtomicBool,
}

impl Shared {
    /// As of the writer's last turn.
    pub fn is_leader(&self) -> bool {
        self.is_leader.load(Ordering::Relaxed)
    }
}

#[derive(Clone)]
pub struct Store(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    tag_key: hmac::Key,
    readers: Semaphore,
    idle_books: Mutex<Vec<Books>>,
    /// The writer's and the archiver's.
    threads: Mutex<Option<[JoinHandle<()>; 2]>>,
}

impl Store {
    /// Opens the ledger and starts its threads. It blocks until calls can be admitted.
    pub fn open(database: impl Database + 'static) -> Result<Self> {
        Self::open_with(database, Settings::default())
    }

    pub fn open_with(database: impl Database + 'static, settings: Settings) -> Result<Self> {
        let is_shared = database.is_shared();
        let (inbox, archiver, callers) = Default::default();
        let is_leader = AtomicBool::new(!is_shared);
        let shared = Arc::new(Shared {
            feeds: Feeds::default(),
            refusals: Refusals::default(),
            activity: Mutex::default(),
            database: Box::new(database),
            settings,
            inbox,
            archiver,
            callers,
            is_leader,
            is_draining: AtomicBool::new(false),
        });
        let (first_job, mut tag_key) = job(move |tx| {
            // With the database to itself, this process knows that whoever left a hold open is gone.
            let orphans = tx.charge_orphans(|_| !is_shared)?;
            if orphans > 0 {
                tracing::warn!("{orphans} calls were open when the gateway last stopped; each is charged its hold");
            }
            tag_key(tx)
        });
        let ((report_start, start), for_writer) = (mpsc::channel(), Arc::clone(&shared));
        let writer = spawn("ledger-writer", move || {
            let started = Writer::start(for_writer, first_job);
            drop(report_start.send(started.as_ref().map(drop).map_err(Error::clone)));
            if let Ok(writer) = started {
                writer.run();
            }
        })?;
        let started = start.recv().map_err(Error::unavailable).flatten();
        let tag_key = match started.and_then(|()| tag_key.try_recv().map_err(Error::unavailable)?) {
            Ok(tag_key) => hmac::Key::new(hmac::HMAC_SHA256, &tag_key),
            Err(error) => {
                shared.inbox.close();
                drop(writer.join());
                return Err(error);
            }
        };

        let for_archiver = Arc::clone(&shared);
        let threads = [writer, spawn("ledger-archiver", move || for_archiver.archiver.run(&for_archiver))?];
        let (readers, threads) = (Semaphore::new(MOST_READERS), Mutex::new(Some(threads)));
        Ok(Self(Arc::new(Handle { shared, tag_key, readers, idle_books: Mutex::default(), threads })))
    }

    /// Turns away the calls that are waiting for a hold, and all that ask for one later.
    pub fn stop_admitting(&self) {
        self.0.shared.is_draining.store(true, Ordering::Relaxed);
    }

    /// Commits what is queued and stops the threads. It blocks. Dropping the last handle does the same.
    pub fn close(&self) {
        self.0.close();
    }

    /// Starts to collect the batches that are committed from now on.
    pub fn feed(&self) -> Feed {
        self.0.shared.feeds.subscribe()
    }

    /// Counts a refused call, in memory. `target` is its model and upstream, where it got that far.
    pub fn count_refusal(&self, caller: &Caller, target: Option<(SmolStr, SmolStr)>) {
        self.0.shared.refusals.count(caller, target);
    }

    /// Books the refusals that this process has counted without waiting for their turn, so that a report shows them.
    pub fn book_refusals(&self) {
        if self.0.shared.refusals.are_waiting() {
            let shared = Arc::clone(&self.0.shared);
            self.post(move |tx| shared.refusals.book(tx));
        }
    }

    pub fn activity(&self) -> Activity {
        self.0.shared.activity.lock().clone()
    }

    /// `Ok` while calls can be admitted.
    pub fn readiness(&self) -> Result<()> {
        self.inbox().outage().or_else(|| self.inbox().halt()).map_or(Ok(()), Err)
    }

    /// Whether this replica is the one that does background work. One live replica is, but for the seconds after a
    /// leader dies. Ask before each round; work that must never be repeated also notes its progress in the ledger.
    pub async fn is_leader(&self) -> bool {
        self.refresh().await.is_ok() && self.0.shared.is_leader()
    }

    pub async fn authenticate(&self, presented: &str) -> Result<Arc<Caller>, AuthError> {
        let credential = Credential::parse(presented).ok_or(Denial::Unknown)?;
        let callers = &self.0.shared.callers;
        let is_expired = |caller: &Caller| caller.expires_at.is_some() && caller.has_expired(SystemTime::now().into());
        match callers.get(&credential, self.inbox().generation()) {
            // The store's clock has the last word on expiry.
            Some(Ok(caller)) if is_expired(&caller) => {}
            Some(identity) => return Ok(identity?),
            None if !credential.is_tagged_by(&self.0.tag_key) => return Err(Denial::Unknown.into()),
            None => {}
        }
        let (subject, id, hash) = (credential.subject(), credential.id(), credential.hash());
        let resolve = move |tx: &mut Tx<'_>| match subject {
            Subject::Key => tx.authenticate(id.into(), hash),
            Subject::Task => tx.authenticate_task(id.into(), hash),
            Subject::Pass => tx.authenticate_pass(id.into(), hash),
            Subject::Visitor | Subject::Vouched => Ok(Err(Denial::Unknown)),
        };
        let identity = Box::pin(self.transact(resolve)).await?.map(Arc::new);
        callers.insert(credential, identity.clone());
        Ok(identity?)
    }

    /// Whether the caller's rules are still the ones in force, on whichever replica they were last changed.
    /// A hold checks this itself; ask before acting on a rule without one.
    pub async fn is_current(&self, caller: &Caller) -> Result<bool> {
        if self.0.shared.database.is_shared() {
            self.refresh().await?;
        }
        Ok(caller.chain.generation() == self.inbox().generation())
    }

    /// Holds the call's worst case against every limit on its chain, waiting and fitting as its policy allows.
    /// `arrived` is when the call first asked. Dropping the future gives up its place, or releases its hold.
    pub fn hold(&self, ask: Ask, arrived: Instant) -> impl Future<Output = Result<Held, NotHeld>> {
        let (reply, answer) = oneshot::channel();
        let queued = self.inbox().apply(Applicant { ask, arrived, reply });
        async move {
            queued.map_err(NotHeld::Unavailable)?;
            answer.await.unwrap_or_else(|_| Err(NotHeld::Unavailable(self.inbox().failure())))
        }
    }

    /// Runs `work` in the writer, and returns once all that it read or wrote is durable. It holds up every call
    /// while it runs, so reports belong in [`Store::read`]. After `Unavailable`, it may or may not have taken effect.
    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (job, result) = job(work);
        self.inbox().submit(job)?;
        result.await.unwrap_or_else(|_| Err(self.inbox().failure()))
    }

    /// Like [`Store::transact`], without waiting: it runs before anything that this process asks for later, and is
    /// lost if the store fails. Never use it for money.
    pub fn post(&self, work: impl FnOnce(&mut Tx<'_>) -> Result<()> + Send + 'static) {
        self.inbox().post(job(work).0);
    }

    /// Runs a report on the books, once they include everything that was done before this call.
    pub async fn read<T: Send + 'static>(
        &self,
        report: impl FnOnce(&Books) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.refresh().await?;
        self.0.shared.archiver.catch_up_to(self.inbox().sequence()).await?;
        let _permit = self.0.readers.acquire().await.map_err(Error::unavailable)?;
        let handle = Arc::clone(&self.0);
        let run = move || {
            let idle = handle.idle_books.lock().pop();
            // The server may have closed a connection while it was idle.
            let idle = idle.filter(|books| books.head().is_ok());
            let books = idle.map_or_else(|| Books::open(&*handle.shared.database), Ok)?;
            let result = report(&books)?;
            handle.idle_books.lock().push(books);
            Ok(result)
        };
        tokio::task::spawn_blocking(run).await.map_err(Error::unavailable)?
    }

    /// The version of the directory that this process has seen. It rises with each change of a policy or a key.
    pub fn generation(&self) -> u64 {
        self.inbox().generation()
    }

    pub(crate) fn callers(&self) -> &Callers {
        &self.0.shared.callers
    }

    pub(crate) fn tag_key(&self) -> &hmac::Key {
        &self.0.tag_key
    }

    /// Waits until this process has committed what it had queued, and followed what others had committed.
    async fn refresh(&self) -> Result<()> {
        let (watcher, refreshed) = oneshot::channel();
        self.inbox().watch(watcher)?;
        refreshed.await.map_err(|_| self.inbox().failure())
    }

    fn inbox(&self) -> &Arc<Inbox> {
        &self.0.shared.inbox
    }
}

impl Handle {
    fn close(&self) {
        let Some([writer, archiver]) = self.threads.lock().take() else { return };
        self.shared.inbox.close();
        drop(writer.join());
        self.shared.archiver.close();
        drop(archiver.join());
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close();
    }
}

fn job<T: Send + 'static>(
    work: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
) -> (Job, oneshot::Receiver<Result<T>>) {
    let (reply, receiver) = oneshot::channel();
    let job: Job = Box::new(move |ledger, archive, now| {
        let result = ledger.transact(archive, now, work);
        Box::new(move || drop(reply.send(result)))
    });
    (job, receiver)
}

fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(run).map_err(Error::unavailable)
}

pub(crate) fn tag_key(tx: &mut Tx<'_>) -> Result<[u8; 32]> {
    let mut installation = tx.installation()?;
    if let Some(key) = installation.tag_key {
        return Ok(key);
    }
    let key = *installation.tag_key.insert(random_bytes());
    tx.put(&installation);
    Ok(key)
}
