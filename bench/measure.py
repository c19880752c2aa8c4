"""One bounded run of load, and what it cost the gateway."""

import json
import math
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os import sysconf
from pathlib import Path

from bench.cases import Case, encoded
from bench.targets import Target
from harness import Simulator, wait_until

# Longer than Outlay puts off any work on a call.
PAUSE_SECONDS = 0.6
MOST_PAUSES = 100


@dataclass(frozen=True)
class Load:
    answered: int
    refused: int
    failed: int
    median_us: int
    p99_us: int


def family(pid: int | None) -> dict[int, list[str]]:
    """A process and its descendants, each with the fields of its status after its name."""
    if pid is None:
        raise SystemExit("A gateway's CPU and memory can be measured only if its process id is given.")
    statuses = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # The process has ended since the listing.
            statuses[int(file.parent.name)] = file.read_text().rpartition(")")[2].split()
    members = [pid]
    for member in members:
        members += [child for child, status in statuses.items() if int(status[1]) == member]
    return {member: statuses[member] for member in members}


def processor_seconds(pid: int | None) -> float:
    """User and system time of a process and its descendants, over all their threads, ended ones too."""
    members = family(pid)
    reaped = sum(int(ticks) for status in members.values() for ticks in status[13:15]) / sysconf("SC_CLK_TCK")
    # Linux's id for the CPU clock of a process, which counts nanoseconds where its status counts hundredths.
    return reaped + sum(time.clock_gettime(~member << 3 | 2) for member in members)


def memory_mib(pid: int | None, kind: str = "VmRSS") -> float:
    """`RssAnon` leaves out the pages of files, which the system takes back when it needs them."""
    statuses = "".join(Path(f"/proc/{member}/status").read_text() for member in family(pid))
    return sum(map(int, re.findall(rf"{kind}:\s+(\d+) kB", statuses))) / 1024


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def wait_until_still(target: Target) -> None:
    """So that the work which calls leave behind counts as their gateway's, and does not fall on the next."""
    target.wait_until_idle()
    for _ in range(MOST_PAUSES if target.pid else 0):
        before = processor_seconds(target.pid)
        time.sleep(PAUSE_SECONDS)
        if processor_seconds(target.pid) - before < PAUSE_SECONDS / 20:
            return


def microseconds_each(target: Target, work: Callable[[], int]) -> float:
    """The CPU that the gateway takes for each of the things that `work` does and counts."""
    before = processor_seconds(target.pid)
    count = work()
    wait_until_still(target)
    return (processor_seconds(target.pid) - before) * 1e6 / count


def microseconds_a_call(target: Target, provider: Simulator, case: Case, seconds: int) -> float:
    def calls() -> int:
        before = provider.call_count
        send_load(target, case, seconds)
        wait_until(lambda: provider.statement["in_flight"] == 0, "the provider is idle")
        return provider.call_count - before

    provider.behave(instant=True, **case.behaviour)
    return microseconds_each(target, calls)


def send_load(
    target: Target, case: Case, seconds: int, connections: int | None = None, pause_ms: int = 0, refused: bool = False
) -> Load:
    """Each connection pauses for up to twice `pause_ms` between calls. With `refused`, no call may succeed."""
    duration = seconds + case.tail_seconds
    command = ["wrk", "--threads=1", f"--connections={connections or case.connections}", f"--duration={duration}s"]
    command += ["--timeout=60s", f"--script={Path(__file__).with_name('load.lua')}"]
    for header in (f"authorization: Bearer {target.key}", "content-type: application/json", *case.headers):
        command += ["--header", header]
    deadline = math.ceil(time.time()) + seconds if case.tail_seconds else 0
    with tempfile.NamedTemporaryFile() as file:
        lines = (f"{request.path} ".encode() + encoded(request) for request in (case.call, *case.others))
        Path(file.name).write_bytes(b"\n".join(lines))
        command += [target.url, "--", file.name, str(deadline), str(pause_ms), str(int(case.varies))]
        report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    load = Load(**json.loads(report.splitlines()[-1]))
    if load.failed or not load.answered or load.refused != (load.answered if refused else 0):
        raise SystemExit(f"Calls went wrong, so there is no figure for: {case.title}\n{report}")
    return load
