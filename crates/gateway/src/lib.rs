//! The life of a call, one module a stage. Start reading at `call.rs`.

mod background;
mod call;
mod estimate;
mod free;
mod headers;
mod identity;
mod own;
mod probe;
mod public;
mod refusal;
mod route;
mod secret;
mod settings;
mod share;
mod stage;
pub mod transport;
mod trouble;
mod upstream;

use std::{
    collections::BTreeMap,
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Method, Request, Response, StatusCode, header, request};
use http_body::Body;
use http_body_util::{Either, Full};
use hyper::{body::Incoming, service::service_fn};
use outlay_dialects::Dialect;
use outlay_pricing::{PriceList, TokenCounter};
use outlay_store::Store;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{
    background::Background,
    call::Inbound,
    identity::Identities,
    own::OwnRoute,
    public::{Public, cors, proof::Proofs},
    route::{Action, Route},
    share::Shares,
    stage::meter::Metered,
    transport::{Listener, Timeouts},
    upstream::Upstreams,
};
pub use crate::{
    estimate::{Estimate, Explanation, Outlook},
    identity::{Algorithm, IdentityProvider, SecureUrl},
    probe::{Finding, Probe},
    public::BrowserSettings,
    refusal::Refusal,
    secret::{MalformedKey, ProviderKey},
    settings::{BaseUrl, Capacity, MIB, Settings, UpstreamSettings},
};

const ESTIMATE_PREFIX: &str = "/outlay/estimate";

/// The body of a reply: all there, or relayed as it comes.
type Reply = Either<Full<Bytes>, Metered>;

pub struct Gateway {
    store: Store,
    upstreams: Upstreams,
    timeouts: Timeouts,
    capacity: Capacity,
    shares: Shares,
    identities: Identities,
    public: Public,
    proofs: Proofs,
    counter: TokenCounter,
    background: Background,
    /// By their code, of which there are a fixed few.
    refusals: Mutex<BTreeMap<&'static str, u64>>,
}

/// What a request asks for.
enum Endpoint {
    Provider(Route),
    Estimate(Route),
    Own(OwnRoute),
}

impl Gateway {
    pub fn new(settings: Settings, store: Store) -> Arc<Self> {
        let Settings { upstreams, timeouts, capacity, identity_providers, browsers } = settings;
        Arc::new(Self {
            proofs: Proofs::new(&store.challenge_secret()),
            store,
            upstreams: Upstreams::new(upstreams, timeouts),
            timeouts,
            capacity,
            shares: Shares::new(capacity),
            identities: Identities::new(identity_providers),
            public: Public::new(browsers),
            counter: TokenCounter::default(),
            background: Background::default(),
            refusals: Mutex::default(),
        })
    }

    /// Serves clients in a task of its own, as [`Listener::serve`] does.
    pub fn listen(self: Arc<Self>, listener: Listener, stop: CancellationToken) -> JoinHandle<()> {
        let service_for = move |peer: SocketAddr| {
            let gateway = Arc::clone(&self);
            service_fn(move |request| Arc::clone(&gateway).answer(request, peer.ip()).map(Ok::<_, Infallible>))
        };
        tokio::spawn(listener.serve(service_for, stop))
    }

    /// Answers one request, from a connection whose other end is `peer`.
    async fn answer(self: Arc<Self>, request: Request<Incoming>, peer: IpAddr) -> Response<Reply> {
        let (head, mut body) = request.into_parts();
        let endpoint = Endpoint::of(&head);
        let site = self.public.allowed_origin(&self.store, &head.headers).await;
        let reply = match &endpoint {
            Some(endpoint) => self.serve(endpoint, peer, &head, &mut body).await,
            None if head.method == Method::OPTIONS => cors::preflight(&head.headers, site.is_some()).map(whole),
            None => Err(unserved(&head)),
        };
        let mut reply = reply.unwrap_or_else(|refusal| {
            *self.refusals.lock().entry(refusal.code).or_default() += 1;
            if !body.is_end_stream() {
                tokio::spawn(stage::read::discard(body, self.timeouts.client, 2 * self.capacity.max_body_bytes));
            }
            whole(refusal.render(endpoint.map_or_else(|| route::likely_dialect(&head), |known| known.dialect())))
        });
        if let Some(origin) = site {
            cors::share(reply.headers_mut(), origin);
        }
        reply
    }

    async fn serve(
        self: &Arc<Self>,
        endpoint: &Endpoint,
        peer: IpAddr,
        head: &request::Parts,
        body: &mut Incoming,
    ) -> Result<Response<Reply>, Refusal> {
        // Boxing the rare ones keeps every connection's future small.
        match endpoint {
            Endpoint::Provider(route @ Route { action: Action::Generate { .. }, .. }) => {
                call::serve(Inbound::receive(self, route, head, body).await?).await
            }
            Endpoint::Provider(route) => Box::pin(free::serve(Inbound::receive(self, route, head, body).await?)).await,
            Endpoint::Estimate(route) => {
                Box::pin(estimate::serve(Inbound::receive(self, route, head, body).await?)).await
            }
            Endpoint::Own(route) => Box::pin(route.serve(self, peer, head, body)).await.map(whole),
        }
    }

    /// How many requests this process has refused, by code.
    pub fn refusals(&self) -> BTreeMap<&'static str, u64> {
        self.refusals.lock().clone()
    }

    /// Each upstream's name and prices.
    pub fn price_lists(&self) -> impl Iterator<Item = (&str, &PriceList)> {
        self.upstreams.all().iter().map(|upstream| (upstream.name.as_str(), &upstream.prices))
    }

    /// Returns when every call whose client has left is settled.
    pub async fn idle(&self) {
        self.background.idle().await;
    }

    /// Gives up on the calls whose clients have left. Each is charged its hold.
    pub async fn abandon(&self) {
        self.background.abandon();
        self.idle().await;
    }
}

impl Endpoint {
    /// The envelope that its refusals take.
    fn dialect(&self) -> Dialect {
        match self {
            Self::Provider(route) | Self::Estimate(route) => route.dialect,
            Self::Own(_) => Dialect::Chat,
        }
    }

    fn of(head: &request::Parts) -> Option<Self> {
        match head.uri.path().strip_prefix(ESTIMATE_PREFIX) {
            Some(path) if head.method == Method::POST => Route::of_paid_call(path).map(Self::Estimate),
            _ => Route::of(head)
                .map(Self::Provider)
                .or_else(|| OwnRoute::of(&head.method, head.uri.path()).map(Self::Own)),
        }
    }
}

fn unserved(head: &request::Parts) -> Refusal {
    // Codex tries a WebSocket first. It falls back at once on 426, and only after seven tries on 404.
    if head.headers.get(header::UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        return Refusal::with_status(
            StatusCode::UPGRADE_REQUIRED,
            "websocket",
            "Outlay serves no WebSockets. Use HTTP.",
        );
    }
    let path = head.uri.path();
    let message = format!(
        "Outlay does not serve {} {}. It passes on only the calls whose cost it can bound.",
        head.method,
        &path[..path.floor_char_boundary(200)]
    );
    Refusal::with_status(StatusCode::NOT_FOUND, "unknown_route", message)
}

fn whole(reply: Response<Bytes>) -> Response<Reply> {
    reply.map(|body| Either::Left(body.into()))
}
