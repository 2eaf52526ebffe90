"""The post that a row gives under its layout."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from archiver.formats.dialects import values, x_text
from archiver.formats.dialects.values import Context, Item, Unreadable
from archiver.formats.tables import cells, ids
from archiver.formats.tables.layouts import GENERAL, Choices, Columns, Match, plain
from archiver.formats.tables.neighbours import Neighbours
from archiver.post import COUNTS, KINDS, ORIGINAL, QUOTE, REPLY, RETWEET, UNKNOWN, Json, Notice, Sighting, time_in_id

NO_ID = "it has text but no id; --make-ids imports such rows under ids made from their content"
PSEUDONYMISED = "it was exported with --pseudonymise, so its ids and names are not real; import the original files"
_OR_MAKE_IDS = "or give --make-ids"

# Fields that are read from their cell alone.
SIMPLE: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("author_name", "author_bio", "author_location", "author_url", "author_picture"), cells.as_text),
    **dict.fromkeys(("place", "country", "card_title", "community_note"), cells.as_text),
    **dict.fromkeys(("author_followers", "author_following", "author_posts"), cells.as_count),
    **dict.fromkeys(("sensitive", "author_verified"), cells.as_flag),
    "lang": cells.as_language,
    "client": values.as_client,
}
POST_IDS = ("conversation_id", "reply_to_id", "quote_of_id", "retweet_of_id", "edit_of_id")
ACCOUNT_IDS = ("author_id", "reply_to_author_id", "quote_of_author_id", "retweet_of_author_id")
HANDLES = ("author", "reply_to_author", "quote_of_author", "retweet_of_author")
# What `--map` can name.
MAPPABLE = frozenset({
    "id", "url", "text", "created_at", "author_created_at", "counted_at", "kind", "is_retweet", "is_quote", "is_reply",
    "hashtags", "cashtags", "mentions", "urls", "media", "videos", "longitude", "latitude", "text_cut", "deleted",
    *SIMPLE, *POST_IDS, *ACCOUNT_IDS, *HANDLES, *COUNTS,
})  # fmt: skip

_KINDS = {name: kind for kind, name in enumerate(KINDS)} | {
    "retweeted": RETWEET,
    "quoted": QUOTE,
    "quote_tweet": QUOTE,
    "replied_to": REPLY,
}
_ID_COLUMN = re.compile(r"(?:^|[._])id(?:_str)?$|Id$")
_OF_MEDIA = re.compile(r"/status/\d+/(?:photo|video)/\d")
_GUARDED = re.compile(r"'(?=[\t\r]|[\s\x00]*[=+\-@＝＋－＠])")  # as our CSV keeps text from being run as a formula
_ON_BLUESKY = re.compile(r"at://[^/]+/app\.bsky\.feed\.(?:re)?post/")
_ON_MASTODON = re.compile(r"tag:|https?://")
_PSEUDONYM = re.compile(r"post_[0-9a-f]{16}")
_OLD_LIMIT = 140  # characters, to which X cut the text of a post that it marked as truncated


class Cells(dict[str, Any]):
    """The cells of a row that describe another post. Erasing that post empties them."""

    row: Json


def read(
    record: Json, flat: Json, match: Match, choices: Choices, neighbours: Neighbours, context: Context
) -> list[Item]:
    """`flat` is the record with its objects' members as columns."""
    row = _Row(flat, match, match.columns, neighbours)
    if row.is_text_a_count():
        return [Unreadable("its column of text holds numbers: counts, not posts")]
    if _PSEUDONYM.fullmatch(str(row.cells.get("id"))):
        return [Unreadable(PSEUDONYMISED)]
    post_id, handle = row.own_id()
    if type(post_id) is Unreadable:
        if not choices.make_ids or not cells.as_text(row.cells.get("text")).strip():
            return [post_id]
        marks = [flat[column] for column in match.naming_author]
        if not row.times and "created_at" in row.cells:  # a time that cannot be read still tells two posts apart
            marks.append(row.cells["created_at"])
        post_id = ids.made_from(row.cells["text"], row.times, marks)
    assert type(post_id) is str
    s = row.sighting(post_id, record, context)
    s.author = s.author or handle
    if match.layout.has_owner and not s.author:
        x_text.set_owner(s, context.owner)
    row.set_kind(s)
    found: list[Item] = [s]
    for link, columns in match.embedded.items():
        if other := _embedded(record, _Row(flat, match, columns, neighbours), context):
            found.append(other)
            if link == "retweet_of":
                other.urls, other.media = s.urls, s.media
                x_text.set_retweet(s, other)
            elif s.kind != RETWEET:
                x_text.set_quote(s, other)
    is_list_of_deleted = row.is_excerpt and match.columns.get("deleted") == ["deleted_at"]
    if is_list_of_deleted or cells.as_flag(row.cells.get("deleted")) == 1:
        found.append(Notice("delete", s.id))
    return found


def without_rounded_ids(row: Json, neighbours: Neighbours) -> Json:
    """For a row that is to be rebuilt and read by a dialect, which takes any digits for an id."""
    rounded = [
        column
        for column in _id_columns(tuple(row))
        if ids.may_be_rounded(digits := ids.digits_in(row[column]))
        and ids.is_rounded(digits, neighbours.id_damage(column))
    ]
    return row | {column: f"{float(ids.digits_in(row[column])):e}" for column in rounded}


@lru_cache(maxsize=1 << 8)
def _id_columns(columns: tuple[str, ...]) -> list[str]:
    return [column for column in columns if _ID_COLUMN.search(column)]


def _embedded(record: Json, row: "_Row", context: Context) -> Sighting | None:
    post_id = row.linked_id("id") if "text" in row.cells else ""
    if not post_id:
        return None
    own = Cells({row.column[field]: value for field, value in row.cells.items() if field != "id"})
    own.row = record
    s = row.sighting(post_id, own, context)
    s.collected = False
    return s


class _Row:
    """A row's cells by field, without those that stand for nothing."""

    def __init__(self, flat: Json, match: Match, columns: Columns, neighbours: Neighbours) -> None:
        self._flat, self._match, self._layout, self._columns = flat, match, match.layout, columns
        self._neighbours = neighbours
        self.cells: Json = {}
        self.column: dict[str, str] = {}
        for field, names in columns.items():
            for name in names:
                value = flat[name]
                if value is not None and (type(value) is not str or value.strip() not in cells.NULLS):
                    self.cells[field], self.column[field] = value, name
                    break
        self.is_excerpt = self._layout.is_ours and "text_cut" not in columns  # our export of only some fields
        if self._layout.is_ours:
            self._take_as_written()
        self._platform = cells.as_text(self.cells.get("platform")) or self._layout.platform
        if _ON_BLUESKY.match(str(self.cells.get("id"))):
            self._platform = "bluesky"
        elif self._layout.is_ours and _ON_MASTODON.match(given := str(self.cells.get("id"))):
            self._platform = self._platform if ids.in_link(given)[1] else "mastodon"
        if "created_at" in self.cells:
            others = [flat[name] for name in columns["created_at"]]
            self.cells["created_at"] = cells.joined_time(self.cells["created_at"], others, self.cells.get("timezone"))
        self.times = cells.as_times(self.cells.get("created_at"))

    def _take_as_written(self) -> None:
        """In our own export only an empty cell is unknown, and CSV has an apostrophe before a seeming formula."""
        is_csv = type(self.cells.get("text_cut")) is str
        if self.is_excerpt:
            is_csv = all(type(value) is str for value in self._flat.values())
        for field, (name, *_) in self._columns.items():
            if (value := self._flat[name]) and type(value) is str:
                self.cells[field], self.column[field] = value[1:] if is_csv and _GUARDED.match(value) else value, name

    def is_text_a_count(self) -> bool:
        """A table of accounts may have a column `tweets`."""
        is_number = self._match.name == GENERAL and cells.as_text(self.cells.get("text")).isdigit()
        return is_number and self._neighbours.holds_numbers(self.column["text"])

    def own_id(self) -> tuple[str | Unreadable, str]:
        """The post's id, or why it has none; and the handle in its own link."""
        given = self.cells.get("id")
        if type(given) is str and (self._platform != "x" or ids.MADE.fullmatch(given)):
            return given, ""
        handle, linked = self._link()
        refusal, rounded = Unreadable(NO_ID), None
        for column in self._columns.get("id", ()):
            value = self._flat[column]
            digits = ids.digits_in(value)
            if linked and linked == digits:
                return linked, handle
            if digits and not self._is_rounded(digits, column) and not self._is_rounding_of(digits, linked):
                if self._is_of_a_post(digits, column):
                    return digits, ""
                if not rounded:
                    refusal = Unreadable(
                        f"its {column}, {digits}, is not an id that X gave a post{' of its date' * bool(self.times)}; "
                        f"name the right column with --map id=COLUMN, {_OR_MAKE_IDS}"
                    )
            elif not rounded and (rounded := ids.approximately(value)):
                refusal = Unreadable(
                    f"its id was rounded to {str(value)[:30]} by a spreadsheet or script; import the original file, "
                    f"{_OR_MAKE_IDS}"
                )
        if linked and self._is_own_link(linked, rounded):
            return linked, handle
        # Among a post's links, that to its own picture has its id. Only the time tells it from a link to another post.
        for linked in self._ids_in_media_links() if rounded and not self._has_retweet_prefix() else ():
            if ids.is_made_at(linked, self.times):
                return linked, ""
        return refusal, ""

    def _link(self) -> tuple[str, str]:
        """The handle and id in the row's link, unless a script built that from a rounded id."""
        for field in ("url", "id"):
            handle, linked = ids.in_link(self.cells.get(field))
            if linked and not self._is_rounded(linked, self.column[field]):
                return handle, linked
        return "", ""

    def _is_rounded(self, digits: str, column: str) -> bool:
        return ids.may_be_rounded(digits) and ids.is_rounded(digits, self._neighbours.id_damage(column))

    def _is_rounding_of(self, digits: str, linked: str) -> bool:
        if not ids.may_be_rounded(digits):
            return False
        others = filter(None, [linked, *self._ids_in_media_links()])
        return any(0 < abs(int(digits) - int(other)) < 10**5 for other in others)

    def _ids_in_media_links(self) -> list[str]:
        links = cells.as_links(self.cells["urls"]) if "/status/" in str(self.cells.get("urls")) else []
        return [x_text.status_link(link)[1] for link in links if _OF_MEDIA.search(link)]

    def _is_of_a_post(self, digits: str, column: str) -> bool:
        """A script's `id` may be a row's number, an account's id, or another site's."""
        is_known = self._match.name != GENERAL and not (self.is_excerpt and self.times)
        if is_known or "id" in self._match.mapped or ids.is_near(digits, self.times):
            return True
        if plain(column) == "id":
            return ids.has_usual_form(digits) and not self.times
        return ids.has_usual_form(digits) or (len(digits) in (9, 10, 11) and not self.times)

    def _is_own_link(self, linked: str, rounded: float | None) -> bool:
        """Some tools give a retweet the link of its original, and `url` may be a link in the text."""
        if self.times and time_in_id(linked):
            return ids.is_made_at(linked, self.times)
        return not rounded or abs(int(linked) - rounded) < rounded * 1e-5

    def _has_retweet_prefix(self) -> bool:
        return bool(x_text.retweeted_handle(cells.as_text(self.cells.get("text"))))

    def linked_id(self, field: str) -> str:
        """The id of another post or of an account, unless it is damaged."""
        value = self.cells.get(field)
        if self._platform != "x":
            return cells.as_foreign_id(value)
        digits = ids.digits_in(value)
        if not digits and self._layout.hashed_accounts and field in ACCOUNT_IDS and not ids.approximately(value):
            return cells.as_text(value)
        return "" if self._is_rounded(digits, self.column.get(field, "")) else digits

    def _handle(self, field: str) -> str:
        value = self.cells.get(field)
        if self._platform != "x" or self._layout.hashed_accounts or self._layout.is_ours:
            return cells.as_text(value)
        if field in self._match.mapped:
            return cells.as_text(value).strip().removeprefix("@")
        is_guess = field == "author" and self._match.name == GENERAL
        return "" if is_guess and not self._neighbours.holds_handles(self.column[field]) else cells.as_handle(value)

    def sighting(self, post_id: str, record: Json, context: Context) -> Sighting:
        """All but what depends on the kind of post."""
        get = self.cells.get
        s = Sighting(post_id, self._match.name, record)
        s.platform, s.text_rank = self._platform, 0
        s.collected = "collected" not in self.cells or cells.as_flag(get("collected")) != 0
        s.seen_at = self._time("counted_at") or context.received_at
        s.created_at = self._created_at(post_id)
        for field, value in self.cells.items():
            if field in SIMPLE:
                is_foreign_text = type(value) is str and not self._layout.is_ours
                setattr(s, field, SIMPLE[field](cells.without_r_escapes(value.strip()) if is_foreign_text else value))
            elif field in POST_IDS or field in ACCOUNT_IDS:
                setattr(s, field, self.linked_id(field))
            elif field in HANDLES:
                setattr(s, field, self._handle(field))
        s.author_created_at = self._account_created_at()
        s.counts = values.as_counts(*(cells.in_full(get(name)) for name in COUNTS))
        if "point" in self.cells:
            s.point = cells.as_point(get("point"))
        elif "longitude" in self.cells:
            point = values.as_point([cells.as_degrees(get("longitude")), cells.as_degrees(get("latitude"))])
            s.point = point if point and any(point) else None
        if s.platform != "x":
            s.url = cells.as_text(get("url"))
        self._set_text(s)
        self._set_lists(s)
        return s

    def _time(self, field: str) -> int | None:
        """Where day and month could be either way round, the neighbours must show which."""
        if field not in self.cells:
            return None
        times = self.times if field == "created_at" else cells.as_times(self.cells[field])
        if len(times) < 2:
            return next(iter(times), None)
        day_comes_first = self._neighbours.day_comes_first(self.column[field])
        return None if day_comes_first is None else times[day_comes_first]

    def _created_at(self, post_id: str) -> int | None:
        """A table's time may be local, or lack seconds. None leaves it to the id, which has the exact time."""
        made = time_in_id(post_id)
        if made is None or self._layout.is_ours:
            return self._time("created_at")
        if self._match.name != GENERAL and not ids.is_near(post_id, self.times):
            return self._time("created_at")
        return next((time for time in self.times if abs(time - made) < 2000 and time % 60_000), None)

    def _account_created_at(self) -> int:
        time = self._time("author_created_at")
        return UNKNOWN if time is None else time

    def _set_text(self, s: Sighting) -> None:
        # "None" can be a post's whole text, but an empty cell says nothing.
        written = self.cells.get("text") or next((self._flat[column] for column in self._columns["text"]), None)
        text = written if self._layout.is_ours and type(written) is str else cells.as_text(written)
        if not text or (text in cells.NULLS and text != "None" and not self._layout.is_ours):
            return
        if not self._layout.is_ours:
            text = cells.without_r_escapes(text)
        for before, after in self._layout.replace.items():
            text = text.replace(before, after)
        if not self._layout.escaped or s.platform != "x":
            text = text.replace("&", "&amp;")  # so that undoing X's escapes leaves it as it is
        entities = cells.as_nested(self.cells.get("entities"))
        x_text.set_text(s, text, entities)
        if type(entities) is dict:
            x_text.set_media(s, entities)
        is_flagged = cells.as_flag(self.cells.get("text_cut")) == 1
        if self._layout.is_ours and not self.is_excerpt:
            s.text_cut = is_flagged
        elif s.platform == "x":
            s.text_cut = s.text_cut or x_text.looks_cut(text) or (is_flagged and self._may_be_cut(s.text or ""))

    def _may_be_cut(self, text: str) -> bool:
        """Scripts often save the whole text beside the flag that X set on the short one."""
        return x_text.ends_cut(text) or (len(text) <= _OLD_LIMIT and "full" not in plain(self.column.get("text", "")))

    def _set_lists(self, s: Sighting) -> None:
        """An empty cell leaves what the text shows, since tools often fail to fill these columns."""
        row = self.cells
        if self._layout.is_ours and not self.is_excerpt and s.text is not None:
            s.hashtags, s.cashtags, s.mentions = [], [], {}
        for field in ("hashtags", "cashtags"):
            if field in row and (listed := values.tags(cells.as_list(row[field]), "text", "tag")):
                setattr(s, field, listed)
        if "mentions" in row and (
            listed := values.tags(cells.as_list(row["mentions"]), "username", "screen_name", "name")
        ):
            s.mentions = dict.fromkeys(listed, "")
        if "urls" in row and (links := cells.as_links(row["urls"], "expanded_url", "url")):
            x_text.set_urls(
                s, links if self._layout.is_ours else [each for each in links if not _OF_MEDIA.search(each)]
            )
        if "media" in row:
            s.media = cells.as_links(row["media"], "preview_image_url", "media_url_https", "thumbnail", "url") or None
        if "videos" in row:
            s.videos = cells.as_links(row["videos"], "url") or None
        if "alt_texts" in row:
            s.alt_texts = cells.as_phrases(row["alt_texts"], self._layout.separator)
        if "poll" in row:
            s.poll = cells.as_phrases(row["poll"], self._layout.separator)
        for field in ("urls", "media", "videos", "alt_texts", "poll") if self._layout.is_ours else ():
            if row.get(field) == []:
                setattr(s, field, [])

    def set_kind(self, s: Sighting) -> None:
        stated = _KINDS.get(cells.as_text(self.cells.get("kind")).lower(), ORIGINAL)
        if self._layout.is_ours:
            s.kind = RETWEET if s.retweet_of_id else stated
            if s.kind == RETWEET:
                s.counts = values.as_counts(*(self.cells.get(f"retweet_of_{name}") for name in COUNTS))
            return
        if "linked_id" in self.cells and stated != ORIGINAL:
            link = "retweet_of" if stated == RETWEET else "quote_of"
            setattr(s, f"{link}_id", self.linked_id("linked_id"))
            setattr(s, f"{link}_author", cells.as_handle(self.cells.get("linked_author")))
            setattr(s, f"{link}_author_id", self.linked_id("linked_author_id"))
        if s.retweet_of_id == s.id:  # a tool that was asked for originals in the place of retweets
            s.retweet_of_id = ""
            self.cells.pop("retweet_of_id", None)
        if self._layout.quotes_by_link and not self._has_retweet_prefix():
            x_text.set_quote_from_links(s)
        is_retweet = stated == RETWEET or self._shows("is_retweet", "retweet_of_id")
        if is_retweet and self._layout.author_is_retweeted:
            _move_author_to_original(s)
        author_id = s.retweet_of_author_id
        if s.platform == "x" and x_text.set_retweet_from_text(s, known=is_retweet):
            s.retweet_of_author_id = author_id or s.retweet_of_author_id
            s.reply_to_id = s.reply_to_author = s.reply_to_author_id = ""
            s.quote_of_id = s.quote_of_author = s.quote_of_author_id = ""
        elif stated == QUOTE or self._shows("is_quote", "quote_of_id") or s.quote_of_id:
            s.kind = QUOTE
        elif stated == REPLY or self._shows("is_reply", "reply_to_id") or self._is_reply_without_parent(s):
            s.kind = REPLY

    def _shows(self, flag: str, link: str) -> bool:
        """A linked post's id shows the kind even if it is rounded."""
        if flag in self.cells and cells.as_flag(self.cells[flag]) == 1:
            return True
        return link in self.cells and bool(ids.digits_in(self.cells[link]) or ids.approximately(self.cells[link]))

    def _is_reply_without_parent(self, s: Sighting) -> bool:
        """A post that only starts with a handle has `reply_to_author` too, but starts its own conversation."""
        if "reply_to_id" in self._columns:
            return False
        if s.conversation_id and s.id.isdigit():
            return s.conversation_id != s.id
        return bool(s.reply_to_author)


def _move_author_to_original(s: Sighting) -> None:
    s.retweet_of_author, s.retweet_of_author_id = s.author, s.author_id
    blank = Sighting("", "", {})
    for field in Sighting.__struct_fields__:
        if field.startswith("author"):
            setattr(s, field, getattr(blank, field))
