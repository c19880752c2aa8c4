//! One connection to an upstream. It has no task of its own: whoever awaits the reply drives it.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use smallvec::SmallVec;
use tokio::{
    io::{AsyncReadExt, AsyncWrite},
    task::coop::unconstrained,
    time::{Instant, Sleep},
};

use super::{Upload, dial::Socket};

const FIRST_READ_BYTES: usize = 4 * 1024;
const MOST_READ_BYTES: usize = 64 * 1024;
const MOST_PIECES_A_WRITE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writing {
    NotBegun,
    Begun,
    Done,
    /// An upstream that stops reading may have said why, so its reply is still read.
    Failed,
}

pub(super) struct Link {
    socket: Socket,
    pub unsent: Upload,
    pub writing: Writing,
    pub received: BytesMut,
    read_bytes: usize,
    /// Kept from call to call, and moved only when it fires early or would fire late.
    timer: Pin<Box<Sleep>>,
    pub last_heard: Instant,
}

impl Link {
    pub fn new(socket: Socket) -> Self {
        let (unsent, received, last_heard) = (Upload::new(), BytesMut::new(), Instant::now());
        let timer = Box::pin(tokio::time::sleep(Duration::MAX));
        Self { socket, unsent, writing: Writing::Done, received, read_bytes: FIRST_READ_BYTES, timer, last_heard }
    }

    pub fn begin(&mut self, request: Upload) {
        (self.unsent, self.writing, self.last_heard) = (request, Writing::NotBegun, Instant::now());
    }

    /// Whether the last request was all written, and nothing has come since its reply: no byte, and no close.
    pub fn is_quiet(&mut self) -> bool {
        let is_done = self.writing == Writing::Done && self.received.is_empty();
        // A task that has used up its turn would find every socket silent.
        is_done && unconstrained(poll_fn(|context| self.poll_receive(context))).now_or_never().is_none()
    }

    /// Writes what it can of the request, and reads more of the reply. False at a clean close.
    pub fn poll_receive(&mut self, context: &mut Context<'_>) -> Poll<io::Result<bool>> {
        if matches!(self.writing, Writing::NotBegun | Writing::Begun) {
            match self.poll_send(context) {
                Poll::Ready(Ok(())) => self.writing = Writing::Done,
                Poll::Ready(Err(error)) if self.writing == Writing::NotBegun => return Poll::Ready(Err(error)),
                Poll::Ready(Err(_)) => (self.unsent, self.writing) = (Upload::new(), Writing::Failed),
                Poll::Pending => {}
            }
        }
        if self.received.capacity() - self.received.len() < self.read_bytes / 2 {
            self.received.reserve(self.read_bytes);
        }
        let count = ready!(pin!(self.socket.read_buf(&mut self.received)).poll(context))?;
        if self.received.len() == self.received.capacity() {
            self.read_bytes = MOST_READ_BYTES.min(2 * self.read_bytes);
        }
        self.last_heard = Instant::now();
        Poll::Ready(Ok(count > 0))
    }

    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(first) = self.unsent.front() {
            let socket = Pin::new(&mut self.socket);
            let mut written = ready!(if self.unsent.len() == 1 {
                socket.poll_write(context, first)
            } else {
                let pieces = self.unsent.iter().take(MOST_PIECES_A_WRITE).map(|piece| IoSlice::new(piece));
                socket.poll_write_vectored(context, &pieces.collect::<SmallVec<[_; MOST_PIECES_A_WRITE]>>())
            })?;
            if written == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.writing = Writing::Begun;
            while let Some(piece) = self.unsent.pop_front_if(|piece| piece.len() <= written) {
                written -= piece.len();
            }
            self.unsent.front_mut().into_iter().for_each(|piece| piece.advance(written));
        }
        Pin::new(&mut self.socket).poll_flush(context)
    }

    pub fn poll_deadline(&mut self, context: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if self.timer.deadline() > deadline {
            self.timer.as_mut().reset(deadline);
        }
        loop {
            ready!(self.timer.as_mut().poll(context));
            if self.timer.deadline() >= deadline {
                return Poll::Ready(());
            }
            self.timer.as_mut().reset(deadline);
        }
    }
}
