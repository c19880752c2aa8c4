"""The latency that a gateway adds: the median on one connection, and the p99 at a steady rate."""

import os
import time
from functools import partial
from statistics import median

from bench.cases import CONNECTIONS, SMALL
from bench.measure import send_load, wait_until_still
from bench.rig import Figures, Rig, print_row, spread
from bench.targets import Target, direct, nginx, outlay

# With the time of a call itself, this makes the connections send a little over 5,000 calls a second.
PAUSE_MS = CONNECTIONS * 1000 // 5000 - 1


def run(rig: Rig) -> None:
    seconds, rates = rig.options.seconds, []
    rig.provider.behave(instant=True)

    def median_of(target: Target) -> float:
        load = send_load(target, SMALL, seconds, 1)
        wait_until_still(target)
        return load.median_us

    def steady_p99(target: Target) -> float:
        load = send_load(target, SMALL, seconds, pause_ms=PAUSE_MS)
        wait_until_still(target)
        rates.append(load.answered / seconds)
        return load.p99_us

    with rig.started({"direct": direct, "nginx": nginx, "outlay": outlay, **rig.peers}) as targets:
        medians = {name: partial(median_of, target) for name, target in targets.items()}
        figures = rig.interleave({**medians, "sync": partial(sync_microseconds, rig)})
        syncs = figures.pop("sync")
        print_added("Added median, one connection", figures)
        print_row("  one sync of this disk", f"{spread(syncs, 0)} µs")
        figures = rig.compare({name: targets[name] for name in ("direct", "nginx", "outlay")}, steady_p99)
        print_added(f"Added p99, at {min(rates):,.0f} to {max(rates):,.0f} calls a second", figures)


def print_added(title: str, figures: Figures) -> None:
    print(title)
    alone = figures.pop("direct")
    for name, runs in figures.items():
        print_row(f"  {name}", f"{spread([run - base for run, base in zip(runs, alone, strict=True)], 0)} µs")


def sync_microseconds(rig: Rig) -> float:
    """A page written over an old one and synced, which is the least that a durable hold can take."""
    times = []
    with rig.new_folder().open("wb", buffering=0) as file:
        for _ in range(500):
            page, start = os.urandom(4096), time.perf_counter()
            os.pwrite(file.fileno(), page, 0)
            os.fdatasync(file.fileno())
            times.append((time.perf_counter() - start) * 1e6)
    return median(times)
