//! The one writer. Each turn it takes all queued work, decides it in memory, commits one batch with one sync, and
//! only then answers.

mod membership;
mod session;
mod witness;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use foldhash::HashSet;
use outlay_core::{
    Call, Error, NodeId, Outcome, Refusal, RefusalCode, ReplicaId, Result,
    ledger::{Turn, Verdict, WaitingRoom},
};
use tokio::sync::oneshot;

use self::{membership::Membership, session::Session, witness::Witness};
use crate::{
    Held, NotHeld,
    credential::random_number,
    inbox::{Applicant, Job, Reply, Settlement, Work},
    store::Shared,
};

/// How often waiting calls are looked at, for their time limits and for room that other replicas freed.
const WAITING_TICK: Duration = Duration::from_millis(25);
/// How often an idle replica follows the others, and one without a database tries again.
const SHORT_TICK: Duration = Duration::from_millis(200);
const IDLE_TICK: Duration = Duration::from_secs(1);
const TIDY_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_WHEN_QUEUE_IS_FULL: Duration = Duration::from_secs(5);
/// How long commits are tried at shutdown, before the remaining holds are left to be charged in full.
const LAST_ATTEMPTS: Duration = Duration::from_secs(2);

type Answer = (oneshot::Sender<Result<Held, NotHeld>>, Result<Arc<Call>, NotHeld>);

pub(crate) struct Writer {
    shared: Arc<Shared>,
    replica: ReplicaId,
    session: Option<Session>,
    /// `None` where no other process shares the database.
    membership: Option<Membership>,
    witness: Witness,
    /// Kept until a commit is known to include them. Repeating one does nothing.
    settlements: Vec<Settlement>,
    waiting: WaitingRoom<Applicant>,
    answers: Vec<Answer>,
    next_waiting_tick: Instant,
    next_tidy: Instant,
}

impl Writer {
    /// Opens the ledger, and runs `first_job` on it before any other work.
    pub fn start(shared: Arc<Shared>, first_job: Job) -> Result<Self> {
        let replica = ReplicaId::from(random_number());
        let mut writer = Self {
            membership: shared.database.is_shared().then(|| Membership::new(replica, shared.settings.lease)),
            shared,
            replica,
            session: None,
            witness: Witness::default(),
            settlements: Vec::new(),
            waiting: WaitingRoom::default(),
            answers: Vec::new(),
            next_waiting_tick: Instant::now(),
            next_tidy: Instant::now(),
        };
        writer.turn(&mut Work { jobs: vec![first_job], ..Work::default() })?;
        Ok(writer)
    }

    pub fn run(mut self) {
        let mut closing_since = None;
        loop {
            let patience = match (self.waiting.is_empty(), self.session.is_some() && self.membership.is_none()) {
                _ if self.witness.has_salvage() && self.session.is_some() => Duration::ZERO,
                (false, _) => WAITING_TICK,
                (true, false) => SHORT_TICK,
                (true, true) => IDLE_TICK,
            };
            let mut work = self.shared.inbox.take(patience, !self.waiting.is_empty());
            self.settlements.append(&mut work.settlements);
            if work.is_closing {
                (self.waiting, work.applicants) = Default::default();
            }
            let turn = catch_unwind(AssertUnwindSafe(|| self.turn(&mut work)));
            match turn.unwrap_or_else(|_| Err(Error::unavailable("the ledger hit an internal error"))) {
                Ok(()) if work.is_closing && !self.witness.has_salvage() => return,
                Ok(()) => self.tidy(),
                Err(error) => {
                    self.recover(error);
                    let is_closing = work.is_closing;
                    drop(work);
                    if is_closing && closing_since.get_or_insert_with(Instant::now).elapsed() >= LAST_ATTEMPTS {
                        return;
                    }
                    std::thread::sleep(WAITING_TICK);
                }
            }
        }
    }

    fn turn(&mut self, work: &mut Work) -> Result<()> {
        let had_failed = self.session.is_none();
        let (mut session, is_locked) = self.catch_up(self.may_write(work))?;
        let mut replies = Vec::new();
        if is_locked {
            replies = self.decide(&mut session, work)?;
            session.commit(&self.shared, &mut self.witness)?;
            if self.witness.note_committed() {
                self.settlements.clear();
            }
        }
        self.publish(&mut session);
        self.session = Some(session);
        if had_failed && self.shared.inbox.set_outage(None) {
            tracing::info!("the store is available again");
        }
        self.answer(work, replies);
        Ok(())
    }

    fn answer(&mut self, work: &mut Work, replies: Vec<Reply>) {
        for watcher in work.watchers.drain(..) {
            let _ = watcher.send(());
        }
        let held = |call| Held::new(call, Arc::clone(&self.shared.inbox));
        let answers: Vec<_> = self.answers.drain(..).map(|(reply, answer)| (reply, answer.map(held))).collect();
        let are_many = answers.len() + replies.len() > 1;
        let deliver = move || {
            replies.into_iter().for_each(|reply| reply());
            // If a client has left, this drops its hold, which releases it.
            answers.into_iter().for_each(|(reply, answer)| drop(reply.send(answer)));
        };
        // Each task woken from this thread costs a system call, while one task can wake the rest for nothing.
        match work.runtime.take().filter(|_| are_many) {
            Some(runtime) => drop(runtime.spawn(async move { deliver() })),
            None => deliver(),
        }
    }

    fn may_write(&self, work: &Work) -> bool {
        let has_calls = !(work.applicants.is_empty() && self.settlements.is_empty() && self.waiting.is_empty());
        let has_duties = self.witness.has_salvage() || self.membership.as_ref().is_some_and(Membership::is_due);
        has_calls || has_duties || work.is_closing || !work.jobs.is_empty() || self.shared.refusals.are_due()
    }

    /// A session that is up to date, and whether it has the lock. Nothing has been decided yet, so a connection that
    /// was closed or a journal that has moved on costs a new session and no call.
    fn catch_up(&mut self, needs_lock: bool) -> Result<(Session, bool)> {
        if let Some(mut session) = self.session.take() {
            match session.catch_up(needs_lock, &self.shared, &mut self.witness) {
                Ok(()) => return Ok((session, needs_lock)),
                Err(error) => tracing::info!("opening the ledger again: {error}"),
            }
        }
        let mut session = Session::open(&self.shared)?;
        if self.witness.compare(&mut session)? {
            self.shared.callers.forget_all();
        }
        self.membership.iter_mut().for_each(Membership::rejoin);
        Ok((session, true))
    }

    fn decide(&mut self, session: &mut Session, work: &mut Work) -> Result<Vec<Reply>> {
        session.transact(|tx| self.witness.settle(tx, &self.settlements))?;
        if let Some(membership) = &mut self.membership {
            session.transact(|tx| membership.do_duties(tx))?;
        }
        let replies = work.jobs.drain(..).map(|job| session.run(job)).collect();
        if work.is_closing || self.shared.refusals.are_due() {
            session.transact(|tx| self.shared.refusals.book(tx))?;
        }
        let halt = self.halt(session)?;
        self.admit(session, halt, std::mem::take(&mut work.applicants));
        if let Some(membership) = &self.membership
            && (work.is_closing || session.ledger.has_changes())
        {
            session.transact(|tx| membership.sign(tx, work.is_closing))?;
        }
        Ok(replies)
    }

    fn halt(&self, session: &mut Session) -> Result<Option<Error>> {
        let rollback = session.transact(|tx| tx.rollback())?;
        Ok(rollback.map(|_| {
            Error::unavailable("the database lost commits, and an operator must run `outlay store accept-rollback`")
        }))
    }

    /// Tells the other threads how things stand. A look-up that fails here is left for the next turn to find.
    fn publish(&self, session: &mut Session) {
        self.shared.inbox.publish(session.ledger.head());
        if let Ok(halt) = self.halt(session)
            && self.shared.inbox.set_halt(halt.clone())
        {
            match halt {
                Some(halt) => tracing::error!("refusing all calls: {halt}"),
                None => tracing::info!("the rollback was accepted; admitting calls again"),
            }
        }
        if self.membership.is_some() {
            let is_leader = session.transact(|tx| tx.leader()) == Ok(Some(self.replica));
            self.shared.is_leader.store(is_leader, Ordering::Relaxed);
        }
    }

    /// The nodes whose waiting calls deserve another try. `None` for all, which is how room that
    /// other replicas freed is noticed.
    fn freed_nodes(&mut self) -> Option<HashSet<NodeId>> {
        if self.waiting.is_empty() {
            return None;
        }
        if Instant::now() >= self.next_waiting_tick {
            self.next_waiting_tick = Instant::now() + WAITING_TICK;
            return None;
        }
        Some(self.settlements.iter().flat_map(|(call, _)| call.payer.accounts()).collect())
    }

    /// Calls that were waiting go before those that have just arrived.
    fn admit(&mut self, session: &mut Session, halt: Option<Error>, applicants: Vec<Applicant>) {
        let (started, freed, is_behind) =
            (Instant::now(), self.freed_nodes(), self.shared.archiver.is_too_far_behind());
        let obstacle =
            halt.or_else(|| is_behind.then(|| Error::unavailable("the books are too far behind the journal")));
        let mut attempt = |mut applicant: Applicant| {
            if applicant.reply.is_closed() {
                return Turn::Left;
            }
            if self.shared.is_draining.load(Ordering::Relaxed) {
                self.answers.push((applicant.reply, Err(NotHeld::Draining)));
                return Turn::Left;
            }
            let verdict = session.transact(|tx| {
                obstacle.clone().map_or(Ok(()), Err)?;
                applicant.ask.conduct.first_seen.get_or_insert(tx.now());
                tx.hold(&applicant.ask, started.saturating_duration_since(applicant.arrived), self.replica)
            });
            let answer = match verdict {
                Ok(Verdict::Wait(place)) => return Turn::Blocked(place, applicant),
                Ok(Verdict::Admitted(call)) => Ok(call),
                Ok(Verdict::CountFirst) => Err(NotHeld::CountFirst),
                Ok(Verdict::Outdated) => Err(NotHeld::Outdated),
                Ok(Verdict::Refused(refusal)) => Err(NotHeld::Refused(refusal)),
                Err(error) => Err(NotHeld::Unavailable(error)),
            };
            let turn = if answer.is_ok() { Turn::Admitted } else { Turn::Left };
            self.answers.push((applicant.reply, answer));
            turn
        };
        self.waiting.serve(|node| freed.as_ref().is_none_or(|freed| freed.contains(&node)), &mut attempt);
        for applicant in applicants {
            if let Turn::Blocked(place, applicant) = attempt(applicant)
                && let Err(applicant) = self.waiting.enter(place, applicant)
            {
                let message = "Too many calls are already waiting for calls in flight to finish.".into();
                let refusal = Refusal::passing(RefusalCode::QueueFull, message, RETRY_WHEN_QUEUE_IS_FULL);
                drop(applicant.reply.send(Err(NotHeld::Refused(refusal))));
            }
        }
    }

    /// The failed batch may have been committed. None of its calls was let out, so each is released if it was.
    fn recover(&mut self, error: Error) {
        if self.shared.inbox.set_outage(Some(error.clone())) {
            tracing::error!("refusing all calls: {error}");
        }
        self.waiting = WaitingRoom::default();
        let unconfirmed = self.answers.drain(..).filter_map(|(_, answer)| answer.ok());
        self.settlements
            .extend(unconfirmed.map(|call| (call, Outcome::never_sent("the store failed during the hold"))));
    }

    fn tidy(&mut self) {
        if let Some(session) = self.session.as_mut().filter(|_| Instant::now() >= self.next_tidy) {
            self.next_tidy = Instant::now() + TIDY_INTERVAL;
            session.ledger.forget_idle();
            self.shared.callers.forget_idle();
        }
    }
}
