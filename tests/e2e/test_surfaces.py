"""Public surfaces, over HTTP. What takes days is tested in the core, with a virtual clock."""

import copy
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from harness import at_once, call, send, wait_until
from harness.visitors import CHEAP_MODEL, SITE, Visitor, open_surface

BEHIND_A_PROXY = 'trusted_proxies = ["127.0.0.1", "10.0.0.0/8"]'
PROVIDER_TABLE = '[identity_providers.staff]\naudience = "models"\nprincipal = "app"\n'


def coming_from(gateway, surface, addresses):
    return Visitor(gateway, surface, {"x-forwarded-for": addresses})


def last_batch(gateway):
    """The number of the last write to the store."""
    with closing(sqlite3.connect(next(gateway.folder.rglob("journal.*db")))) as journal:
        return journal.execute("SELECT max(sequence) FROM journal").fetchone()[0]


def test_a_visitor_is_held_to_strict_defaults(gateway, provider):
    visitor = Visitor(gateway, open_surface(gateway))
    reply = visitor.call(call(model=CHEAP_MODEL, limit=16_000))
    assert (reply.status, reply.headers["outlay-output-limit"]) == (200, "512")
    assert gateway.receipt(reply)["principal"].startswith("site/~visitor:")
    assert visitor.call(call(model=CHEAP_MODEL, words=4100)).refusal == "input_too_large"
    assert visitor.call(call(model=CHEAP_MODEL, words=300_000)).status == 413
    assert visitor.call(call("responses", model=CHEAP_MODEL, tools=[{"type": "web_search"}])).status == 400
    assert gateway.spent("site") == provider.billed > 0
    assert provider.call_count == 1


def test_a_surface_can_allow_a_dearer_model_but_not_a_call_with_many_choices(gateway):
    visitor = Visitor(gateway, open_surface(gateway, policy={"models": ["gpt-4o"]}))
    assert visitor.call(call(model="gpt-4o")).status == 200
    assert visitor.call(call(model="gpt-4o", n=20)).refusal == "call_too_expensive"


def test_a_visitor_only_calls_models(gateway):
    visitor = Visitor(gateway, open_surface(gateway))
    visitor.enter()
    paths = ["/outlay/tokens", "/outlay/tasks", "/outlay/estimate/v1/chat/completions", "/v1/messages/count_tokens"]
    assert {gateway.post(visitor.token, path, {}, visitor.headers).status for path in paths} == {403}
    assert gateway.call(visitor.secret, call(model=CHEAP_MODEL), visitor.headers).status == 401


def test_a_returning_visitor_keeps_its_spend_across_a_restart(gateway):
    one_call = {"each_child": {"limits": [{"requests": 1, "per": "total"}]}}
    visitor = Visitor(gateway, open_surface(gateway, policy=one_call))
    assert visitor.call().status == 200
    proof, secret = visitor.prove(), visitor.secret
    gateway.stop()
    gateway.start()
    assert visitor.enter(proof).json()["visitor"] == secret
    assert visitor.call().refusal == "limit_spent"


def test_a_burst_of_newcomers_takes_their_share_and_no_more(new_gateway, provider):
    gateway = new_gateway(BEHIND_A_PROXY).start()
    surface = open_surface(gateway, policy={"limits": [{"usd": "0.02", "per": "total"}]})
    provider.behave(output_tokens=None)
    visitors = [coming_from(gateway, surface, f"192.0.2.{n}") for n in range(40)]
    at_once(40, lambda n: visitors[n].call())
    assert gateway.spent("site") == provider.billed
    assert Decimal("0.004") < provider.billed <= Decimal("0.005")
    told = [
        (event["principal"], event["message"]) for event in gateway.admin("GET", "events?kind=limit_reached")["items"]
    ]
    assert [principal for principal, message in told if "the newcomers to site" in message] == ["site"]


def test_a_proof_buys_one_token_however_many_race_for_it(gateway):
    visitor = Visitor(gateway, open_surface(gateway))
    proof = visitor.prove()
    assert sorted(at_once(10, lambda _: visitor.post("tokens", proof).status)) == [201] + [402] * 9


def test_bad_input_is_refused_without_a_write(gateway, provider):
    surface, other = open_surface(gateway), open_surface(gateway, "other")
    visitor, foreigner = Visitor(gateway, surface), Visitor(gateway, surface, {"origin": "https://evil.example"})
    used = visitor.prove()
    visitor.enter(used)
    good, before = visitor.prove(), last_batch(gateway)
    easier, unsolved, unsigned = (copy.deepcopy(good) for _ in range(3))
    easier["challenge"]["parameters"]["data"]["work"] = 10**6
    unsolved["solution"]["derivedKey"] = good["challenge"]["parameters"]["keyPrefix"] + "0" * 32
    del unsigned["challenge"]["signature"]
    forged_token = visitor.token[:20] + visitor.token[20:][::-1]

    for proof in (used, easier, unsolved, unsigned, Visitor(gateway, other).prove()):
        assert visitor.post("tokens", proof).refusal == "proof_refused"
    assert visitor.post("tokens", b"{" * 100_000).status == 400
    assert Visitor(gateway, "surface_0000000000000001").post("challenges").status == 404
    assert gateway.call(forged_token, call(model=CHEAP_MODEL), visitor.headers).status == 401
    for header in ({"x-forwarded-for": "192.0.2.1"}, {"forwarded": "for=192.0.2.1"}):
        assert Visitor(gateway, surface, header).post("tokens", good).refusal == "untrusted_forwarding"
    foreign = [foreigner.post("challenges"), foreigner.post("tokens", good)]
    foreign += [gateway.call(visitor.token, call(model=CHEAP_MODEL), headers) for headers in (foreigner.headers, {})]
    foreign += [send("OPTIONS", gateway.url + call().path, None, foreigner.headers)]
    for reply in foreign:
        assert (reply.refusal, reply.headers.get("access-control-allow-origin")) == ("origin_not_allowed", None)

    assert (last_batch(gateway), provider.call_count) == (before, 0)
    assert visitor.enter(good).status == 201
    assert last_batch(gateway) > before


@pytest.mark.parametrize(
    ("first", "second", "is_one_network"),
    [
        ("192.0.2.1", "192.0.2.2", False),
        ("192.0.2.1", "198.51.100.7, 192.0.2.1", True),
        ("192.0.2.1", "not an address, 192.0.2.1:4711, 10.1.2.3", True),
        ("2001:db8::1", "[2001:db8::ffff:2]:443", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
    ],
)
def test_the_network_is_what_the_trusted_proxy_saw(new_gateway, first, second, is_one_network):
    gateway = new_gateway(BEHIND_A_PROXY).start()
    surface = open_surface(gateway, network_tokens_per_hour=1)
    assert coming_from(gateway, surface, first).enter().status == 201
    assert coming_from(gateway, surface, second).enter().status == (429 if is_one_network else 201)


def test_challenges_get_harder_as_visitors_pour_in(gateway):
    surface = open_surface(gateway, network_tokens_per_hour=1000)
    at_once(8, lambda _: [Visitor(gateway, surface).enter() for _ in range(26)])
    visitor = Visitor(gateway, surface)
    new, known = (visitor.post("challenges", {"returning": it}).json()["parameters"]["data"] for it in (False, True))
    assert new["work"] > known["work"] == 8


def test_freezing_or_closing_a_surface_stops_its_visitors(gateway):
    visitor = Visitor(gateway, open_surface(gateway))
    assert visitor.call().status == 200
    gateway.admin("PATCH", "principals/site", {"frozen": True})
    assert (visitor.call().refusal, visitor.post("challenges").refusal) == ("frozen", "frozen")
    gateway.admin("PUT", "principals/site", {})
    assert (visitor.call().status, visitor.post("challenges").status) == (401, 404)


def test_the_command_line_makes_a_surface_and_shows_its_id(gateway):
    shown = gateway.run("principals", "set", "demo", "20/day", f'surface={{"origins": ["{SITE}"]}}').stdout
    assert Visitor(gateway, re.search(r"surface_[0-9a-f]{16}", shown)[0]).post("challenges").status == 200


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('trusted_proxies = ["0.0.0.0/0"]', "lets any visitor choose its address"),
        ('trusted_proxies = ["proxy.example"]', "not an address"),
        ('browser_origins = ["*"]', "is not an origin"),
        (PROVIDER_TABLE + 'issuer = "http://login.example"', "not a secure URL"),
        (PROVIDER_TABLE + 'issuer = "https://login.example"\nalgorithms = ["HS256"]', "a published key"),
    ],
)
def test_an_unsafe_setting_is_explained(new_gateway, settings, words):
    gateway = new_gateway(settings)
    result = gateway.run("serve", "--check", "--config", gateway.config, check=False)
    assert (result.returncode != 0, words in result.stderr) == (True, True), result.stderr


def test_replicas_share_proofs_networks_and_the_newcomers_share(new_gateway, postgres, provider):
    settings = f'store = "{postgres.url(postgres.new_database())}"\n{BEHIND_A_PROXY}'
    replicas = [new_gateway(settings).start() for _ in range(2)]
    pool = {"limits": [{"usd": "0.02", "per": "total"}]}
    surface = open_surface(replicas[0], policy=pool, network_tokens_per_hour=1)
    wait_until(lambda: Visitor(replicas[1], surface).post("challenges").status == 200, "both know the surface")

    def visitor(n, network):
        return coming_from(replicas[n % 2], surface, f"192.0.2.{network}")

    proof = visitor(0, 0).prove()
    assert sorted(at_once(6, lambda n: visitor(n, 100 + n).enter(proof).status)) == [201] + [402] * 5
    assert sorted(at_once(6, lambda n: visitor(n, 200).enter().status)) == [201] + [429] * 5
    provider.behave(output_tokens=None)
    at_once(40, lambda n: visitor(n, n).call())
    assert replicas[1].spent("site") == provider.billed
    assert Decimal("0.004") < provider.billed <= Decimal("0.005")
