//! Pooled HTTP/1.1 exchanges with one upstream.
//!
//! hyper's client hands each chunk through a channel, and cost a fifth of a small call. Here a reader gets everything
//! that has arrived in one piece. Nothing follows a redirect, and a request is tried on another connection only if none
//! of it was written.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderName, Uri};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Timeouts, Upload,
    dial::{DialError, Dialer},
    link::{Link, Writing},
    response::{Decoder, Head, Malformed, take_head},
};

const MAX_IDLE_CONNECTIONS: usize = 1024;
/// Below the five seconds after which Uvicorn, and so vLLM, closes an idle connection. A request that crosses such a
/// close cannot be told from one that was read, and would be charged.
const MAX_IDLE_TIME: Duration = Duration::from_secs(4);

/// Why an exchange ended early.
#[derive(Debug, thiserror::Error)]
pub enum Broken {
    #[error("it cannot be reached: {0}")]
    Unreachable(#[from] DialError),
    #[error("it closed the connection before the request was sent")]
    ClosedEarly,
    #[error("the connection broke: {0}")]
    Connection(#[from] io::Error),
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("it did not answer in time")]
    TimedOut,
}

impl Broken {
    /// Whether the upstream may have read the request, and so may bill it.
    pub fn may_have_left(&self) -> bool {
        !matches!(self, Self::Unreachable(_) | Self::ClosedEarly)
    }

    fn closed() -> Self {
        Self::Connection(io::ErrorKind::UnexpectedEof.into())
    }
}

/// When an exchange times out.
#[derive(Clone, Copy)]
struct Ends {
    /// After this, only what has already arrived is read.
    waits_until: Instant,
    last: Instant,
}

pub struct Pool {
    origin: Uri,
    dialer: Arc<Dialer>,
    timeouts: Timeouts,
    wanted_headers: &'static [HeaderName],
    /// Oldest first.
    idle: Mutex<VecDeque<Box<Link>>>,
}

impl Pool {
    pub fn new(
        origin: Uri,
        dialer: Arc<Dialer>,
        timeouts: Timeouts,
        wanted_headers: &'static [HeaderName],
    ) -> Arc<Self> {
        Arc::new(Self { origin, dialer, timeouts, wanted_headers, idle: Mutex::default() })
    }

    /// Sends a request, and waits for the head of the reply.
    pub fn send(self: &Arc<Self>, request: Upload) -> impl Future<Output = Result<(Head, Exchange), Broken>> {
        self.send_within(request, Duration::MAX)
    }

    /// The same for an exchange that times out after `most`, if that is sooner than usual.
    pub async fn send_within(
        self: &Arc<Self>,
        mut request: Upload,
        most: Duration,
    ) -> Result<(Head, Exchange), Broken> {
        loop {
            let (mut link, is_reused) = match self.check_out() {
                Some(link) => (link, true),
                None => (Box::new(Link::new(Box::pin(self.dialer.dial(&self.origin)).await?)), false),
            };
            link.begin(request);
            let [last, waits_until] = [Duration::MAX, most].map(|most| link.last_heard + self.timeouts.total.min(most));
            let ends = Ends { waits_until, last };
            let head = poll_fn(|context| {
                loop {
                    if !ready!(self.poll_more(&mut link, context, ends))? {
                        return Poll::Ready(Err(Broken::closed()));
                    }
                    if let Some(head) = take_head(&mut link.received, self.wanted_headers)? {
                        return Poll::Ready(Ok(head));
                    }
                }
            });
            match head.await {
                Ok((head, decoder)) => {
                    return Ok((head, Exchange { decoder, link: Some(link), pool: self.clone(), ends }));
                }
                Err(broken) if link.writing != Writing::NotBegun => return Err(broken),
                Err(_) if is_reused => request = link.unsent,
                Err(_) => return Err(Broken::ClosedEarly),
            }
        }
    }

    /// False at a clean close.
    fn poll_more(&self, link: &mut Link, context: &mut Context<'_>, ends: Ends) -> Poll<Result<bool, Broken>> {
        if let Poll::Ready(is_open) = link.poll_receive(context)? {
            return Poll::Ready(if link.last_heard < ends.last { Ok(is_open) } else { Err(Broken::TimedOut) });
        }
        let deadline = ends.waits_until.min(link.last_heard + self.timeouts.idle);
        link.poll_deadline(context, deadline).map(|()| Err(Broken::TimedOut))
    }

    fn check_out(&self) -> Option<Box<Link>> {
        loop {
            let mut link = self.idle.lock().pop_back()?;
            if link.last_heard.elapsed() < MAX_IDLE_TIME && link.is_quiet() {
                return Some(link);
            }
        }
    }

    fn check_in(&self, link: Box<Link>) {
        let mut idle = self.idle.lock();
        let expired = idle.front().is_some_and(|oldest| oldest.last_heard + MAX_IDLE_TIME < link.last_heard);
        let _closed_after_unlocking = (expired || idle.len() == MAX_IDLE_CONNECTIONS).then(|| idle.pop_front());
        idle.push_back(link);
        drop(idle);
    }
}

/// The body of a reply. Its connection returns to the pool at the end, and is closed if this is dropped before.
pub struct Exchange {
    decoder: Decoder,
    link: Option<Box<Link>>,
    pool: Arc<Pool>,
    ends: Ends,
}

impl Exchange {
    /// The bytes that have arrived. They are empty only if the body [has ended](Self::has_ended).
    pub fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, Broken>> {
        let Some(link) = &mut self.link else { return Poll::Ready(Ok(Bytes::new())) };
        let bytes = loop {
            let bytes = self.decoder.take(&mut link.received)?;
            if !bytes.is_empty() || self.decoder.has_ended() {
                break bytes;
            }
            if !ready!(self.pool.poll_more(link, context, self.ends))? && !self.decoder.close() {
                return Poll::Ready(Err(Broken::closed()));
            }
        };
        if let Some(link) = self.link.take_if(|_| self.decoder.has_ended())
            && self.decoder.keeps_alive
            && link.writing == Writing::Done
        {
            self.pool.check_in(link);
        }
        Poll::Ready(Ok(bytes))
    }

    pub fn has_ended(&self) -> bool {
        self.link.is_none()
    }

    /// The whole body, cut short once it has passed `max_bytes`.
    pub async fn read_up_to(mut self, max_bytes: usize) -> Result<Vec<u8>, Broken> {
        let mut whole = Vec::new();
        while whole.len() <= max_bytes && !self.has_ended() {
            whole.extend_from_slice(&poll_fn(|context| self.poll_bytes(context)).await?);
        }
        Ok(whole)
    }
}
