"""The first half of `archive import`: putting the inputs into raw/, and saying what became of each."""

import codecs
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import orjson
import xxhash

from archiver.durable import replacing
from archiver.errors import UsageError
from archiver.formats.tables.layouts import named
from archiver.formats.tables.rows import MAPPABLE
from archiver.importing.archives import adopt
from archiver.importing.attachments import Attachments
from archiver.importing.inputs import Input, Inputs
from archiver.importing.outcome import Outcome
from archiver.importing.unpacking import Unpacker
from archiver.post import READER_VERSION, Json
from archiver.raw import staging
from archiver.raw.sources import Source, now
from archiver.raw.store import RawStore
from archiver.stores import Stores


@dataclass
class Imported:
    attachments: Attachments  # which wait until the posts are loaded
    sources: list[Source] = field(default_factory=list)  # of every file with posts or notices, new or not
    added: list[Source] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def context_for(encoding: str | None, columns: Mapping[str, str] | None = None, make_ids: bool = False) -> Json:
    """What the user says about the files. `columns` gives, for a field, the column that holds it."""
    try:
        name = codecs.lookup(encoding or "utf-8").name
        b"{".decode(name, "replace")
    except (LookupError, ValueError):
        raise UsageError(f"There is no text encoding {encoding!r}. Try cp1252, latin-1 or mac-roman.") from None
    context: Json = {} if name.startswith("utf") else {"encoding": name}  # Unicode's encodings are known from the bytes
    if unknown := sorted((columns or {}).keys() - MAPPABLE):
        raise UsageError(
            f"--map takes FIELD=COLUMN, and {unknown[0]!r} is no field. The fields are {', '.join(sorted(MAPPABLE))}."
        )
    if columns or make_ids:
        context["choices"] = {"map": dict(sorted((columns or {}).items())), "make_ids": make_ids}
    return context


def store(
    stores: Stores, inputs: Inputs, context: Json, on_reading: Callable[[int], None], dataset: str | None = None
) -> Imported:
    """Put the inputs into raw/. Files are remembered by size, times and inode, so that they are not read again."""
    raw, memory = stores.raw, stores.state / "imported.json"
    result = Imported(
        Attachments(stores, inputs.archives), skipped=dict(inputs.skipped), problems=list(inputs.problems)
    )
    template = Source("", (), context, dataset=dataset, import_id=secrets.token_hex(8))
    unread = _not_held(raw, inputs.files, context, memory, result)
    result.sources = _in_dataset(raw, result.sources, template)
    sizes = [file.size for files in (unread, *(other.raw.values() for other in inputs.archives)) for file in files]
    stores.progress.start("Storing", None if None in sizes else sum(size or 0 for size in sizes))
    on_reading(sum(size or 0 for size in sizes))
    try:
        with staging.opened(raw.folder) as staged:
            unpacker = Unpacker(raw, staged, stores.progress, template, result.attachments)
            outcomes = unpacker.store(unread)
    except BaseException:
        result.attachments.close()
        raw.recover()  # which deletes what was staged, and so frees a disk that it may have filled
        raise
    result.added += unpacker.listing.added
    has_posts = any(outcome.sources for outcome in outcomes)
    for outcome in outcomes:
        _add_outcome(outcome, result, is_of_use=has_posts and outcome.gave_context)
    result.notes += _understood(outcomes)
    result.problems += _missing_columns(outcomes, context)
    for other in inputs.archives:
        adopted = adopt(stores, other, is_recovery=len(inputs.archives) == 1 and not raw.sources(), dataset=dataset)
        result.sources += adopted.sources
        result.added += adopted.added
        result.skipped |= adopted.skipped
        result.notes += adopted.notes
        result.problems += adopted.problems
    if not result.sources and not result.problems and not result.attachments:
        result.problems.append("No file there holds a post or a notice, so nothing was stored.")
    _remember(outcomes, context, memory)
    return result


def _not_held(raw: RawStore, files: list[Input], context: Json, memory: Path, result: Imported) -> list[Input]:
    """The files that must be read. What the others gave before is added to `result`."""
    if not (remembered := _recalled(memory)):
        return files
    catalog, is_whole = raw.catalog(), cache(raw.holds_whole)
    listed = {key: source for key, source in catalog.by_identity.items() if not catalog.is_overruled(source)}
    unread = []
    for file in files:
        sources, skipped = remembered.pop(_key(file, context), ((), {}))
        if sources and all(each in listed and all(map(is_whole, listed[each].segments)) for each in sources):
            result.sources += [listed[each] for each in sources]
            result.skipped |= skipped
        else:
            unread.append(file)
    return unread


def _in_dataset(raw: RawStore, held: list[Source], template: Source) -> list[Source]:
    """Files that are held join this import's dataset by a line in the list, without being read."""
    listed = [
        source
        if source.dataset == template.dataset
        else replace(source, dataset=template.dataset, import_id=template.import_id, added_at=now())
        for source in held
    ]
    raw.add_sources([source for source, before in zip(listed, held, strict=True) if source is not before])
    return listed


def _understood(outcomes: list[Outcome]) -> list[str]:
    """Files that were read alike share a note."""
    alike: dict[str, list[str]] = {}
    for outcome in outcomes:
        for name, understood in outcome.understood.items():
            alike.setdefault(understood, []).append(name)
    return [
        f"{min(names)}{f', like {len(names) - 1:,} more,' if names[1:] else ''} {understood}"
        for understood, names in alike.items()
    ]


def _missing_columns(outcomes: list[Outcome], context: Json) -> list[str]:
    columns = {column for outcome in outcomes for column in outcome.columns}
    return [
        f"--map {name}={column} had no effect: no table that was stored has a column {column}."
        for name, column in context.get("choices", {}).get("map", {}).items()
        if column and any(outcome.sources for outcome in outcomes) and not named(column, columns)
    ]


def _recalled(memory: Path) -> Json:
    """For each file's key, the identities of its sources, and what was skipped in it."""
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        return dict(orjson.loads(memory.read_bytes()))
    return {}


def _remember(outcomes: list[Outcome], context: Json, memory: Path) -> None:
    """Only of files about which there was nothing to say, since nothing is said of a file that is not read."""
    learnt = {
        _key(outcome.input, context): ([each.identity for each in outcome.sources], outcome.skipped)
        for outcome in outcomes
        if outcome.input.stamp and outcome.sources and outcome.stands_alone and not outcome.problems + outcome.notes
        if not outcome.understood and "choices" not in context
    }
    if learnt:
        memory.parent.mkdir(mode=0o700, exist_ok=True)
        with replacing(memory) as draft:
            draft.write_bytes(orjson.dumps(_recalled(memory) | learnt))


def _add_outcome(outcome: Outcome, result: Imported, is_of_use: bool) -> None:
    """A named file that gave no source is a problem, unless it was of use to others, as an account.js is."""
    result.sources += outcome.sources
    result.notes += outcome.notes
    result.problems += outcome.problems
    if outcome.sources or outcome.problems or outcome.gave_media or not outcome.input.named or is_of_use:
        result.skipped |= outcome.skipped
    else:
        why = next(iter(outcome.skipped.values())) if len(outcome.skipped) == 1 else None
        result.problems.append(
            f"{outcome.input.name} holds no post or notice{f' ({why})' if why else ''}, so it was not stored."
        )


def _key(file: Input, context: Json) -> str:
    return xxhash.xxh3_128_hexdigest(orjson.dumps([file.name, file.stamp, context, READER_VERSION]))
