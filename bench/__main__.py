"""Measures Outlay beside nginx and other gateways. docs/performance.md has the method."""

import argparse
import importlib
import os
import pkgutil
import tempfile
from pathlib import Path

from bench import suites
from bench.cases import CONNECTIONS
from bench.rig import Rig, on_cores
from bench.suites.cpu import CASES
from bench.targets import peer
from harness import Simulator
from harness.programs import ROOT

SUITES = {
    module.name: importlib.import_module(f"{suites.__name__}.{module.name}")
    for module in pkgutil.iter_modules(suites.__path__)
}
USUAL = ["cpu", "latency", "refusals", "overspend"]


def named_peer(text: str) -> tuple[str, str]:
    name, separator, description = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError("write NAME=COMMAND or NAME=URL,KEY,PID")
    return name, description


def options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<12}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog=f"suites:\n{listing}\n\npeers:\n  {peer.__doc__}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", default=USUAL, metavar="SUITE", help=f"`all`, or some; by default {' '.join(USUAL)}")
    add("--peer", action="append", type=named_peer, default=[], metavar="NAME=HOW", help="another gateway to measure")
    add("--provider-port", type=int, default=0, help="where the provider listens, for a peer that runs already")
    add("--rounds", type=int, choices=range(1, 51), default=5, metavar="1-50", help="runs of each")
    add("--seconds", type=int, choices=range(1, 61), default=3, metavar="1-60", help="of each run")
    add("--case", action="append", choices=CASES, help="of the suite cpu; all by default")
    add("--receipts", type=int, default=10_000_000, help="that the suite reports stores")
    add("--agents", type=int, default=1000, help="among which those are spread")
    add("--store", type=Path, metavar="FOLDER", help="to keep them in; one that exists is used as it is")
    add("--rows", type=int, default=2_000_000, help="of the file that the suite reports replays")
    add("--many", type=int, default=1_000_000, help="tasks or children to store")
    add("--principals", type=int, default=10_000, help="of the suites admin and dashboard, ten a team")
    add("--recorded", type=Path, metavar="FILE", help="of real calls, for the suite recorded")
    add("--soak-seconds", type=int, default=600, help="of the suite memory")
    chosen = parser.parse_args()
    chosen.suites = list(SUITES) if chosen.suites == ["all"] else chosen.suites
    if unknown := set(chosen.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    return chosen


def main() -> None:
    chosen, cores = options(), sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SystemExit("The benchmark needs two cores.")
    peers = {name: peer(description) for name, description in chosen.peer}
    print(f"Median (least to most) of {chosen.rounds} runs of {chosen.seconds} s, on {CONNECTIONS} connections.")
    for name in chosen.suites:
        print(f"\n# {SUITES[name].__doc__}\n", flush=True)
        # Not under /tmp, which may be in memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder, on_cores({cores[0]}):
            provider = Simulator(chosen.provider_port)
            try:
                SUITES[name].run(Rig(Path(folder), provider, cores, peers, chosen))
            finally:
                provider.stop()


main()
