"""A parsed record without the erased posts. The other posts in it read as they did before."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from archiver.formats import reading
from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context, Item, dig
from archiver.formats.dialects.x_text import status_link
from archiver.formats.erased import ACCOUNT, UNMISTAKABLE, Erased, account_key, mark_of, string_hash, wording
from archiver.formats.tables.rows import Cells
from archiver.post import Json, Notice, Sighting

GONE = object()
TELLING = 16  # letters; a shorter text is too common to count as a copy of a post

_ID_KEYS = ("id", "id_str", "rest_id", "uri", "tweetId")
_TEXT_KEYS = frozenset({"text", "full_text", "legacy", "rawContent", "content", "body", "record", "value", "fullText"})
_PROFILE_KEYS = frozenset({"user", "users", "author", "account", "actor", "user_results", "in_reply_to_user"})
_HANDLE_KEYS = frozenset({"screen_name", "username", "userName", "preferredUsername", "acct", "handle"})
_ACCOUNT_ID_KEYS = ("id", "id_str", "rest_id", "did", "url")
# What a link card says of the page that it leads to.
_PREVIEW_KEY = re.compile(r"title|description|^(?:html|images?|thumb|thumbnail(?:Url)?|photo|binding_values)$")
# A table's column with the id of a post that the row refers to, such as quoted_status_id.
_LINK_COLUMN = re.compile(r"(quote|retweet|(?:in_?)?reply_?to|parent|original)\w*id(?:_str)?", re.IGNORECASE)
_POST_PATH = re.compile(r"https?://\S+/([0-9A-Za-z]+)/?(?:[?#]\S*)?")


def without(value: Any, items: list[Item], erased: Erased) -> Any:
    """The value without the erased posts, their envelopes, and what was there only for them; or GONE."""
    if is_wholly_erased(items, erased):
        return GONE
    sightings = [item for item in items if type(item) is Sighting]
    kept = [s for s in sightings if not erased.covers(s)]
    collected = {s.id for s in kept if s.collected}
    going = [s for s in sightings if erased.covers(s)]
    while (value := _Pruner(erased, going, kept).pruned(value)) is not GONE:
        # A post that stood beside an erased one, as a reply's parent does in a feed, would now seem to be collected.
        items = reading.read_record(Record(0, 0, value), Context())
        sightings = [item for item in items if type(item) is Sighting]
        going = [s for s in sightings if s.collected and s.id not in collected]
        kept = [s for s in sightings if not s.collected or s.id in collected]
        if not going:
            break
    if erased.strings and value is not GONE:
        for holder, key in list(loose_strings(value, items, erased)):
            if string_hash(holder[key]) in erased.strings:
                holder[key] = ""
    return value


def is_wholly_erased(items: list[Item], erased: Erased) -> bool:
    """Whether a record holds an erased post, and no other collected post or notice that needs it to stay."""
    collected = [item for item in items if type(item) is Sighting and item.collected]
    has_notice = any(type(item) is Notice and not erased.covers(item) for item in items)
    # Where no post is collected, as in a list of likes, each is there for its own sake.
    has_others = has_notice or any(type(item) is Sighting and not erased.covers(item) for item in items)
    is_needed = not all(map(erased.covers, collected)) or (has_others and not collected)
    has_event = any(type(item) is Notice and item.kind == "event" for item in items)  # such as a list of users
    return not is_needed and not has_event and any(map(erased.covers, items))


def loose_strings(value: Any, items: list[Item], erased: Erased) -> Iterator[tuple[Any, Any]]:
    """The places, as holder and key, of the strings in which an erased post's text could be repeated.

    They lie outside every post, or in a post that names an erased one. A profile is no such place, and neither is
    another post's own text or place, whatever its words.
    """
    posts = {id(item.json): item for item in items if type(item) is Sighting}

    @cache
    def own_words() -> list[str]:
        survivors = (s for s in posts.values() if not erased.covers(s))
        return [wording(own or "") for s in survivors for own in (s.text, s.place, s.client)]

    def search(node: Any) -> Iterator[tuple[Any, Any]]:
        if id(node) in posts and not (erased and erased.named_in(repr(node).encode(errors="replace"))):
            return
        for key, child in _children(node):
            if type(child) is str and len(child) >= TELLING:
                words = wording(child)
                if len(words) >= TELLING and not any(words[: 2 * TELLING] in own for own in own_words()):
                    yield node, key
            elif key not in _PROFILE_KEYS:
                yield from search(child)

    return search(value)


class _Pruner:
    def __init__(self, erased: Erased, going: list[Sighting], kept: list[Sighting]) -> None:
        self._erased = erased
        self._posts = {id(s.json) for s in kept}
        self._needed = {id(part): part for s in kept for part in _included(s)}
        self._own_texts = {s.text for s in kept}
        self._authors = {s.author_id for s in kept}
        self._going = {id(s.json) for s in going} - self._posts
        self._cells = {(id(s.json.row), column) for s in going if type(s.json) is Cells for column in s.json}
        # Compared by value, because a page can list the same author or picture twice.
        self._unneeded = [part for s in going for part in _included(s) if id(part) not in self._needed]

    def pruned(self, value: Any) -> Any:
        return self._prune(value, is_in_post=False)[0]

    def _prune(self, node: Any, is_in_post: bool) -> tuple[Any, bool, bool]:
        """The node as it stays, whether it held an erased post, and whether it holds what a survivor needs."""
        if type(node) not in (dict, list):
            return node, False, False
        if type(node) is dict and self._must_go(node):
            # Inside a surviving post, the link stays: that post still quotes or answers something.
            link = {key: node[key] for key in ("type", *_ID_KEYS) if key in node}
            return link if is_in_post else GONE, True, False
        is_post = id(node) in self._posts
        if type(node) is dict and not is_post and (account := self._erased_account(node)):
            return _as_mention(node, account), False, id(node) in self._needed
        held, holds, children = False, is_post or id(node) in self._needed, {}
        is_card = type(node) is dict and not is_post and self._is_card(node)
        linked_texts = self._linked_texts(node) if is_post else set()
        for key, child in _children(node):
            if (id(node), key) in self._cells or key in linked_texts:
                children[key] = ""
            elif not (is_card and _PREVIEW_KEY.search(key)):
                children[key], child_held, child_holds = self._prune(child, is_in_post or is_post)
                held, holds = held or child_held, holds or child_holds
        if held and not holds and not is_in_post and type(node) is dict and "users" not in node:
            return GONE, True, False  # an envelope, which may repeat the text
        children = {key: child for key, child in children.items() if child is not GONE}
        return children if type(node) is dict else list(children.values()), held, holds

    def _linked_texts(self, row: Json) -> set[str]:
        """The row's columns such as quoted_text whose matching id column names an erased post."""
        links = (
            match[1] for key in row if (match := _LINK_COLUMN.fullmatch(key)) and str(row[key]) in self._erased.ids
        )
        starts = tuple(links)
        return {
            key
            for key, cell in row.items()
            if key.startswith(starts)
            and key.lower().endswith("text")
            and type(cell) is str
            and cell not in self._own_texts
        }

    def _must_go(self, node: Json) -> bool:
        """Any object with an erased id and a text goes too, since a copy may stand where no dialect looks."""
        if id(node) in self._going or node in self._unneeded or str(dig(node, "noteTweetId")) in self._erased.ids:
            return True
        if id(node) in self._posts or _TEXT_KEYS.isdisjoint(node):
            return False
        ids = (str(node[key]) for key in _ID_KEYS if key in node)
        return any(key in self._erased.ids and (len(key) >= UNMISTAKABLE or "created_at" in node) for key in ids)

    def _erased_account(self, node: Json) -> str | None:
        """The account's id, if this is the profile of one that is erased. A v1.1 mention, with `indices`, is none."""
        if "indices" in node or (_HANDLE_KEYS.isdisjoint(node) and node.get("__typename") != "User"):
            return None
        ids = (str(node[key]) for key in _ACCOUNT_ID_KEYS if key in node)
        return next((key for key in ids if account_key(key) in self._erased.ids and key not in self._authors), None)

    def _is_card(self, node: Json) -> bool:
        """Whether this is the preview of a link to an erased post. A profile can have such a link too."""
        return _HANDLE_KEYS.isdisjoint(node) and any(map(self._links_to_erased, node.values()))

    def _links_to_erased(self, value: Any) -> bool:
        if type(value) is not str or not value.startswith("http"):
            return False
        if post_id := status_link(value)[1]:
            return post_id in self._erased.ids
        path = _POST_PATH.fullmatch(value)
        named = self._erased.named_in(path[1].encode()) if path else ()
        return any(
            not key.isdigit() and not key.startswith(ACCOUNT) and path and mark_of(key) == path[1] for key in named
        )


def _as_mention(profile: Json, account: str) -> Json:
    """Only the id and the handle, which other people's replies and mentions need."""
    needed = _HANDLE_KEYS | {"id", "start", "end"}
    return {key: value for key, value in profile.items() if key in needed or str(value) == account}


def _included(s: Sighting) -> list[Json]:
    """The authors, media and places that a post's page lists for it."""
    named = (s.includes or {}).items()
    return [item for kind, items in named if kind not in ("tweets", "posts") for item in items]


def _children(node: Any) -> Iterable[tuple[Any, Any]]:
    return node.items() if type(node) is dict else enumerate(node) if type(node) is list else ()
