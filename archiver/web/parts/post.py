"""One post: its thread, the posts that share it, its versions, its counts and its evidence."""

from collections.abc import Iterator
from itertools import islice

import orjson
from starlette.exceptions import HTTPException

from archiver.archive import Archive
from archiver.errors import UsageError
from archiver.formats.erased import Erased
from archiver.formats.redaction import record_without
from archiver.mongo.errors import plain_errors
from archiver.post import Json
from archiver.query import engines, evidence, lookup
from archiver.query.filter.tree import equals
from archiver.query.result import Result
from archiver.query.rows import to_json
from archiver.reporting.cards import cards, cards_by_id
from archiver.web.view import View

_MOST_OF_A_THREAD = 200  # posts, above and below each
_MOST_QUOTES, _MOST_RETWEETS, _MOST_COPIES, _MOST_COUNTS = 20, 60, 10, 500


def held(archive: Archive, id_or_link: str | None) -> Json | None:
    """The post, even if it is deleted, or None if the archive lacks it."""
    if not id_or_link:
        raise UsageError("Name a post, as in ?id=20.")
    with plain_errors():
        is_held = lookup.find(archive.database(), id_or_link)
    return archive.show(id_or_link) if is_held else None


def shown(archive: Archive, view: View) -> Json:
    """The view's post, if a visitor may read it."""
    post = held(archive, view.id)
    if not post or (post["deleted"] and not view.include_deleted):
        raise HTTPException(404, "The archive has no such post, or it has been deleted.")
    return post


def _id_of(archive: Archive, view: View) -> str:
    """The id of the view's post. The post need not be held, since replies to it and quotes of it may be."""
    post = held(archive, view.id)
    return str(post["id"]) if post else lookup.id_in(str(view.id))


def thread_query(archive: Archive, view: View) -> Result:
    post_id = shown(archive, view)["id"]
    return archive.query("thread", {"id": post_id}, tz=view.tz, include_deleted=view.include_deleted)


def thread(archive: Archive, view: View) -> Json:
    """The post, those that lead to it, and the replies below it. Posts that are missing or deleted keep their place."""
    post, post_id = held(archive, view.id), _id_of(archive, view)
    member = post or next(iter(_referring(archive, view, "reply_to_id", limit=1)), None)
    conversation = archive.query("thread", {"id": member["id"]}, include_deleted=True) if member else ()
    parents = {row["id"]: row["reply_to_id"] for row in conversation}
    above = _above(post_id, parents, member["conversation_id"] if member else None)
    below = dict(_below(post_id, parents, is_first=bool(post) and not above))
    ids_above, ids_below = above[-_MOST_OF_A_THREAD:], list(below)[:_MOST_OF_A_THREAD]
    own, *others = cards_by_id(archive, [post_id, *ids_above, *ids_below], include_deleted=view.include_deleted)
    return {
        "post": own,
        "above": others[: len(ids_above)],
        "below": [card | {"depth": below[card["id"]]} for card in others[len(ids_above) :]],
        "more_above": len(above) - len(ids_above),
        "more_below": len(below) - len(ids_below),
    }


def _above(post_id: str, parents: dict[str, str | None], first: str | None) -> list[str]:
    """The post's ancestors, from the top down. The conversation's first post leads, even if the chain is broken."""
    chain, parent = {post_id: None}, parents.get(post_id)
    while parent and parent not in chain:
        chain[parent] = None
        parent = parents.get(parent)
    if first:
        chain.setdefault(first)
    return list(chain)[:0:-1]


def _below(post_id: str, parents: dict[str, str | None], *, is_first: bool) -> Iterator[tuple[str, int]]:
    """Each reply with its depth, followed by the replies to it. A chain with no branches stays at one depth."""
    replies: dict[str | None, list[str]] = {}
    for reply, parent in parents.items():
        replies.setdefault(parent, []).append(reply)
    if is_first:  # the whole conversation is below its first post, including replies whose parent is missing
        missing = [parent for parent in replies if parent and parent not in parents]
        replies[post_id] = replies.get(post_id, []) + missing
    waiting = [(reply, 0) for reply in reversed(replies.pop(post_id, []))]
    while waiting:
        reply, depth = waiting.pop()
        if reply != post_id:
            yield reply, depth
            its_replies = replies.pop(reply, [])
            step = 1 if depth == 0 or len(its_replies) > 1 else 0
            waiting += [(each, depth + step) for each in reversed(its_replies)]


def _referring(archive: Archive, view: View, field: str, limit: int | None = None) -> Result:
    """The posts that have the view's post in this field, oldest first."""
    post_id = _id_of(archive, view)
    with plain_errors():  # the rule for engines does not look into a `match`, so it would not see that an index serves
        engine = engines.MONGO if engines.index_finds_few(archive.database(), (equals(field, post_id),)) else None
    match: Json = {field: post_id}
    if field != "retweet_of_id":  # a retweet may name what its original quotes
        match["kind"] = {"$ne": "retweet"}
    return archive.query(
        "search", limit=limit, engine=engine, match=match, tz=view.tz, include_deleted=view.include_deleted
    )


def quotes_query(archive: Archive, view: View, limit: int | None = None) -> Result:
    return _referring(archive, view, "quote_of_id", limit)


def retweets_query(archive: Archive, view: View, limit: int | None = None) -> Result:
    return _referring(archive, view, "retweet_of_id", limit)


def quotes(archive: Archive, view: View) -> Json:
    result = quotes_query(archive, view, _MOST_QUOTES)
    assert result.coverage
    return {"posts": cards(archive, result, include_deleted=view.include_deleted), "total": result.coverage.posts}


def retweets(archive: Archive, view: View) -> Json:
    result = retweets_query(archive, view, _MOST_RETWEETS)
    assert result.coverage
    rows = [{name: row[name] for name in ("id", "author", "author_id", "created_at")} for row in result]
    return {"posts": rows, "total": result.coverage.posts}


def versions(archive: Archive, view: View) -> list[Json]:
    return cards_by_id(archive, archive.versions(shown(archive, view)["id"]), include_deleted=view.include_deleted)


def counts(archive: Archive, view: View) -> Json:
    post_id = shown(archive, view)["id"]
    with plain_errors():
        history = evidence.history(archive.database(), post_id, at_most=_MOST_COUNTS)
    return {"history": history.rows, "observations": history.observations}


def copies(archive: Archive, view: View) -> Json:
    post = shown(archive, view)
    found = list(islice(archive.copies(post["id"]), _MOST_COPIES + 1))
    with plain_errors():
        note = evidence.note(archive.raw, archive.database(), post["id"])
    return {
        "copies": found[:_MOST_COPIES],
        "has_more": len(found) > _MOST_COPIES,
        "long_text": note and note | {"record": note["record"].decode(errors="replace")},
    }


def raw_json(archive: Archive, view: View) -> Json:
    """The post's document in `tweets`, without any deleted post that it quotes or answers.

    It is sent as text, because a browser that parsed it would round the ids.
    """
    post = shown(archive, view)
    own = next(iter(archive.query("tweets", match={"_id": post["id"]}, include_deleted=view.include_deleted)), None)
    if not own:
        return {"json": None}
    text = to_json(own).encode()
    named = {"_id": {"$in": [post["quote_of_id"], post["reply_to_id"]]}}
    deleted = {each["id"] for each in archive.query("deleted", match=named, include_embedded=True, engine="mongo")}
    if deleted and not view.include_deleted:
        text = record_without(text, {}, Erased(deleted))
    return {"json": orjson.dumps(orjson.loads(text), option=orjson.OPT_INDENT_2).decode()}
