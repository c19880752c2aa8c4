//! The queue in front of the writer, and what the writer lets everyone else know.

use std::{
    mem::{replace, take},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use outlay_core::{
    Call, Error, Outcome, Result, Timestamp,
    ledger::{Archive, Ask, Head, Ledger},
};
use parking_lot::{Condvar, Mutex};
use tokio::{runtime::Handle, sync::oneshot};

use crate::{Held, NotHeld, cut_off::CutOffs};

const MOST_QUEUED_HOLDS: usize = 65_536;
const MOST_QUEUED_JOBS: usize = 65_536;
/// Work that nobody waits for lingers this long, for a hold or a job to share a sync with.
const LINGER: Duration = Duration::from_millis(4);
/// The longest that a busy process lets a batch grow.
const LONGEST_GATHERING: Duration = Duration::from_millis(2);

pub(crate) struct Applicant {
    pub ask: Ask,
    pub arrived: Instant,
    pub reply: oneshot::Sender<Result<Held, NotHeld>>,
}

pub(crate) type Settlement = (Arc<Call>, Outcome);
/// Runs in the writer. What it returns is called once the batch is committed, and dropped if it is not.
pub(crate) type Job = Box<dyn FnOnce(&mut Ledger, &dyn Archive, Timestamp) -> Reply + Send>;
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Work {
    /// Never refused. There can be no more of them than there are open holds.
    pub settlements: Vec<Settlement>,
    pub jobs: Vec<Job>,
    pub applicants: Vec<Applicant>,
    /// Told once this process has followed all that was committed before they asked, which takes no lock.
    pub watchers: Vec<oneshot::Sender<()>>,
    /// Where those who asked are waiting. The first of them sets it.
    pub runtime: Option<Handle>,
    /// Someone waits for this work, and no more is about to join it.
    pub is_gathered: bool,
    pub is_closing: bool,
}

impl Work {
    fn is_urgent(&self) -> bool {
        self.is_closing || self.is_gathered
    }

    fn len(&self) -> usize {
        self.settlements.len() + self.jobs.len() + self.applicants.len() + self.watchers.len()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_closing && self.len() == 0
    }
}

#[derive(Default)]
struct State {
    work: Work,
    wakes_for_anything: bool,
    /// Why nothing can be committed at present.
    outage: Option<Error>,
    /// Why no call is admitted, although the store works.
    halt: Option<Error>,
}

impl State {
    fn push<T>(&mut self, item: T, queue: fn(&mut Work) -> &mut Vec<T>, most: usize) -> Result<()> {
        if let Some(outage) = &self.outage {
            return Err(outage.clone());
        }
        let queue = queue(&mut self.work);
        if queue.len() >= most {
            return Err(Error::unavailable("its queue is full"));
        }
        queue.push(item);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Inbox {
    state: Mutex<State>,
    wake: Condvar,
    sequence: AtomicU64,
    generation: AtomicU64,
    pub cut_offs: CutOffs,
}

impl Inbox {
    pub fn apply(self: &Arc<Self>, applicant: Applicant) -> Result<()> {
        self.ask(applicant, |work| &mut work.applicants, MOST_QUEUED_HOLDS)
    }

    pub fn submit(self: &Arc<Self>, job: Job) -> Result<()> {
        self.ask(job, |work| &mut work.jobs, MOST_QUEUED_JOBS)
    }

    pub fn watch(self: &Arc<Self>, watcher: oneshot::Sender<()>) -> Result<()> {
        self.ask(watcher, |work| &mut work.watchers, MOST_QUEUED_JOBS)
    }

    /// Queues a job that nobody waits for, if there is room.
    pub fn post(&self, job: Job) {
        let mut state = self.state.lock();
        if state.push(job, |work| &mut work.jobs, MOST_QUEUED_JOBS).is_ok() {
            self.nudge(&state);
        }
    }

    pub fn settle(&self, call: Arc<Call>, outcome: Outcome) {
        self.cut_offs.forget(&call);
        let mut state = self.state.lock();
        state.work.settlements.push((call, outcome));
        self.nudge(&state);
    }

    /// Queues work that someone waits for.
    fn ask<T>(self: &Arc<Self>, item: T, queue: fn(&mut Work) -> &mut Vec<T>, most: usize) -> Result<()> {
        let mut state = self.state.lock();
        state.push(item, queue, most)?;
        if state.work.runtime.is_none() {
            state.work.runtime.insert(Handle::current()).spawn(Arc::clone(self).gather());
        }
        Ok(())
    }

    /// Wakes the writer once a whole round of the other tasks has queued nothing. A lone call waits for no one, and
    /// under load many share one sync.
    async fn gather(self: Arc<Self>) {
        let began = Instant::now();
        let mut queued = self.state.lock().work.len();
        loop {
            tokio::task::yield_now().await;
            let mut state = self.state.lock();
            if replace(&mut queued, state.work.len()) >= queued || began.elapsed() >= LONGEST_GATHERING {
                state.work.is_gathered = state.work.runtime.is_some();
                break;
            }
        }
        self.wake.notify_one();
    }

    fn nudge(&self, state: &State) {
        if state.wakes_for_anything {
            self.wake.notify_one();
        }
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        state.work.is_closing = true;
        state.outage = Some(Error::unavailable("the gateway is shutting down"));
        self.wake.notify_one();
    }

    /// Waits up to about `patience` for work. Settlements are urgent only while calls wait for the room they free.
    pub fn take(&self, patience: Duration, are_calls_waiting: bool) -> Work {
        let mut state = self.state.lock();
        let mut wait = |wakes_for_anything, is_ready: fn(&Work) -> bool, longest| {
            state.wakes_for_anything = wakes_for_anything;
            self.wake.wait_while_for(&mut state, |state| !is_ready(&state.work), longest);
            state.wakes_for_anything = false;
            !state.work.is_empty()
        };
        if are_calls_waiting {
            wait(true, |work| !work.is_empty(), patience);
        } else if !wait(false, Work::is_urgent, LINGER) && wait(true, |work| !work.is_empty(), patience) {
            wait(false, Work::is_urgent, LINGER);
        }
        let is_closing = state.work.is_closing;
        replace(&mut state.work, Work { is_closing, ..Work::default() })
    }

    /// An outage turns away what is queued, but for settlements. Returns whether that is news.
    pub fn set_outage(&self, outage: Option<Error>) -> bool {
        let mut state = self.state.lock();
        let is_news = !state.work.is_closing && state.outage != outage;
        if is_news {
            state.outage = outage;
        }
        if state.outage.is_some() {
            let work = &mut state.work;
            let turned_away = (take(&mut work.jobs), take(&mut work.applicants), take(&mut work.watchers));
            // A job may own a hold, whose drop needs the lock.
            drop(state);
            drop(turned_away);
        }
        is_news
    }

    /// Returns whether that is news.
    pub fn set_halt(&self, halt: Option<Error>) -> bool {
        let mut state = self.state.lock();
        replace(&mut state.halt, halt) != state.halt
    }

    pub fn halt(&self) -> Option<Error> {
        self.state.lock().halt.clone()
    }

    pub fn outage(&self) -> Option<Error> {
        self.state.lock().outage.clone()
    }

    /// Why the writer dropped a request instead of answering it.
    pub fn failure(&self) -> Error {
        self.outage().unwrap_or_else(|| Error::unavailable("a commit failed"))
    }

    pub fn publish(&self, head: Head) {
        self.sequence.store(head.sequence, Ordering::Release);
        self.generation.store(head.generation, Ordering::Release);
    }

    /// The last committed batch that this process knows of.
    pub fn sequence(&self) -> u64 {
        self.sequence.load(Ordering::Acquire)
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }
}
