"""A change to the web that a plugin gives as a function of one page, for a mutant or a perturbation."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from operator import is_not

from aiohttp import web

from test_agent.core.plugin_calls import PluginFunction
from test_agent.core.plugin_types import WebPage
from test_agent.core.registry import PluginError
from test_agent.variants.observation import Observation
from test_agent.web.changes.handler import Visit
from test_agent.web.changes.source import PageSource, source_in, with_new_text
from test_agent.web.request_log import LoggedRequest


class PluginPages:
    """A `WebChange`. The proxy has nobody to raise to, so it keeps the plugin's first error for the verdict."""

    def __init__(self, function: PluginFunction) -> None:
        self._function = function
        self.error: PluginError | None = None

    def would_change(self, seen: Observation) -> bool:
        """Whether a run is worth its cost, by what the control fetched. Raises `PluginError`."""
        return any(self._differs(page, self._function.call_and_wait(page)) for page in _pages_in(seen))

    async def __call__(self, visit: Visit) -> web.StreamResponse:
        response = await visit.forward()
        if visit.request.is_resource or self.error or not (source := source_in(response)):
            return response
        page = _page(visit.request, response.status, source, visit.earlier)
        try:
            if not self._differs(page, new := await self._function.call(page)):
                return response
        except PluginError as error:
            self.error = error
            return response
        visit.request.is_changed = True
        return with_new_text(response, source, new.text, new.status)

    def _differs(self, old: WebPage, new: WebPage) -> bool:
        if not isinstance(new.text, str) or type(new.status) is not int or not 200 <= new.status <= 599:
            raise self._function.error("returned a page whose text is no str, or whose status is not from 200 to 599")
        if (new.url, new.media_type, new.earlier_visits) != (old.url, old.media_type, old.earlier_visits):
            raise self._function.error("may change only the text and the status of a page")
        return (new.text, new.status) != (old.text, old.status)


def _pages_in(seen: Observation) -> Iterator[WebPage]:
    for request, source in seen.fetched:
        if not request.is_resource and request.status:
            yield _page(request, request.status, source, list(takewhile(partial(is_not, request), seen.traffic)))


def _page(request: LoggedRequest, status: int, source: PageSource, earlier: Sequence[LoggedRequest]) -> WebPage:
    visits = sum(each.url == request.url for each in earlier)
    return WebPage(
        url=request.url, text=source.text, status=status, media_type=source.media_type, earlier_visits=visits
    )
