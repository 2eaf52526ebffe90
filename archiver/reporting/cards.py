"""A card is a post with all that is shown around it. static/post.js draws it."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from archiver.post import COUNTS, Json
from archiver.reporting.attachments import attachments

if TYPE_CHECKING:
    from archiver.archive import Archive

# X ends the text of a post that has pictures with a short link, which leads to the page of the first picture.
_LINK_AT_THE_END = re.compile(r"(?P<link>https?://(?:t\.co/\w+|(?P<page>\S+/status/\d+/(?:photo|video)/\d+)))$")
_SHOWN = (
    *("id", "platform", "url", "created_at", "kind", "lang", "place", "labels", *COUNTS),
    *("author", "author_id", "author_name", "retweet_of_author", "reply_to_id", "reply_to_author", "quote_of_id"),
    *("mentions", "card_title", "poll", "community_note", "article"),
    *("collected", "deleted", "text_cut", "sensitive", "edit_of_id", "later_version"),
)


def cards(archive: "Archive", posts: Iterable[Json], *, include_deleted: bool) -> list[Json]:
    """A card for each post, which must have all its fields. Inside it is the card of the post it retweets or quotes."""
    listed = list(posts)
    originals = _held(archive, (post["retweet_of_id"] for post in listed if post["retweet_of_id"]))
    in_context = list(archive.in_context([*listed, *originals], include_deleted=True))
    by_id = {post["id"]: post for post in in_context}
    attached = attachments(archive, [*in_context, *(post["quoted"] for post in in_context if post["quoted"])])

    def alone(post: Json) -> Json:
        if post["deleted"] and not include_deleted:
            return _absent(post["id"], "deleted")
        links = {"text": _text(post), "urls": post.get("destinations") or post["urls"]}
        return {name: post.get(name) for name in _SHOWN} | links | attached[post["id"]]

    def with_quoted(post: Json) -> Json:
        card = alone(post)
        if card.get("quote_of_id"):
            card["quoted"] = alone(post["quoted"]) if post["quoted"] else _absent(post["quote_of_id"], "missing")
        return card

    def with_retweeted(post: Json) -> Json:
        card, original = with_quoted(post), by_id.get(post["retweet_of_id"])
        if not original or "absent" in card:
            return card
        return card | {"retweeted": with_quoted(original), "files": [], "quoted": None}

    return [with_retweeted(post) for post in in_context[: len(listed)]]


def cards_by_id(archive: "Archive", ids: list[str], *, include_deleted: bool) -> list[Json]:
    """A card for each id, in the same order. If the archive lacks a post, its card says so."""
    found = {card["id"]: card for card in cards(archive, _held(archive, ids), include_deleted=include_deleted)}
    return [found.get(post_id) or _absent(post_id, "missing") for post_id in ids]


def _text(post: Json) -> str | None:
    """The text with its links expanded. The link to its pictures is left off, since the card shows the pictures."""
    text: str | None = post["text"] if post["expanded_text"] is None else post["expanded_text"]
    if not text or not post["media"] or post["text_cut"] or not (last := _LINK_AT_THE_END.search(text)):
        return text
    rest, urls = text[: last.start()], post["urls"] or []
    is_the_only_link_left = "://t.co/" not in rest and all(url in rest for url in urls)
    is_for_pictures = last["link"] not in urls if last["page"] else is_the_only_link_left
    return rest.rstrip() if is_for_pictures else text


def _held(archive: "Archive", ids: Iterable[str]) -> list[Json]:
    if not (wanted := sorted(set(ids))):
        return []
    return list(archive.query("search", match={"_id": {"$in": wanted}}, include_deleted=True, engine="mongo"))


def _absent(post_id: str, reason: str) -> Json:
    return {"id": post_id, "absent": reason}
