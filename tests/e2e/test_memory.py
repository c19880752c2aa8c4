"""Callers and providers that would take all the memory. The gateway stays under a cap, and serves others meanwhile.

The cap is on how far the process's peak resident size, as the kernel records it, grows from the first call on.
"""

import json
import os
import re
import resource
import socket
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import Call, at_once, call, wait_until

MIB = 1 << 20
SMALL_CAPACITY = "[capacity]\nmax_body_mib = 8\nmax_buffered_mib = 64"


def peak_bytes(gateway):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{gateway.process.pid}/status").read_text())[1]) * 1024


@pytest.fixture(autouse=True)
def _two_cores():
    """The gateway works on as many bodies at once as it has cores, so the caps are for a set number."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def capped(figure, request):
    """`check = capped(gateway, mib)`. Calling `check` asserts that another tenant is served, and the cap kept."""

    def start(gateway, cap_mib):
        bystander = gateway.principal("bystander", usd="1")
        assert gateway.call(bystander, call("messages")).status == 200
        before = peak_bytes(gateway)

        def check():
            assert gateway.call(bystander, call("messages")).status == 200
            growth = (peak_bytes(gateway) - before) / MIB
            figure(f"{request.node.name}: grew by {growth:.0f} MiB, under a cap of {cap_mib}")
            assert growth < cap_mib

        return check

    return start


@pytest.fixture
def file_limit():
    """Sets this process's limit on open files, which the processes that it then starts inherit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    yield lambda most=hard: resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard)) or most
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.fixture
def begin():
    """Sends a request, or the first bytes of its body, on a bare socket that stays open until the test ends."""
    with ExitStack() as sockets:

        def send(gateway, key, request, only=None):
            body, address = json.dumps(request.body).encode(), urlsplit(gateway.url)
            head = f"POST {request.path} HTTP/1.1\r\nhost: gateway\r\nauthorization: Bearer {key}\r\n"
            head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            client = sockets.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect((address.hostname, address.port))
            client.sendall(head.encode() + body[:only])
            return client

        yield send


class Firehose(ThreadingHTTPServer):
    """A provider that streams `opening`, then `filler` until its budget is spent or it is not read any more."""

    request_queue_size = 1024

    def __init__(self, opening, filler, most_bytes):
        super().__init__(("127.0.0.1", 0), FirehoseHandler)
        self.opening, self.filler, self.most_bytes = opening, filler, most_bytes
        self.sent, self.blocked, self.release = [], [], threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()


class FirehoseHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + self.server.opening)
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)
        self.connection.settimeout(5)
        sent = 0
        try:
            while sent < self.server.most_bytes:
                self.connection.sendall(self.server.filler)
                sent += len(self.server.filler)
            self.server.sent.append(sent)
        except TimeoutError:
            self.server.blocked.append(sent)
            self.server.release.wait()


@pytest.fixture
def behind(new_gateway):
    """Starts a gateway whose OpenAI upstream is the firehose."""

    def start(firehose):
        gateway = new_gateway()
        url = f"http://127.0.0.1:{firehose.server_port}/v1"
        gateway.config.write_text(re.sub(r'http://[^"]*/v1', url, gateway.config.read_text()))
        return gateway.start()

    return start


def test_slow_readers(behind, begin, capped):
    readers, event = 100, b": " + b"x" * 16_000 + b"\n\n"
    with Firehose(b"", event, most_bytes=64 * MIB) as firehose:
        gateway = behind(firehose)
        key, check = gateway.principal("team", usd="100"), capped(gateway, 64)
        for _ in range(readers):
            begin(gateway, key, call(stream=True))
        wait_until(lambda: len(firehose.blocked) == readers, "the gateway has stopped reading every stream")
        check()


@pytest.mark.parametrize(
    ("opening", "filler"),
    [(b'data: {"choices":[{"delta":{"content":"', b"x"), (b'data: {"usage":', b"["), (b"", b"data: 1234567890\n")],
    ids=["string", "nesting", "lines"],
)
def test_an_endless_event(behind, capped, opening, filler):
    with Firehose(opening, filler * 65_536, most_bytes=48 * MIB) as firehose:
        gateway = behind(firehose)
        key, check = gateway.principal("team", usd="100"), capped(gateway, 32)
        reply = gateway.call(key, call(stream=True))
        assert len(reply.body) >= 48 * MIB
        check()
        assert gateway.receipt(reply)["state"] == "estimated"


def test_idle_connections_keep_nothing_of_their_large_replies(gateway, provider, capped):
    key, check = gateway.principal("team", usd="100"), capped(gateway, 32)
    provider.behave(text="x" * MIB, output_tokens=10)
    with ExitStack() as connections:
        for _ in range(300):
            connection = connections.enter_context(closing(HTTPConnection(urlsplit(gateway.url).netloc)))
            connection.request("POST", call().path, json.dumps(call().body), {"authorization": f"Bearer {key}"})
            assert len(connection.getresponse().read()) > MIB
        check()


def test_slow_senders(new_gateway, begin, capped, file_limit):
    file_limit()
    gateway = new_gateway(settings=SMALL_CAPACITY).start()
    # The tenant's 32 MiB of bodies, and about 400 KiB for each connection.
    key, check = gateway.principal("team", usd="100"), capped(gateway, 240)
    request = call(prompt="x" * MIB)
    for _ in range(500):
        with suppress(ConnectionError):
            begin(gateway, key, request, only=MIB - 1)
    check()


@pytest.mark.parametrize("shape", ["one string", "many values"])
def test_many_of_the_largest_bodies_at_once(new_gateway, capped, shape):
    gateway = new_gateway(settings=SMALL_CAPACITY).start()
    # Each body is read and inspected, and then found too dear.
    keys, check = [gateway.principal(f"team-{n}", usd="0.000001") for n in range(4)], capped(gateway, 256)
    content = "x" * (8 * MIB - 1024) if shape == "one string" else [[1]] * 950_000
    body = json.dumps({"model": "text-embedding-3-small", "input": content}).encode().ljust(8 * MIB)
    replies = at_once(64, lambda n: gateway.call(keys[n % 4], Call("/v1/embeddings", body)))
    assert {reply.refusal for reply in replies} == {"share_used", "limit_spent"}
    check()


def test_ten_thousand_open_streams(file_limit, provider, new_gateway, begin, capped, figure):
    # Each takes two of the gateway's files.
    streams = min(10_000, (file_limit() - 100) // 2)
    resource.prlimit(provider.process.pid, resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE))
    file_limit(1024)
    gateway = new_gateway().start()
    file_limit()
    key, check = gateway.principal("team", usd="1000"), capped(gateway, 800)
    provider.behave(pause_after=1)
    for number in range(1, streams + 1):
        begin(gateway, key, call(stream=True))
        if number % 500 == 0 or number == streams:
            provider.wait_for_calls(number + 1)
    provider.behave()
    check()
    assert provider.statement["in_flight"] == streams
    figure(f"{streams} streams were open at once")
    provider.open_gate()
    assert gateway.spent("team") + gateway.spent("bystander") == provider.billed
