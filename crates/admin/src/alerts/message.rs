//! Events as each kind of receiver takes them.

use std::{str::FromStr, time::SystemTime};

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use outlay_core::{Event, Timestamp};
use outlay_gateway::SecureUrl;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{RequestBuilder, header};
use serde_json::json;

use crate::wire::EventView;

const EVENTS_PER_SLACK_MESSAGE: usize = 20;
/// A section holds 3,000 characters, and an escape takes up to five.
const LONGEST_SLACK_TEXT: usize = 590;

pub enum Channel {
    /// As Standard Webhooks specifies.
    Webhook(Box<SigningKey>),
    /// An incoming webhook of Slack's. Its messages link to the dashboard, if that has an address.
    Slack { dashboard: Option<SecureUrl> },
}

pub struct SigningKey(hmac::Key);

impl FromStr for SigningKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let secret = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok();
        let secret = secret.filter(|secret| (24..=64).contains(&secret.len()));
        secret.map(|secret| Self(hmac::Key::new(hmac::HMAC_SHA256, &secret))).ok_or("is not 24 to 64 bytes in Base64")
    }
}

impl Channel {
    pub(super) fn events_per_message(&self) -> usize {
        match self {
            Self::Webhook(_) => 1,
            Self::Slack { .. } => EVENTS_PER_SLACK_MESSAGE,
        }
    }

    pub(super) fn fill(&self, request: RequestBuilder, events: &[Event]) -> RequestBuilder {
        match self {
            Self::Webhook(key) => signed(request, key, &events[0]),
            Self::Slack { dashboard } => request.json(&for_slack(events, dashboard.as_ref())),
        }
    }
}

fn signed(request: RequestBuilder, SigningKey(key): &SigningKey, event: &Event) -> RequestBuilder {
    let (id, seconds) = (event.id, Timestamp::from(SystemTime::now()).millis() / 1000);
    let kind = format!("outlay.{}", event.notice.kind.as_str());
    let body = json!({ "type": kind, "timestamp": event.at, "data": EventView::from(event.clone()) }).to_string();
    let signature = BASE64_STANDARD.encode(hmac::sign(key, format!("{id}.{seconds}.{body}").as_bytes()));
    request
        .header(header::CONTENT_TYPE, "application/json")
        .header("webhook-id", id.to_string())
        .header("webhook-timestamp", seconds)
        .header("webhook-signature", format!("v1,{signature}"))
        .body(body)
}

/// Messages quote names that callers chose, so they go only where Slack makes no link, mention or markup of them.
fn for_slack(events: &[Event], dashboard: Option<&SecureUrl>) -> serde_json::Value {
    let section = |Event { notice, .. }: &Event| {
        let text: String =
            format!("{}: {}", notice.kind.as_str(), notice.message).chars().take(LONGEST_SLACK_TEXT).collect();
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } })
    };
    let link = |Event { notice, .. }: &Event| {
        let (dashboard, (_, path)) = dashboard.zip(notice.principal.as_ref())?;
        let names: Vec<_> = path.names().map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()).collect();
        let text =
            format!("<{}/#/principals/{}|Open in Outlay>", dashboard.as_str().trim_end_matches('/'), names.join("/"));
        Some(json!({ "type": "context", "elements": [{ "type": "mrkdwn", "text": text }] }))
    };
    let blocks = events.iter().flat_map(|event| [Some(section(event)), link(event)]).flatten();
    let more = if events.len() > 1 { format!(" and {} more", events.len() - 1) } else { String::new() };
    let summary = format!("Outlay: {}{more}", events[0].notice.kind.as_str().replace('_', " "));
    json!({ "text": summary, "blocks": blocks.collect::<Vec<_>>() })
}
