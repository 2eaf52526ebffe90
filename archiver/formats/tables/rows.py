"""The posts that a row gives under its layout."""

import re
from collections.abc import Callable
from typing import Any

from archiver.formats.dialects import takeout, values, x_text
from archiver.formats.dialects.values import Context, Item, Unreadable
from archiver.formats.tables import cells, ids, row_ids
from archiver.formats.tables.layouts import Choices, Match, plain
from archiver.formats.tables.neighbours import Neighbours
from archiver.formats.tables.row import Row
from archiver.post import COUNTS, KINDS, ORIGINAL, QUOTE, REPLY, RETWEET, UNKNOWN, Json, Notice, Sighting, time_in_id

PSEUDONYMISED = "it was exported with --pseudonymise, so its ids and names are not real; import the original files"

# The fields that are read from their cell alone.
_FROM_CELL: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("author_name", "author_bio", "author_location", "author_url", "author_picture"), cells.as_text),
    **dict.fromkeys(("place", "country", "card_title", "community_note"), cells.as_text),
    **dict.fromkeys(("author_followers", "author_following", "author_posts"), cells.as_count),
    **dict.fromkeys(("sensitive", "author_verified"), cells.as_flag),
    "lang": cells.as_language,
    "client": values.as_client,
}
_IDS = frozenset((*row_ids.POST_IDS, *row_ids.ACCOUNT_IDS))
_HANDLES = frozenset({"author", "reply_to_author", "quote_of_author", "retweet_of_author"})
# The fields that `--map` can name.
MAPPABLE = frozenset({
    "id", "url", "text", "created_at", "author_created_at", "counted_at", "kind", "is_retweet", "is_quote", "is_reply",
    "hashtags", "cashtags", "mentions", "urls", "media", "videos", "longitude", "latitude", "text_cut", "deleted",
    *_FROM_CELL, *_IDS, *_HANDLES, *COUNTS,
})  # fmt: skip

_KINDS = {name: kind for kind, name in enumerate(KINDS)} | {
    "retweeted": RETWEET,
    "quoted": QUOTE,
    "quote_tweet": QUOTE,
    "replied_to": REPLY,
}
_PSEUDONYM = re.compile(r"post_[0-9a-f]{16}")
_OLD_LIMIT = 140  # characters, to which X cut the text of a post that it marked as truncated


class Cells(dict[str, Any]):
    """The cells of a row that describe another post. Erasing that post empties them."""

    row: Json


def read(
    record: Json, flat: Json, match: Match, choices: Choices, neighbours: Neighbours, context: Context
) -> list[Item]:
    """The row's own post, then any that are embedded in it. `flat` is the record with its objects as columns too."""
    row = Row(flat, match, match.columns, neighbours)
    if not row.has_known_layout and row.text("text").isdigit() and neighbours.holds_numbers(row.column["text"]):
        return [Unreadable("its column of text holds numbers: counts, not posts")]  # as `tweets` does for accounts
    if _PSEUDONYM.fullmatch(row.text("id")):
        return [Unreadable(PSEUDONYMISED)]
    own = row_ids.own_id(row)
    if isinstance(own, Unreadable):
        if not choices.make_ids or not row.text("text").strip():
            return [own]
        own = row_ids.OwnId(row_ids.made_id(row))
    s = _sighting(row, own.id, record, context)
    s.author = s.author or own.handle
    if match.layout.has_owner and not s.author:
        takeout.set_owner(s, context)
    if match.layout.is_ours:
        _set_exported_kind(s, row)
    else:
        _set_kind(s, row)
    found: list[Item] = [s]
    for link, columns in match.embedded.items():
        if other := _embedded(Row(flat, match, columns, neighbours), record, context):
            found.append(other)
            if link == "retweet_of":
                other.urls, other.media = s.urls, s.media
                x_text.set_retweet(s, other)
            elif s.kind != RETWEET:
                x_text.set_quote(s, other)
    is_list_of_deleted = row.is_excerpt and match.columns.get("deleted") == ["deleted_at"]
    if is_list_of_deleted or row.is_set("deleted"):
        found.append(Notice("delete", s.id))
    return found


def _embedded(row: Row, record: Json, context: Context) -> Sighting | None:
    post_id = row_ids.other_id(row, "id") if "text" in row.cells else ""
    if not post_id:
        return None
    its_cells = Cells({row.column[field]: value for field, value in row.cells.items() if field != "id"})
    its_cells.row = record
    s = _sighting(row, post_id, its_cells, context)
    s.collected = False
    return s


def _sighting(row: Row, post_id: str, record: Json, context: Context) -> Sighting:
    """A sighting with every field that does not depend on the kind of post."""
    get = row.cells.get
    s = Sighting(post_id, row.match.name, record)
    s.platform, s.text_rank = row.platform, 0
    s.collected = "collected" not in row.cells or cells.as_flag(get("collected")) != 0
    s.seen_at = _time(row, "counted_at") or context.received_at
    s.created_at = _created_at(row, post_id)
    s.author_created_at = _time(row, "author_created_at") or UNKNOWN
    for field, value in row.cells.items():
        if read_cell := _FROM_CELL.get(field):
            if type(value) is str and not row.layout.is_ours:
                value = cells.without_r_escapes(value.strip())
            setattr(s, field, read_cell(value))
        elif field in _IDS:
            setattr(s, field, row_ids.other_id(row, field))
        elif field in _HANDLES:
            setattr(s, field, _handle(row, field))
    s.counts = values.as_counts(*[cells.as_count(row.cells[name]) if name in row.cells else None for name in COUNTS])
    if "point" in row.cells:
        s.point = cells.as_point(get("point"))
    elif "longitude" in row.cells:
        point = values.as_point([cells.as_degrees(get("longitude")), cells.as_degrees(get("latitude"))])
        s.point = point if point and any(point) else None
    if s.platform != "x":
        s.url = row.text("url")
    _set_text(s, row)
    _set_lists(s, row)
    return s


def _handle(row: Row, field: str) -> str:
    """In a table of no known layout, a column such as `username` may hold display names, and is then not read."""
    if row.platform != "x" or row.layout.hashed_accounts or row.layout.is_ours:
        return row.text(field)
    if field in row.match.mapped:
        return row.text(field).strip().removeprefix("@")
    if field == "author" and not row.has_known_layout and not row.neighbours.holds_handles(row.column[field]):
        return ""
    return cells.as_handle(row.cells[field])


def _time(row: Row, field: str, post_id: str = "") -> int | None:
    """Where day and month could be either way round, the neighbours or else the post's id must show which."""
    if field not in row.cells:
        return None
    times = row.times if field == "created_at" else cells.as_times(row.cells[field])
    if len(times) < 2:
        return times[0] if times else None
    day_comes_first = row.neighbours.day_comes_first(row.column[field])
    if day_comes_first is None:
        return ids.time_that_fits(post_id, times) if row.platform == "x" else None
    with_month_first, with_day_first = times
    return with_day_first if day_comes_first else with_month_first


def _created_at(row: Row, post_id: str) -> int | None:
    """A table's time may be local, or lack seconds. None leaves it to the id, which has the exact time."""
    made = time_in_id(post_id)
    if made is None or row.layout.is_ours or (row.has_known_layout and not ids.fits_date(post_id, row.times)):
        return _time(row, "created_at", post_id)
    return next((time for time in row.times if abs(time - made) < 2000 and time % 60_000), None)


def _set_text(s: Sighting, row: Row) -> None:
    if not (text := _text_as_x_writes_it(row)):
        return
    entities = cells.as_nested(row.cells.get("entities"))
    x_text.set_text(s, text, entities)
    if type(entities) is dict:
        x_text.set_media(s, entities)
    if row.layout.is_ours and not row.is_excerpt:
        s.text_cut = row.is_set("text_cut")
    elif s.platform == "x":
        s.text_cut = s.text_cut or x_text.looks_cut(text) or _is_marked_as_cut(row, s.text or "")


def _text_as_x_writes_it(row: Row) -> str:
    """With X's escapes, and without the tool's. `None` can be a post's whole text, unlike NA and the like."""
    written = row.cells.get("text") or row.flat[row.columns["text"][0]]
    if row.layout.is_ours:
        text = written if type(written) is str else cells.as_text(written)
    else:
        text = cells.without_r_escapes(cells.as_text(written))
        if text in cells.NULLS and text != "None":
            return ""
    for before, after in row.layout.replace.items():
        text = text.replace(before, after)
    return text if row.layout.escaped and row.platform == "x" else text.replace("&", "&amp;")


def _is_marked_as_cut(row: Row, text: str) -> bool:
    """Scripts often save the whole text beside the flag that X set on the short one, so the flag is not enough."""
    if not row.is_set("text_cut"):
        return False
    return x_text.ends_cut(text) or (len(text) <= _OLD_LIMIT and "full" not in plain(row.column.get("text", "")))


def _set_lists(s: Sighting, row: Row) -> None:
    """Where a cell is empty, what the text shows is kept, since tools often fail to fill these columns."""
    known, is_ours = row.cells, row.layout.is_ours
    if is_ours and not row.is_excerpt and s.text is not None:
        s.hashtags, s.cashtags, s.mentions = [], [], {}
    for field in ("hashtags", "cashtags"):
        if field in known and (listed := values.tags(cells.as_list(known[field]), "text", "tag")):
            setattr(s, field, listed)
    if "mentions" in known:
        listed = values.tags(cells.as_list(known["mentions"]), "username", "screen_name", "name")
        s.mentions = dict.fromkeys(listed, "") or s.mentions
    if "urls" in known and (links := cells.as_links(known["urls"], "expanded_url", "url")):
        x_text.set_urls(s, [link for link in links if is_ours or not row_ids.LINK_TO_MEDIA.search(link)])
    if "media" in known:
        s.media = cells.as_links(known["media"], "preview_image_url", "media_url_https", "thumbnail", "url") or None
    if "videos" in known:
        s.videos = cells.as_links(known["videos"], "url") or None
    for field in ("alt_texts", "poll"):
        if field in known:
            setattr(s, field, cells.as_phrases(known[field], row.layout.separator))
    if is_ours:  # There an empty list means that the post has none.
        for field in ("urls", "media", "videos", "alt_texts", "poll"):
            if known.get(field) == []:
                setattr(s, field, [])


def _stated_kind(row: Row) -> int:
    return _KINDS.get(row.text("kind").lower(), ORIGINAL)


def _set_exported_kind(s: Sighting, row: Row) -> None:
    s.kind = RETWEET if s.retweet_of_id else _stated_kind(row)
    if s.kind == RETWEET:
        s.counts = values.as_counts(*(row.cells.get(f"retweet_of_{name}") for name in COUNTS))


def _set_kind(s: Sighting, row: Row) -> None:
    stated = _stated_kind(row)
    if "linked_id" in row.cells and stated != ORIGINAL:
        link = "retweet_of" if stated == RETWEET else "quote_of"
        setattr(s, f"{link}_id", row_ids.other_id(row, "linked_id"))
        setattr(s, f"{link}_author", cells.as_handle(row.cells.get("linked_author")))
        setattr(s, f"{link}_author_id", row_ids.other_id(row, "linked_author_id"))
    names_original = row_ids.holds_an_id(row, "retweet_of_id")
    if s.retweet_of_id == s.id:  # The tool was asked for originals in the place of retweets.
        s.retweet_of_id, names_original = "", False
    if row.layout.quotes_by_link and not x_text.retweeted_handle(row.text("text")):
        x_text.set_quote_from_links(s)
    is_retweet = stated == RETWEET or row.is_set("is_retweet") or names_original
    if is_retweet and row.layout.author_is_retweeted:
        _move_author_to_original(s)
    author_id = s.retweet_of_author_id
    if s.platform == "x" and x_text.set_retweet_from_text(s, known=is_retweet):
        s.retweet_of_author_id = author_id or s.retweet_of_author_id
        s.quote_of_author = s.quote_of_author_id = ""
    elif stated == QUOTE or s.quote_of_id or row.is_set("is_quote") or row_ids.holds_an_id(row, "quote_of_id"):
        s.kind = QUOTE
    elif stated == REPLY or row.is_set("is_reply") or _is_reply(s, row):
        s.kind = REPLY


def _is_reply(s: Sighting, row: Row) -> bool:
    """A post that only starts with a handle has `reply_to_author` too, but it starts a conversation of its own."""
    if "reply_to_id" in row.columns:
        return row_ids.holds_an_id(row, "reply_to_id")
    if s.conversation_id and s.id.isdigit():
        return s.conversation_id != s.id
    return bool(s.reply_to_author)


def _move_author_to_original(s: Sighting) -> None:
    s.retweet_of_author, s.retweet_of_author_id = s.author, s.author_id
    blank = Sighting("", "", {})
    for field in Sighting.__struct_fields__:
        if field.startswith("author"):
            setattr(s, field, getattr(blank, field))
