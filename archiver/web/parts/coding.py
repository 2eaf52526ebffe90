"""Labelling a sample, one post at a time."""

from archiver.archive import Archive
from archiver.labels import spelling
from archiver.mongo.database import plain_errors
from archiver.post import Json
from archiver.query.result import Result
from archiver.reporting.cards import cards
from archiver.web.view import View

_USUAL_SIZE, _LARGEST_SIZE = 100, 2000


def sample_query(archive: Archive, view: View) -> Result:
    params = {"size": view.whole_number("size", _USUAL_SIZE, _LARGEST_SIZE), **view.params("seed")}
    return archive.query("sample", params, **view.filter)


def sample(archive: Archive, view: View) -> list[Json]:
    """Without their labels, so that a coder is not swayed by what others chose."""
    return [
        _unlabelled(card) for card in cards(archive, sample_query(archive, view), include_deleted=view.include_deleted)
    ]


def _unlabelled(card: Json) -> Json:
    inner = {name: _unlabelled(card[name]) for name in ("quoted", "retweeted") if card.get(name)}
    return card | inner | {"labels": None}


def given_values(archive: Archive, view: View, coder: str) -> dict[str, str]:
    """The value of the view's label that this coder has given to each post of the sample."""
    wanted = _spelt(archive, view.label or ""), spelling.coder(coder)
    codings = archive.codings(*(post["id"] for post in sample_query(archive, view)))
    return {each["id"]: each["value"] for each in codings if (each["label"], each["coder"]) == wanted}


def give(archive: Archive, post_id: str, name: str, value: str | None, coder: str) -> None:
    """With no value, the coder's label is taken back."""
    if value is None:
        archive.remove_label(_spelt(archive, name), coder=coder, posts=[post_id])
    else:
        archive.add_label(f"{_spelt(archive, name)}={value}", coder=coder, posts=[post_id])


def label_names(archive: Archive, view: View) -> list[str]:
    return list(dict.fromkeys(row["label"] for row in archive.query("labels", **view.filter)))


def _spelt(archive: Archive, name: str) -> str:
    with plain_errors():
        return spelling.Spelling(archive.database()).name(name)
