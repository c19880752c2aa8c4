//! What a provider's error costs, and how Outlay's own refusals look.

use std::time::Duration;

use http::StatusCode;
use outlay_dialects::{Dialect, Failure, Refusal, RefusalKind};
use outlay_pricing::{Billed, Provider};
use serde_json::Value;

const MESSAGE: &str = "the \"daily\" limit\nis spent";

fn refusal(kind: RefusalKind) -> Refusal<'static> {
    Refusal { kind, code: "limit_spent", message: MESSAGE }
}

#[test]
fn an_error_is_free_only_when_the_provider_is_known_not_to_bill_it() {
    let (own, page) = (r#"{"error":{"message":"no"}}"#, "<html>no</html>");
    for (provider, status, body, billed) in [
        (Provider::OpenAi, 400, own, Billed::Nothing),
        (Provider::OpenAi, 500, own, Billed::Nothing),
        (Provider::OpenAi, 500, page, Billed::Unknown),
        (Provider::OpenAi, 502, own, Billed::Unknown),
        (Provider::OpenAi, 504, page, Billed::Unknown),
        (Provider::OpenAi, 429, page, Billed::Nothing),
        (Provider::Anthropic, 529, r#"{"type":"error","error":{"message":"no"}}"#, Billed::Nothing),
        (Provider::Google, 400, r#"[{"error":{"message":"no"}}]"#, Billed::Nothing),
        (Provider::Mistral, 422, r#"{"type":"invalid_request_error","message":{}}"#, Billed::Nothing),
        (Provider::Azure, 400, own, Billed::Input),
        (Provider::Azure, 408, own, Billed::Unknown),
        (Provider::Azure, 429, own, Billed::Nothing),
    ] {
        let failure = Failure::classify(provider, StatusCode::from_u16(status).unwrap(), body.as_bytes());
        assert_eq!(failure, Failure { is_own_error: body != page, billed }, "{provider} {status} {body}");
    }
}

#[test]
fn a_final_refusal_stops_each_routes_clients() {
    for dialect in Dialect::ALL {
        let reply = refusal(RefusalKind::Final).render(dialect);
        assert_eq!(reply.status(), if dialect == Dialect::Responses { 400 } else { 402 });
        assert_eq!(reply.headers()["x-should-retry"], "false");
        assert_eq!(reply.headers()["outlay-refusal"], "limit_spent");
        assert!(!reply.headers().contains_key("retry-after"));
        let body: Value = serde_json::from_slice(reply.body()).unwrap();
        assert_eq!(body["error"]["message"], MESSAGE);
        assert!(dialect == Dialect::Gemini || body["error"]["type"] == "billing_error");
    }
}

#[test]
fn a_passing_refusal_asks_for_a_wait_under_a_minute() {
    for (milliseconds, seconds) in [(0, "1"), (1_001, "2"), (3_600_000, "59")] {
        let passing = refusal(RefusalKind::Passing { retry_after: Duration::from_millis(milliseconds) });
        let reply = passing.render(Dialect::Gemini);
        assert_eq!((reply.status().as_u16(), reply.headers()["retry-after"].to_str().unwrap()), (429, seconds));
        assert!(!reply.headers().contains_key("x-should-retry"));
        let body: Value = serde_json::from_slice(reply.body()).unwrap();
        assert_eq!(body["error"]["details"][0]["retryDelay"], format!("{seconds}s"));
    }
}
