"""Labelling a sample, one post at a time."""

from archiver.archive import Archive
from archiver.labels import spelling
from archiver.mongo.errors import plain_errors
from archiver.post import Json
from archiver.query.result import Result
from archiver.reporting.cards import cards
from archiver.web.view import View

_USUAL_SIZE, _LARGEST_SIZE = 100, 2000


def sample_query(archive: Archive, view: View) -> Result:
    params = {"size": view.whole_number("size", _USUAL_SIZE, _LARGEST_SIZE), **view.params("seed")}
    return archive.query("sample", params, **view.filter)


def sample(archive: Archive, view: View) -> list[Json]:
    """The sample's cards. They have no labels, so that a coder is not swayed by what others chose."""
    return [
        _unlabelled(card) for card in cards(archive, sample_query(archive, view), include_deleted=view.include_deleted)
    ]


def _unlabelled(card: Json) -> Json:
    inner = {name: _unlabelled(card[name]) for name in ("quoted", "retweeted") if card.get(name)}
    return card | inner | {"labels": None}


def given_values(archive: Archive, post_ids: list[str], name: str, coder: str) -> dict[str, str]:
    """By post id, the value that this coder has given to the label."""
    wanted = _spelt(archive, name), spelling.coder(coder)
    codings = archive.codings(*post_ids)
    return {each["id"]: each["value"] for each in codings if (each["label"], each["coder"]) == wanted}


def give(archive: Archive, post_id: str, name: str, value: str | None, coder: str) -> None:
    """Label one post. With no value, the coder's label is taken off."""
    if value is None:
        archive.remove_label(_spelt(archive, name), coder=coder, posts=[post_id])
    else:
        archive.add_label(f"{_spelt(archive, name)}={value}", coder=coder, posts=[post_id])


def label_names(archive: Archive, view: View) -> list[str]:
    rows = archive.query("labels", **view.filter) if has_labels(archive) else ()
    return list(dict.fromkeys(row["label"] for row in rows))


def has_labels(archive: Archive) -> bool:
    """An index answers this, which spares most archives a pass over their posts."""
    with plain_errors():
        return archive.database()["all_posts"].find_one({"labels": {"$gt": ""}}, ["_id"]) is not None


def _spelt(archive: Archive, name: str) -> str:
    """A label's name as the archive already spells it, whatever case it was typed in."""
    with plain_errors():
        return spelling.Spelling(archive.database()).name(name)
