"""The provider's bill divided by the cap, after 200 calls at once that take a second each."""

from collections import Counter
from decimal import Decimal
from functools import partial

from bench.rig import Rig, print_row
from bench.targets import Starter, Target, is_url, outlay
from harness import at_once, call, send, wait_until

CALLS = 200
# What ten calls with 1,000 output tokens cost.
TEN_CALLS_USD = "0.101"
CASES: dict[str, tuple[str, dict[str, object]]] = {
    "Burst": (TEN_CALLS_USD, {}),
    "Eight choices a call": (TEN_CALLS_USD, {"n": 8}),
    "No output limit, 16,384 tokens made": (TEN_CALLS_USD, {"limit": None}),
    "No output limit, 128,000 made, $2 cap": ("2", {"limit": None, "model": "gpt-6.2-sol"}),
}


def run(rig: Rig) -> None:
    # The cap of a gateway that runs already cannot be set.
    described = dict(rig.options.peer)
    starters = {"outlay": outlay} | {name: start for name, start in rig.peers.items() if not is_url(described[name])}
    print_row("", *starters)
    for title, (usd, fields) in CASES.items():
        print_row(title, *(overspend(rig, starter, usd, fields) for starter in starters.values()))
    print_row("Spend 0.9, kill -9, restart, repeat", *(across_a_crash(rig, starter) for starter in starters.values()))


def send_one(target: Target, fields: dict[str, object]) -> int:
    request = call(**fields)  # type: ignore[arg-type]
    return send("POST", target.url + request.path, request.body, {"authorization": f"Bearer {target.key}"}).status


def describe(billed: Decimal, usd: str, statuses: list[int]) -> str:
    """With the replies, since a gateway that fails every call overspends nothing either."""
    replies = ", ".join(f"{count} x {status}" for status, count in sorted(Counter(statuses).items()))
    return f"{billed / Decimal(usd):.2f} ({replies})"


def overspend(rig: Rig, starter: Starter, usd: str, fields: dict[str, object]) -> str:
    rig.provider.behave(output_tokens=None, delay_ms=1000, text="ok")
    with rig.started({"capped": partial(starter, usd=usd)}) as targets:
        before = rig.provider.billed
        statuses = at_once(CALLS, lambda _: send_one(targets["capped"], fields))
        wait_until(lambda: rig.provider.statement["in_flight"] == 0, "the provider is idle")
        return describe(rig.provider.billed - before, usd, statuses)


def across_a_crash(rig: Rig, starter: Starter) -> str:
    rig.provider.behave(output_tokens=None, text="ok")
    with rig.started({"capped": partial(starter, usd=TEN_CALLS_USD)}) as targets:
        before, target, statuses = rig.provider.billed, targets["capped"], []
        for number in range(18):
            if number == 9 and target.crash:
                target = target.crash()
            statuses.append(send_one(target, {}))
        return describe(rig.provider.billed - before, TEN_CALLS_USD, statuses)
