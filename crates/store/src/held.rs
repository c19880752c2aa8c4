//! A durable hold: the only permit to send a call upstream.

use std::sync::Arc;

use outlay_core::{Call, Error, Outcome, Refusal};
use tokio::sync::oneshot;

use crate::inbox::Inbox;

/// It cannot be cloned, and is closed exactly once: by [`Held::settle`], or else conservatively when it is dropped.
/// If the process dies first, whoever opens the ledger next charges the hold.
#[must_use]
pub struct Held {
    call: Arc<Call>,
    /// `None` once it is closed.
    inbox: Option<Arc<Inbox>>,
    may_have_left: bool,
    cut_off: Option<oneshot::Receiver<()>>,
}

impl Held {
    pub(crate) fn new(call: Arc<Call>, inbox: Arc<Inbox>) -> Self {
        Self { cut_off: inbox.cut_offs.watch(&call), call, inbox: Some(inbox), may_have_left: false }
    }

    pub fn call(&self) -> &Arc<Call> {
        &self.call
    }

    /// To be called before the first byte can leave. From then on, dropping this charges the whole hold.
    pub fn mark_sent(&mut self) {
        self.may_have_left = true;
    }

    /// For a call within a task: yields `Ok` if the task is cancelled while the call is open.
    pub fn take_cut_off(&mut self) -> Option<oneshot::Receiver<()>> {
        self.cut_off.take()
    }

    /// Queues the settlement, which cannot fail and is seen by every hold and read that this process asks for later.
    pub fn settle(mut self, outcome: Outcome) {
        if let Some(inbox) = self.inbox.take() {
            inbox.settle(Arc::clone(&self.call), outcome);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(inbox) = self.inbox.take() {
            let outcome = if self.may_have_left {
                Outcome::unknown(&self.call, "the call was abandoned before its usage arrived")
            } else {
                Outcome::never_sent("the call was never sent")
            };
            inbox.settle(Arc::clone(&self.call), outcome);
        }
    }
}

impl std::fmt::Debug for Held {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.call.fmt(formatter)
    }
}

#[derive(Debug)]
pub enum NotHeld {
    /// The bound is loose and in the way: count the input, and ask again.
    CountFirst,
    /// A policy or a key has changed: authenticate again, apply the rules again, and ask again.
    Outdated,
    Refused(Refusal),
    /// The process is shutting down.
    Draining,
    Unavailable(Error),
}
