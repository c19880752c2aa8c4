"""What every suite runs on: a provider, a core for gateways alone, and a way to compare and print."""

import argparse
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from bench.targets import Starter, Target
from harness import Simulator

Figures = dict[str, list[float]]


@contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """Processes that start in here stay on those cores, and see no other."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@dataclass
class Rig:
    folder: Path
    provider: Simulator
    cores: list[int]
    peers: dict[str, Starter]
    options: argparse.Namespace
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def new_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    @contextmanager
    def started(self, starters: Mapping[str, Starter]) -> Iterator[dict[str, Target]]:
        """The gateways share one core, and only one is under load at a time. All else is on another."""
        with ExitStack() as running:
            with on_cores({self.cores[-1]}):
                start = running.enter_context
                targets = {
                    name: start(starter(self.new_folder(), self.provider.url)) for name, starter in starters.items()
                }
            yield targets

    def interleave(self, measures: Mapping[str, Callable[[], float]]) -> Figures:
        """They take turns, in an order that flips each round, so that the machine's drift falls on all alike."""
        for measure in measures.values():
            measure()  # A warm-up, which is not counted.
        figures: Figures = {name: [] for name in measures}
        for number in range(self.options.rounds):
            for name in reversed(list(measures)) if number % 2 else measures:
                figures[name].append(measures[name]())
        return figures

    def compare(self, targets: Mapping[str, Target], measure: Callable[[Target], float]) -> Figures:
        return self.interleave({name: partial(measure, target) for name, target in targets.items()})


def spread(figures: list[float], digits: int = 1) -> str:
    return f"{median(figures):,.{digits}f} ({min(figures):,.{digits}f} to {max(figures):,.{digits}f})"


def print_row(title: str, *cells: str) -> None:
    print(f"{title:<43} " + "".join(f"{cell:<33} " for cell in cells).rstrip(), flush=True)


def print_comparison(title: str, figures: Figures, unit: str = "µs") -> None:
    """Each is also shown as a multiple of the first, round by round."""
    print(title)
    (baseline, base_runs), *_ = figures.items()
    for name, runs in figures.items():
        ratios = [run / base for run, base in zip(runs, base_runs, strict=True)]
        print_row(
            f"  {name}", f"{spread(runs)} {unit}", "" if name == baseline else f"{spread(ratios, 2)} x {baseline}"
        )
