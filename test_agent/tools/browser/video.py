"""Recording the browser, and making an H.264 MP4 of that. Playwright's own MP4 is AV1, which many players lack."""

import asyncio
import os
import shutil
import time
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from test_agent.core import process
from test_agent.core.errors import SetupError

if TYPE_CHECKING:
    from playwright.async_api import Page

    from test_agent.tools.browser.tabs import Tabs

FPS = 25
_QUALITY = 90
_ENCODING_SECONDS = 600.0


def find_ffmpeg(environ: Mapping[str, str]) -> str:
    if not (found := shutil.which("ffmpeg", path=environ.get("PATH"))):
        raise SetupError("a tutorial needs ffmpeg; run `apt-get install ffmpeg` or `brew install ffmpeg`")
    return found


class ScreenRecording:
    """One clip's frames, in an empty folder. Chromium sends one only when the picture changes."""

    def __init__(self, tabs: "Tabs", folder: Path) -> None:
        self._tabs, self._folder = tabs, folder
        self._times: list[float] = []
        self._page: Page | None = None
        self._following: asyncio.Task[None] | None = None
        self._over = False
        self._started, self._size, self.seconds = 0.0, (0, 0), 0.0

    @property
    def elapsed(self) -> float:
        return time.time() - self._started  # Chromium stamps frames by this clock

    def _keep(self, data: bytes, at: float) -> None:
        (self._folder / f"taken-{len(self._times)}.jpg").write_bytes(data)
        self._times.append(max([at, *self._times[-1:]]))

    async def start(self) -> None:
        page = await self._tabs.page(or_blank=True)
        self._size = _size_of(page)
        self._keep(await page.screenshot(type="jpeg", quality=_QUALITY), 0.0)
        self._started = time.time()
        await self._point_at(page)
        self._following = asyncio.create_task(self._follow())

    async def _point_at(self, page: "Page | None") -> None:
        from playwright.async_api import Error

        def on_frame(frame: Any) -> None:
            if not self._over:
                self._keep(frame["data"], frame["timestamp"] / 1000 - self._started)

        before, self._page = self._page, page
        with suppress(Error):
            if before:
                await before.screencast.stop()
        if page:
            width, height = self._size
            await page.screencast.start(on_frame=on_frame, quality=_QUALITY, size={"width": width, "height": height})

    async def _follow(self) -> None:
        from playwright.async_api import Error

        while True:
            await asyncio.sleep(1 / FPS)
            if self._tabs.current is not self._page:
                with suppress(Error):
                    await self._point_at(self._tabs.current)

    async def drop(self) -> None:
        self._over = True
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def stop(self) -> None:
        """It ends on what the page shows now, even if Chromium has yet to send that."""
        frames = max(1, round(self.elapsed * FPS))
        await self.drop()
        self.seconds, page = frames / FPS, self._page
        await self._point_at(None)
        if page and not page.is_closed():
            self._keep(await page.screenshot(type="jpeg", quality=_QUALITY), self.seconds)

    async def encoded(self, ffmpeg: str) -> bytes:
        frames = round(self.seconds * FPS)
        for number in range(frames):
            taken = bisect_right(self._times, number / FPS) if number < frames - 1 else len(self._times)
            os.symlink(f"taken-{taken - 1}.jpg", self._folder / f"frame-{number}.jpg")
        width, height = (side - side % 2 for side in self._size)
        fit = f"scale={width}:{height}:force_original_aspect_ratio=decrease:out_range=tv:out_color_matrix=bt709"
        clip = self._folder / "clip.mp4"
        command = [
            *(ffmpeg, "-y", "-loglevel", "error", "-framerate", str(FPS), "-i", "frame-%d.jpg"),
            *("-vf", f"{fit},pad={width}:{height}:-1:-1,format=yuv420p", "-colorspace", "bt709"),
            *("-c:v", "libx264", "-preset", "veryfast", "-crf", "20", "-movflags", "+faststart", clip.name),
        ]
        finished = await process.run(
            command, cwd=self._folder, env=process.bare_environment(), timeout=_ENCODING_SECONDS
        )
        if finished.trouble:
            raise SetupError(f"ffmpeg {finished.trouble}", quoted=finished.stderr)
        return clip.read_bytes()


def _size_of(page: "Page") -> tuple[int, int]:
    size = page.viewport_size
    assert size, "every context has one"
    return size["width"], size["height"]
