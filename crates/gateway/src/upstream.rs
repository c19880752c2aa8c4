//! The upstreams: which one serves a model, and how a request is addressed to it.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header, request, uri::PathAndQuery};
use outlay_dialects::Dialect;
use outlay_pricing::{Api, Model, PriceList, Provider};
use smol_str::SmolStr;

use crate::{
    ProviderKey, UpstreamSettings, headers,
    refusal::Refusal,
    route::{Prefix, Route},
    transport::{Dialer, Outbound, Pool, Timeouts, Upload},
};

pub struct Upstream {
    pub name: SmolStr,
    pub prices: PriceList,
    pub key: Option<ProviderKey>,
    pub pool: Arc<Pool>,
    base_path: String,
    claimed_models: Vec<Arc<Model>>,
    /// What every request to it carries, the key included.
    own_headers: Vec<(HeaderName, HeaderValue)>,
}

impl Upstream {
    fn new(settings: UpstreamSettings, dialer: &Arc<Dialer>, timeouts: Timeouts) -> Self {
        let UpstreamSettings { name, base_url, key, prices, claimed_models } = settings;
        let host = base_url.uri().authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok());
        let auth = prices.provider().facts().auth;
        let mut own_headers = vec![
            (header::HOST, host.expect("a base URL has a host")),
            // The meter reads the reply as it passes.
            (header::ACCEPT_ENCODING, HeaderValue::from_static("identity")),
        ];
        own_headers.extend(key.iter().map(|key| (HeaderName::from_static(auth.header), key.header_value(auth.prefix))));
        let mut base_path = base_url.path();
        if prices.provider() == Provider::Azure {
            // Azure's SDK takes a resource's URL with or without these.
            base_path = base_path.trim_end_matches("/v1").trim_end_matches("/openai");
        }
        Self {
            pool: Pool::new(base_url.uri().clone(), Arc::clone(dialer), timeouts, &headers::RELAYED),
            base_path: base_path.to_owned(),
            claimed_models: claimed_models.iter().filter_map(|name| prices.get(name).cloned()).collect(),
            name,
            prices,
            key,
            own_headers,
        }
    }

    pub fn provider(&self) -> Provider {
        self.prices.provider()
    }

    /// A request to `route`, with as much of the caller's query and headers as may pass.
    pub fn request(&self, route: &Route, caller: &request::Parts, body: &[Bytes]) -> Upload {
        let path = [&self.base_path, self.prefix(route).as_str(), &route.tail];
        let query = caller.uri.query().into_iter().flat_map(headers::forwarded_query);
        self.addressed(Outbound::new(path.into_iter().chain(query), body), &caller.headers)
    }

    /// A request of the gateway's own, made for a caller. `path` follows the base URL. No body makes a GET.
    pub fn own_request(&self, path: &str, caller: &HeaderMap, body: &[Bytes]) -> Option<Upload> {
        let target = PathAndQuery::try_from([&self.base_path, path].concat()).ok()?;
        Some(self.addressed(Outbound::new([target.as_str()], body), caller))
    }

    fn addressed(&self, mut request: Outbound<'_>, caller: &HeaderMap) -> Upload {
        self.own_headers.iter().for_each(|(name, value)| request.header(name, value));
        headers::forwarded(caller).for_each(|(name, value)| request.header(name, value));
        request.finish()
    }

    fn prefix(&self, route: &Route) -> Prefix {
        match (self.provider().facts().api, route.prefix) {
            (_, Prefix::AzureDated) => Prefix::AzureDated,
            _ if self.provider() == Provider::Azure => Prefix::AzureV1,
            // OpenAI's base URL has the version in it.
            (Api::OpenAi { .. }, _) => Prefix::None,
            (Api::Anthropic, _) | (Api::Gemini, Prefix::V1) => Prefix::V1,
            (Api::Gemini, _) => Prefix::V1Beta,
        }
    }
}

pub struct Upstreams(Vec<Arc<Upstream>>);

impl Upstreams {
    pub fn new(settings: Vec<UpstreamSettings>, timeouts: Timeouts) -> Self {
        let dialer = Arc::new(Dialer::from_environment(timeouts.connect));
        Self(settings.into_iter().map(|upstream| Arc::new(Upstream::new(upstream, &dialer, timeouts))).collect())
    }

    pub fn all(&self) -> &[Arc<Upstream>] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.0.iter()
    }

    /// The first upstream that serves the route.
    pub fn first_for(&self, route: &Route) -> Result<&Arc<Upstream>, Refusal> {
        self.serving(route).next().ok_or_else(|| {
            let api = match route.dialect {
                _ if route.prefix.is_azure() => "Azure's paths",
                Dialect::Chat => "Chat Completions",
                Dialect::Responses => "the Responses API",
                Dialect::Embeddings => "embeddings",
                Dialect::Messages => "Anthropic's API",
                Dialect::Gemini => "Gemini's API",
            };
            let message =
                format!("This gateway has no upstream for {api}. The operator can add one under [upstreams].");
            Refusal::bad_request("no_upstream", message)
        })
    }

    /// Resolves a model once, for access, routing and price alike: to the upstream that the configuration names for
    /// it, or else to the first that lists it.
    pub fn resolve(&self, route: &Route, name: &str) -> Result<(&Arc<Upstream>, &Arc<Model>), Refusal> {
        let listing = self.serving(route).filter_map(|upstream| Some((upstream, upstream.prices.get(name)?)));
        let chosen =
            listing.min_by_key(|(upstream, model)| !upstream.claimed_models.iter().any(|own| Arc::ptr_eq(own, model)));
        chosen.map_or_else(
            || {
                let upstream = self.first_for(route)?;
                Ok((upstream, upstream.prices.resolve(name)?))
            },
            Ok,
        )
    }

    fn serving<'a>(&'a self, route: &Route) -> impl Iterator<Item = &'a Arc<Upstream>> + use<'a> {
        let (dialect, needs_azure) = (route.dialect, route.prefix.is_azure());
        self.0.iter().filter(move |upstream| {
            dialect.is_served_by(upstream.provider()) && (!needs_azure || upstream.provider() == Provider::Azure)
        })
    }
}
