//! Counting a call's input, when the quick bound is in the way: locally where the tokenizer is public and the text
//! is all there is, and otherwise by asking the provider.

use std::borrow::Cow;

use bytes::Bytes;
use outlay_pricing::{Count, Model, Provider, TokenCounter, Tokenizer, Unseen};
use serde::Deserialize;
use serde_json::json;

use super::{Inspection, model_value};
use crate::{
    Dialect,
    json::{Json, Span, unescape},
};

/// The fields that each counting endpoint takes, besides the model. They refuse any other.
const MESSAGES_FIELDS: &[&str] = &[
    "messages",
    "system",
    "tools",
    "tool_choice",
    "thinking",
    "output_config",
    "output_format",
    "compaction",
    "resumption",
];
const RESPONSES_FIELDS: &[&str] = &[
    "input",
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "reasoning",
    "text",
    "previous_response_id",
    "conversation",
    "personality",
];

/// A count that is ready to be made. It borrows nothing, so it can move to another thread.
#[derive(Debug)]
pub enum Counting {
    Local(LocalCount),
    Remote(CountRequest),
}

#[derive(Debug)]
pub struct LocalCount {
    tokenizer: Tokenizer,
    body: Bytes,
    pieces: Vec<Span>,
}

impl LocalCount {
    /// Takes time in proportion to the text, so it belongs off the request threads.
    pub fn run(&self, counter: &TokenCounter) -> Count {
        Count::Text(
            self.pieces.iter().map(|piece| counter.count(self.tokenizer, &self.body[piece.range()], text)).sum(),
        )
    }
}

/// To be posted to the call's upstream, with the call's own version and beta headers.
#[derive(Debug)]
pub struct CountRequest {
    /// Follows the upstream's base URL.
    pub path: String,
    pub body: Bytes,
    covers: fn(u64) -> Count,
}

impl CountRequest {
    /// The count in the body of a successful reply.
    pub fn read(&self, reply: &[u8]) -> Option<Count> {
        #[derive(Deserialize)]
        struct Reply {
            input_tokens: Option<u32>,
            #[serde(rename = "totalTokens")]
            total_tokens: Option<u32>,
        }
        let reply: Reply = serde_json::from_slice(reply).ok()?;
        reply.input_tokens.or(reply.total_tokens).map(|tokens| (self.covers)(tokens.into()))
    }
}

enum Method {
    Local(Tokenizer),
    /// Chat has no counting endpoint, so its text and files are counted as a Responses request.
    AsResponses,
    OwnEndpoint,
}

impl Inspection {
    /// Whether a count could make the bound tighter.
    pub fn can_count(&self, model: &Model) -> bool {
        self.method(model).is_some()
    }

    /// `body` is the one inspected, and `upstream_name` is what the upstream calls the model.
    pub fn counting(&self, body: &Bytes, model: &Model, upstream_name: &str) -> Option<Counting> {
        Some(match self.method(model)? {
            Method::Local(tokenizer) => {
                Counting::Local(LocalCount { tokenizer, body: body.clone(), pieces: self.pieces.clone() })
            }
            Method::AsResponses => Counting::Remote(self.as_responses(body, upstream_name)),
            Method::OwnEndpoint => Counting::Remote(self.for_own_endpoint(body, upstream_name)?),
        })
    }

    fn method(&self, model: &Model) -> Option<Method> {
        let call = &self.description;
        let (remote, sees) = match (model.provider, self.dialect) {
            (Provider::OpenAi, Dialect::Chat) => (Some(Method::AsResponses), Unseen::Documents),
            // Its endpoint takes no thread, and would leave that out of the count.
            (Provider::Anthropic, _) if self.in_thread && call.uses_stored_state => (None, Unseen::Nothing),
            (Provider::OpenAi, Dialect::Responses) | (Provider::Anthropic | Provider::Google, _) => {
                (Some(Method::OwnEndpoint), Unseen::Countable)
            }
            _ => (None, Unseen::Nothing),
        };
        let local = model.tokenizer().map(Method::Local);
        let unseen = call.unseen_by(model);
        if unseen > sees {
            // The bound stays at the context window, unless the bytes of the text alone put it higher.
            return local.or(remote).filter(|_| call.text.bytes > model.context_tokens);
        }
        // A local count leaves stored state and reasoning at their bounds, which can be many times their size.
        let has_loose_parts = call.uses_stored_state || call.reasoning_bytes > 0;
        match unseen {
            Unseen::Nothing if has_loose_parts && sees == Unseen::Countable => remote,
            Unseen::Nothing => local.or(remote),
            _ => remote,
        }
    }

    fn as_responses(&self, body: &Bytes, model: &str) -> CountRequest {
        let text = self.pieces.iter().map(|piece| text(&body[piece.range()])).collect::<Vec<_>>().join("\n");
        let mut content = vec![json!({"type": "input_text", "text": text})];
        for document in &self.documents {
            let mut file: serde_json::Map<_, _> = serde_json::from_slice(&body[document.range()]).unwrap_or_default();
            file.insert("type".into(), "input_file".into());
            content.push(file.into());
        }
        let request = json!({"model": model, "input": [{"role": "user", "content": content}]});
        CountRequest {
            path: "/responses/input_tokens".into(),
            body: request.to_string().into(),
            covers: Count::TextAndDocuments,
        }
    }

    /// Context edits are left out: they only shorten a prompt, and the count has to err high.
    fn for_own_endpoint(&self, body: &Bytes, model: &str) -> Option<CountRequest> {
        let edited = self.edit_for_counting(body, None).to_vec();
        let json = Json::parse(&edited).ok()?;
        let (path, fields) = match self.dialect {
            Dialect::Messages => ("/v1/messages/count_tokens".into(), Some(MESSAGES_FIELDS)),
            Dialect::Gemini => (format!("/v1beta/models/{model}:countTokens"), None),
            _ => ("/responses/input_tokens".into(), Some(RESPONSES_FIELDS)),
        };
        let mut request = format!("{{\"model\":{}", model_value(self.dialect, model));
        for (key, value) in json.root().members() {
            if fields.map_or(!key.is("model"), |fields| fields.iter().any(|field| key.is(field))) {
                request.extend([",", key.raw(), ":", value.raw()]);
            }
        }
        request.push('}');
        if self.dialect == Dialect::Gemini {
            request = format!("{{\"generateContentRequest\":{request}}}");
        }
        Some(CountRequest { path, body: request.into(), covers: Count::Request })
    }
}

/// A string's text, or embedded JSON as it is written.
fn text(written: &[u8]) -> Cow<'_, str> {
    let written = simdutf8::basic::from_utf8(written).expect("an inspected body is UTF-8");
    written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(Cow::Borrowed(written), unescape)
}
