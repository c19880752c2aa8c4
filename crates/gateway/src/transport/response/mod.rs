//! Takes an upstream's HTTP/1.1 reply out of the bytes received so far, by RFC 9112. It does no I/O.

use std::mem::MaybeUninit;

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use httparse::{Header, ParserConfig, Status};

const MAX_HEADERS: usize = 128;
/// Of a head, of a chunk's size with its extensions, and of the trailers.
const MAX_FRAMING_BYTES: usize = 128 * 1024;
/// The headers that are usually kept, and those that the gateway adds.
const USUAL_HEADERS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its reply is not valid HTTP: {0}")]
pub struct Malformed(&'static str);

#[derive(Debug)]
pub struct Head {
    pub status: StatusCode,
    /// Only those that were asked for.
    pub headers: HeaderMap,
}

/// What comes next in a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Next {
    Bytes(u64),
    BytesUntilClose,
    ChunkSize,
    ChunkBytes(u64),
    ChunkEnd,
    Trailers,
    Nothing,
}

/// Finds a body's bytes and its end.
#[derive(Debug)]
pub struct Decoder {
    next: Next,
    /// Whether the connection can carry another request afterwards.
    pub keeps_alive: bool,
}

/// The final head, once all of it has come. Interim ones are passed over.
pub fn take_head(received: &mut BytesMut, wanted: &[HeaderName]) -> Result<Option<(Head, Decoder)>, Malformed> {
    while !received.is_empty() {
        let (mut fields, mut reply) = ([MaybeUninit::uninit(); MAX_HEADERS], httparse::Response::new(&mut []));
        let parsed = ParserConfig::default().parse_response_with_uninit_headers(&mut reply, received, &mut fields);
        let Status::Complete(length) = parsed.map_err(|_| Malformed("a bad head"))? else { break };
        let status = reply.code.and_then(|code| StatusCode::from_u16(code).ok()).ok_or(Malformed("a bad status"))?;
        if status.is_informational() && status != StatusCode::SWITCHING_PROTOCOLS {
            received.advance(length);
            continue;
        }
        let decoder = Decoder::new(status, reply.version == Some(1), reply.headers)?;
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        for field in &*reply.headers {
            if let Some(name) = wanted.iter().find(|name| name.as_str().eq_ignore_ascii_case(field.name)) {
                headers.append(name, HeaderValue::from_bytes(field.value).map_err(|_| Malformed("a bad header"))?);
            }
        }
        received.advance(length);
        return Ok(Some((Head { status, headers }, decoder)));
    }
    may_be_incomplete(received).map(|()| None)
}

fn may_be_incomplete(framing: &[u8]) -> Result<(), Malformed> {
    if framing.len() < MAX_FRAMING_BYTES { Ok(()) } else { Err(Malformed("a line or a head without end")) }
}

/// The comma-separated items of every header of that name.
fn items<'a>(fields: &'a [Header<'_>], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let values = fields.iter().filter(move |field| field.name.eq_ignore_ascii_case(name)).map(|field| field.value);
    values.flat_map(|value| value.split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

fn declared_length(fields: &[Header<'_>]) -> Result<Option<u64>, Malformed> {
    let mut lengths = items(fields, "content-length");
    let Some(digits) = lengths.next() else { return Ok(None) };
    let is_plain = digits.iter().all(u8::is_ascii_digit) && lengths.all(|again| again == digits);
    let length = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).filter(|_| is_plain);
    length.map(Some).ok_or(Malformed("a bad content-length"))
}

impl Decoder {
    fn new(status: StatusCode, is_version_1_1: bool, fields: &[Header<'_>]) -> Result<Self, Malformed> {
        let (coding, length) = (items(fields, "transfer-encoding").last(), declared_length(fields)?);
        let next = match (status.as_u16(), coding, length) {
            (101 | 204 | 304, ..) | (_, None, Some(0)) => Next::Nothing,
            (_, Some(coding), _) if coding.eq_ignore_ascii_case(b"chunked") => Next::ChunkSize,
            (_, None, Some(length)) => Next::Bytes(length),
            _ => Next::BytesUntilClose,
        };
        // Where a reply's end is in doubt, what follows it could pass for the answer to another tenant's call.
        let is_doubtful = (coding.is_some() && length.is_some()) || status.is_informational();
        let closes = items(fields, "connection").any(|option| option.eq_ignore_ascii_case(b"close"));
        Ok(Self { next, keeps_alive: is_version_1_1 && !is_doubtful && !closes && next != Next::BytesUntilClose })
    }

    pub fn has_ended(&self) -> bool {
        self.next == Next::Nothing
    }

    /// The connection was closed cleanly. Returns whether the body is whole.
    pub fn close(&mut self) -> bool {
        if self.next == Next::BytesUntilClose {
            self.next = Next::Nothing;
        }
        self.has_ended()
    }

    /// All of the body that has come, with the chunks joined in place. Bytes before a fault are given first.
    pub fn take(&mut self, received: &mut BytesMut) -> Result<Bytes, Malformed> {
        let (mut read, mut body) = (0, 0..0);
        loop {
            match self.step(&received[read..]) {
                Ok(Some(Step::Body(length))) if body.is_empty() => (body, read) = (read..read + length, read + length),
                Ok(Some(Step::Body(length))) => {
                    received.copy_within(read..read + length, body.end);
                    (body.end, read) = (body.end + length, read + length);
                }
                Ok(Some(Step::Framing(length))) => read += length,
                Err(fault) if body.is_empty() => return Err(fault),
                Ok(None) | Err(_) => break,
            }
        }
        received.advance(body.start);
        let taken = if body.is_empty() { Bytes::new() } else { received.split_to(body.len()).freeze() };
        received.advance(read - body.end);
        Ok(taken)
    }

    /// `None` if more must come first. After an error the same step fails again.
    fn step(&mut self, rest: &[u8]) -> Result<Option<Step>, Malformed> {
        let body = |left: u64, more: fn(u64) -> Next, then| match usize::try_from(left) {
            Ok(left) if left <= rest.len() => (Step::Body(left), then),
            _ => (Step::Body(rest.len()), more(left - rest.len() as u64)),
        };
        let (step, next) = match self.next {
            _ if rest.is_empty() => return Ok(None),
            Next::Nothing => return Ok(None),
            Next::BytesUntilClose => (Step::Body(rest.len()), Next::BytesUntilClose),
            Next::Bytes(left) => body(left, Next::Bytes, Next::Nothing),
            Next::ChunkBytes(left) => body(left, Next::ChunkBytes, Next::ChunkEnd),
            Next::ChunkEnd if rest.starts_with(b"\r\n") => (Step::Framing(2), Next::ChunkSize),
            Next::ChunkEnd if rest == b"\r" => return Ok(None),
            Next::ChunkEnd => return Err(Malformed("a chunk longer than its size")),
            Next::ChunkSize => match httparse::parse_chunk_size(rest) {
                Ok(Status::Partial) => return may_be_incomplete(rest).map(|()| None),
                Ok(Status::Complete((length, size))) if rest[0].is_ascii_hexdigit() => {
                    (Step::Framing(length), if size == 0 { Next::Trailers } else { Next::ChunkBytes(size) })
                }
                _ => return Err(Malformed("a bad chunk size")),
            },
            Next::Trailers if rest.starts_with(b"\r\n") => (Step::Framing(2), Next::Nothing),
            Next::Trailers => match memchr::memmem::find(rest, b"\r\n\r\n") {
                Some(at) => (Step::Framing(at + 4), Next::Nothing),
                None => return may_be_incomplete(rest).map(|()| None),
            },
        };
        self.next = next;
        Ok(Some(step))
    }
}

/// So many bytes, of one kind.
enum Step {
    Body(usize),
    Framing(usize),
}

#[cfg(test)]
mod tests;
