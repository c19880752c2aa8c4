//! Outlay's own errors, in the form that makes each route's clients do the right thing and show the message.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};

use crate::{Dialect, chat, gemini, messages};

/// Past a minute, some clients give up, some retry early and some sleep for days.
const MAX_RETRY_SECONDS: u64 = 59;
const UNAVAILABLE_RETRY_SECONDS: u64 = 2;

const REFUSAL: HeaderName = HeaderName::from_static("outlay-refusal");
const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// Waiting will not cure it: a spent limit, a task's bound, a freeze. Clients stop at once.
    Final,
    /// Worth trying again: calls in flight, a window about to reopen.
    Passing {
        retry_after: Duration,
    },
    /// The store cannot be reached, or the gateway is shutting down.
    Unavailable,
    Unauthenticated,
    BadRequest,
    /// Any other error status, such as 404, 413, 426, 502 or 504.
    Status(StatusCode),
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal<'a> {
    pub kind: RefusalKind,
    /// A stable name in snake case, such as `limit_spent`.
    pub code: &'static str,
    pub message: &'a str,
}

impl Refusal<'_> {
    /// The whole reply. Use [`Dialect::Chat`] where the path names no route.
    pub fn render(&self, dialect: Dialect) -> Response<Bytes> {
        let status = self.status(dialect);
        let mut response = Response::new(Bytes::from(self.envelope(dialect)));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(REFUSAL, HeaderValue::from_static(self.code));
        if let Some(seconds) = self.retry_seconds() {
            headers.insert(header::RETRY_AFTER, seconds.into());
        } else if status.is_client_error() {
            headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        response
    }

    fn envelope(&self, dialect: Dialect) -> String {
        match dialect {
            Dialect::Chat | Dialect::Responses | Dialect::Embeddings => chat::error::envelope(self),
            Dialect::Messages => messages::error::envelope(self),
            Dialect::Gemini => gemini::error::envelope(self),
        }
    }

    pub fn status(&self, dialect: Dialect) -> StatusCode {
        match self.kind {
            // Codex sends a call six times on 402, and once on 400.
            RefusalKind::Final if dialect == Dialect::Responses => StatusCode::BAD_REQUEST,
            RefusalKind::Final => StatusCode::PAYMENT_REQUIRED,
            RefusalKind::Passing { .. } => StatusCode::TOO_MANY_REQUESTS,
            RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            RefusalKind::Unauthenticated => StatusCode::UNAUTHORIZED,
            RefusalKind::BadRequest => StatusCode::BAD_REQUEST,
            RefusalKind::Status(status) => status,
        }
    }

    pub(crate) fn retry_seconds(&self) -> Option<u64> {
        match self.kind {
            RefusalKind::Passing { retry_after } => {
                let rounded_up = retry_after.as_secs().saturating_add(u64::from(retry_after.subsec_nanos() > 0));
                Some(rounded_up.clamp(1, MAX_RETRY_SECONDS))
            }
            RefusalKind::Unavailable => Some(UNAVAILABLE_RETRY_SECONDS),
            _ => None,
        }
    }

    /// The message as a JSON string.
    pub(crate) fn quoted_message(&self) -> String {
        serde_json::to_string(self.message).expect("any text is a JSON string")
    }
}
