"""Verifying, erasing and removing. Each first brings the database up to date with raw/, and then has it alone."""

from collections.abc import Callable

from archiver import loading
from archiver.errors import ArchiveError, UsageError, plural
from archiver.formats.tables.ids import MADE
from archiver.integrity import verify as verifying
from archiver.mongo.errors import plain_errors
from archiver.query.lookup import handle_in, id_in
from archiver.raw.store import STRAYS
from archiver.retract import erase as erasing
from archiver.retract import remove as removing
from archiver.retract.survey import Erasure, survey
from archiver.stores import Stores
from archiver.workers import Workers


def verify(stores: Stores) -> verifying.Verified:
    stores.require()
    stores.raw.recover()
    loading.catch_up(stores)
    with Workers() as workers, plain_errors(), loading.loader_for(stores, workers).turn(alone=True):
        if not stores.mirror().check():
            stores.progress.say("A file of mirror/ was damaged. The next large query makes it again from MongoDB.")
        scratch, db = stores.working_folder / "state" / "verifying", stores.database()
        verified = verifying.verify(stores.raw, db, scratch, workers, stores.progress)
        if not verified.problems and erasing.is_unfinished(db, db.metadata()):
            verified.problems.append("An erasure is not finished. Run `archive load` to finish it.")
        return verified


def erase(
    stores: Stores, named: list[str], author: str | None, deleted: bool, confirm: Callable[[Erasure], bool]
) -> Erasure:
    if author is not None and not handle_in(author):  # as from a shell variable that is not set
        raise UsageError("--author is empty. Give a handle, an account's id or a link to its profile.")
    if not (named or author or deleted):
        raise UsageError("Say what to erase: post ids, --author NAME or --deleted.")
    if odd := [each for each in named if not (id_in(each).isdigit() or ":" in each or MADE.fullmatch(each))]:
        raise UsageError(f"{odd[0]!r} is not a post's id or link. For an account, use --author.")
    stores.require()
    stores.require_writable()
    if strays := stores.raw.list_strays():
        stores.progress.say(
            f"An import left {plural(len(strays), 'file')} in raw/ with no name. "
            f"Each is now a source under {STRAYS}/, so that it is searched too."
        )
    loading.load_what_is_sound(stores)  # damage is reported once all that can be erased has been
    with Workers() as workers, plain_errors():
        erasure = survey(stores, workers, named, author, deleted)
        if erasure and not confirm(erasure):
            raise ArchiveError("Nothing was erased.")
        erasing.carry_out(stores, loading.loader_for(stores, workers), workers, erasure)
    return erasure


def remove(
    stores: Stores, sources: tuple[str, ...], dataset: str | None, confirm: Callable[[removing.Removal], bool]
) -> removing.Removal:
    if bool(sources) == bool(dataset):
        raise UsageError("Say what to remove: either sources, as `archive sources` names them, or --dataset NAME.")
    loading.before_changing(stores)
    with Workers() as workers, plain_errors():
        removal = removing.survey(stores, sources, dataset)
        if not confirm(removal):
            raise ArchiveError("Nothing was removed.")
        removing.carry_out(stores, loading.loader_for(stores, workers), removal)
    return removal
