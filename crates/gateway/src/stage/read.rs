//! Reads a request's body into one buffer, within the limits on size, memory and time.

use std::{future::poll_fn, pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use http_body::Body;
use hyper::body::Incoming;
use outlay_core::directory::Caller;
use tokio::time::{Instant, timeout_at};

use crate::{
    Gateway, MIB,
    public::largest_visitor_body,
    refusal::Refusal,
    share::{Room, Share},
};

/// A body this small takes less memory than its connection, and is not charged to the tenant's share.
const SMALL_BODY_BYTES: usize = 16 * 1024;
/// Beyond the client time-out, a sender has a second for each of these that it has delivered.
const BYTES_THAT_EARN_A_SECOND: usize = 32 * 1024;
/// A declared length is believed up to this many times what has arrived, so that a share cannot be tied up for free.
const CREDIT_FACTOR: usize = 16;

struct Buffered<B = Vec<u8>> {
    bytes: B,
    room: Room,
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Buffered<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl Buffered {
    fn reserve(&mut self, capacity: usize) -> Result<(), Refusal> {
        if capacity > SMALL_BODY_BYTES {
            self.room.grow_to(capacity)?;
        }
        self.bytes.reserve_exact(capacity - self.bytes.len());
        Ok(())
    }
}

/// The tenant's share gets the memory back when the last slice of the result is dropped.
pub async fn read(
    gateway: &Gateway,
    caller: &Caller,
    share: &Arc<Share>,
    headers: &HeaderMap,
    body: &mut Incoming,
) -> Result<Bytes, Refusal> {
    if headers.get_all(header::CONTENT_ENCODING).iter().any(|name| !name.as_bytes().eq_ignore_ascii_case(b"identity")) {
        let message = "Outlay cannot bound a compressed request. Send the body without a content-encoding.";
        return Err(Refusal::with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE, "compressed_body", message));
    }
    let max_bytes = gateway.capacity.max_body_bytes.min(largest_visitor_body(caller).unwrap_or(usize::MAX));
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    check_size(declared, max_bytes)?;

    let started = Instant::now();
    let mut whole = Buffered { bytes: Vec::new(), room: Room::new(share) };
    while !body.is_end_stream() {
        let earned = Duration::from_secs((whole.bytes.len() / BYTES_THAT_EARN_A_SECOND) as u64);
        let Some(chunk) = next_chunk(body, started + gateway.timeouts.client + earned).await? else { break };
        if chunk.len() == declared {
            if declared <= SMALL_BODY_BYTES {
                return Ok(chunk);
            }
            whole.room.grow_to(declared)?;
            return Ok(Bytes::from_owner(Buffered { bytes: chunk, room: whole.room }));
        }
        let length = whole.bytes.len() + chunk.len();
        if length > whole.bytes.capacity() {
            check_size(length, max_bytes)?;
            let wanted = if declared > 0 { declared.min(length * CREDIT_FACTOR) } else { length.next_power_of_two() };
            whole.reserve(wanted.min(max_bytes))?;
        }
        whole.bytes.extend_from_slice(&chunk);
    }
    Ok(Bytes::from_owner(whole))
}

/// Reads what is left of a refused request and throws it away. Most clients look at the answer only once they have
/// sent everything, and would otherwise see a reset connection in place of the refusal.
pub async fn discard(mut body: Incoming, patience: Duration, mut max_bytes: usize) {
    let deadline = Instant::now() + patience;
    while let Ok(Some(chunk)) = next_chunk(&mut body, deadline).await
        && let Some(left) = max_bytes.checked_sub(chunk.len())
    {
        max_bytes = left;
    }
}

async fn next_chunk(body: &mut Incoming, deadline: Instant) -> Result<Option<Bytes>, Refusal> {
    let frame =
        timeout_at(deadline, poll_fn(|context| Pin::new(&mut *body).poll_frame(context))).await.map_err(|_| {
            Refusal::with_status(StatusCode::REQUEST_TIMEOUT, "slow_request", "The request's body came too slowly.")
        })?;
    let frame =
        frame.transpose().map_err(|_| Refusal::bad_request("invalid_request", "The request's body broke off."))?;
    // Trailers come last, and are dropped.
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}

fn check_size(bytes: usize, max_bytes: usize) -> Result<(), Refusal> {
    if bytes <= max_bytes {
        return Ok(());
    }
    let message =
        format!("The request is larger than {} MiB, which max_body_mib or a public surface sets.", max_bytes / MIB);
    Err(Refusal::with_status(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message))
}
