"""`collect`: run one collector into an archive, loading as it goes."""

import inspect
import math
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from archiver.collecting.run import Collected, Ended, Run
from archiver.collecting.x import prices
from archiver.environment import Environment, environment
from archiver.errors import ArchiveError, UsageError, unknown
from archiver.load.erasures import erased_in
from archiver.load.ledger import IncompleteError
from archiver.mongo.errors import plain_errors
from archiver.query.times import instant
from archiver.raw.sources import dataset_name

if TYPE_CHECKING:
    from archiver.archive import Archive

__all__ = ["SOURCES", "Collected", "CollectionError", "check", "collect"]

# Each source's module in this package, whose class is named for the source, as in SearchCollector.
SOURCES = {
    "search": "x.search", "timeline": "x.timeline", "hydrate": "x.hydrate", "stream": "x.stream",
    "bluesky": "bluesky", "mastodon": "mastodon", "account": "account", "thread": "thread",
    "kafka": "kafka", "stdin": "stdin",
}  # fmt: skip

# The options that every source takes, with their types.
_SHARED = {
    "max_posts": int,
    "duration": float,
    "brokers": str,
    "tz": str,
    "publish": str,
    "dataset": str,
    "max_cost": float,
}
_FOR_EVER = math.inf
_RELOAD_SECONDS = 30


class Collector(Protocol):
    max_posts: int  # the default; 0 is no limit

    def collect(self, run: Run) -> None: ...


class CollectionError(ArchiveError):
    """The run failed after it had begun. What it read until then is kept, and `collected` counts it."""

    def __init__(self, message: str, collected: Collected) -> None:
        super().__init__(message)
        self.collected = collected


def collect(
    archive: "Archive", source: str, *arguments: str, stop: threading.Event | None = None, publish: str | None = None,
    **options: Any,
) -> Collected:  # fmt: skip
    """Do what `archive collect SOURCE ARGUMENTS` does. Options are named as its flags, with underscores.

    `--as` is `dataset`. Setting `stop` ends the run cleanly. Every failure raises an `ArchiveError`, except that
    collection goes on with a warning if MongoDB is down.
    """
    collector, env, shared = _prepared(archive, source, arguments, {**options, "publish": publish})
    run = Run(archive.raw, archive.state, archive.progress, Collected(source), stop or threading.Event())
    run.dataset = dataset_name(shared.get("dataset"))
    run.ids_to_skip = _HeldPosts(archive, run.dataset)
    _set_limits(run, collector, shared)
    with _as_collection_error(run.collected), ExitStack() as stack:
        archive.create()
        stack.enter_context(_loading(archive, run.collected))
        if publish is not None:
            from archiver.collecting.publishing import Publisher

            run.on_segment = stack.enter_context(Publisher(env, publish, run)).add_pending
        run.deadline = time.monotonic() + shared.get("duration", _FOR_EVER)
        archive.progress.start("Collecting", None, "posts")
        try:
            collector.collect(run)
        except Ended:
            run.collected.more = True
    return run.collected


def check(archive: "Archive", source: str, *arguments: str, **options: Any) -> None:
    """Raise what `collect` would for a wrong request or missing credentials. It writes nothing and connects nowhere."""
    _prepared(archive, source, arguments, options)


def _set_limits(run: Run, collector: Collector, shared: dict[str, Any]) -> None:
    """A limit that the user gives takes the place of both defaults."""
    is_given = "max_posts" in shared or "max_cost" in shared
    run.max_posts = shared.get("max_posts", 0 if is_given else collector.max_posts)
    if _is_paid(run.collected.source):
        run.collected.cost = run.collected.cost_at_most = 0.0
        run.max_cost = shared.get("max_cost", 0 if is_given else prices.DEFAULT_MAX_COST)
        run.max_post_cost = prices.MAX_POST_COST


def _is_paid(source: str) -> bool:
    return SOURCES[source].startswith("x.")


def _prepared(
    archive: "Archive", source: str, arguments: tuple[str, ...], options: dict[str, Any]
) -> tuple[Collector, Environment, dict[str, Any]]:
    """The collector, its environment, and the options that every source takes."""
    # A job's step says `as`, like the command. In Python that word cannot name an argument.
    options = {"dataset" if name == "as" else name: value for name, value in options.items() if value is not None}
    shared = {name: _typed(name, options.pop(name), kind) for name, kind in _SHARED.items() if name in options}
    if shared.get("max_posts", 0) < 0 or not shared.get("duration", 1) > 0:
        raise UsageError("--duration must be above 0, and --max-posts 0 (no limit) or more.")
    if not 0 < shared.get("max_cost", 1) < math.inf:
        raise UsageError("--max-cost must be above 0, in US dollars. For no limit at all, give --max-posts 0.")
    dataset_name(shared.get("dataset"))
    for name in options.keys() & {"since", "until"}:
        when = options[name] if isinstance(options[name], date) else str(options[name])
        options[name] = int(instant(when, shared.get("tz", "UTC")).timestamp() * 1000)
    env = {**environment(archive.folder), **({"KAFKA_BROKERS": shared["brokers"]} if "brokers" in shared else {})}
    collector = _collector(source, env, arguments, options)
    if "max_cost" in shared and not _is_paid(source):
        raise UsageError(f"`collect {source}` is free, so it takes no max_cost.")
    if "publish" in shared:
        from archiver.collecting.brokers import Brokers, topic_name

        Brokers(env)
        if topic_name(shared["publish"]) in arguments and source == "kafka":
            raise UsageError("Publishing to a topic while reading it would never end. Publish to another.")
    archive.external_uri  # noqa: B018  # a mistyped URI is refused before anything is paid for
    return collector, env, shared


def _collector(source: str, env: Environment, arguments: tuple[str, ...], options: dict[str, Any]) -> Collector:
    """The source's collector. Making it checks its arguments and credentials."""
    if source not in SOURCES:
        raise unknown("source to collect from", source, SOURCES)
    kind = getattr(import_module(f"archiver.collecting.{SOURCES[source]}"), f"{source.title()}Collector")
    taken = {
        name: parameter.annotation
        for name, parameter in inspect.signature(kind).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    if odd := sorted(options.keys() - taken.keys()):
        raise unknown(f"`collect {source}` option", odd[0], [*taken, *_SHARED])
    given = [str(argument).strip() for argument in arguments]
    if not all(given):
        raise UsageError(f"An argument of `collect {source}` is empty. In a shell, put quotation marks around # and $.")
    collector: Collector = kind(env, *given, **{name: _typed(name, options[name], taken[name]) for name in options})
    return collector


def _typed(name: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"The option {name} cannot be {value!r}. {error}.") from None


@contextmanager
def _as_collection_error(collected: Collected) -> Iterator[None]:
    """Attach the run's counts to a failure, so that the caller can still learn what was read and what it cost."""
    try:
        yield
    except UsageError:
        raise
    except ArchiveError as error:
        raise CollectionError(str(error), collected) from error
    except OSError as error:
        raise CollectionError(
            f"The archive cannot be written: {error.strerror or error}. What was stored before is safe. "
            "Check the disk's free space and the folder's permissions, then run the command again to carry on.",
            collected,
        ) from error


@contextmanager
def _loading(archive: "Archive", collected: Collected) -> Iterator[None]:
    """Load in a thread while the collector runs. A failure to load is reported, and never stops the collector."""
    done = threading.Event()
    say_once = cache(archive.progress.say)

    def load() -> None:
        is_last = False
        while not is_last:
            is_last = done.is_set()
            try:
                ledger = archive.follow(done)
            except (ArchiveError, OSError) as error:
                say_once(f"Posts are being kept in raw/ but not loaded; `archive load` will catch up. {error}")
                done.wait(_RELOAD_SECONDS)
            else:
                collected.new_posts, collected.set_aside = ledger.new_posts, ledger.set_aside
                return

    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    try:
        yield
    finally:
        done.set()
        archive.progress.start("Loading", None)
        loader.join()


class _HeldPosts:
    """Says which ids are not worth paying for: those that are erased, and those that MongoDB holds.

    A post gets into a dataset only with a source of that dataset, so one that is held outside it is fetched again.
    """

    def __init__(self, archive: "Archive", dataset: str | None) -> None:
        self._archive = archive
        self._held = {"collected": True, "datasets": dataset} if dataset else {"collected": True}
        self._is_loaded, self._is_down = False, False

    def __call__(self, ids: list[str], refresh: bool) -> Collection[str]:
        archive, held = self._archive, erased_in(self._archive.raw).ids.intersection(ids)
        if refresh or self._is_down:
            return held
        try:
            if not self._is_loaded:
                with suppress(IncompleteError):
                    archive.load()
                self._is_loaded = True
                archive.progress.start("Collecting", None, "posts")
            with plain_errors():
                held.update(archive.database()["all_posts"].distinct("_id", {"_id": {"$in": ids}, **self._held}))
        except ArchiveError as error:
            archive.progress.say(f"Posts that the archive holds from other sources may be fetched again. {error}")
            self._is_down = True
        return held
