"""Events about limits, observed limits and rules, raises, and delivery to receivers on loopback."""

import base64
import json
import secrets
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness import Call, at_once, call, wait_until

SECRET = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Receiver(ThreadingHTTPServer):
    """Answers each message with `status`, once `gate` is open."""

    def __init__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["content-length"])), receiver.status
                receiver.messages.append((status, dict(self.headers), body))
                receiver.gate.wait()
                self.send_response(status)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status, self.messages = f"http://127.0.0.1:{self.server_port}/hook", 200, []
        self.gate = threading.Event()
        self.gate.set()

    def verified(self):
        """What it has accepted, as the Standard Webhooks library reads it."""
        return [Webhook(SECRET).verify(body, headers) for status, headers, body in self.messages if status == 200]


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.gate.set()
        server.shutdown()


@pytest.fixture
def alerting(new_gateway, receiver):
    def start(settings="", table='secret_env = "SECRET"'):
        gateway = new_gateway(f'{settings}\n[alerts.ops]\nurl = "{receiver.url}"\n{table}')
        gateway.environment["SECRET"] = SECRET
        gateway.secrets.add(SECRET)
        return gateway.start()

    return start


def events(gateway, kind):
    return gateway.admin("GET", f"events?kind={kind}&limit=1000")["items"][::-1]


def a_cent():
    return call(prompt="sim-output-tokens=1000")


def would_refuse(gateway, key, request):
    reply = gateway.call(key, request)
    assert reply.status == 200
    return gateway.receipt(reply)["would_refuse"]


def freeze(gateway, name):
    gateway.principal(name)
    gateway.admin("PATCH", f"principals/{name}", {"frozen": True})


def test_a_limit_tells_of_each_threshold_and_of_its_first_refusal_once(new_gateway, store):
    gateway = new_gateway(f'store = "{store}"').start()
    gateway.principal("acme", usd="0.045", alert_at=[40, 80])
    key = gateway.principal("acme/bot")
    task = gateway.call(key, Call("/outlay/tasks", {})).json()
    receipts = [gateway.receipt(gateway.call(task["token"], call(words=n, limit=20))) for n in (1, 2)]
    assert events(gateway, "threshold") == []
    for _ in range(4):
        gateway.receipt(gateway.call(key, a_cent()))
    assert [(event["principal"], event["details"]["percent"]) for event in events(gateway, "threshold")] == [
        ("acme", 40),
        ("acme", 80),
    ]

    gateway.call(key, Call("/outlay/estimate/v1/chat/completions", a_cent().body))
    assert events(gateway, "limit_reached") == []
    assert {reply.refusal for reply in at_once(20, lambda _: gateway.call(task["token"], call()))} == {"limit_spent"}
    gateway.kill()
    assert gateway.start().call(key, call()).refusal == "limit_spent"
    (event,) = events(gateway, "limit_reached")
    named = (event["principal"], *(event["details"][name] for name in ("caller", "key", "task")))
    assert named == ("acme", "acme/bot", receipts[0]["key"], task["id"])


def test_a_crowd_of_users_cannot_flood_the_events_or_hide_their_owner(gateway):
    key = gateway.principal("app", usd="0.005", each_child={"limits": [{"requests": 0, "per": "total"}]})
    for user in range(70):
        token = gateway.call(key, Call("/outlay/tokens", {"user": str(user)})).json()["token"]
        assert gateway.call(token, call(limit=10)).refusal == "limit_spent"
    gateway.call(key, call())
    owners = [event["principal"] for event in events(gateway, "limit_reached")]
    assert (len(owners), owners[-1]) == (61, "app")
    assert gateway.admin("GET", "usage")["total"]["refusals"] == 71


def test_an_observed_limit_notes_what_it_would_have_refused(gateway):
    key = gateway.principal("team", limits=[{"usd": "0.025", "per": "total", "mode": "observe"}])
    assert [would_refuse(gateway, key, a_cent()) for _ in range(4)] == [None, None, "limit_spent", "limit_spent"]
    assert len(events(gateway, "would_refuse")) == 1
    total = gateway.admin("GET", "usage")["total"]
    assert (total["would_refuse"], total["refusals"], total["output_tokens"]) == (2, 0, 4000)


IMAGE = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}]}]


@pytest.mark.parametrize(
    ("rule", "value", "breaking", "code"),
    [
        ("models", ["gpt-4o"], call("messages"), "model_not_allowed"),
        ("media", False, call(messages=IMAGE), "media_not_allowed"),
        ("max_input_tokens", 150, call(words=400), "input_too_large"),
        ("max_output_tokens", 100, a_cent(), "output_cut_short"),
        ("max_call_usd", "0.005", a_cent(), "call_too_expensive"),
    ],
)
def test_an_observed_rule_refuses_nothing(gateway, rule, value, breaking, code):
    key = gateway.principal("team", usd="10", observe=[rule], **{rule: value})
    assert would_refuse(gateway, key, call(words=100)) is None
    assert [would_refuse(gateway, key, breaking) for _ in range(2)] == [code, code]
    assert [event["details"]["code"] for event in events(gateway, "would_refuse")] == [code]


def test_observed_task_bounds_and_a_parents_rule(gateway):
    gateway.principal("acme", usd="10", models=["gpt-4o"])
    key = gateway.principal("acme/bot", task={"steps": 2}, models=["gpt-4o"], observe=["task", "models"])
    token = gateway.call(key, Call("/outlay/tasks", {})).json()["token"]
    assert [would_refuse(gateway, token, call()) for _ in range(3)] == [None, None, "task_spent"]
    assert gateway.call(key, call("messages")).refusal == "model_not_allowed"
    assert gateway.admin_reply("PATCH", "principals/acme", {"observe": ["hosted_tools"]}).status == 400


def test_a_raise_lasts_for_the_window_and_leaves_the_policy_alone(gateway):
    key = gateway.principal("team", limits=[{"usd": "0.005", "per": "7d"}, {"usd": "9", "per": "total"}])
    policies = gateway.run("export").stdout
    assert gateway.call(key, a_cent()).refusal == "limit_spent"
    assert "raised to $0.015" in gateway.run("principals", "raise", "team", "0.015/7d").stdout
    gateway.kill()
    assert gateway.receipt(gateway.start().call(key, a_cent())).cost > Decimal("0.005")
    assert "$0.015" in gateway.call(key, a_cent()).json()["error"]["message"]
    assert gateway.run("export").stdout == policies
    gateway.run("principals", "raise", "team", "0.005/7d")
    assert gateway.call(key, call(limit=1)).refusal == "limit_spent"
    for limit, problem in [("0.001/7d", "lower it in"), ("5/day", "no limit like"), ("20/total", "no window")]:
        assert problem in gateway.run("principals", "raise", "team", limit, check=False).stderr

    key = gateway.principal("brief", limits=[{"usd": "0", "per": "1s"}])
    wait_until(lambda: "raised" in gateway.run("principals", "raise", "brief", "1/1s").stdout, "it is raised")
    wait_until(lambda: gateway.call(key, call(limit=1)).refusal == "limit_spent", "the raise has ended")


def test_a_webhook_is_signed_and_outlasts_failures_and_a_crash(alerting, receiver, store):
    gateway = alerting(f'store = "{store}"')
    receiver.status = 500
    freeze(gateway, "first")
    freeze(gateway, "second")
    wait_until(lambda: len(receiver.messages) >= 2, "it has tried again")
    gateway.kill()
    receiver.status = 200
    gateway.start()
    wait_until(lambda: len(receiver.verified()) == 2, "both have arrived")
    assert [message["data"] for message in receiver.verified()] == events(gateway, "freeze")
    assert {message["type"] for message in receiver.verified()} == {"outlay.freeze"}
    _, headers, body = receiver.messages[0]
    assert headers["webhook-id"] == events(gateway, "freeze")[0]["id"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"first", b"other"), headers)


def test_one_of_several_replicas_delivers(alerting, receiver, postgres):
    settings = f'store = "{postgres.url(postgres.new_database())}"'
    replicas = [alerting(settings), alerting(settings)]
    for number in range(6):
        freeze(replicas[number % 2], f"team-{number}")
    wait_until(lambda: len(receiver.messages) >= 6, "all have arrived")
    freeze(replicas[0], "last")
    wait_until(lambda: b"last" in receiver.messages[-1][2], "the last has arrived")
    assert [message["data"] for message in receiver.verified()] == events(replicas[0], "freeze")
    replicas[0].stop()
    freeze(replicas[1], "heir")
    wait_until(lambda: b"heir" in receiver.messages[-1][2], "the other replica has taken over")


def test_calls_go_on_while_a_receiver_hangs(alerting, receiver):
    receiver.gate.clear()
    gateway = alerting()
    key = gateway.principal("team", usd="1")
    freeze(gateway, "ice")
    wait_until(lambda: receiver.messages, "a delivery hangs")
    assert {reply.status for reply in at_once(10, lambda _: gateway.call(key, call()))} == {200}


def test_slack_gets_a_callers_words_as_plain_text(alerting, receiver):
    gateway = alerting(table='format = "slack"\nprincipal = "team"\nevents = ["would_refuse", "freeze"]')
    freeze(gateway, "teammate")
    key = gateway.principal("team", task={"steps": 0}, observe=["task"])
    assert gateway.call(key, call(), {"outlay-task": "<!channel> *now* <https://example.com|pay>"}).status == 200
    message = json.loads(wait_until(lambda: receiver.messages, "Slack is told")[0][2])
    ((kind, text),) = [(block["text"]["type"], block["text"]["text"]) for block in message["blocks"]]
    assert (kind, message["text"]) == ("plain_text", "Outlay: would refuse")
    assert "&lt;!channel&gt;" in text
    assert "<" not in text


def test_slack_links_to_the_principals_page(alerting, receiver):
    gateway = alerting(table='format = "slack"\ndashboard_url = "https://outlay.example.com/"\nevents = ["freeze"]')
    freeze(gateway, "night-job")
    _, link = json.loads(wait_until(lambda: receiver.messages, "Slack is told")[0][2])["blocks"]
    assert link["elements"][0]["text"] == "<https://outlay.example.com/#/principals/night%2Djob|Open in Outlay>"


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('url = "http://127.0.0.1:9/hook"', "signed with a secret"),
        ('url = "http://127.0.0.1:9/hook"\nsecret_env = "UNSET"', "not set"),
        ('url = "http://127.0.0.1:9/hook"\nsecret_env = "HOME"', "Base64"),
        ('format = "slack"', "either url or url_env"),
        ('format = "slack"\nurl_env = "HOME"', "no secure URL"),
    ],
)
def test_a_receiver_that_cannot_work_is_refused(new_gateway, table, problem):
    gateway = new_gateway(f"[alerts.ops]\n{table}")
    assert problem in gateway.run("serve", "--check", "--config", gateway.config, check=False).stderr
