"""Finding one post by its id or link, and what is shown with it: the post it quotes, its versions and its links."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import Any

from archiver.errors import ArchiveError
from archiver.formats.dialects.x_text import status_link
from archiver.mongo.database import Database, chunks
from archiver.post import COLUMNS, Json

_BLUESKY_POST = re.compile(r"(?:https://bsky\.app/profile|at:/)/([^/]+)/(?:app\.bsky\.feed\.)?post/(\w+)")
_PROFILE = re.compile(
    r"""(?:https?://)?
    (?: (?:\w+\.)?(?:twitter|x)\.com/ (?: i/user/ | intent/user\?(?:user_id|screen_name)= | \#!/ )?
      | bsky\.app/profile/ )
    @?(?P<account>[^/?#&]+)
    (?:/(?:with_replies|media|likes)?)? (?:[?#&].*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_SHORT_LINK = re.compile(r"https?://t\.co/[A-Za-z0-9]+")
# The keys under which a source gives a short link and its target: two in X's own JSON, and two in snscrape's.
_LINK_KEYS = (("url", "expanded_url"), ("url", "expanded"), ("tcourl", "url"), ("tcooutlinks", "outlinks"))
_DEEPEST_EMBEDDING = 2  # as with a retweet of a post that quotes another
_AT_ONCE = 500  # posts whose quoted posts and versions are looked up together


def id_in(name: str | int) -> str:
    """The id that an id or a link gives. For a Bluesky link it may have a handle in place of the account's id."""
    text = str(name).strip().encode(errors="replace").decode()
    if post_id := status_link(text)[1] or status_link(f"https://{text}")[1]:
        return post_id
    if bluesky := _BLUESKY_POST.match(text):
        return f"at://{bluesky[1]}/app.bsky.feed.post/{bluesky[2]}"
    return re.sub(r"/?(?:[?#].*)?$", "", text) if text.startswith("http") else text


def handle_in(name: str) -> str:
    """The handle or id in what a user typed: a handle with or without its @, an id, or a link to a profile."""
    profile = _PROFILE.fullmatch(name.strip())
    return profile["account"] if profile else name.strip().removeprefix("@")


def find(db: Database, name: str | int) -> Json | None:
    """The document of the post that an id or a link names."""
    post_id, posts = id_in(name), db["all_posts"]
    if found := posts.find_one({"_id": {"$in": [post_id, str(name).encode(errors="replace").decode()]}}):
        return found
    if bluesky := _BLUESKY_POST.match(post_id):
        accounts = posts.distinct("author_id", {"_author": bluesky[1].lower()})
        return posts.find_one({"_id": {"$in": [f"at://{did}/app.bsky.feed.post/{bluesky[2]}" for did in accounts]}})
    # Only Mastodon's ids are addresses. They sort after the others, so the index of ids spares a scan of those.
    on_mastodon = {"_id": {"$gte": "http"}, "url": {"$in": [post_id, f"{post_id}/"]}}
    return posts.find_one(on_mastodon) if post_id.startswith("http") else None


def post(db: Database, id_or_link: str | int) -> Json:
    """The post's fields, even if it is deleted or was seen only inside another post."""
    if not (found := find(db, id_or_link)):
        raise not_held(db, id_in(id_or_link))
    return _row(found)


def not_held(db: Database, post_id: str) -> ArchiveError:
    """The error for a post that the archive lacks. It names a later version, if one is held."""
    edits = _edits(db, [post_id]).get(post_id)
    step = f"It has a later version, {edits[-1]}." if edits else "Find one with `archive search WORDS`."
    return ArchiveError(f"The archive has no post {post_id}. {step}")


def versions(db: Database, post: Json) -> list[str]:
    """The ids of the versions of this post that the archive holds, oldest first. Its own is among them."""
    first = _first_version(post)
    return [*db["all_posts"].distinct("_id", {"_id": first}), *_edits(db, [first]).get(first, [])]


def in_context(db: Database, posts: Iterable[Json], *, include_deleted: bool = False) -> Iterator[Json]:
    """Each post with what a reader needs beside it.

    `quoted` is the post that it quotes, if that is held, and `later_version` is the id of its last edit.
    `expanded_text` is its text with t.co links replaced by their targets, or None if there is none to replace.
    """
    for some in chunks(posts, _AT_ONCE):
        wanted: Json = {"_id": {"$in": [post["quote_of_id"] for post in some if post["quote_of_id"]]}}
        found = list(map(_row, db["all_posts"].find(wanted if include_deleted else {**wanted, "deleted": False})))
        quoted = {post["id"]: post for post in _with_expanded_text(db, found)}
        edits = _edits(db, list(map(_first_version, some)))
        for post in _with_expanded_text(db, some):
            last = edits.get(_first_version(post), [post["id"]])[-1]
            later = None if last == post["id"] else last
            yield {**post, "quoted": quoted.get(post["quote_of_id"]), "later_version": later}


def expanded_text(post: Json, raw_json: Json | None = None) -> str:
    """The text with each t.co link replaced by its target, where that is certain.

    X lists a post's links in the order of its text, so their numbers often settle it. But the link for a post's
    pictures may stand anywhere among the others, and then only the raw JSON says which link is which.
    """
    targets = _targets_by_order(post)
    if targets is None:
        targets = dict(_links_within(raw_json))
    return _SHORT_LINK.sub(lambda link: targets.get(link[0], link[0]), post["text"] or "")


def _targets_by_order(post: Json) -> dict[str, str] | None:
    """None if the order does not settle which link has which target."""
    short, urls = list(dict.fromkeys(_SHORT_LINK.findall(post["text"] or ""))), post["urls"] or []
    if not short or (len(short) == 1 and post["media"] and not urls):  # its only link, if any, is for its pictures
        return {}
    is_settled = len(short) == len(urls) and not post["text_cut"] and not post["media"]
    return dict(zip(short, urls, strict=True)) if is_settled else None


def _links_within(value: Any) -> Iterator[tuple[str, str]]:
    """Each short link, with its target, at any depth. A short link has the same target in every post."""
    if isinstance(value, list):
        for item in value:
            yield from _links_within(item)
    elif isinstance(value, dict):
        for short_key, target_key in (keys for keys in _LINK_KEYS if keys[0] in value):
            short, targets = _as_list(value[short_key]), _as_list(value.get(target_key))
            if len(short) == len(targets) and all(isinstance(link, str) and link for link in short + targets):
                yield from zip(short, targets, strict=True)
        yield from _links_within([item for item in value.values() if isinstance(item, list | dict)])


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_expanded_text(db: Database, posts: list[Json]) -> Iterator[Json]:
    holders = {post["id"]: _holder_of(db, post) for post in posts if _targets_by_order(post) is None}
    raw_json = {each["_id"]: each for each in db["tweets"].find({"_id": {"$in": list(holders.values())}})}
    for post in posts:
        text = expanded_text(post, raw_json.get(holders.get(post["id"])))
        yield {**post, "expanded_text": text if text != (post["text"] or "") else None}


def _holder_of(db: Database, post: Json) -> str:
    """The id of a collected post whose raw JSON holds this one, or its own id if it is collected itself.

    A post lies inside one that retweets, quotes or answers it, which may in turn lie inside another.
    """
    post_id, is_collected = post["id"], post["collected"]
    for _ in range(_DEEPEST_EMBEDDING):
        if is_collected or not (outer := _referring_to(db, post_id)):
            break
        post_id, is_collected = outer["_id"], outer["collected"]
    return str(post_id)


def _referring_to(db: Database, post_id: str) -> Json | None:
    """A post that retweets, quotes or answers this one, in that order of preference."""
    fields = ("retweet_of_id", "quote_of_id", "reply_to_id")
    return next(filter(None, (db["all_posts"].find_one({field: post_id}, ["collected"]) for field in fields)), None)


def _row(document: Json) -> Json:
    row: Json = {name: document.get(name) for name in COLUMNS} | {"id": document["_id"]}
    times = [name for name, kind in COLUMNS.items() if kind == "timestamp" and row[name]]
    return row | {name: row[name].replace(tzinfo=UTC) for name in times}


def _first_version(post: Json) -> str:
    return str(post["edit_of_id"] or post["id"])


def _edits(db: Database, first_versions: list[str]) -> dict[str, list[str]]:
    """The ids of the edits of each of these posts, oldest first. An X id grows with time."""
    found = db["all_posts"].find({"edit_of_id": {"$in": first_versions, "$gt": ""}}, {"edit_of_id": 1})
    edits: dict[str, list[str]] = {}
    for edit in sorted(found, key=lambda edit: (len(edit["_id"]), edit["_id"])):
        edits.setdefault(edit["edit_of_id"], []).append(edit["_id"])
    return edits
