"""Gateways with a past, of few agents and of many."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench.rig import Rig, print_row
from harness import Gateway
from harness.history import seed_history

FEW = 10
RECEIPTS = 200_000
DAYS = 8


@contextmanager
def small_and_large(rig: Rig) -> Iterator[list[Gateway]]:
    """It prints the heading of a table with a column for each."""
    sizes, gateways = (FEW, rig.options.principals), []
    with ExitStack() as running:
        for agents in sizes:
            store = rig.new_folder()
            seed_history(store, RECEIPTS, agents, DAYS)
            gateways.append(Gateway(rig.new_folder(), rig.provider.url, f'store = "{store}"'))
            running.callback(gateways[-1].kill)
            gateways[-1].start()
        print_row(f"In ms, with {RECEIPTS:,} receipts over {DAYS} days", *(f"{agents:,} agents" for agents in sizes))
        yield gateways
