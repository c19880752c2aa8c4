"""The admin API, as a script or a dashboard uses it."""

import gzip
from decimal import Decimal

import pytest

from harness import at_once, call, send
from harness.gateway import ADMIN_TOKEN

DAILY = {"usd": "5", "per": "day"}


def pages(gateway, path):
    """Each page of a listing whose path has a query already."""
    found, after = [], ""
    while after is not None:
        page = gateway.admin("GET", path + after)
        found.append(page["items"])
        after = page["next"] and f"&after={page['next']}"
    return found


def paths(gateway, query):
    return [principal["path"] for page in pages(gateway, f"principals?{query}") for principal in page]


def test_every_route_of_the_api_needs_the_token(gateway, key):
    routes = gateway.admin("GET", "openapi.json")["paths"] | {"/admin/openapi.json": ["get"], "/other": ["get"]}
    wrong = [{}, *({"authorization": f"Bearer {token}"} for token in (key, ADMIN_TOKEN[:-1], ADMIN_TOKEN + "x"))]
    assert len(routes) > 15
    for path, methods in routes.items():
        for method in methods:
            statuses = {send(method.upper(), gateway.admin_url + path, None, headers).status for headers in wrong}
            assert statuses == {401}, (method, path)
    assert gateway.is_ready()


def test_the_openapi_document_is_whole(gateway):
    document = gateway.admin("GET", "openapi.json")

    def references(node):
        if isinstance(node, dict):
            return [*filter(None, [node.get("$ref")]), *references(list(node.values()))]
        return [found for item in node for found in references(item)] if isinstance(node, list) else []

    assert {name.rpartition("/")[2] for name in references(document)} <= set(document["components"]["schemas"])
    assert set(document["paths"]["/admin/principals/{path}"]) == {"get", "put", "patch", "delete"}


@pytest.mark.parametrize(
    ("method", "path", "body", "words"),
    [
        ("PUT", "principals/team", {"limit": []}, "unknown field `limit`"),
        ("PUT", "principals/team", {"limits": [DAILY, {"usd": 5, "per": "day"}]}, "limits[1].usd"),
        ("PUT", "principals/team", {"limits": [{"usd": "-1", "per": "day"}]}, "limits[0].usd"),
        ("PUT", "principals/team", {"limits": [{"tokens": 10**30, "per": "day"}]}, "limits[0].tokens"),
        ("PUT", "principals/team", {"each_child": {"limits": [DAILY | {"per": "daily"}]}}, "each_child.limits[0].per"),
        ("PUT", "principals/team", b'{"frozen": true, "frozen": false}', '"frozen" appears twice'),
        ("PUT", "principals/team", b'{"frozen": tru', "not valid JSON"),
        ("PUT", "principals/team", b"[]", "JSON object"),
        ("PUT", "principals/team", b"[" * 100_000, "recursion limit"),
        ("PUT", "principals/team?dry_run=true", {}, "unknown field `dry_run`"),
        ("PUT", "principals/team/a%20b", {}, "not a principal's name"),
        ("PUT", "principals/team/~minted", {}, "only callers"),
        ("PATCH", "principals/team", {"frozn": None}, "unknown field `frozn`"),
        ("PATCH", "principals/team", {"max_output_tokens": 0}, "max_output_tokens"),
        ("POST", "keys", {"principal": "team", "expires_at": "2020-01-01T00:00:00Z"}, "expires_at"),
        ("GET", "calls?state=open", None, "in the query string, state"),
        ("GET", "calls?limit=0", None, "1 to 1000"),
        ("GET", "calls/17", None, "call_"),
        ("GET", "usage?since=2027-02-01T00:00:00Z&until=2027-01-01T00:00:00Z", None, "since"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_says_where_and_changes_nothing(gateway, key, method, path, body, words):
    before = gateway.admin("GET", "events?kind=admin_change")
    reply = gateway.admin_reply(method, path, body)
    assert (reply.status, reply.json()["error"]["code"]) == (400, "invalid")
    assert words in reply.message
    assert gateway.admin("GET", "events?kind=admin_change") == before


def test_large_and_compressed_bodies_and_unknown_routes_are_refused(gateway):
    assert gateway.admin_reply("PUT", "principals/team", {"kind": "x" * 2**20}).status == 413
    headers = {"authorization": f"Bearer {ADMIN_TOKEN}", "content-encoding": "gzip"}
    assert send("PUT", f"{gateway.admin_url}/admin/principals/team", gzip.compress(b"{}"), headers).status == 415
    codes = [gateway.admin_reply("PUT", path, {}).json()["error"]["code"] for path in ("x", "usage", "principals/a/b")]
    assert codes == ["no_route", "wrong_method", "not_found"]
    assert gateway.admin_reply("PATCH", "principals/team", {}).status == 404


def test_the_default_cap_and_inherited_fields_say_where_they_come_from(gateway):
    defaults = {"limits": [DAILY], "max_output_tokens": 9}
    top = gateway.admin("PUT", "principals/org", {"limits": [DAILY | {"mode": "observe"}], "each_child": defaults})
    assert [(limit["usd"], limit["source"]) for limit in top["limits"]] == [("5", "own"), ("10", "default")]
    assert "default cap of $10 per day" in top["notes"][0]
    child = gateway.admin("PUT", "principals/org/bot", {"kind": "agent"})
    assert [(limit["usd"], limit["source"]) for limit in child["limits"]] == [("5", "each_child")]
    assert (child["kind"], child["inherited"]) == ("agent", {"max_output_tokens": 9})


def test_putting_back_what_was_read_changes_only_what_was_edited(gateway):
    gateway.principal("org", each_child={"limits": [DAILY], "max_output_tokens": 9}, max_in_flight=3)
    gateway.principal("org/bot")
    gateway.principal("org/bot/prod")
    before = gateway.admin("GET", "policies")
    for path in before["principals"]:
        gateway.admin("PUT", f"principals/{path}", gateway.admin("GET", f"principals/{path}"))
    assert gateway.admin("GET", "policies") == before

    edited = gateway.admin("GET", "principals/org/bot")
    edited["limits"][0]["usd"] = "2"
    gateway.admin("PUT", "principals/org/bot", edited)
    assert gateway.admin("GET", "policies")["principals"]["org/bot"] == {"limits": [DAILY | {"usd": "2"}]}


def test_a_patch_merges_and_null_unsets(gateway):
    gateway.principal("org", kind="team", max_output_tokens=9, each_child={"limits": [DAILY], "kind": "user"})
    gateway.admin("PATCH", "principals/org", {"kind": None, "each_child": {"kind": None, "max_in_flight": 2}})
    expected = {"max_output_tokens": 9, "each_child": {"limits": [DAILY], "max_in_flight": 2}}
    assert gateway.admin("GET", "policies")["principals"] == {"org": expected}


def test_patches_of_different_fields_at_once_all_take_effect(gateway):
    gateway.principal("org")
    fields = ["max_in_flight", "max_input_tokens", "max_output_tokens", "hosted_tool_uses", "max_wait_seconds"]
    at_once(len(fields), lambda index: gateway.admin("PATCH", "principals/org", {fields[index]: 7}))
    assert gateway.admin("GET", "policies")["principals"]["org"] == dict.fromkeys(fields, 7)


@pytest.mark.parametrize("written", ["GPT-4o", "gpt-4o-2024-08-06", "gpt-4o-20990101", "gpt-4o-2024-*"])
def test_a_limit_written_with_an_alias_or_a_date_applies(gateway, written):
    key = gateway.principal("team", limits=[{"usd": "0", "per": "total", "models": [written]}])
    assert {gateway.call(key, call(model=model)).status for model in ("gpt-4o", "gpt-4o-2024-08-06")} == {402}
    assert gateway.call(key, call("messages")).status == 200


def test_a_model_list_written_with_a_date_allows_that_model(gateway):
    key = gateway.principal("team", models=["gpt-4o-2024-08-06"])
    assert [gateway.call(key, call(dialect)).status for dialect in ("chat", "messages")] == [200, 402]


def test_a_limit_on_no_known_model_is_refused_but_may_outlive_its_model(new_gateway):
    rates = 'input_usd_per_mtok = "1"\noutput_usd_per_mtok = "1"\ncontext_tokens = 9000\nmax_output_tokens = 900'
    gateway = new_gateway(f'[models.house]\nupstream = "openai"\n{rates}').start()
    policy = {"limits": [DAILY | {"models": ["house"]}]}
    gateway.admin("PUT", "principals/team", policy)
    gateway.stop()
    gateway.config.write_text(gateway.config.read_text().replace("models.house", "models.other"))
    gateway.start()
    assert gateway.admin("PUT", "principals/team", policy | {"frozen": True})["frozen_by"] == "team"
    assert "limits[0].models: house matches no model" in gateway.admin_reply("PUT", "principals/new", policy).message


def test_the_tree_is_listed_parents_first_at_any_page_size(gateway):
    tree = ["a", "a/keys", "a/keys/moves", "a/z", "a-b", "b", "b/usage", "keys"]
    for path in sorted(tree, key=len):
        gateway.admin("PUT", f"principals/{path}", {})
    assert [paths(gateway, f"limit={size}") for size in (1, 3, 100)] == [tree] * 3
    assert paths(gateway, "depth=1&limit=1") == ["a", "a-b", "b", "keys"]
    assert paths(gateway, "under=a&limit=1") == ["a/keys", "a/keys/moves", "a/z"]
    assert [found["path"] for found in gateway.admin("GET", "principals?after=a/gone/x")["items"]] == tree[1:]


def test_a_moved_principal_keeps_its_keys_and_spend(gateway, provider):
    gateway.principal("old", usd="5")
    gateway.principal("new", usd="5")
    key = gateway.principal("old/bot", usd="1")
    first = gateway.receipt(gateway.call(key, call()))
    gateway.admin("POST", "moves", {"from": "old/bot", "to": "new/agent"})
    second = gateway.receipt(gateway.call(key, call()))
    assert [gateway.spent(path) for path in ("old", "new", "new/agent")] == [first.cost, second.cost, provider.billed]
    moves = [{"from": "new", "to": to} for to in ("old", "new/agent/inner", "missing/new")]
    assert [gateway.admin_reply("POST", "moves", move).status for move in moves] == [409, 400, 404]


def test_a_move_cannot_make_a_path_too_deep_to_name(gateway):
    gateway.principal("other")
    for depth in range(1, 65):
        gateway.admin("PUT", "principals/" + "/".join("a" * depth), {})
    assert "64 levels" in gateway.admin_reply("POST", "moves", {"from": "a", "to": "other/a"}).message


def test_deleting_children_takes_a_flag_and_keeps_their_receipts(gateway):
    gateway.principal("org")
    key = gateway.principal("org/bot")
    reply = gateway.call(key, call())
    assert gateway.admin_reply("DELETE", "principals/org").status == 409
    gateway.admin("DELETE", "principals/org?recursive=true")
    gateway.admin("PUT", "principals/org", {})
    assert (gateway.call(key, call()).status, paths(gateway, "")) == (401, ["org"])
    assert gateway.receipt(reply)["principal"] == "org/bot"
    assert {key["state"] for key in gateway.admin("GET", "keys")["items"]} == {"orphaned"}


def test_a_child_that_arrives_during_a_deletion_is_never_deleted_with_it(gateway):
    for number in range(60):
        parent = f"parent-{number}"
        gateway.admin("PUT", f"principals/{parent}", {})
        gateway.admin("PUT", f"principals/stray-{number}", {})
        make = ("PUT", f"principals/{parent}/child", {})
        move = ("POST", "moves", {"from": f"stray-{number}", "to": f"{parent}/child"})
        requests = [("DELETE", f"principals/{parent}"), move if number % 2 else make]
        deletion, arrival = at_once(2, lambda index, requests=requests: gateway.admin_reply(*requests[index]).status)
        assert (deletion, arrival) in [(200, 404), (409, 200)]


def test_calls_are_listed_newest_first_with_the_open_ones(gateway, provider, key):
    other = gateway.principal("other")
    chat, messages = (gateway.receipt(gateway.call(key, call(dialect))) for dialect in ("chat", "messages"))
    provider.behave(pause_after=1)
    with gateway.open(key, call(stream=True)) as stream:
        stream.next_event()
        held = stream.headers["outlay-call-id"]
        provider.behave()
        foreign = gateway.receipt(gateway.call(other, call()))

        def ids(query):
            return [found["id"] for page in pages(gateway, f"calls?limit=1&{query}") for found in page]

        assert ids("") == [foreign["id"], held, messages["id"], chat["id"]]
        assert ids("state=held") == [held]
        assert ids("principal=team&state=settled") == [messages["id"], chat["id"]]
        assert ids("principal=team&model=gpt-4o-2024-08-06") == [held, chat["id"]]
        assert ids(f"key={foreign['key']}") == [foreign["id"]]
        since, until = (ids(f"{edge}={messages['admitted_at']}") for edge in ("since", "until"))
        assert (since, until) == ([foreign["id"], held, messages["id"]], [chat["id"]])
        provider.open_gate()


def test_usage_adds_up_to_the_bill_by_child_and_by_model(gateway, provider):
    keys = [gateway.principal(path) for path in ("org", "org/a", "org/b")]
    calls = zip(keys, [call(), call(), call("messages", words=900)], strict=True)
    own, cheap, dear = (gateway.receipt(gateway.call(key, request)) for key, request in calls)

    def costs(query):
        usage = gateway.admin("GET", f"usage?{query}")
        groups = [(group["name"], Decimal(group["usd"])) for group in usage["groups"]]
        return groups, Decimal(usage["other"]["usd"]), Decimal(usage["total"]["usd"])

    assert costs("principal=org") == ([("org/b", dear.cost), ("org/a", cheap.cost)], own.cost, provider.billed)
    assert costs("by=model&limit=1") == ([(dear["model"], dear.cost)], own.cost + cheap.cost, provider.billed)
    assert costs("until=2020-01-01T00:00:00Z") == ([], 0, 0)
