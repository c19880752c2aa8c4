//! The dashboard's files. They hold no data, so anyone may have them. A debug build reads them from disk, once.

mod link;

use std::{collections::BTreeMap, sync::LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Router,
    extract::{Path, RawQuery},
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use crate::ApiError;

/// With trusted types required and none allowed, the browser refuses to parse any string as HTML.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
];
const FOR_GOOD: &str = "max-age=31536000, immutable";
/// In the order of the cascade.
const STYLES: [&str; 4] = ["styles/base.css", "styles/layout.css", "styles/controls.css", "styles/data.css"];

#[derive(rust_embed::Embed)]
#[folder = "dashboard"]
struct Sources;

struct File {
    media_type: &'static str,
    text: String,
    hash: String,
}

impl File {
    fn new(media_type: &'static str, text: String) -> Self {
        let hash = BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, text.as_bytes()).as_ref()[..12]);
        Self { media_type, text, hash }
    }

    /// Only an address with this very hash may be kept, since a replica of another version may have named the file.
    fn reply(&'static self, version: Option<&str>, request: &HeaderMap) -> Response {
        let lifetime = if version == Some(&self.hash) { FOR_GOOD } else { "no-cache" };
        let tag = format!("\"{}\"", self.hash);
        let caching = [(header::CACHE_CONTROL, lifetime), (header::ETAG, &tag)];
        if request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
            return (StatusCode::NOT_MODIFIED, HEADERS, caching).into_response();
        }
        (HEADERS, caching, [(header::CONTENT_TYPE, self.media_type)], self.text.as_str()).into_response()
    }
}

/// By their names below `assets/`.
static ASSETS: LazyLock<BTreeMap<String, File>> = LazyLock::new(|| {
    let ending_in = |suffix: &'static str| {
        Sources::iter().filter(move |name| name.ends_with(suffix)).map(|name| (name.to_string(), source(&name)))
    };
    let modules: BTreeMap<_, _> = ending_in(".js").collect();
    let script = link::link(modules.iter().map(|(path, text)| (path.as_str(), text.as_str())), "main.js");
    let joined = [
        ("main.js".into(), File::new("text/javascript; charset=utf-8", script)),
        ("styles/all.css".into(), File::new("text/css; charset=utf-8", STYLES.map(source).concat())),
    ];
    ending_in(".svg").map(|(name, text)| (name, File::new("image/svg+xml", text))).chain(joined).collect()
});

/// It names each asset with its hash, so a browser that has them asks for nothing else.
static PAGE: LazyLock<File> = LazyLock::new(|| {
    let text = ASSETS.iter().fold(source("index.html"), |page, (name, file)| {
        page.replace(&format!("\"assets/{name}\""), &format!("\"assets/{name}?{}\"", file.hash))
    });
    File::new("text/html; charset=utf-8", text)
});

fn source(name: &str) -> String {
    Sources::get(name).map(|file| String::from_utf8_lossy(&file.data).into_owned()).unwrap_or_default()
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(async |request: HeaderMap| PAGE.reply(None, &request)))
        .route("/assets/{*name}", get(asset))
}

async fn asset(
    Path(name): Path<String>,
    RawQuery(version): RawQuery,
    request: HeaderMap,
) -> Result<Response, ApiError> {
    Ok(ASSETS.get(&name).ok_or(ApiError::NoRoute)?.reply(version.as_deref(), &request))
}
