"""Finding Chromium, and the one that a run shares. It starts when a step first needs it."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from test_agent.core.errors import SetupError
from test_agent.core.hosts import LOOPBACK, Host
from test_agent.core.scratch import short_scratch
from test_agent.core.settings import Settings
from test_agent.core.shield import shielded
from test_agent.web.outgoing import proxy_url
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright, ProxySettings

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_KEPT = (
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "LD_LIBRARY_PATH",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
)
# These services contact Google despite Playwright's flags, autofill with the names of each form's fields.
_SERVICE_URL_FLAGS = (
    "autofill-server-url",
    "component-updater=url-source",
    "gaia-url",
    "gcm-checkin-url",
    "google-base-url",
)
_NO_BACKGROUND_REQUESTS = [f"--{flag}=http://127.0.0.1:9" for flag in _SERVICE_URL_FLAGS]
GET_CHROMIUM = "install your system's, as with `apt-get install chromium`, or run:"
_CLOSING_SECONDS = 10


def require_extra() -> None:
    if not all(map(find_spec, ("playwright", "PIL"))):
        # By their own names: the project is not on PyPI, so pip must not look for it there.
        command = f"{sys.executable} -m pip install 'playwright>=1.66' pillow"
        raise SetupError(f"the extra `browser` is not installed; run: {command}")


def named_or_on_path(settings: Settings) -> str | None:
    path = settings.environ.get("PATH")
    if settings.browser.chromium:
        origin, name = settings.browser.chromium
        if not (found := shutil.which(settings.root / os.path.expanduser(name) if "/" in name else name, path=path)):
            raise SetupError(f"{origin} names {name}, which is not an executable file")
        return str(found)
    return next(filter(None, (shutil.which(name, path=path) for name in _NAMES)), None)


async def executable(settings: Settings) -> str | None:
    """For another Playwright than ours. None leaves it to that one's own install."""
    if found := named_or_on_path(settings):
        return found
    with suppress(ImportError):
        from playwright.async_api import async_playwright

        async with async_playwright() as playwright:
            found = playwright.chromium.executable_path
    return found if found and os.path.exists(found) else None


def playwrights_folder(environ: Mapping[str, str]) -> str:
    """Where it keeps its browsers, for a process with another HOME."""
    usual = "~/Library/Caches" if sys.platform == "darwin" else environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.expanduser(f"{usual}/ms-playwright")


def flags(settings: Settings) -> list[str]:
    return [*_NO_BACKGROUND_REQUESTS, *settings.browser.args]


def sandboxed() -> bool:
    return os.geteuid() != 0


def proxy_of(web: WebRoute) -> "ProxySettings | None":
    if not web.proxy:
        return None
    parts = urlsplit(proxy_url(web.proxy))
    direct = web.direct if web.with_loopback else [Host(LOOPBACK, None)]
    return {
        "server": f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        "bypass": ",".join(["<-loopback>", *(name for host in direct for name in host.spellings())]),
        "username": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
    }


async def _profile_of(browser: "Browser") -> str | None:
    """Playwright makes this folder in the system's temporary one, and has no option for another place."""
    import psutil

    session = await browser.new_browser_cdp_session()
    processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
    await session.detach()
    try:
        command = psutil.Process(next(each["id"] for each in processes if each["type"] == "browser")).cmdline()
    except psutil.Error:
        return None
    found = re.search(r"--user-data-dir=(/.*?playwright_chromiumdev_profile-\w+)", " ".join(command))
    return found[1] if found else None


class Chromium:
    def __init__(self, settings: Settings, *, headless: bool = True) -> None:
        self._settings, self._headless = settings, headless
        self._stack = AsyncExitStack()
        self._playwright: Playwright | None = None
        self._launch: asyncio.Task[Browser] | None = None
        self._home = ""
        self.path: str | None = None

    async def browser(self) -> "Browser":
        """Raises `SetupError`. One that has crashed is started again."""
        launch = self._launch
        if launch is None or (launch.done() and not launch.exception() and not launch.result().is_connected()):
            self._launch = launch = asyncio.create_task(self._start())
        return await asyncio.shield(launch)  # half a start could not be cleaned up

    @property
    def devices(self) -> dict[str, dict[str, Any]]:
        """Those that Playwright can emulate, each as arguments of a new context."""
        assert self._playwright, "it has been started"
        return self._playwright.devices

    async def _start(self) -> "Browser":
        require_extra()
        from playwright.async_api import Error, async_playwright

        path = named_or_on_path(self._settings)
        self._home = self._home or str(self._stack.enter_context(short_scratch()))
        home, given = self._home, self._settings.environ
        env: dict[str, str | float | bool] = {"XAUTHORITY": os.path.expanduser("~/.Xauthority")}
        env |= {name: given[name] for name in _KEPT if name in given} | {"HOME": home, "TMPDIR": home}
        env |= self._settings.browser.env
        try:
            self._playwright = self._playwright or await self._stack.enter_async_context(async_playwright())
            self.path = path = path or self._playwright.chromium.executable_path
            if not Path(path).exists():
                raise SetupError(
                    f"Chromium was not found; {GET_CHROMIUM} {sys.executable} -m playwright install chromium"
                )
            browser = await self._playwright.chromium.launch(
                executable_path=path,
                headless=self._headless,
                args=flags(self._settings),
                chromium_sandbox=sandboxed(),
                env=env,
                artifacts_dir=Path(home, "artifacts"),
                traces_dir=Path(home, "traces"),  # else each trace that is not kept leaves a folder behind
                handle_sigint=False,
                handle_sigterm=False,
                handle_sighup=False,
            )
            if profile := await _profile_of(browser):  # Playwright leaves it behind when it is killed
                self._stack.callback(shutil.rmtree, profile, ignore_errors=True)
        except Error as error:
            hint = ""
            if sandboxed() and "sandbox" in error.message.lower():
                hint = '; if this system forbids its sandbox, set args = ["--no-sandbox"] under [browser]'
            raise SetupError(f"Chromium at {path} did not start{hint}", quoted=error.message) from None
        self._stack.push_async_callback(browser.close)
        return browser

    async def close(self) -> None:
        async def work(launch: "asyncio.Task[Browser]") -> None:
            with suppress(Exception):  # a signal to our whole group may have ended Playwright first
                await asyncio.wait_for(launch, _CLOSING_SECONDS)
            with suppress(Exception):
                await asyncio.wait_for(self._stack.aclose(), _CLOSING_SECONDS)

        if self._launch:
            await shielded(work(self._launch))
