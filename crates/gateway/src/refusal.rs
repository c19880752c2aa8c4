//! Why a request got Outlay's own answer instead of the provider's.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use outlay_core::directory::Denial;
use outlay_dialects::{Dialect, RefusalKind, Rejection};
use outlay_pricing::PriceError;

use crate::transport::Broken;

#[derive(Clone, Debug, serde::Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    #[serde(skip)]
    pub kind: RefusalKind,
    /// The stable name in the `outlay-refusal` header.
    pub code: &'static str,
    pub message: Cow<'static, str>,
}

impl Refusal {
    pub fn new(kind: RefusalKind, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, code, message: message.into() }
    }

    /// Sending the call again will not help, and neither will a client's guesses at what to leave out.
    pub fn lasting(code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(RefusalKind::Final, code, message)
    }

    pub fn passing(code: &'static str, message: impl Into<Cow<'static, str>>, retry_after: Duration) -> Self {
        Self::new(RefusalKind::Passing { retry_after }, code, message)
    }

    pub fn bad_request(code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(RefusalKind::BadRequest, code, message)
    }

    pub fn with_status(status: StatusCode, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(RefusalKind::Status(status), code, message)
    }

    pub(crate) fn policies_changing() -> Self {
        Self::passing(
            "policies_changing",
            "Policies kept changing while this call was weighed.",
            Duration::from_secs(1),
        )
    }

    pub fn render(&self, dialect: Dialect) -> Response<Bytes> {
        outlay_dialects::Refusal { kind: self.kind, code: self.code, message: &self.message }.render(dialect)
    }
}

impl From<outlay_core::Refusal> for Refusal {
    fn from(refusal: outlay_core::Refusal) -> Self {
        let kind = refusal.retry_after.map_or(RefusalKind::Final, |retry_after| RefusalKind::Passing { retry_after });
        Self::new(kind, refusal.code.as_str(), refusal.message)
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self::new(RefusalKind::Unauthenticated, "invalid_key", denial.to_string())
    }
}

impl From<outlay_core::Error> for Refusal {
    fn from(error: outlay_core::Error) -> Self {
        match error {
            // The cause names files and hosts, which are the operator's business.
            outlay_core::Error::Unavailable(_) => {
                let message = "Outlay cannot reach its ledger, and sends no call without it.";
                Self::new(RefusalKind::Unavailable, "store_unavailable", message)
            }
            _ => Self::bad_request("invalid_request", error.to_string()),
        }
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        Self::bad_request(rejection.kind.code(), format!("{}.", rejection.message))
    }
}

impl From<PriceError> for Refusal {
    fn from(error: PriceError) -> Self {
        Self::bad_request("unpriced", format!("Outlay cannot price this call: {error}."))
    }
}

impl From<&Broken> for Refusal {
    fn from(broken: &Broken) -> Self {
        let (status, code, message) = match broken {
            Broken::Unreachable(_) | Broken::ClosedEarly => {
                (StatusCode::BAD_GATEWAY, "upstream_unreachable", "Outlay cannot reach the provider. Nothing was sent.")
            }
            Broken::Connection(_) | Broken::Malformed(_) => {
                (StatusCode::BAD_GATEWAY, "upstream_broken", "The connection to the provider broke before its answer.")
            }
            Broken::TimedOut => {
                (StatusCode::GATEWAY_TIMEOUT, "upstream_timeout", "The provider did not answer in time.")
            }
        };
        Self::with_status(status, code, message)
    }
}
