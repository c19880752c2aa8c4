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


def run(rig: Rig) -> None:
    work = {f"{call[0]} {call[1]}": (Gateway.admin, call) for call in CALLS}
    commands = {f"outlay {command}": (Gateway.run, command.split()) for command in COMMANDS}
    with on_cores(set(rig.cores)), small_and_large(rig) as gateways:
        for title, (method, arguments) in (*work.items(), *commands.items()):
            measures = {gateway.url: partial(seconds_of, partial(method, gateway, *arguments)) for gateway in gateways}
            print_row(
                f"  {title}", *(spread([run * 1000 for run in runs]) for runs in rig.interleave(measures).values())
            )
