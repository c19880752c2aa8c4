//! One pass over the request's bytes, which describes the call or refuses what cannot be bounded.

use std::{borrow::Cow, sync::Arc};

use http::{HeaderMap, HeaderName};
use outlay_core::{EventKind, HOUR, Notice, directory::Caller};
use outlay_dialects::{Head, Inspection, Options, Rejection, RejectionKind};
use serde_json::json;

use crate::{
    call::Inbound,
    refusal::Refusal,
    route::{Action, Route},
};

/// Up to this size an inspection takes well under a millisecond, and moving it to another thread would not pay.
const MAX_INLINE_BYTES: usize = 256 * 1024;
static VERSION_HEADERS: [HeaderName; 3] = [
    HeaderName::from_static("anthropic-beta"),
    HeaderName::from_static("anthropic-version"),
    HeaderName::from_static("openai-beta"),
];

pub async fn inspect(call: &Inbound<'_>) -> Result<Box<Inspection>, Refusal> {
    call.caller.check_may_call()?;
    let inspection = if call.body.len() <= MAX_INLINE_BYTES {
        describe(call.route, &call.head.headers, &call.body, &call.caller)
    } else {
        let (route, headers, body) = (call.route.clone(), call.head.headers.clone(), call.body.clone());
        let caller = Arc::clone(&call.caller);
        Box::pin(call.share.offload(move || describe(&route, &headers, &body, &caller))).await
    };
    inspection.map_err(|rejection| {
        report_unknown_field(call, &rejection);
        rejection.into()
    })
}

pub fn options(caller: &Caller) -> Options<'_> {
    let rules = caller.chain.rules();
    Options {
        allowed_fields: &caller.allowed_fields,
        forward_unknown_fields: rules.forward_unknown_fields(),
        hosted_tools: rules.hosted_tools(),
        hosted_tool_uses: rules.hosted_tool_uses(),
        takes_fingerprints: caller.has_tasks(),
    }
}

fn describe(route: &Route, headers: &HeaderMap, body: &[u8], caller: &Caller) -> Result<Box<Inspection>, Rejection> {
    let [anthropic_beta, anthropic_version, openai_beta] = VERSION_HEADERS.each_ref().map(|name| joined(headers, name));
    let head = Head {
        model: route.model.as_deref(),
        stream: route.action == Action::Generate { streams: true },
        counts_tokens: route.action == Action::CountTokens,
        anthropic_beta: anthropic_beta.as_deref(),
        anthropic_version: anthropic_version.as_deref(),
        openai_beta: openai_beta.as_deref(),
    };
    outlay_dialects::inspect(route.dialect, body, head, options(caller)).map(Box::new)
}

/// Every value of a header, as the provider will read them.
fn joined<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<Cow<'a, str>> {
    let mut values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let mut all = values.next()?;
    values.for_each(|value| all.to_mut().extend([",", &value]));
    Some(all)
}

fn report_unknown_field(call: &Inbound<'_>, rejection: &Rejection) {
    let Some(name) = rejection.name.clone().filter(|_| rejection.kind == RejectionKind::UnknownField) else { return };
    // A caller can make up names without end, so the events draw on a share.
    if call.is_dry_run || call.share.events.take(1.0, "events").is_err() {
        return;
    }
    let payer = &call.caller.payer;
    let message = format!("A call of {} was refused for {name}; `outlay allow-field {name}` admits it", payer.path);
    let notice = Notice::new(EventKind::UnknownField, message, json!({ "field": name })).about_payer(payer);
    let subject = format!("{} {name}", payer.top());
    call.gateway.store.post(move |tx| tx.raise_once(&subject, HOUR, notice));
}
