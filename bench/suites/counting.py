"""CPU for a 100 KB call on a nearly spent budget, which has to be counted, and for the conversation's next turn."""

import random
import string
import sysconfig
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from bench.cases import encoded
from bench.measure import microseconds_each
from bench.rig import Figures, Rig, print_comparison
from bench.targets import Target, outlay
from harness import at_once, call

MESSAGES, MESSAGE_LENGTH = 25, 4000
QUICK_BOUND_USD = 0.25
BUDGET_USD = "1.25"


def unseen_texts() -> Iterator[str]:
    """The source of Python's own library, in pieces of which none comes twice."""
    library = Path(sysconfig.get_path("stdlib"))
    for file in sorted(library.rglob("*.py")):
        if not {"test", "site-packages"} & set(file.relative_to(library).parts):
            text = file.read_text(errors="replace")
            starts = range(0, len(text) - MESSAGE_LENGTH, MESSAGE_LENGTH)
            yield from (text[start : start + MESSAGE_LENGTH] for start in starts)


def random_texts() -> list[str]:
    """The worst case: words of which hardly any comes twice."""
    choose = random.Random(1)
    return ["".join(choose.choices(string.ascii_lowercase + "    ", k=MESSAGE_LENGTH)) for _ in range(1000)]


def conversations_of(texts: list[str]) -> list[tuple[bytes, bytes]]:
    size = MESSAGES + 2
    return [turns(texts[start : start + size]) for start in range(0, len(texts) - size, size)]


def turns(texts: list[str]) -> tuple[bytes, bytes]:
    messages = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]
    return encoded(call(limit=100, messages=messages[:-2])), encoded(call(limit=100, messages=messages))


def send_each(target: Target, bodies: tuple[bytes, ...]) -> None:
    with closing(HTTPConnection(urlsplit(target.url).netloc)) as connection:
        for body in bodies:
            connection.request("POST", call().path, body, {"authorization": f"Bearer {target.key}"})
            reply = connection.getresponse()
            reply.read()
            assert reply.status == 200, reply.headers
            assert float(reply.headers["outlay-held-usd"]) < QUICK_BOUND_USD * 0.8, "the call was not counted"


def send_all(target: Target, bodies: tuple[bytes, ...], connections: int) -> int:
    at_once(connections, lambda number: send_each(target, bodies[number::connections]))
    return len(bodies)


def run(rig: Rig) -> None:
    # The provider bills next to nothing, so that the budget stays as it is.
    rig.provider.behave(instant=True, input_tokens=1, output_tokens=1)
    source, noise = conversations_of(list(unseen_texts())), conversations_of(random_texts())
    for title, conversations, connections in (("source", source, 8), ("source", source, 1), ("random", noise, 8)):
        figures: Figures = {"first turn": [], "next turn": []}
        for _ in range(rig.options.rounds):
            # A new gateway has seen none of the words.
            with rig.started({"outlay": partial(outlay, usd=BUDGET_USD)}) as targets:
                target = targets["outlay"]
                send_each(target, turns(["the " * (MESSAGE_LENGTH // 4)] * (MESSAGES + 2)))  # Loads the vocabulary.
                target.wait_until_idle()
                for runs, bodies in zip(figures.values(), zip(*conversations, strict=True), strict=True):
                    runs.append(microseconds_each(target, partial(send_all, target, bodies, connections)))
        print_comparison(f"{len(conversations)} conversations of {title} text, {connections} at a time", figures)
