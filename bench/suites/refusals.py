"""CPU per refusal, beside a call that nginx proxies."""

from dataclasses import replace
from functools import partial

from bench.cases import AGENT, SMALL, Case
from bench.measure import microseconds_a_call, microseconds_each, send_load
from bench.rig import Rig, print_comparison
from bench.targets import CHAIN, Target, nginx, outlay


def run(rig: Rig) -> None:
    seconds = rig.options.seconds

    def a_refusal(target: Target, case: Case, code: str) -> float:
        assert target.outlay
        assert target.outlay.call(target.key, case.call).refusal == code
        return microseconds_each(target, lambda: send_load(target, case, seconds, refused=True).answered)

    with rig.started({"nginx": nginx, "spent": partial(outlay, usd="0.000001")}) as targets:
        spent = targets["spent"]
        assert spent.outlay
        revoked = spent.outlay.admin("POST", "keys", {"principal": CHAIN[-1]})
        spent.outlay.admin("DELETE", f"keys/{revoked['id']}")
        # Well formed, so that it takes a check of its tag to tell.
        forged = spent.key[:-8] + spent.key[:-9:-1]
        for case in (SMALL, AGENT):
            measures = {
                "nginx's call": partial(microseconds_a_call, targets["nginx"], rig.provider, case, seconds),
                "spent key": partial(a_refusal, spent, case, "limit_spent"),
                "unknown key": partial(a_refusal, replace(spent, key=forged), case, "invalid_key"),
                "revoked key": partial(a_refusal, replace(spent, key=revoked["key"]), case, "invalid_key"),
            }
            print_comparison(f"Refusing a {case.title}", rig.interleave(measures))
