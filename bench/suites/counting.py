"""CPU for a 100 KB call on a nearly spent budget, which has to be counted, and for the conversation's next turn."""

import sysconfig
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from bench.cases import encoded
from bench.measure import microseconds_each
from bench.rig import Rig, print_comparison
from bench.targets import Target, outlay
from harness import call

MESSAGES, MESSAGE_LENGTH = 25, 4000
# The quick bound of such a call is about $0.26.
BUDGET_USD = "0.20"


def unseen_texts() -> Iterator[str]:
    """The source of Python's own library, in pieces of which none comes twice."""
    library = Path(sysconfig.get_path("stdlib"))
    for file in sorted(library.rglob("*.py")):
        if not {"test", "site-packages"} & set(file.relative_to(library).parts):
            text = file.read_text(errors="replace")
            starts = range(0, len(text) - MESSAGE_LENGTH, MESSAGE_LENGTH)
            yield from (text[start : start + MESSAGE_LENGTH] for start in starts)


def turns(texts: list[str]) -> tuple[bytes, bytes]:
    messages = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]
    return encoded(call(limit=100, messages=messages[:-2])), encoded(call(limit=100, messages=messages))


def send_all(target: Target, bodies: tuple[bytes, ...]) -> int:
    with closing(HTTPConnection(urlsplit(target.url).netloc)) as connection:
        for body in bodies:
            connection.request("POST", call().path, body, {"authorization": f"Bearer {target.key}"})
            reply = connection.getresponse()
            assert (reply.read() and reply.status) == 200, reply.headers
    return len(bodies)


def run(rig: Rig) -> None:
    texts, size, shares = list(unseen_texts()), MESSAGES + 2, rig.options.rounds + 1
    conversations = [turns(texts[start : start + size]) for start in range(0, len(texts) - size, size)]
    # The provider bills next to nothing, so that the budget stays as it is.
    rig.provider.behave(instant=True, input_tokens=1, output_tokens=1)
    figures: dict[str, list[float]] = {"first turn": [], "next turn": []}
    with rig.started({"outlay": partial(outlay, usd=BUDGET_USD)}) as targets:
        target = targets["outlay"]
        for share in range(shares):
            for runs, bodies in zip(figures.values(), zip(*conversations[share::shares], strict=True), strict=True):
                runs.append(microseconds_each(target, partial(send_all, target, bodies)))
    # The first share loads the vocabulary.
    counted = {name: runs[1:] for name, runs in figures.items()}
    print_comparison(f"A 100 KB call that is counted, {len(conversations) // shares} to a run", counted)
