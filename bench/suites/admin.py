"""How long admin calls and commands take, with few principals and with many."""

from functools import partial

from bench.measure import seconds_of
from bench.rig import Rig, on_cores, print_row, spread
from bench.seeded import small_and_large
from harness import Gateway

AGENT = "acme/team-0/agent-0"
CALLS = (
    ("GET", f"principals/{AGENT}", None),
    ("PUT", f"principals/{AGENT}", {"limits": [{"usd": "5", "per": "day"}]}),
    ("POST", "keys", {"principal": AGENT}),
    *(("GET", route, None) for route in ("principals", "keys", "calls", "tasks", "events", "policies")),
)
COMMANDS = ("--version", f"principals show {AGENT}", "principals list", "usage", "calls list", "export", "exposure")


def call_admin(call: tuple[str, str, object], gateway: Gateway) -> float:
    return 1000 * seconds_of(lambda: gateway.admin(*call))


def run_command(command: str, gateway: Gateway) -> float:
    return 1000 * seconds_of(lambda: gateway.run(*command.split()))


def run(rig: Rig) -> None:
    measures = {f"{call[0]} {call[1]}": partial(call_admin, call) for call in CALLS}
    measures |= {f"outlay {command}": partial(run_command, command) for command in COMMANDS}
    with on_cores(set(rig.cores)), small_and_large(rig) as gateways:
        for title, measure in measures.items():
            figures = rig.interleave({gateway.url: partial(measure, gateway) for gateway in gateways})
            print_row(f"  {title}", *map(spread, figures.values()))
