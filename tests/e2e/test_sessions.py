"""The read-only token, browsers' sessions, and the routes that the dashboard is drawn from."""

import base64
import hmac
import re
import time
from decimal import Decimal

import pytest

from harness import call, send, wait_until
from harness.gateway import ADMIN_TOKEN
from harness.history import seed_history


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def sign_in(gateway, token=ADMIN_TOKEN):
    """The headers that a browser sends from then on."""
    reply = send("POST", f"{gateway.admin_url}/admin/session", None, bearer(token))
    assert reply.status == 200, reply.text
    return {"cookie": reply.headers["set-cookie"].split(";")[0], "outlay-csrf": reply.json()["csrf_token"]}


def status(gateway, headers, method="GET", route="principals"):
    return send(method, f"{gateway.admin_url}/admin/{route}", None if method == "GET" else {}, headers).status


@pytest.fixture
def read_only_token(gateway):
    return gateway.run("dashboard", "--read-only-token").stdout.strip()


@pytest.mark.parametrize("as_browser", [False, True])
def test_the_read_only_token_reads_and_changes_nothing(gateway, key, read_only_token, as_browser):
    headers = sign_in(gateway, read_only_token) if as_browser else bearer(read_only_token)
    routes = gateway.admin("GET", "openapi.json")["paths"]
    del routes["/admin/session"]
    changes = [(method.upper(), path) for path, methods in routes.items() for method in methods if method != "get"]
    assert len(changes) > 15
    for method, path in changes:
        assert send(method, gateway.admin_url + path, {}, headers).status == 403, (method, path)
    assert {status(gateway, headers, route=route) for route in ("principals/team", "usage", "calls")} == {200}
    assert gateway.call(read_only_token, call()).status == 401


def test_the_cookie_counts_only_with_its_own_csrf_token(gateway, read_only_token):
    admin, reader = sign_in(gateway), sign_in(gateway, read_only_token)
    halves = [{name: value} for name, value in admin.items()]
    for headers in (*halves, admin | {"outlay-csrf": reader["outlay-csrf"]}, admin | {"cookie": reader["cookie"]}):
        assert (status(gateway, headers), status(gateway, headers, "PUT", "principals/new")) == (401, 401)
    among_others = admin | {"cookie": f"theme=dark; {admin['cookie']}; other=1"}
    assert status(gateway, among_others, "PUT", "principals/new") == 200


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_is_kept_from_scripts_and_other_sites(gateway, scheme):
    headers = bearer(ADMIN_TOKEN) | {"origin": f"{scheme}://outlay.example"}
    cookie = send("POST", f"{gateway.admin_url}/admin/session", None, headers).headers["set-cookie"]
    assert "; HttpOnly; SameSite=Strict" in cookie
    assert ("; Secure" in cookie) == (scheme == "https")
    assert ADMIN_TOKEN not in cookie


def test_no_lesser_credential_outlives_or_outranks_itself(gateway):
    ticket, session = gateway.run("dashboard").stdout.strip().split("#token=")[1], sign_in(gateway)
    until, signature = ticket.split(".")
    assert status(gateway, sign_in(gateway, ticket)) == 200
    assert status(gateway, bearer(ticket)) == 401
    for headers in (session, bearer(session["cookie"].split("=")[1]), bearer(f"{int(until) + 1}.{signature}")):
        assert status(gateway, headers, "POST", "session") == 401


@pytest.mark.parametrize(("seconds_left", "expected"), [(3600, 200), (-1, 401)])
def test_a_link_ends_on_time(gateway, seconds_left, expected):
    until = int((time.time() + seconds_left) * 1000)
    signature = hmac.digest(ADMIN_TOKEN.encode(), f"Link Admin {until}".encode(), "sha256")
    ticket = f"{until}.{base64.urlsafe_b64encode(signature).decode().rstrip('=')}"
    assert status(gateway, bearer(ticket), "POST", "session") == expected


def test_a_session_holds_wherever_the_admin_token_is_the_same(gateway, new_gateway, read_only_token):
    replica, rotated = new_gateway().start(), new_gateway()
    rotated.environment["OUTLAY_ADMIN_TOKEN"] = ADMIN_TOKEN[::-1]
    rotated.start()
    for headers in (sign_in(gateway), bearer(read_only_token)):
        assert (status(replica, headers), status(rotated, headers)) == (200, 401)


def test_the_files_need_no_token_and_come_with_a_strict_policy(gateway):
    page = send("GET", f"{gateway.admin_url}/")
    policy = page.headers["content-security-policy"]
    assert (page.status, "default-src 'none'" in policy, "unsafe" in policy) == (200, True, False)
    assert send("GET", f"{gateway.admin_url}/", None, {"if-none-match": page.headers["etag"]}).status == 304
    # The second is a real file, outside the dashboard's folder.
    for name in ("missing.js", "..%2F..%2F..%2Fexamples%2Fchat%2Findex.html"):
        assert send("GET", f"{gateway.admin_url}/assets/{name}").status == 404


def test_a_file_is_kept_for_good_only_under_its_own_hash(gateway):
    page = send("GET", f"{gateway.admin_url}/")
    assets = re.findall(r'"(assets/[^"]+)"', page.text)
    assert (page.headers["cache-control"], len(assets)) == ("no-cache", 3)
    for address in assets:
        named, other = (send("GET", f"{gateway.admin_url}/{address}{ending}") for ending in ("", "0"))
        assert "immutable" in named.headers["cache-control"]
        assert (other.headers["cache-control"], other.body) == ("no-cache", named.body)


@pytest.mark.parametrize(
    ("path", "edit"),
    [
        ("acme/team-0", {"task": {"types": {"search": {"usd": "0.01"}}}}),
        ("acme/team-0", {"each_child": {"frozen": True}}),
        ("acme", {"limits": [{"usd": "2000000", "per": "month"}]}),
        ("acme", {"each_child": {"task": {"steps": 3}}}),
    ],
)
def test_a_stale_recommendation_undoes_no_change(new_gateway, tmp_path, path, edit):
    seed_history(tmp_path / "store", calls=1000, agents=2, days=8)
    gateway = new_gateway(settings=f'store = "{tmp_path / "store"}"').start()

    def proposed():
        items = gateway.admin("GET", "recommendations")["items"]
        return {"items": [{name: item[name] for name in ("principal", "basis", "policy")} for item in items]}

    stale = proposed()
    gateway.admin("PATCH", f"principals/{path}", edit)
    edited = gateway.admin("GET", "policies")
    assert gateway.admin_reply("POST", "recommendations/apply", stale).status == 409
    assert gateway.admin("GET", "policies") == edited

    fresh = proposed()
    gateway.admin("POST", "recommendations/apply", fresh)
    assert gateway.admin("GET", "policies")["principals"] == {it["principal"]: it["policy"] for it in fresh["items"]}


def test_branches_show_spend_and_holds_without_a_limit(gateway, provider, key):
    keys = {name: gateway.principal(f"team/{name}") for name in ("a", "bot", "bot-2", "bot-3", "c")}
    cost = gateway.receipt(gateway.call(keys["bot"], call())).cost
    provider.behave(pause_after=0)
    open_call = gateway.open(keys["bot"], call())
    provider.wait_for_calls(2)

    [team] = gateway.admin("GET", "branches")["items"]
    first = gateway.admin("GET", "branches?under=team&prefix=bot&limit=2")
    last = gateway.admin("GET", f"branches?under=team&prefix=bot&limit=2&after={first['next']}")
    bot, idle, _ = branches = first["items"] + last["items"]
    assert [branch["principal"]["path"] for branch in branches] == ["team/bot", "team/bot-2", "team/bot-3"]
    assert (last["next"], team["has_children"], bot["has_children"]) == (None, True, False)
    for branch in (team, bot):
        assert (Decimal(branch["spent_usd"]), Decimal(branch["held_usd"])) == (cost, gateway.limit("team").held)
    assert Decimal(idle["spent_usd"]) == Decimal(idle["held_usd"]) == 0
    provider.open_gate()
    assert open_call.finish().status == 200


def test_a_full_limit_is_found_deep_in_a_large_tree(gateway, key):
    def fullest():
        found = gateway.admin("GET", "fullest-limits")
        return found["is_complete"], [(limit["principal"], limit["percent"]) for limit in found["items"]]

    assert fullest() == (True, [])
    gateway.admin("POST", "policies", {"principals": {f"team/idle-{number}": {} for number in range(300)}})
    for name, requests in (("y", 4), ("z", 2)):
        limits = [{"requests": requests, "per": "7d"}]
        gateway.receipt(gateway.call(gateway.principal(f"team/{name}", limits=limits), call()))
    wait_until(lambda: fullest() == (False, [("team/z", 50), ("team/y", 25)]), "both are listed")
    gateway.admin("POST", "raises", {"principal": "team/z", "limit": {"requests": 8, "per": "7d"}})
    assert fullest() == (False, [("team/y", 25), ("team/z", 12)])
