"""One account: its profile, how that changed, and its retweets. Its posts and its activity come from a search."""

from dataclasses import replace

from starlette.exceptions import HTTPException

from archiver.archive import Archive
from archiver.errors import UsageError
from archiver.mongo.errors import plain_errors
from archiver.post import Json
from archiver.query.result import Result
from archiver.web.view import View, term

_MOST_TIES, _MOST_CHANGES = 10, 200
# The query `accounts` also has a row for each retweeter, but the account is in more of the posts, and so comes first.
_FIRST_ROWS = 200


def _name(view: View) -> str:
    if not view.account:
        raise UsageError("Name an account, as in ?account=jack.")
    return view.account


def is_held(archive: Archive, name: str) -> bool:
    """Whether any post is by the account with this handle or id."""
    by_it = {"$or": [{"_author": name.lower()}, {"author_id": name}]}
    with plain_errors():
        return archive.database()["all_posts"].find_one(by_it, ["_id"]) is not None


def profile(archive: Archive, view: View) -> list[Json]:
    """A row of `accounts` for each account that has had the name, whatever dates and dataset the page is set to."""
    name = _name(view)
    where = f"{term('from', name)} OR {term('retweets_of', name)}"
    rows = archive.query(
        "accounts", where=where, limit=_FIRST_ROWS, include_embedded=True, include_deleted=view.include_deleted
    )
    accounts = [
        row for row in rows if name.lower() in map(str.lower, [row["author_id"] or "", *(row["handles"] or [])])
    ]
    if not accounts:
        raise HTTPException(404, f"The archive has no post by {name}, and no retweet of one.")
    return accounts


def history_query(archive: Archive, view: View) -> Result:
    return archive.query("account-history", {"account": _name(view)}, tz=view.tz, include_deleted=view.include_deleted)


def history(archive: Archive, view: View) -> Json:
    rows = list(history_query(archive, view))
    return {"changes": rows[-_MOST_CHANGES:], "total": len(rows)}


def retweeted_query(archive: Archive, view: View, limit: int | None = None) -> Result:
    """The edges of the retweet network that leave the account."""
    _name(view)  # without an account, the filter would pass every post
    return archive.query("network", {"kind": "retweet"}, limit=limit, **view.filter)


def retweeters_query(archive: Archive, view: View, limit: int | None = None) -> Result:
    """The edges of the retweet network that lead to the account."""
    retweets = replace(view, account=None).narrowed(term("retweets_of", _name(view)))
    return archive.query("network", {"kind": "retweet"}, limit=limit, **retweets.filter)


def retweeted(archive: Archive, view: View) -> list[Json]:
    return [_tie(edge, "target") for edge in retweeted_query(archive, view, _MOST_TIES)]


def retweeters(archive: Archive, view: View) -> list[Json]:
    return [_tie(edge, "source") for edge in retweeters_query(archive, view, _MOST_TIES)]


def _tie(edge: Json, end: str) -> Json:
    return {"id": edge[end], "label": edge[f"{end}_label"], "weight": edge["weight"]}
