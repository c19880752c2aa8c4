//! The headers and query parameters that may cross the gateway. Whatever is not listed is dropped: credentials,
//! cookies, and the selectors with which a caller could choose the provider's project, workspace or tier.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::secret::ProviderKey;

pub const CALL_ID: HeaderName = HeaderName::from_static("outlay-call-id");
pub const HELD_USD: HeaderName = HeaderName::from_static("outlay-held-usd");
pub const OUTPUT_LIMIT: HeaderName = HeaderName::from_static("outlay-output-limit");
pub const MODEL: HeaderName = HeaderName::from_static("outlay-model");
pub const DOWNGRADED_FROM: HeaderName = HeaderName::from_static("outlay-downgraded-from");

const MAX_QUERY_BYTES: usize = 7 * 1024;
const FORWARDED_PARAMETERS: &[&str] = &[
    "after",
    "after_id",
    "alt",
    "api-version",
    "before_id",
    "beta",
    "client_version",
    "limit",
    "pageSize",
    "pageToken",
];

fn is_forwarded(name: &str, value: &HeaderValue) -> bool {
    // It takes fields out of the reply, which must not be ones that the meter reads.
    if name == "x-codex-exclude" {
        return value
            .to_str()
            .is_ok_and(|all| all.split(',').all(|field| matches!(field, "tools" | "usage.attribution")));
    }
    matches!(
        name,
        "accept"
            | "anthropic-beta"
            | "anthropic-version"
            | "openai-beta"
            | "originator"
            | "session-id"
            | "thread-id"
            | "traceparent"
            | "user-agent"
            | "x-app"
            | "x-client-request-id"
            | "x-goog-api-client"
            | "x-openai-internal-codex-responses-lite"
            | "x-openai-subagent"
    ) || name.starts_with("x-codex-")
        || name.starts_with("x-claude-code-")
}

/// Those of a provider's headers that go to the caller.
pub static RELAYED: [HeaderName; 13] = [
    header::CONTENT_TYPE,
    header::CACHE_CONTROL,
    header::CONTENT_ENCODING,
    header::RETRY_AFTER,
    HeaderName::from_static("apim-request-id"),
    HeaderName::from_static("openai-model"),
    HeaderName::from_static("openai-processing-ms"),
    HeaderName::from_static("request-id"),
    HeaderName::from_static("retry-after-ms"),
    HeaderName::from_static("x-codex-turn-state"),
    HeaderName::from_static("x-reasoning-included"),
    HeaderName::from_static("x-request-id"),
    HeaderName::from_static("x-should-retry"),
];

/// Those of a caller's headers that go upstream.
pub fn forwarded(from_caller: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
    from_caller.iter().filter(|(name, value)| is_forwarded(name.as_str(), value))
}

/// Takes out each header that echoes the key.
pub fn redact(from_upstream: &mut HeaderMap, key: &ProviderKey) {
    while let Some((name, _)) = from_upstream.iter().find(|(_, value)| key.appears_in(value.as_bytes())) {
        from_upstream.remove(name.clone());
    }
}

/// Those of a caller's query parameters that go upstream, each after its separator.
pub fn forwarded_query(query: &str) -> impl Iterator<Item = &str> {
    let mut room = MAX_QUERY_BYTES;
    let pairs = query.split('&').filter(move |pair| {
        // Some servers also split a query at semicolons.
        let listed = pair.split_once('=').is_some_and(|(name, _)| FORWARDED_PARAMETERS.contains(&name));
        listed && !pair.contains(';') && room.checked_sub(pair.len() + 1).map(|left| room = left).is_some()
    });
    pairs.enumerate().flat_map(|(place, pair)| [if place == 0 { "?" } else { "&" }, pair])
}

pub fn parameter<'a>(query: &'a str, name: &str) -> Option<&'a str> {
    query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
