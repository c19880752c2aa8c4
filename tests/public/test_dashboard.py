"""The dashboard's main flows, in Chromium."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from harness import Call, call, wait_until
from harness.gateway import ADMIN_TOKEN
from harness.history import seed_history
from harness.programs import ROOT

GOOD, BAD = "acme/team-0/agent-0", "acme/team-0/agent-1"
MARKUP = "<img src=x onerror=alert(1)>"
TABS = ("spend", "children", "policy", "keys", "tasks", "calls", "events")
PLACES = ["", "?range=1h", "?range=30d&by=model", "principals", "tasks", "calls", "events?kind=admin_change"]
PLACES += ["recommendations", "exposure", *(f"principals/acme?tab={tab}" for tab in TABS)]


@pytest.fixture
def page(page):
    """Fails the test on any script error, breach of the content policy or request to another host."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and "Failed to load" not in line.text and faults.append(line))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
    yield page
    assert not faults


@pytest.fixture
def seasoned(new_gateway, tmp_path):
    seed_history(tmp_path / "store", calls=4000, agents=2, days=8)
    return new_gateway(settings=f'store = "{tmp_path / "store"}"').start()


def sign_in(page, gateway, place=""):
    page.goto(gateway.run("dashboard").stdout.strip())
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    visit(page, gateway, place)


def visit(page, gateway, place):
    page.goto(f"{gateway.admin_url}/#/{place}")
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert page.get_by_role("alert").all_inner_texts() == [], place


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, verb):
    press(page.get_by_role("dialog"), verb)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_signing_in_and_out_by_keyboard(page, gateway):
    page.goto(f"{gateway.admin_url}/#/exposure")
    expect(page.get_by_label("Admin token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("neither the admin token")
    page.get_by_label("Admin token").fill(f" {ADMIN_TOKEN} ")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is exposed")).to_be_visible()
    assert ADMIN_TOKEN not in str(page.context.storage_state())

    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.context.cookies() == []


def test_a_link_signs_in_and_leaves_no_trace_and_a_lost_session_asks_again(page, gateway):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(gateway.run("dashboard").stdout.strip())
    expect(page.get_by_text("outlay keys create")).to_be_visible()
    assert not [url for url in addresses + page.evaluate("navigation.entries().map(it => it.url)") if "token" in url]

    page.context.clear_cookies()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(f"{gateway.admin_url}/#token=stale")
    expect(page.get_by_text("no longer signs in")).to_be_visible()


def test_an_anomaly_appears_live_and_two_clicks_stop_only_the_offender(page, seasoned):
    good, bad = (seasoned.admin("POST", "keys", {"principal": path})["key"] for path in (GOOD, BAD))
    sign_in(page, seasoned)

    def attack():
        seasoned.call(bad, call(prompt="sim-output-tokens=16000", limit=16_000))
        return seasoned.admin("GET", "events?kind=anomaly")["items"]

    wait_until(attack, "an anomaly is raised")
    anomaly = page.get_by_role("region", name=f"Anomaly in {BAD}")
    press(anomaly, f"Freeze {BAD}")
    confirm(page, "Freeze")
    assert (seasoned.call(bad, call()).refusal, seasoned.call(good, call()).status) == ("frozen", 200)
    expect(anomaly).to_contain_text("Frozen")

    anomaly.get_by_role("link").click()
    press(page, "Unfreeze")
    confirm(page, "Unfreeze")
    assert seasoned.call(bad, call()).status == 200


def test_the_chart_tells_a_bar_against_its_baseline_by_keyboard(page, seasoned):
    sign_in(page, seasoned, f"principals/{GOOD}?range=30d")
    chart = page.get_by_role("group", name="Spend over time")
    for key in ("End", "ArrowLeft"):
        chart.press(key)
    yesterday = seasoned.admin("GET", f"usage?principal={GOOD}&interval=day&by=none")["series"][0]
    shown = re.search(r"\$([\d.]+)", chart.get_by_role("status").inner_text())
    assert float(shown[1]) == pytest.approx(float(yesterday["usd"]), rel=0.005)
    expect(chart.get_by_role("status")).to_contain_text("Usual")


def test_a_new_principal_gets_a_key_which_is_then_revoked(page, gateway):
    sign_in(page, gateway, "principals")
    press(page, "New principal")
    page.get_by_label("Name").fill("shop")
    page.get_by_label("Dollars a day").fill("2.50")
    confirm(page, "Add")
    press(page, "New key")
    page.get_by_label("Label").fill(MARKUP)
    press(page, "Make the key")
    key = page.locator(".secret").inner_text()
    confirm(page, "Done")
    assert gateway.call(key, call()).status == 200
    assert Decimal(gateway.admin("GET", "principals/shop")["limits"][0]["usd"]) == Decimal("2.5")

    press(page, f"Revoke {MARKUP}")
    confirm(page, "Revoke")
    assert gateway.call(key, call()).status == 401


def test_the_policy_form_changes_only_what_was_edited(page, gateway):
    gateway.principal("team", usd="5", task={"steps": 9}, mints_per_minute=7)
    sign_in(page, gateway, "principals/team?tab=policy")
    gateway.admin("PATCH", "principals/team", {"frozen": True, "max_input_tokens": 500})
    limits = page.get_by_role("group", name="Limits", exact=True)
    press(limits, "Add a limit")
    limits.get_by_label("Amount").last.fill("60")
    limits.get_by_label("Unit").last.select_option("requests")
    page.get_by_label("Dollars a task").fill("0.25")
    page.get_by_label("percentages").fill("50, 90")
    page.get_by_label("On an anomaly").select_option("throttle")
    page.get_by_label("Time zone").fill("Nowhere")
    press(page, "Save the policy")
    expect(page.get_by_role("alert")).to_contain_text("time_zone")

    page.get_by_label("Time zone").fill("Europe/Berlin")
    press(page, "Save the policy")
    expect(page.get_by_text("The policy is saved")).to_be_visible()
    saved = gateway.admin("GET", "principals/team")
    assert [(limit.get("requests"), limit["per"]) for limit in saved["limits"]] == [(None, "total"), (60, "day")]
    assert (saved["task"], saved["time_zone"]) == ({"usd": "0.25", "steps": 9}, "Europe/Berlin")
    assert (saved["alert_at"], saved["on_anomaly"]) == ([50, 90], {"action": "throttle"})
    assert (saved["frozen"], saved["max_input_tokens"], saved["mints_per_minute"]) == (True, 500, 7)


def test_a_full_limit_is_raised_for_its_window_only(page, gateway):
    key = gateway.principal("team", limits=[{"requests": 1, "per": "7d"}, {"usd": "100", "per": "total"}])
    assert [gateway.call(key, call()).status for _ in range(2)] == [200, 402]
    sign_in(page, gateway)
    expect(page.get_by_role("group", name="Refusals over time")).to_be_visible()
    page.get_by_role("button", name="Raise").click()
    page.get_by_label("New limit").fill("4")
    confirm(page, "Raise")
    expect(page.get_by_role("region", name="Closest to their limits")).to_contain_text("1 of 4 requests")
    assert gateway.call(key, call()).status == 200
    assert gateway.admin("GET", "principals/team")["limits"][0]["requests"] == 1


def test_a_task_leads_to_its_steps_and_their_receipts(page, gateway, key):
    task = gateway.call(key, Call("/outlay/tasks", {"usd": "1"})).json()
    helper = gateway.call(task["token"], Call("/outlay/tasks", {"type": "search"})).json()
    receipts = [gateway.receipt(gateway.call(it["token"], call())) for it in (task, helper)]
    sign_in(page, gateway, "tasks")
    page.get_by_role("link", name=task["id"]).click()
    links = page.get_by_role("region", name="Delegation").get_by_role("link")
    expect(links).to_have_text([task["id"], "search", "Step 2", "Step 1"])
    press(page, "Stop")
    confirm(page, "Stop the task")
    assert gateway.call(helper["token"], call()).status == 402

    page.get_by_role("link", name="Step 2").click()
    expect(page.get_by_role("region", name="Priced lines")).to_contain_text(f"Total${receipts[1]['cost_usd']}")
    expect(page.get_by_role("region", name="Against its bound")).to_contain_text(f"${receipts[1]['held_usd']}")
    expect(page.get_by_role("region", name="Details")).to_contain_text("search")


def test_a_callers_text_stays_text(page, gateway):
    key = gateway.principal("team", task={"steps": 9})
    assert gateway.call(key, call(), {"outlay-task": MARKUP}).status == 200
    sign_in(page, gateway, "tasks")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_an_estimated_charge_is_corrected(page, gateway, provider, key):
    provider.behave(fault={"break_after": 2})
    receipt = gateway.receipt(gateway.call(key, call(stream=True)))
    sign_in(page, gateway, f"calls/{receipt['id']}")
    press(page, "Correct the charge")
    page.get_by_label("Dollars").fill("0.0001")
    page.get_by_label("Reason").fill("As invoiced")
    confirm(page, "Correct")
    expect(page.get_by_role("region", name="Earlier charges")).to_contain_text(receipt["cost_usd"])
    assert gateway.spent("team") == Decimal("0.0001")


def test_a_recommendation_is_applied_and_undoes_no_later_edit(page, seasoned):
    sign_in(page, seasoned, "recommendations")
    [proposed] = seasoned.admin("GET", f"recommendations?principal={GOOD}")["items"]
    seasoned.admin("PATCH", f"principals/{GOOD}", {"max_output_tokens": 99})
    press(page.get_by_role("region", name=GOOD), "Apply")
    confirm(page, "Apply")
    assert seasoned.admin("GET", "policies")["principals"][GOOD] == proposed["policy"] | {"max_output_tokens": 99}
    assert seasoned.admin("GET", f"principals/{BAD}")["limits"] == []


def test_a_stale_recommendation_raises_no_limit(page, seasoned):
    sign_in(page, seasoned, "recommendations")
    lowered = [{"usd": "0.0001", "per": "day"}]
    seasoned.admin("PATCH", f"principals/{GOOD}", {"limits": lowered})
    press(page.get_by_role("region", name=GOOD), "Apply")
    press(page.get_by_role("dialog"), "Apply")
    expect(page.get_by_role("dialog")).to_contain_text("have changed since")
    assert seasoned.admin("GET", "policies")["principals"][GOOD]["limits"] == lowered

    page.reload()
    press(page, "Apply all")
    confirm(page, "Apply")
    assert lowered[0] in seasoned.admin("GET", "policies")["principals"][GOOD]["limits"]
    assert seasoned.admin("GET", f"principals/{BAD}")["limits"] != []


def test_a_stale_recommendation_keeps_task_bounds_that_were_set_meanwhile(page, seasoned):
    sign_in(page, seasoned, "recommendations")
    seasoned.admin("PATCH", f"principals/{GOOD}", {"task": {"steps": 3}})
    before = seasoned.admin("GET", "policies")
    press(page, "Apply all")
    press(page.get_by_role("dialog"), "Apply")
    expect(page.get_by_role("dialog")).to_contain_text(f"task bounds of {GOOD} have changed since")
    assert seasoned.admin("GET", "policies") == before

    page.reload()
    press(page, "Apply all")
    confirm(page, "Apply")
    applied = seasoned.admin("GET", "policies")["principals"][GOOD]
    assert (applied["task"], bool(applied["limits"])) == ({"steps": 3}, True)


def test_a_wide_tree_loads_a_page_at_a_time_and_can_be_searched(page, gateway):
    users = {f"app/users/user-{number:03}": {} for number in range(300)}
    gateway.admin("POST", "policies", {"principals": {"app": {}, "app/users": {}} | users})
    sign_in(page, gateway, "principals")
    shown = page.get_by_role("link", name="user-")
    expect(shown).to_have_count(0)
    press(page, "Children of app/users")
    expect(shown).to_have_count(25)
    expect(page.get_by_role("button", name="Children of app/users")).to_be_focused()
    press(page, "Show more of app/users")
    expect(shown).to_have_count(50)
    page.get_by_label("Find a principal").fill("app/users/user-29")
    expect(shown).to_have_text([f"user-29{digit}" for digit in range(10)])


def test_finance_sees_every_page_on_a_phone_and_nothing_to_change(page, seasoned):
    seasoned.admin("POST", "keys", {"principal": "acme", "label": "x" * 60})
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{seasoned.admin_url}/#token={seasoned.run('dashboard', '--read-only-token').stdout.strip()}")
    expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
    for place in PLACES:
        visit(page, seasoned, place)
        assert page.evaluate("document.documentElement.scrollWidth") == 375, place
        assert page.locator("main button:not(.toggle):visible").all_inner_texts() == [], place


def test_the_theme_follows_the_system_until_it_is_chosen(page, gateway):
    page.emulate_media(color_scheme="dark")
    sign_in(page, gateway)
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 15, 20)")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_money_is_shown_down_to_fractions_of_a_cent(page, gateway):
    page.route("**/format.js", lambda route: route.fulfill(path=ROOT / "crates/admin/dashboard/lib/format.js"))
    page.goto(gateway.admin_url)
    script = """async (amounts) => {
        const { money, exactMoney } = await import("./format.js");
        return amounts.map((amount) => `${money(amount)} ${exactMoney(amount)}`);
    }"""
    assert page.evaluate(script, ["0", "0.5", "0.000000001", "0.0123456", "0.9999", "1234.567"]) == [
        "$0.00 $0.00",
        "$0.50 $0.50",
        "$0.000000001 $0.000000001",
        "$0.0123 $0.0123456",
        "$1.00 $0.9999",
        "$1,234.57 $1,234.567",
    ]
