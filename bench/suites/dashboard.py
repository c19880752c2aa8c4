"""How long the dashboard's pages take in Chromium until all their data is drawn, with few principals and with many."""

from collections.abc import Callable
from functools import partial

from playwright.sync_api import Page

from bench.rig import Figures, Rig, on_cores, print_row, spread
from bench.seeded import small_and_large
from harness import Gateway
from harness.browser import browser_page

PLACES = ["", "?range=30d", "principals", "principals/acme", "principals/acme?tab=policy", "tasks", "calls", "events"]
PLACES += ["recommendations", "exposure"]
NOWHERE = "nowhere"
# Runs before the page's own scripts, and notes the first frame in which nothing is still loading.
STOPWATCH = """
window.whenDrawn = () => new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.querySelector("main .live") || document.querySelector("[aria-busy]")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, { subtree: true, childList: true, attributes: true }));
window.firstDrawn = whenDrawn();
"""
FOLLOW_LINK = """async (place) => {
    const [start, drawn] = [performance.now(), whenDrawn()];
    location.hash = `#/${place}`;
    return (await drawn) - start;
}"""


def run(rig: Rig) -> None:
    # The browser and the gateway share all the cores, as they do on a laptop.
    with on_cores(set(rig.cores)), small_and_large(rig) as gateways, browser_page() as page:
        page.add_init_script(STOPWATCH)
        loads: dict[str, Callable[[Page, Gateway], float]] = {"The overview, on a first visit": first_visit}
        loads["The overview, reloaded"] = partial(reload, place="")
        loads["Recommendations, reloaded"] = partial(reload, place="recommendations")
        loads |= {f"A link to #/{place}": partial(follow_link, place=place) for place in PLACES}
        for title, load in loads.items():
            figures: Figures = rig.interleave({gateway.url: partial(load, page, gateway) for gateway in gateways})
            print_row(f"  {title}", *(spread(runs, 0) for runs in figures.values()))


def first_visit(page: Page, gateway: Gateway) -> float:
    """By the link that signs in, with nothing in the browser's cache."""
    link = gateway.run("dashboard").stdout.strip()
    page.goto("about:blank")
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    page.goto(link)
    return milliseconds_until(page, "firstDrawn")


def reload(page: Page, gateway: Gateway, place: str) -> float:
    follow_link(page, gateway, place)
    page.reload()
    return milliseconds_until(page, "firstDrawn")


def follow_link(page: Page, gateway: Gateway, place: str) -> float:
    # The gateways have one host and one token, so each one's cookie replaces the other's.
    page.goto(gateway.run("dashboard").stdout.strip())
    page.get_by_role("heading", name="Spend over time").wait_for()
    page.goto(f"{gateway.admin_url}/#/{NOWHERE}")
    page.get_by_text("There is no such page").wait_for()
    return milliseconds_until(page, FOLLOW_LINK, place)


def milliseconds_until(page: Page, script: str, argument: str | None = None) -> float:
    # Unlike `evaluate`, this times out.
    milliseconds = float(page.wait_for_function(script, arg=argument).json_value())
    assert not page.get_by_role("alert").all_inner_texts(), f"{page.url} failed to load"
    return milliseconds
