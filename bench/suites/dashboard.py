"""How long the dashboard's pages take in Chromium until all their data is drawn, with few principals and with many."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from playwright.sync_api import Page

from bench.rig import Figures, Rig, on_cores, print_row, spread
from harness import Gateway
from harness.browser import browser_page
from harness.history import seed_history

FEW = 10
RECEIPTS = 200_000
DAYS = 8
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
    sizes = (FEW, rig.options.principals)
    # The browser and the gateway share all the cores, as they do on a laptop.
    with on_cores(set(rig.cores)), ExitStack() as running:
        gateways = [running.enter_context(seeded(rig, agents)) for agents in sizes]
        page = running.enter_context(browser_page())
        page.add_init_script(STOPWATCH)
        loads = {"The overview, on a first visit": first_visit, "The overview, reloaded": partial(reload, place="")}
        loads["Recommendations, reloaded"] = partial(reload, place="recommendations")
        loads |= {f"A link to #/{place}": partial(follow_link, place=place) for place in PLACES}
        print_row(f"In ms, with {RECEIPTS:,} receipts over {DAYS} days", *(f"{agents:,} agents" for agents in sizes))
        for title, load in loads.items():
            figures: Figures = rig.interleave({gateway.url: partial(load, page, gateway) for gateway in gateways})
            print_row(f"  {title}", *(spread(runs, 0) for runs in figures.values()))


@contextmanager
def seeded(rig: Rig, agents: int) -> Iterator[Gateway]:
    store = rig.new_folder()
    seed_history(store, RECEIPTS, agents, DAYS)
    gateway = Gateway(rig.new_folder(), rig.provider.url, f'store = "{store}"')
    try:
        yield gateway.start()
    finally:
        gateway.kill()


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
    page.goto(f"{gateway.admin_url}/#/{NOWHERE}")
    page.get_by_text("There is no such page").wait_for()
    return milliseconds_until(page, FOLLOW_LINK, place)


def milliseconds_until(page: Page, script: str, argument: str | None = None) -> float:
    milliseconds = float(page.evaluate(script, argument))
    assert not page.get_by_role("alert").all_inner_texts(), f"{page.url} failed to load"
    return milliseconds
