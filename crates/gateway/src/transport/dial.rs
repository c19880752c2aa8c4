//! Opens a connection to an upstream: TCP, then a proxy's tunnel if one is set, then TLS.

use std::{
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{Uri, uri::Scheme};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::net::TcpStream;
use tower_service::Service;

/// Makes a network that drops idle flows keep the connection of a long, silent call.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
pub type Socket = TokioIo<Stream>;

/// No byte of a request has left when dialling fails.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("no connection within {0:?}")]
    TimedOut(Duration),
    #[error("the system's root certificates cannot be used: {0}")]
    Roots(rustls::Error),
    #[error("the proxy must be an http:// URL")]
    ProxyScheme,
    #[error("{}", with_causes(.0.as_ref()))]
    Failed(#[from] Box<dyn Error + Send + Sync>),
}

pub struct Dialer {
    tcp: HttpConnector,
    proxies: Matcher,
    /// Reading the system's roots takes tens of milliseconds, which a start should not wait for.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
    timeout: Duration,
}

impl Dialer {
    /// Takes the proxy from `HTTPS_PROXY` and `NO_PROXY`.
    pub fn from_environment(timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        Self { tcp, proxies: Matcher::from_env(), tls: OnceLock::new(), timeout }
    }

    pub(super) async fn dial(&self, origin: &Uri) -> Result<Socket, DialError> {
        let opened = tokio::time::timeout(self.timeout, self.open(origin.clone())).await;
        opened.map_err(|_| DialError::TimedOut(self.timeout))?.map(TokioIo::new)
    }

    async fn open(&self, origin: Uri) -> Result<Stream, DialError> {
        let mut tcp = self.tcp.clone();
        // A proxy would read the provider key of a plain call, so only TLS goes through one.
        if origin.scheme() != Some(&Scheme::HTTPS) {
            return Ok(MaybeHttpsStream::Http(
                tcp.call(origin).await.map_err(|error| DialError::Failed(error.into()))?,
            ));
        }
        let tls = self.tls.get_or_init(|| ClientConfig::with_platform_verifier().map(Arc::new));
        let tls = tls.clone().map_err(DialError::Roots)?;
        let Some(proxy) = self.proxies.intercept(&origin) else {
            return Ok(HttpsConnector::from((tcp, tls)).call(origin).await?);
        };
        if proxy.uri().scheme() != Some(&Scheme::HTTP) {
            return Err(DialError::ProxyScheme);
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(HttpsConnector::from((tunnel, tls)).call(origin).await?)
    }
}

pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
