"""The post: its fields, a sighting of it, and how sightings merge."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import orjson
from msgspec import Struct, json

Json = dict[str, Any]

# Rebuilding is needed when this changes: raise it whenever the same bytes would give different posts.
READER_VERSION = 1


class Field(NamedTuple):
    name: str
    type: str
    meaning: str


FIELDS = (
    Field("id", "string", "On X, decimal digits; on Bluesky and Mastodon, the URI. `_id` in MongoDB."),
    Field("platform", "string", "`x`, `bluesky` or `mastodon`."),
    Field("url", "string", "Where the post can be read."),
    Field("created_at", "timestamp", "When it was posted, in UTC. Read from an X id if the source does not say."),
    Field("kind", "string", "`retweet`, else `quote`, else `reply`, else `original`."),
    Field("dialect", "string", "The dialect of the copy in `tweets`."),
    Field("collected", "boolean", "False if it was seen only inside another post or under `includes`."),
    Field("deleted", "boolean", "True if a notice deleted it, or the post that it retweets."),
    Field("text", "string", "The whole text, with X's three HTML escapes undone. A retweet has the original's."),
    Field("text_cut", "boolean", "True if no copy of this post has all of the text."),
    Field("lang", "string", "The platform's language code. `in` and `iw` become `id` and `he`; `und` is null."),
    Field("client", "string", "The app that posted it."),
    Field("sensitive", "boolean", "Whether the platform marks it as sensitive."),
    Field("author_id", "string", "The author's account id."),
    Field("author", "string", "The author's handle, without @, as last seen."),
    Field("author_name", "string", "The author's display name, as last seen."),
    Field("author_followers", "integer", "The author's followers, as last seen with this post."),
    Field("author_verified", "boolean", "The source's `verified` flag, not a paid check mark that is kept apart."),
    Field("likes", "integer", "Likes. Like all six counts, null on a retweet."),
    Field("retweets", "integer", "Retweets, reposts or boosts."),
    Field("replies", "integer", "Replies."),
    Field("quotes", "integer", "Quotes."),
    Field("bookmarks", "integer", "Bookmarks."),
    Field("views", "integer", "Views."),
    Field("counted_at", "timestamp", "When the counts were captured, if the source says."),
    Field("hashtags", "list", "In lower case, without # or repeats."),
    Field("cashtags", "list", "In lower case, without $ or repeats."),
    Field("mentions", "list", "Handles in lower case, without @ or repeats."),
    Field("urls", "list", "Expanded links, other than those to the post's own media."),
    Field("media", "list", "URLs of pictures, and of each video's still."),
    Field("conversation_id", "string", "The first post of the thread."),
    Field("reply_to_id", "string", "The post replied to. On Mastodon, the server's own id unless the URI is known."),
    Field("reply_to_author", "string", "The handle replied to."),
    Field("quote_of_id", "string", "The post quoted."),
    Field("quote_of_author", "string", "Its author's handle."),
    Field("retweet_of_id", "string", "The post retweeted. Takeouts do not name it."),
    Field("retweet_of_author", "string", "Its author's handle."),
    Field("retweet_of_likes", "integer", "The original's likes, as this retweet saw them."),
    Field("retweet_of_retweets", "integer", "The original's retweets, as this retweet saw them."),
    Field("edit_of_id", "string", "For an edit, the post's first version."),
    Field("place", "string", "The name of the place that it was tagged with."),
    Field("country", "string", "That place's two-letter country code."),
    Field("longitude", "float", "The point that the source gives. A scraper may give one of the place's."),
    Field("latitude", "float", "The point's latitude."),
)

# Worked out from the text when a query first needs them, and dropped if a better text arrives.
SCORES = (
    Field("vader", "float", "VADER's compound score, from -1 to 1."),
    Field("polarity", "float", "TextBlob's polarity, from -1 to 1."),
    Field("subjectivity", "float", "TextBlob's subjectivity, from 0 to 1."),
    Field(
        "sentiment", "string", "`positive` if `vader` is at least 0.05, `negative` at -0.05 or less, else `neutral`."
    ),
)
FROM_TEXT = (*(score.name for score in SCORES), "_words")

# In `all_posts` for merging, searching and networks, and in no view or export.
WORKING = {
    **dict.fromkeys(("_author", "_reply_to_author_id", "_quote_of_author_id", "_retweet_of_author_id"), "string"),
    "_mention_ids": "list",
    "_segments": "list",
    "_words": "string",
}
HIDDEN = (*WORKING, "_state")

COUNTS = ("likes", "retweets", "replies", "quotes", "bookmarks", "views")
UNKNOWN = -1
KINDS = ("original", "reply", "quote", "retweet")
ORIGINAL, REPLY, QUOTE, RETWEET = range(4)
EPOCH, MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)

_FIRST_SNOWFLAKE = 30_000_000_000
_SNOWFLAKE_EPOCH = 1_288_834_974_657


class Sighting(Struct, gc=False):
    """One appearance of a post. What the source does not say is "", UNKNOWN or None; times are in milliseconds."""

    id: str
    dialect: str
    json: Json  # the post's own object within the record
    includes: Json | None = None  # the objects elsewhere in the record that it names
    platform: str = "x"
    collected: bool = True
    seen_at: int | None = None
    created_at: int | None = None
    kind: int = ORIGINAL  # for sources that show the kind but not the linked post's id
    text: str | None = None
    text_cut: bool = False
    text_rank: int = 1  # 0 where the tool altered the text, as twint does; the time of an edit that keeps the id
    listed: bool = True  # False where hashtags and mentions were read from the text
    hashtags: list[str] | None = None
    cashtags: list[str] | None = None
    mentions: dict[str, str] | None = None  # handle to account id
    urls: list[str] | None = None
    media: list[str] | None = None
    counts: list[int] | None = None  # in the order of COUNTS; on a retweet, the original's
    author: str = ""
    author_name: str = ""
    author_followers: int = UNKNOWN
    author_verified: int = UNKNOWN
    sensitive: int = UNKNOWN
    point: list[float] | None = None  # longitude, latitude
    url: str = ""
    lang: str = ""
    client: str = ""
    author_id: str = ""
    conversation_id: str = ""
    reply_to_id: str = ""
    reply_to_author: str = ""
    reply_to_author_id: str = ""
    quote_of_id: str = ""
    quote_of_author: str = ""
    quote_of_author_id: str = ""
    retweet_of_id: str = ""
    retweet_of_author: str = ""
    retweet_of_author_id: str = ""
    edit_of_id: str = ""
    place: str = ""
    country: str = ""
    note_id: str = ""  # the takeout note that gave the text


class Notice(Struct, gc=False):
    """A message about posts or about the collection: a deletion, a rate limit, an outage."""

    kind: str
    post_id: str = ""
    at: int | None = None
    until: int | None = None
    missed: int | None = None
    detail: str = ""


# All that sightings have shown of a post: the sorted set of segments that collected it, then the parts that change
# from one sighting to the next, then a list of the parts that seldom do. Each part is the greatest value seen, under
# Python's own order: "", UNKNOWN and [] are least, and a list starts with what ranks it.
State = list[Any]

# A state as JSON, in `_state`. orjson reads it fastest, but leaves kilobytes to spare in what it writes.
pack: Callable[[State], bytes] = json.Encoder().encode
unpack: Callable[[bytes], State] = orjson.loads

_CHANGING = range(1, 8)
_RETWEET_OF = 7


def state_of(s: Sighting, segment: str, rank: str) -> State:
    """What one sighting in `segment` shows. `rank` orders collected copies, as in `tweets`."""
    seen = s.seen_at or 0
    text, counts, whole, mentions = s.text, s.counts, not s.text_cut, s.mentions or {}
    return [
        [segment] if s.collected else [],
        [rank, s.dialect],
        [seen, counts] if counts and seen else [],
        [_total(counts), counts] if counts and not seen else [],
        [seen, s.author] if s.author else [],
        ["\ufffd" not in s.author_name, seen, s.author_name] if s.author_name else [],
        [] if s.author_followers == UNKNOWN else [seen, s.author_followers],
        [] if s.author_verified == UNKNOWN else [seen, s.author_verified],
        [
            s.platform,
            [] if s.created_at is None else [s.created_at],
            ORIGINAL if s.kind == RETWEET else s.kind,
            [] if text is None else [
                whole, "\ufffd" not in text, s.text_rank, len(text), s.listed, text, s.kind == RETWEET,
                s.hashtags or [], s.cashtags or [], [*mentions], [*mentions.values()],
            ],
            [] if s.urls is None else [s.text_rank or 1, len(s.urls), whole, s.listed, s.urls],
            [] if s.media is None else [s.text_rank or 1, len(s.media), s.media],
            s.point or [],
            s.retweet_of_id, s.retweet_of_author, s.retweet_of_author_id,
            s.reply_to_id, s.reply_to_author, s.reply_to_author_id,
            s.quote_of_id, s.quote_of_author, s.quote_of_author_id,
            s.sensitive, s.url, s.lang, s.client, s.author_id, s.conversation_id, s.edit_of_id, s.place, s.country,
        ],
    ]  # fmt: skip


def merge(a: State, b: State) -> State:
    """What two states show together. Commutative, associative and idempotent."""
    merged = a.copy()
    if b[0] and a[0] != b[0]:
        merged[0] = sorted({*a[0], *b[0]})
    for part in _CHANGING:
        if b[part] > a[part]:
            merged[part] = b[part]
    if a[-1] != b[-1]:
        merged[-1] = list(map(max, a[-1], b[-1]))
    return merged


def copy_rank(state: State) -> str:
    """The rank of the best collected copy; "" if the post was never collected."""
    rank: str = state[1][0]
    return rank


def retweet_of(state: State) -> str:
    original: str = state[-1][_RETWEET_OF]
    return original


def document(post_id: str, state: State) -> Json:
    """The post as `all_posts` shows it, but for `deleted`, which notices decide.

    This runs for every post loaded. Filling a copy of a blank post takes half the time of a dict display.
    """
    segments, copy, timed, untimed, handle, name, followers, verified, lasting = state
    (platform, created, kind, body, urls, media, point, retweet_of_id, retweet_of_author, retweet_of_author_id,
     reply_to_id, reply_to_author, reply_to_author_id, quote_of_id, quote_of_author, quote_of_author_id,
     sensitive, url, lang, client, author_id, conversation_id, edit_of_id, place, country) = lasting  # fmt: skip
    post = _BLANK.copy()
    post["_id"], post["_segments"], post["platform"] = post_id, segments, platform
    post["collected"], post["dialect"] = copy[0] != "", copy[1]
    post["lang"], post["client"], post["author_id"] = lang or None, client or None, author_id or None
    if handle:
        post["author"], post["_author"] = handle[1], handle[1].lower()
    if platform == "x":
        url = f"https://x.com/{handle[1] if handle else 'i'}/status/{post_id}"
        created = created or _second_of(post_id)
    post["url"], post["created_at"] = url or None, moment(created[0]) if created else None
    post["author_name"], post["author_followers"] = name[2] if name else None, followers[1] if followers else None
    post["author_verified"] = verified[1] == 1 if verified else None
    post["urls"], post["media"] = urls[-1] if urls else None, media[-1] if media else None
    if body:
        post["text"], post["text_cut"] = body[5], not body[0]
        post["hashtags"], post["cashtags"], post["mentions"], post["_mention_ids"] = body[7:]
    if sensitive != UNKNOWN:
        post["sensitive"] = sensitive == 1
    if conversation_id or edit_of_id:
        post["conversation_id"], post["edit_of_id"] = conversation_id or None, edit_of_id or None
    if place or country or point:
        post["place"], post["country"] = place or None, country or None
        post["longitude"], post["latitude"] = point or (None, None)
    if reply_to_id or reply_to_author or reply_to_author_id:
        kind = max(kind, REPLY) if reply_to_id else kind
        post["reply_to_id"], post["reply_to_author"] = reply_to_id or None, reply_to_author or None
        post["_reply_to_author_id"] = reply_to_author_id or None
    if quote_of_id:
        kind, post["quote_of_id"] = QUOTE, quote_of_id
        post["quote_of_author"], post["_quote_of_author_id"] = quote_of_author or None, quote_of_author_id or None
    is_timed = timed and (not untimed or _total(timed[1]) >= untimed[0])
    counts = [None if count == UNKNOWN else count for count in (timed if is_timed else untimed or _NO_COUNTS)[1]]
    if retweet_of_id or (body and body[6]):
        kind, post["retweet_of_id"] = RETWEET, retweet_of_id or None
        post["retweet_of_author"], post["_retweet_of_author_id"] = (
            retweet_of_author or None,
            retweet_of_author_id or None,
        )
        post["retweet_of_likes"], post["retweet_of_retweets"] = counts[0], counts[1]
    else:
        post["likes"], post["retweets"], post["replies"], post["quotes"], post["bookmarks"], post["views"] = counts
        post["counted_at"] = moment(timed[0]) if is_timed else None
    post["kind"] = KINDS[kind]
    return post


def moment(milliseconds: int) -> datetime:
    """In UTC, without saying so, as MongoDB's driver reads and writes times fastest."""
    return EPOCH + MILLISECOND * milliseconds


def time_in_id(post_id: str) -> int | None:
    """When X made this id, in milliseconds. Ids from before November 2010 hold no time."""
    number = int(post_id)
    return (number >> 22) + _SNOWFLAKE_EPOCH if number > _FIRST_SNOWFLAKE else None


def _second_of(post_id: str) -> list[int]:
    made = time_in_id(post_id)
    return [] if made is None else [made - made % 1000]


def _total(counts: list[int]) -> int:
    return sum(counts) + counts.count(UNKNOWN)


_NO_COUNTS: list[Any] = [0, [UNKNOWN] * len(COUNTS)]
_BLANK: Json = dict.fromkeys(["_id", *(field.name for field in FIELDS[1:]), *HIDDEN]) | {"deleted": False}
del _BLANK["_words"]  # absent until they are found
