"""CPU per call on the bodies of real clients, from the file that --recorded names."""

import gzip
import json
from collections import defaultdict
from functools import partial
from statistics import mean

from bench.cases import Case, encoded
from bench.measure import microseconds_a_call
from bench.rig import Rig, print_comparison
from bench.targets import nginx, outlay
from harness import Call


def run(rig: Rig) -> None:
    if not rig.options.recorded:
        print("No file was named. It is gzipped JSON Lines, each with a `path` and a `request`.")
        return
    with gzip.open(rig.options.recorded) as lines:
        calls = [Call(row["path"], row["request"]) for row in map(json.loads, lines)]
    # The provider cannot tell what these bodies hold, and must not bill more than that.
    behaviour: dict[str, object] = {"input_tokens": 1, "output_tokens": 1}
    rig.provider.behave(instant=True, **behaviour)
    with rig.started({"nginx": nginx, "outlay": outlay}) as targets:
        gateway, key, by_route = targets["outlay"].outlay, targets["outlay"].key, defaultdict(list)
        assert gateway
        for request in (request for request in calls if gateway.call(key, request).status == 200):
            by_route[request.path.partition("/models/")[0].partition("?")[0]].append(request)
        for route, admitted in sorted(by_route.items()):
            size = mean(len(encoded(request)) for request in admitted)
            title = f"{route}: the {len(admitted)} calls that get an answer, of {size:,.0f} bytes on average"
            case = Case(title, admitted[0], behaviour, others=tuple(admitted[1:]))
            measure = partial(microseconds_a_call, provider=rig.provider, case=case, seconds=rig.options.seconds)
            print_comparison(title, rig.compare(targets, measure))
