"""A model that answers from a recording up to the first difference, and is live from there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from test_agent.gateway.backend import Answer, ModelBackend, NoSuchPath, ReplayMismatch
from test_agent.gateway.recordings.replay import RecordedModel
from test_agent.gateway.wire import Purpose, Request


class ResumedModel:
    def __init__(self, recorded: RecordedModel, live: ModelBackend) -> None:
        self._recorded: RecordedModel | None = recorded
        self._live = live

    @asynccontextmanager
    async def answer(self, request: Request) -> AsyncIterator[Answer]:
        if replayed := await self._replayed(request):
            yield replayed._replace(is_replayed=True)
            return
        async with self._live.answer(request) as answer:
            yield answer

    async def _replayed(self, request: Request) -> Answer | None:
        if self._recorded and request.purpose != Purpose.FREE:
            try:
                self._recorded.check_path(request)
                return await self._recorded.call(request)
            except (NoSuchPath, ReplayMismatch):
                self._recorded = None  # a later request that is equal by chance does not follow from the new replies
        return None
