"""CPU per call in every wire format, and with every kind of credential."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from bench.cases import EVENTS, Case
from bench.measure import microseconds_a_call
from bench.rig import Rig, print_comparison
from bench.targets import AMPLE_USD, CHAIN, nginx, outlay
from harness import DIALECTS, call


def run(rig: Rig) -> None:
    measure = partial(microseconds_a_call, provider=rig.provider, seconds=rig.options.seconds)
    cases = [Case(dialect, call(dialect)) for dialect in (*DIALECTS, "embeddings")]
    cases += [Case(f"{dialect}, 200 events at once", call(dialect, stream=True), EVENTS) for dialect in DIALECTS]
    with (
        identity_provider(rig.new_folder()) as (settings, signed),
        rig.started({"nginx": nginx, "outlay": partial(outlay, settings=settings)}) as targets,
    ):
        for case in cases:
            print_comparison(case.title, rig.compare(targets, partial(measure, case=case)))

        keyed = targets["outlay"]
        assert keyed.outlay
        widest = {"usd": AMPLE_USD, "steps": 10**12, "tokens": 10**15}
        tokens = {
            "key": keyed.key,
            "task's token": keyed.outlay.post(keyed.key, "/outlay/tasks", widest).json()["token"],
            "user's token": keyed.outlay.post(keyed.key, "/outlay/tokens", {"user": "u"}).json()["token"],
            "JWT, verified before": signed,
        }
        varied = Case("A 200-byte call, by credential", call(prompt="NUMBER____" + " cat" * 24), varies=True)
        callers = {name: replace(keyed, key=token) for name, token in tokens.items()}
        print_comparison(varied.title, rig.compare(callers, partial(measure, case=varied)))


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def identity_provider(folder: Path) -> Iterator[tuple[str, str]]:
    """Publishes a key. Yields the gateway's settings for it, and a token that it signed."""
    key = rsa.generate_private_key(public_exponent=65_537, key_size=2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1", "alg": "RS256"}
    folder.mkdir()
    (folder / "keys").write_text(json.dumps({"keys": [public]}))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        issuer = f"http://127.0.0.1:{server.server_port}"
        table = {"issuer": issuer, "audience": "bench", "principal": CHAIN[-1], "jwks_url": f"{issuer}/keys"}
        settings = "\n".join(["[identity_providers.bench]", *(f'{name} = "{value}"' for name, value in table.items())])
        claims = {"iss": issuer, "aud": "bench", "sub": "someone", "exp": int(time.time()) + 7200}
        yield settings, jwt.encode(claims, key, "RS256", {"kid": "1"})
        server.shutdown()
