"""The panels' data for a live page: read through an asynchronous client, and kept until the posts change."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from anyio.to_thread import run_sync
from pymongo import AsyncMongoClient

from archiver.archive import Archive
from archiver.errors import ArchiveError, unknown
from archiver.mongo.database import CLIENT_OPTIONS
from archiver.post import Json
from archiver.progress import Progress
from archiver.query.result import Result
from archiver.reporting.panels import PANELS
from archiver.web.parts import PARTS
from archiver.web.view import View

_KEPT = 500  # answers; most are a few kB, and a page of posts is about 50


class _Silent(Progress):
    def say(self, message: str) -> None:
        """A database that lags behind raw/ would say so on every request. It is said once, at the start."""


class TextWork(_Silent):
    """How far scoring or finding words has got."""

    def __init__(self) -> None:
        self.stage: Json = {}

    def start(self, activity: str, total: int | None, unit: str = "bytes") -> None:
        self.stage = {"activity": activity, "done": 0, "total": total}

    def advance(self, amount: int) -> None:
        self.stage["done"] = self.stage.get("done", 0) + amount


class Live:
    """The answers of a running server. A part is one piece of a page's data, named in PANELS or PARTS."""

    def __init__(self, archive: Archive) -> None:
        self.archive = Archive(archive.folder, archive.external_uri, _Silent())
        self.text_work = TextWork()
        self._enriching = Archive(archive.folder, archive.external_uri, self.text_work)
        self._one_at_a_time = asyncio.Lock()
        self._clients: dict[str, AsyncMongoClient[Json]] = {}
        self.version = ""
        self._running: set[asyncio.Task[Any]] = set()
        self._answers: OrderedDict[tuple[str, View], asyncio.Task[Any]] = OrderedDict()

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        for client in self._clients.values():
            await client.close()
        self.archive.close()
        self._enriching.close()

    async def ready(self, names: Iterable[str], view: View) -> Json:
        """Those of the named parts that are already worked out."""
        await self.refresh()
        tasks = {name: self._answers.get(_key(name, view)) for name in names}
        return {part: task.result() for part, task in tasks.items() if task and _has_succeeded(task)}

    async def part(self, name: str, view: View) -> Any:
        """A part's data. Requests for the same part share one query, which goes on even if the visitor leaves."""
        if name not in PARTS and name not in PANELS:
            raise unknown("panel", name, [*PARTS, *PANELS])
        await self.refresh()
        task = self.begin(name, view)
        await asyncio.wait([task])
        if task.cancelled():
            raise ArchiveError("The server has stopped. Start it again, and reload this page.")
        return task.result()

    def begin(self, name: str, view: View) -> asyncio.Task[Any]:
        """Start to work a part out, unless that is under way or done."""
        key = _key(name, view)
        task = self._answers.get(key)
        if not task or (task.done() and not _has_succeeded(task)):
            task = self._answers[key] = asyncio.create_task(self._work_out(*key))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
            task.add_done_callback(_has_succeeded)  # or asyncio would log a failure that nobody came to ask for
        self._answers.move_to_end(key)
        if len(self._answers) > _KEPT:
            self._answers.popitem(last=False)
        return task

    async def refresh(self) -> None:
        """Forget every answer if the posts have changed."""
        version = await run_sync(self.archive.version)
        if version != self.version:
            self.version = version
            self._answers.clear()

    async def interval(self, name: str, view: View) -> str | None:
        return (await self.part("timeline", view))["interval"] if PANELS[name].over_time else None

    async def _work_out(self, name: str, view: View) -> Any:
        if name in PARTS:
            return await run_sync(PARTS[name].work_out, self.archive, view, abandon_on_cancel=True)
        result = await self._result(name, await self.interval(name, view), view.filter)
        uri = (await run_sync(self.archive.database)).uri  # an embedded server that restarts may move
        if uri not in self._clients:
            self._clients[uri] = AsyncMongoClient(uri, **CLIENT_OPTIONS)
        rows = [row async for row in result.on(self._clients[uri])]
        return await run_sync(PANELS[name].data, self.archive, rows, view.filter)

    async def _result(self, name: str, interval: str | None, filter: Json) -> Result:
        """Queries that must first score posts or find their words take turns, and report their progress."""
        panel = PANELS[name]
        if not self.archive.aggregation(panel.query, panel.parameters(interval)).query.needs:
            return await run_sync(panel.result, self.archive, interval, filter)
        async with self._one_at_a_time:
            try:
                return await run_sync(panel.result, self._enriching, interval, filter, abandon_on_cancel=True)
            finally:
                self.text_work.stage = {}


def _key(name: str, view: View) -> tuple[str, View]:
    """Views that differ only in what a part does not read share its answer."""
    if name in PARTS:
        return name, view.with_only(PARTS[name].reads)
    return name, view.with_only(("interval",) if PANELS[name].over_time else ())


def _has_succeeded(task: asyncio.Task[Any]) -> bool:
    return task.done() and not task.cancelled() and not task.exception()
