//! Sockets, TLS and HTTP/1.1 in both directions. Nothing here knows about money or models.

mod dial;
mod link;
mod listener;
mod pool;
mod request;
mod response;
mod stall;

use std::time::Duration;

pub(crate) use dial::with_causes;
pub use dial::{DialError, Dialer};
pub use listener::{Listener, Tls, TlsError};
pub use pool::{Broken, Exchange, Pool};
pub use request::{Outbound, Upload};
pub use response::{Head, Malformed};

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// To reach an upstream, through any proxy and TLS.
    pub connect: Duration,
    /// The longest silence from an upstream.
    pub idle: Duration,
    /// The longest call.
    pub total: Duration,
    /// The longest that a client may take to send, or leave a reply unread.
    pub client: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(10),
            // An unstreamed answer is silent until it is whole, and the SDKs wait ten minutes for it.
            idle: Duration::from_mins(15),
            total: Duration::from_hours(2),
            // Above the minute for which load balancers keep an idle connection.
            client: Duration::from_secs(75),
        }
    }
}
