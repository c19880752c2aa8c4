"""Reports over a long history, and what they do to the calls that are admitted meanwhile."""

import json
import os
import random
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from bench.cases import SMALL
from bench.measure import seconds_of, send_load
from bench.rig import Rig, on_cores, print_row, spread
from bench.targets import Target
from harness import Gateway, call
from harness.history import seed_history
from harness.programs import binary

DAYS = 28
# Each is a number of days to look back, and the rest of a query string. KEY and TASK are the dearest.
USAGE_QUERIES = (
    (1, "by=child"),
    (DAYS, "by=model"),
    (DAYS, "by=principal"),
    (DAYS, "by=principal&limit=1000"),
    (DAYS, "by=key&model=gpt-4o"),
    (DAYS, "by=task"),
    (DAYS, "by=task&principal=acme"),
    (1, "by=upstream&interval=minute"),
    (1, "by=principal&interval=minute"),
    (1, "by=key&model=gpt-4o&interval=minute"),
    (DAYS, "by=principal&interval=day"),
    (DAYS, "by=model&interval=hour"),
    (DAYS, "by=upstream&interval=hour"),
    (DAYS, "by=task_type&interval=hour"),
    (DAYS, "by=partner&interval=hour"),
    (DAYS, "by=principal&interval=hour"),
    (DAYS, "by=key&interval=hour"),
    (DAYS, "by=key&interval=hour&limit=74"),
    (DAYS, "by=key&upstream=openai&interval=hour"),
    (DAYS, "by=principal&key=KEY&interval=hour"),
    (DAYS, "by=model&task=TASK&interval=hour"),
    (DAYS, "principal=acme&interval=hour"),
    (DAYS, "principal=acme&upstream=openai&interval=hour"),
    (DAYS, "principal=acme/team-0&by=upstream&interval=hour"),
)
POLICY = """[principals.acme]
limits = [{ usd = "100000", per = "day" }]
each_child.limits = [{ usd = "10000", per = "hour" }]
"""


def run(rig: Rig) -> None:
    options = rig.options
    store = (options.store or rig.new_folder()).resolve()
    gateway = Gateway(rig.new_folder(), rig.provider.url, f'store = "{store}"')
    with on_cores(set(rig.cores)):
        time_replay_of_file(rig, gateway)
        if not store.exists():
            print(f"Storing {options.receipts:,} receipts of {options.agents:,} agents over {DAYS} days", flush=True)
            seed_history(store, options.receipts, options.agents, DAYS)
        try:
            gateway.start()
            drop_from_cache(store)
            print_row("recommend, from the disk", f"{seconds_of(lambda: outlay(gateway, 'recommend')):.2f} s")
            time_reports(rig, gateway, time_usage(rig, gateway))
            time_restarts(rig, gateway, store)
        finally:
            gateway.kill()


def drop_from_cache(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def outlay(gateway: Gateway, *arguments: str | Path) -> Any:
    """Unlike `Gateway.run`, it waits for as long as the command takes."""
    command, environment = [binary("outlay"), *arguments, "--json"], {"OUTLAY_ADMIN_URL": gateway.admin_url}
    done = subprocess.run(command, env=gateway.environment | environment, capture_output=True, check=True)
    return json.loads(done.stdout)


def millions_a_second(gateway: Gateway, *arguments: str | Path) -> float:
    start = time.perf_counter()
    calls: int = outlay(gateway, "replay", *arguments)["calls"]
    return calls / (time.perf_counter() - start) / 1e6


def write_calls(file: Path, rows: int, agents: int) -> None:
    """A hundred calls a second."""
    choose, start = random.Random(1), time.time() - rows
    with file.open("w") as lines:
        lines.write("time,principal,usd\n")
        for number in range(rows):
            agent, moment = choose.randrange(agents), datetime.fromtimestamp(start + number / 100, UTC).isoformat()
            lines.write(f"{moment},acme/team-{agent // 10}/agent-{agent},{choose.lognormvariate(-6, 1):.6f}\n")


def time_replay_of_file(rig: Rig, gateway: Gateway) -> None:
    file, policy = gateway.folder / "calls.csv", gateway.folder / "policy.toml"
    write_calls(file, rig.options.rows, rig.options.agents)
    policy.write_text(POLICY)
    replay = partial(millions_a_second, gateway, file)
    measures = {"replay of a file": replay, "  with a policy": partial(replay, "--policy", policy)}
    for title, figures in rig.interleave(measures).items():
        print_row(title, f"{spread(figures, 2)} million rows a second")


def time_usage(rig: Rig, gateway: Gateway) -> list[str]:
    """Returns the routes."""

    def route_of(days: int, query: str) -> str:
        return f"usage?{query}&since={datetime.fromtimestamp(time.time() - days * 86_400, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def milliseconds_of(route: str) -> float:
        start = time.perf_counter()
        assert gateway.admin_reply("GET", route).status == 200, route
        return (time.perf_counter() - start) * 1000

    key, task = (
        gateway.admin("GET", route_of(DAYS, f"by={by}&limit=1"))["groups"][0]["name"] for by in ("key", "task")
    )
    routes = {
        f"{days}d {query}": route_of(days, query.replace("KEY", key).replace("TASK", task))
        for days, query in USAGE_QUERIES
    }
    print("Usage")
    measures = {title: partial(milliseconds_of, route) for title, route in routes.items()}
    for title, figures in rig.interleave(measures).items():
        print_row(f"  {title:<54}", f"{spread(figures)} ms")
    return list(routes.values())


def time_reports(rig: Rig, gateway: Gateway, usage_routes: list[str]) -> None:
    key, replay = gateway.principal("probe", usd="1000000"), ("--since", f"{DAYS * 2}d")
    print("Alone")
    alone = {name: partial(seconds_of, partial(outlay, gateway, name)) for name in ("recommend", "exposure")}
    for title, figures in rig.interleave(alone).items():
        print_row(f"  {title}", f"{spread(figures, 2)} s")
    print_row("  replay of the store, once", f"{millions_a_second(gateway, *replay):.2f} million receipts a second")

    print("Beside calls that are sent one after another, once")
    reports: dict[str, Callable[[], object]] = {
        "no report": partial(time.sleep, rig.options.seconds),
        "all usage queries": lambda: [gateway.admin("GET", route) for route in usage_routes],
        "recommend": partial(outlay, gateway, "recommend"),
        "replay of the store": partial(outlay, gateway, "replay", *replay),
    }
    for title, report in reports.items():
        latencies: list[float] = []
        with ThreadPoolExecutor(1) as pool:
            seconds = pool.submit(seconds_of, report)
            while not seconds.done() or len(latencies) < 2:
                start = time.perf_counter()
                assert gateway.call(key, call()).status == 200
                latencies.append((time.perf_counter() - start) * 1000)
        p99 = quantiles(latencies, n=100, method="inclusive")[-1]
        print_row(
            f"  {title}", f"{seconds.result():.2f} s", f"calls: median {median(latencies):.2f} ms, p99 {p99:.2f} ms"
        )


def time_restarts(rig: Rig, gateway: Gateway, store: Path) -> None:
    key = gateway.principal("early", usd="1000000")

    def stop_and_forget() -> None:
        gateway.stop()
        drop_from_cache(store)

    def kill_under_load() -> None:
        with ThreadPoolExecutor(1) as pool:
            # Its calls fail, and so it gives no figure.
            pool.submit(send_load, Target(gateway.url, key), SMALL, 2)
            time.sleep(1)
            gateway.kill()

    def milliseconds_after(stop: Callable[[], object]) -> float:
        stop()
        start = time.perf_counter()
        assert gateway.start().call(key, call()).status == 200
        return (time.perf_counter() - start) * 1000

    print("From a start to the answer to the first call")
    rig.provider.behave(instant=True)
    stops: dict[str, Callable[[], object]] = {
        "after a stop": gateway.stop,
        "from the disk": stop_and_forget,
        "after kill -9 at full load": kill_under_load,
    }
    for title, figures in rig.interleave(
        {title: partial(milliseconds_after, stop) for title, stop in stops.items()}
    ).items():
        print_row(f"  {title}", f"{spread(figures, 0)} ms")
