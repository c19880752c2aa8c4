//! A request to an upstream, as the bytes that are written.

use std::collections::VecDeque;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};

/// Up to this size a body is copied after the head, which is cheaper than writing it from its pieces.
const MOST_BYTES_COPIED: usize = 8 * 1024;
const USUAL_HEAD_BYTES: usize = 512;

/// A request whose headers are still being added.
pub struct Outbound<'a> {
    head: Vec<u8>,
    body: &'a [Bytes],
    body_bytes: usize,
}

/// What is left to write of a request.
pub type Upload = VecDeque<Bytes>;

impl<'a> Outbound<'a> {
    /// A POST of the pieces of JSON, or a GET if there are none. `target` must be a valid path and query.
    pub fn new<'t>(target: impl IntoIterator<Item = &'t str>, body: &'a [Bytes]) -> Self {
        let body_bytes = body.iter().map(Bytes::len).sum();
        let mut head =
            Vec::with_capacity(USUAL_HEAD_BYTES + if body_bytes <= MOST_BYTES_COPIED { body_bytes } else { 0 });
        head.extend_from_slice(if body.is_empty() { b"GET " } else { b"POST " });
        target.into_iter().for_each(|part| head.extend_from_slice(part.as_bytes()));
        head.extend_from_slice(b" HTTP/1.1\r\n");
        let mut request = Self { head, body, body_bytes };
        if !body.is_empty() {
            request.line("content-type", b"application/json");
            request.line("content-length", itoa::Buffer::new().format(body_bytes).as_bytes());
        }
        request
    }

    /// Neither type can hold a line break.
    pub fn header(&mut self, name: &HeaderName, value: &HeaderValue) {
        self.line(name.as_str(), value.as_bytes());
    }

    fn line(&mut self, name: &str, value: &[u8]) {
        for part in [name.as_bytes(), b": ", value, b"\r\n"] {
            self.head.extend_from_slice(part);
        }
    }

    pub fn finish(self) -> Upload {
        let Self { mut head, mut body, body_bytes } = self;
        head.extend_from_slice(b"\r\n");
        if body_bytes <= MOST_BYTES_COPIED {
            std::mem::take(&mut body).iter().for_each(|piece| head.extend_from_slice(piece));
        }
        [head.into()].into_iter().chain(body.iter().cloned()).collect()
    }
}
