"""TLS in both directions, proxies, time-outs, pooling, paths and the limits on work that costs no money."""

import http.client
import json
import select
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import trustme

from harness import PROVIDER_KEY, call, wait_until
from harness.waiting import PATIENCE_SECONDS

MIB = 1024 * 1024


def connect(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), timeout=PATIENCE_SECONDS)


def head(key, path, length):
    return (
        f"POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {key}\r\ncontent-length: {length}\r\n\r\n".encode()
    )


class Hop(socketserver.ThreadingTCPServer):
    """Passes bytes on to `target`: behind TLS if given a context, or after a CONNECT if it is a proxy."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, target, tls=None, is_proxy=False):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.tls, self.is_proxy = target, tls, is_proxy
        self.port = self.server_address[1]
        self.clients, self.greetings = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), connect(self.target) as onward:
            client = self.tls.wrap_socket(client, server_side=True) if self.tls else client
            self.clients.append(client)
            if self.is_proxy:
                self.greetings.append(client.recv(4096).decode())
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self.copy, args=(onward, client), daemon=True).start()
            self.copy(client, onward)

    @staticmethod
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                sink.sendall(data)


@pytest.fixture
def hop():
    hops = []

    def make(*arguments, **options):
        hops.append(Hop(*arguments, **options))
        return hops[-1]

    yield make
    for made in hops:
        made.shutdown()
        made.server_close()


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def behind_tls(new_gateway, provider, hop, authority, tmp_path):
    """A gateway, yet to be started, that trusts `authority` and whose provider has a certificate for `name`."""

    def make(name="127.0.0.1", issuer=authority):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        issuer.issue_cert(name).configure_cert(context)
        url = f"https://127.0.0.1:{hop(provider.url, tls=context).port}"
        authority.cert_pem.write_to_path(tmp_path / "roots.pem")
        gateway = new_gateway(provider_url=url)
        gateway.environment["SSL_CERT_FILE"] = str(tmp_path / "roots.pem")
        return gateway, url

    return make


def test_an_https_upstream_is_served_and_charged(behind_tls, provider, stream):
    gateway = behind_tls()[0].start()
    assert gateway.call(gateway.principal("team", usd="1"), call(stream=stream, words=30_000)).status == 200
    assert gateway.spent("team") == provider.billed > 0


@pytest.mark.parametrize("fault", ["another name", "another issuer"])
def test_an_upstream_with_a_wrong_certificate_gets_nothing(behind_tls, provider, fault):
    gateway = behind_tls(**({"name": "other.test"} if fault == "another name" else {"issuer": trustme.CA()}))[0].start()
    reply = gateway.call(gateway.principal("team", usd="1"), call())
    assert (reply.status, reply.refusal, gateway.receipt(reply)["state"]) == (502, "upstream_unreachable", "released")
    assert provider.requests == []
    assert "certificate" in gateway.log


@pytest.mark.parametrize(("no_proxy", "tunnels"), [("", 1), ("127.0.0.1", 0)])
def test_https_goes_through_the_proxy_unless_exempt(behind_tls, hop, no_proxy, tunnels):
    gateway, url = behind_tls()
    proxy = hop(url, is_proxy=True)
    gateway.environment |= {"HTTPS_PROXY": f"http://ann:secret@127.0.0.1:{proxy.port}", "NO_PROXY": no_proxy}
    assert gateway.start().call(gateway.principal("team", usd="1"), call()).status == 200
    assert len(proxy.greetings) == tunnels
    for greeting in proxy.greetings:
        assert greeting.startswith(f"CONNECT {urlsplit(url).netloc} ")
        assert "Basic YW5uOnNlY3JldA==" in greeting
        assert PROVIDER_KEY not in greeting


def test_both_listeners_can_speak_tls(new_gateway, authority, tmp_path):
    gateway = new_gateway().start()
    key = gateway.principal("team", usd="1")
    gateway.stop()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(gateway.folder / "chain.pem")
    certificate.private_key_pem.write_to_path(gateway.folder / "key.pem")
    tables = [f'[{table}]\ncertificate = "chain.pem"\nkey = "key.pem"\n' for table in ("tls", "admin_tls")]
    gateway.config.write_text(gateway.config.read_text() + "".join(tables))
    context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())

    def status(url, *request):
        connection = http.client.HTTPSConnection(urlsplit(url).netloc, context=context, timeout=PATIENCE_SECONDS)
        with suppress(ConnectionRefusedError):
            connection.request(*request)
            return connection.getresponse().status

    gateway.is_ready = lambda: status(gateway.admin_url, "GET", "/readyz") == 200
    path, body = call()
    assert status(gateway.start().url, "POST", path, json.dumps(body), {"authorization": f"Bearer {key}"}) == 200


def test_connections_are_reused_and_a_closed_one_costs_nothing(new_gateway, provider, hop):
    between = hop(provider.url)
    gateway = new_gateway(provider_url=f"http://127.0.0.1:{between.port}").start()
    key = gateway.principal("team", usd="1")
    assert [gateway.call(key, call(stream=stream)).status for stream in (False, True, False)] == [200] * 3
    assert len(between.clients) == 1
    between.clients[0].shutdown(socket.SHUT_RDWR)
    assert gateway.call(key, call()).status == 200
    assert (len(between.clients), gateway.spent("team")) == (2, provider.billed)


def test_hundreds_of_connections_that_close_at_once_cost_nothing(new_gateway, provider, hop):
    between, count = hop(provider.url), 200
    gateway = new_gateway(provider_url=f"http://127.0.0.1:{between.port}").start()
    key = gateway.principal("team", usd="100")
    provider.behave(pause_after=0)
    replies = [gateway.open(key, call()) for _ in range(count)]
    provider.wait_for_calls(count)
    provider.open_gate()
    assert {reply.finish().status for reply in replies} == {200}
    provider.behave()
    for client in between.clients:
        client.shutdown(socket.SHUT_RDWR)
    assert gateway.spent("team") == provider.billed
    assert gateway.call(key, call()).status == 200
    assert gateway.spent("team") == provider.billed


def test_a_connection_that_a_server_may_be_about_to_close_is_not_used(new_gateway, provider, hop):
    between = hop(provider.url)
    gateway = new_gateway(provider_url=f"http://127.0.0.1:{between.port}").start()
    key = gateway.principal("team", usd="1")
    assert gateway.call(key, call()).status == 200
    time.sleep(4.5)
    assert (gateway.call(key, call()).status, len(between.clients)) == (200, 2)


def test_a_handshake_that_never_ends_times_out_for_free(new_gateway):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        gateway = new_gateway(settings='timeouts.connect = "300ms"', provider_url=url).start()
        reply = gateway.call(gateway.principal("team", usd="1"), call())
    assert (reply.status, gateway.receipt(reply)["state"]) == (502, "released")


def test_a_provider_that_never_answers_is_504_and_costs_the_hold(new_gateway, provider):
    gateway = new_gateway(settings='timeouts.idle = "500ms"').start()
    provider.behave(pause_after=0)
    reply = gateway.call(gateway.principal("team", usd="1"), call())
    receipt = gateway.receipt(reply)
    assert (reply.status, reply.refusal, receipt.cost) == (504, "upstream_timeout", receipt.held)


def test_a_lively_stream_still_ends_at_the_total_time_out(new_gateway, provider):
    gateway = new_gateway(settings='timeouts.total = "2s"').start()
    provider.behave(events=1000, output_tokens=1000, event_gap_ms=50)
    reply = gateway.call(gateway.principal("team", usd="1"), call(stream=True))
    assert (reply.broken, gateway.receipt(reply)["state"]) == (True, "estimated")


def test_a_client_that_stops_reading_is_dropped_and_charged_its_usage(new_gateway, provider):
    gateway = new_gateway(settings='timeouts.client = "1s"').start()
    provider.behave(text="x" * (24 * MIB), events=200, output_tokens=1000)
    with gateway.open(gateway.principal("team", usd="1"), call(stream=True)) as reply:
        receipt = gateway.receipt(reply)
        assert (receipt["state"], receipt.cost) == ("settled", provider.billed)
        assert reply.finish().broken


def test_slow_senders_are_timed_out(new_gateway, provider):
    gateway = new_gateway(settings='timeouts.client = "1s"').start()
    key = gateway.principal("team", usd="1")
    with connect(gateway.url) as slow_head, connect(gateway.url) as slow_body:
        slow_head.sendall(b"POST /v1/chat/comp")
        slow_body.sendall(head(key, "/v1/chat/completions", 100) + b"{")
        assert slow_body.recv(4096).startswith(b"HTTP/1.1 408")
        assert slow_head.recv(4096) == b""
    assert provider.requests == []


def test_a_chunked_body_is_served_up_to_the_limit(new_gateway):
    gateway = new_gateway(settings="capacity.max_body_mib = 1").start()
    headers = {"authorization": f"Bearer {gateway.principal('team', usd='10')}"}

    def status(padding):
        path, body = call()
        connection = http.client.HTTPConnection(urlsplit(gateway.url).netloc, timeout=PATIENCE_SECONDS)
        connection.request("POST", path, iter([b" " * 1024] * padding + [json.dumps(body).encode()]), headers)
        return connection.getresponse().status

    assert (status(1000), status(1100)) == (200, 413)


def test_one_tenants_large_bodies_leave_room_for_anothers(new_gateway):
    gateway = new_gateway(settings="capacity = { max_body_mib = 1, max_buffered_mib = 2 }").start()
    greedy, other = gateway.principal("greedy", usd="100"), gateway.principal("other", usd="100")

    def large(key):
        return gateway.call(key, call(words=20_000))

    with connect(gateway.url) as first, connect(gateway.url) as second:
        for unfinished in (first, second):
            unfinished.sendall(head(greedy, "/v1/chat/completions", MIB) + b" " * 900_000)
        [refused, *_], _, _ = select.select([first, second], [], [], PATIENCE_SECONDS)
        assert b"outlay-refusal: share_used" in refused.recv(4096)
        assert (large(other).status, gateway.call(greedy, call()).status) == (200, 200)
    wait_until(lambda: large(greedy).status == 200, "the share is given back")


def test_free_routes_have_a_share_for_each_tenant(new_gateway):
    gateway = new_gateway(settings="capacity.free_calls_per_second = 1").start()
    greedy, other = gateway.principal("greedy", usd="1"), gateway.principal("other", usd="1")
    wait_until(lambda: gateway.get(greedy, "/v1/models").refusal == "share_used", "the share is used")
    assert (gateway.get(other, "/v1/models").status, gateway.call(greedy, call()).status) == (200, 200)


def test_rejected_calls_slow_their_sender_and_not_its_siblings(new_gateway, provider):
    gateway = new_gateway(settings="capacity.free_calls_per_second = 1").start()
    gateway.principal("team", usd="1")
    noisy, quiet = gateway.principal("team/noisy"), gateway.principal("team/quiet")
    provider.behave(fault={"status": 400})
    wait_until(lambda: gateway.call(noisy, call()).refusal == "share_used", "the share is used")
    provider.behave()
    assert gateway.call(quiet, call()).status == 200


@pytest.mark.parametrize(
    ("dialect", "written", "sent"),
    [
        ("chat", "/chat/completions?key={key}&project=x", "/v1/chat/completions"),
        ("messages", "/messages?beta=true", "/v1/messages?beta=true"),
        ("gemini", "/v1/models/{model}:generateContent?key={key}", "/v1/models/{model}:generateContent"),
        ("gemini", "/models/{model}:generateContent", "/v1beta/models/{model}:generateContent"),
    ],
)
def test_path_variants_reach_the_providers_own_path(gateway, provider, key, dialect, written, sent):
    model = "gemini-4-hydrogen"
    request = call(dialect)._replace(path=written.format(key=key, model=model))
    assert gateway.call(key, request, {"authorization": "Bearer stale"} if "key=" in written else {}).status == 200
    assert provider.calls[0].path == sent.format(model=model)


@pytest.fixture
def with_azure(new_gateway, provider):
    gateway = new_gateway()
    azure = (
        f'[upstreams.azure]\nprovider = "azure"\nbase_url = "{provider.url}/openai/v1/"\napi_key_env = "PROVIDER_KEY"\n'
    )
    deployments = '[models.bot]\nupstream = "azure"\nbase_model = "gpt-4o"\n[models.gpt-4o-mini]\nupstream = "azure"\n'
    gateway.config.write_text(gateway.config.read_text() + azure + deployments)
    provider.reply_with('{"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":0,"total_tokens":1000}}')
    return gateway.start()


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("gpt-4o", "/v1/chat/completions"),
        ("gpt-4o-mini", "/openai/v1/chat/completions"),
        ("bot", "/openai/v1/chat/completions"),
    ],
)
def test_a_model_goes_to_the_upstream_that_claims_it_or_the_first(with_azure, provider, model, path):
    assert with_azure.call(with_azure.principal("team", usd="1"), call(model=model, words=1000)).status == 200
    assert provider.requests[0].path == path


def test_an_azure_deployment_is_priced_by_its_path_and_not_its_body(with_azure, provider):
    key, path = with_azure.principal("team", usd="1"), "/openai/deployments/bot/chat/completions?api-version=2024-10-21"
    request = call(model="gpt-4o-mini", words=1000)._replace(path=path)
    receipt = with_azure.receipt(with_azure.call("", request, {"api-key": key}))
    assert (receipt["model"], str(receipt.cost.normalize())) == ("bot", "0.0025")
    [sent] = provider.requests
    assert (sent.path, sent.headers["api-key"], sent.json()["model"]) == (path, PROVIDER_KEY, "bot")


@pytest.mark.parametrize(("fields", "is_forwarded"), [("tools,usage.attribution", True), ("tools,usage", False)])
def test_a_caller_cannot_have_usage_left_out_of_the_reply(gateway, provider, key, fields, is_forwarded):
    assert gateway.call(key, call("responses"), {"x-codex-exclude": fields}).status == 200
    assert ("x-codex-exclude" in provider.calls[0].headers) == is_forwarded
