"""Carrying what a site has stored from one browser context to another."""

from playwright.async_api import BrowserContext, Page

from test_agent.tools.state import Storage


async def storage_of(context: BrowserContext, page: Page | None) -> Storage:
    shared = await context.storage_state(indexed_db=True)
    if not page or not page.url.startswith("http"):
        return Storage(shared)
    origin, entries = await page.evaluate("[location.origin, Object.entries(sessionStorage)]")
    return Storage(shared, origin, dict(entries))


async def open_tab_with(storage: Storage, context: BrowserContext) -> None:
    """A blank one that has the session storage. The app is not asked."""
    page = await context.new_page()
    await page.route("**/*", lambda route: route.fulfill(content_type="text/html", body=""))
    await page.goto(storage.origin)
    fill = "(entries) => entries.forEach((entry) => sessionStorage.setItem(...entry))"
    await page.evaluate(fill, [list(entry) for entry in storage.of_the_tab.items()])
    await page.goto("about:blank")
    await page.unroute_all()
