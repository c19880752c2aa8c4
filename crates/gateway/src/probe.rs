//! Tries each upstream's key on a route that costs nothing, by the way that real calls take.

use std::time::Duration;

use futures_util::future::join_all;
use http::{HeaderMap, HeaderValue, StatusCode};
use outlay_pricing::{Api, Provider};

use crate::{
    Gateway, Settings,
    transport::Broken,
    upstream::{Upstream, Upstreams},
};

const PATIENCE: Duration = Duration::from_secs(15);

pub struct Probe {
    pub upstream: String,
    pub finding: Finding,
}

pub enum Finding {
    Accepted,
    KeyRefused,
    /// Any other status, which says nothing certain of the key.
    Unclear(StatusCode),
    NoAnswer(Broken),
}

impl Gateway {
    pub async fn probe_upstreams(&self) -> Vec<Probe> {
        probe_all(&self.upstreams).await
    }
}

impl Settings {
    /// What a gateway with these settings would find.
    pub async fn probe_upstreams(self) -> Vec<Probe> {
        probe_all(&Upstreams::new(self.upstreams, self.timeouts)).await
    }
}

async fn probe_all(upstreams: &Upstreams) -> Vec<Probe> {
    let probes = upstreams
        .iter()
        .map(|upstream| async move { Probe { upstream: upstream.name.to_string(), finding: probe(upstream).await } });
    join_all(probes).await
}

async fn probe(upstream: &Upstream) -> Finding {
    let (provider, mut headers) = (upstream.provider(), HeaderMap::new());
    let api = provider.facts().api;
    let path = match api {
        // Its list of models is public.
        _ if provider == Provider::OpenRouter => "/key",
        _ if provider == Provider::Azure => "/openai/v1/models",
        Api::OpenAi { .. } => "/models",
        Api::Anthropic => {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            "/v1/models"
        }
        Api::Gemini => "/v1beta/models",
    };
    let request = upstream.own_request(path, &headers, &[]).expect("a base URL takes a plain path");
    let reply = tokio::time::timeout(PATIENCE, upstream.pool.send(request)).await.unwrap_or(Err(Broken::TimedOut));
    match reply.map(|(head, _)| head.status) {
        Ok(status) if status.is_success() => Finding::Accepted,
        Ok(StatusCode::UNAUTHORIZED) => Finding::KeyRefused,
        // Both call a wrong key a bad request.
        Ok(StatusCode::BAD_REQUEST) if matches!(provider, Provider::Google | Provider::Xai) => Finding::KeyRefused,
        Ok(status) => Finding::Unclear(status),
        Err(broken) => Finding::NoAnswer(broken),
    }
}
