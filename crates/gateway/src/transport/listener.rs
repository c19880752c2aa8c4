//! Accepts clients, with or without TLS, and serves HTTP/1.1 to them until told to stop.

use std::{error::Error, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures_util::future;
use http::{Request, Response};
use http_body::Body;
use hyper::{body::Incoming, server::conn::http1, service::Service};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    sync::{Semaphore, oneshot},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{either::Either, sync::CancellationToken};

use super::stall::StallGuard;

/// Further clients wait in the backlog.
const MAX_CONNECTIONS: usize = 32_768;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// A connection keeps its buffer for as long as it is open.
const MAX_BUFFER_BYTES: usize = 128 * 1024;
/// Accepting fails while the process is out of file descriptors; trying again at once would spin.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

type BoxError = Box<dyn Error + Send + Sync>;

/// A certificate chain and its key.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("the file holds no PEM certificate")]
    Certificate,
    #[error("the file holds no unencrypted PEM private key")]
    Key,
    #[error("the key and the certificate do not work together: {0}")]
    Pair(#[from] rustls::Error),
}

impl Tls {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(TlsError::Certificate)?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| TlsError::Key)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = config.with_no_client_auth().with_single_cert(chain, key)?;
        Ok(Self(Arc::new(config).into()))
    }
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
    patience: Duration,
}

impl Listener {
    /// `patience` is how long a client may take over a handshake or a request's head, or leave a reply unread.
    pub fn bind(address: SocketAddr, tls: Option<Tls>, patience: Duration) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit this.
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        Ok(Self { address: socket.local_addr()?, socket: socket.listen(BACKLOG)?, tls, patience })
    }

    /// Where a client on this machine reaches the listener.
    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        if self.address.ip().is_unspecified() {
            return format!("{scheme}://localhost:{}", self.address.port());
        }
        format!("{scheme}://{}", self.address)
    }

    /// Serves each client with `service_for(its address)`. After `stop` it accepts no more, and returns when the
    /// requests under way have been answered. Dropping the future closes every connection.
    pub async fn serve<S, B>(self, service_for: impl Fn(SocketAddr) -> S, stop: CancellationToken)
    where
        S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>, Future: Send> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let mut connections = JoinSet::new();
        // Dropping one tells its connection to finish. It is far cheaper to poll than a token.
        let mut stoppers = Vec::<oneshot::Sender<()>>::new();
        let accept = async {
            while let Ok(place) = Arc::clone(&places).acquire_owned().await {
                let (socket, peer) = self.accept().await;
                while connections.try_join_next().is_some() {}
                if stoppers.len() > 2 * connections.len() {
                    stoppers.retain(|stopper| !stopper.is_closed());
                }
                let (stopper, stop) = oneshot::channel();
                stoppers.push(stopper);
                let (tls, patience, service) = (self.tls.clone(), self.patience, service_for(peer));
                connections.spawn(async move {
                    let _place = place;
                    let socket = match tls {
                        None => Either::Left(socket),
                        Some(tls) => match tokio::time::timeout(patience, Box::pin(tls.0.accept(socket))).await {
                            Ok(Ok(secured)) => Either::Right(Box::new(secured)),
                            _ => return,
                        },
                    };
                    converse(socket, service, patience, stop).await;
                });
            }
        };
        stop.run_until_cancelled(accept).await;
        drop((self, stoppers));
        while connections.join_next().await.is_some() {}
    }

    async fn accept(&self) -> (StallGuard, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok((socket, peer)) => return (StallGuard::new(socket, self.patience), peer),
                Err(error) => {
                    tracing::warn!("cannot accept a connection on {}: {error}", self.address);
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    }
}

/// A connection's failure concerns its client alone, so it is not reported.
async fn converse<S, B>(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    service: S,
    patience: Duration,
    stop: oneshot::Receiver<()>,
) where
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>> + 'static,
{
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_header_size(MAX_HEAD_BYTES)
        .max_buf_size(MAX_BUFFER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), service));
    if let future::Either::Right(_) = future::select(connection.as_mut(), stop).await {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
