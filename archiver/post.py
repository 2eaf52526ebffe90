"""The post: its fields, each declared once with how it merges, and a sighting of it."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Annotated, Any, NamedTuple, get_type_hints

from msgspec import Struct, structs

Json = dict[str, Any]

# Raise this whenever the same bytes would give different documents. A database is then rebuilt when it is next used.
READER_VERSION = 4

UNKNOWN = -1
KINDS = ("original", "reply", "quote", "retweet")
ORIGINAL, REPLY, QUOTE, RETWEET = range(4)
COUNTS = ("likes", "retweets", "replies", "quotes", "bookmarks", "views")
EPOCH, MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)

_FIRST_SNOWFLAKE = 30_000_000_000
SNOWFLAKE_EPOCH = 1_288_834_974_657


class Merge(Enum):
    """How a field's value is chosen among a post's sightings. An unknown value never replaces a known one."""

    ANY = auto()  # the value never changes, so any sighting will do; the platform's JSON is preferred to a table
    LATEST = auto()  # as last seen
    WITH_TEXT = auto()  # from the sighting that has the best text
    FULLEST = auto()  # the longest
    DERIVED = auto()  # by a rule of its own, in `state.document`


class About(NamedTuple):
    """What is declared of a field beside its name."""

    type: str  # as a column: string, integer, float, boolean, timestamp or list
    merge: Merge
    meaning: str = ""  # empty for a working field, which is stored with a leading underscore and is never exported


ANY, LATEST, WITH_TEXT, FULLEST, DERIVED = Merge


class Post(Struct, kw_only=True, gc=False):
    """The fields, as a dialect fills them. A default stands for unknown, a flag is 1 or 0, and a time is milliseconds.

    To add a field, declare it here and fill it in the dialects that have it.
    """

    id: Annotated[
        str, About("string", DERIVED, "On X, decimal digits; on Bluesky and Mastodon, the URI. `_id` in MongoDB.")
    ] = ""
    platform: Annotated[str, About("string", DERIVED, "`x`, `bluesky` or `mastodon`.")] = "x"
    url: Annotated[str, About("string", ANY, "Where the post can be read.")] = ""
    created_at: Annotated[
        int | None,
        About("timestamp", ANY, "When it was posted, in UTC. Read from an X id if the source does not say."),
    ] = None
    # A dialect sets this where its source shows the kind but not the linked post's id.
    kind: Annotated[int, About("string", DERIVED, "`retweet`, else `quote`, else `reply`, else `original`.")] = ORIGINAL
    dialect: Annotated[str, About("string", DERIVED, "The dialect of the copy in `tweets`.")] = ""
    collected: Annotated[
        bool, About("boolean", DERIVED, "False if it was seen only inside another post or under `includes`.")
    ] = True
    deleted: Annotated[
        None, About("boolean", DERIVED, "True if a notice deleted it, or the post that it retweets.")
    ] = None

    text: Annotated[
        str | None,
        About("string", DERIVED, "The whole text, with X's three HTML escapes undone. A retweet has the original's."),
    ] = None
    text_cut: Annotated[bool, About("boolean", DERIVED, "True if no copy of this post has all of the text.")] = False
    lang: Annotated[
        str, About("string", ANY, "The platform's language code. `in` and `iw` become `id` and `he`; `und` is null.")
    ] = ""
    client: Annotated[str, About("string", ANY, "The app that posted it.")] = ""
    sensitive: Annotated[int, About("boolean", ANY, "Whether the platform marks it as sensitive.")] = UNKNOWN

    author_id: Annotated[str, About("string", ANY, "The author's account id.")] = ""
    author: Annotated[str, About("string", LATEST, "The author's handle, without @, as last seen.")] = ""
    author_name: Annotated[str, About("string", LATEST, "The author's display name, as last seen.")] = ""
    author_followers: Annotated[
        int, About("integer", LATEST, "The author's followers, as last seen with this post.")
    ] = UNKNOWN
    author_verified: Annotated[
        int, About("boolean", LATEST, "The source's `verified` flag, not a paid check mark that is kept apart.")
    ] = UNKNOWN
    author_bio: Annotated[str, About("string", LATEST, "The author's bio, as last seen with this post.")] = ""
    author_location: Annotated[str, About("string", LATEST, "Where the author's profile says that they are.")] = ""
    author_url: Annotated[str, About("string", LATEST, "The website in the author's profile, expanded.")] = ""
    author_created_at: Annotated[int, About("timestamp", ANY, "When the author's account was made.")] = UNKNOWN
    author_following: Annotated[int, About("integer", LATEST, "How many accounts the author followed.")] = UNKNOWN
    author_posts: Annotated[int, About("integer", LATEST, "How many posts the author had made.")] = UNKNOWN
    author_picture: Annotated[str, About("string", LATEST, "The URL of the author's profile picture.")] = ""

    # These come from a sighting's `counts`, which are taken together.
    likes: Annotated[None, About("integer", DERIVED, "Likes. Like all six counts, null on a retweet.")] = None
    retweets: Annotated[None, About("integer", DERIVED, "Retweets, reposts or boosts.")] = None
    replies: Annotated[None, About("integer", DERIVED, "Replies.")] = None
    quotes: Annotated[None, About("integer", DERIVED, "Quotes.")] = None
    bookmarks: Annotated[None, About("integer", DERIVED, "Bookmarks.")] = None
    views: Annotated[None, About("integer", DERIVED, "Views.")] = None
    counted_at: Annotated[None, About("timestamp", DERIVED, "When the counts were captured, if the source says.")] = (
        None
    )

    hashtags: Annotated[list[str] | None, About("list", WITH_TEXT, "In lower case, without # or repeats.")] = None
    cashtags: Annotated[list[str] | None, About("list", WITH_TEXT, "In lower case, without $ or repeats.")] = None
    # A dialect gives each handle's account id too, or "".
    mentions: Annotated[
        dict[str, str] | None, About("list", DERIVED, "Handles in lower case, without @ or repeats.")
    ] = None
    urls: Annotated[
        list[str] | None, About("list", FULLEST, "Expanded links, other than those to the post's own media.")
    ] = None
    media: Annotated[list[str] | None, About("list", FULLEST, "URLs of pictures, and of each video's still.")] = None
    alt_texts: Annotated[
        list[str] | None, About("list", FULLEST, "The descriptions that the author gave to pictures and videos.")
    ] = None
    videos: Annotated[list[str] | None, About("list", FULLEST, "The URL of each video's best file.")] = None
    destinations: Annotated[
        None, About("list", DERIVED, "`urls` as `archive fetch links` found them to lead; null if none led elsewhere.")
    ] = None
    files: Annotated[None, About("list", DERIVED)] = None  # `media`, with the hash of each file that is held
    card_title: Annotated[str, About("string", ANY, "The title on the card of the link that it shows.")] = ""
    poll: Annotated[
        list[str] | None, About("list", LATEST, "Each choice, with its votes if they are known, as in `Yes: 12`.")
    ] = None
    community_note: Annotated[str, About("string", LATEST, "The Community Note shown under it, as last seen.")] = ""
    article: Annotated[
        str, About("string", FULLEST, "An X Article's title and text. A timeline gives only the start of the text.")
    ] = ""

    conversation_id: Annotated[str, About("string", ANY, "The first post of the thread.")] = ""
    reply_to_id: Annotated[
        str, About("string", ANY, "The post replied to. On Mastodon, the server's own id unless the URI is known.")
    ] = ""
    reply_to_author: Annotated[str, About("string", ANY, "The handle replied to.")] = ""
    reply_to_author_id: Annotated[str, About("string", ANY)] = ""
    quote_of_id: Annotated[str, About("string", ANY, "The post quoted.")] = ""
    quote_of_author: Annotated[str, About("string", ANY, "Its author's handle.")] = ""
    quote_of_author_id: Annotated[str, About("string", ANY)] = ""
    retweet_of_id: Annotated[str, About("string", ANY, "The post retweeted. Takeouts do not name it.")] = ""
    retweet_of_author: Annotated[str, About("string", ANY, "Its author's handle.")] = ""
    retweet_of_author_id: Annotated[str, About("string", ANY)] = ""
    retweet_of_likes: Annotated[None, About("integer", DERIVED, "The original's likes, as this retweet saw them.")] = (
        None
    )
    retweet_of_retweets: Annotated[
        None, About("integer", DERIVED, "The original's retweets, as this retweet saw them.")
    ] = None
    edit_of_id: Annotated[str, About("string", ANY, "For an edit, the post's first version.")] = ""

    place: Annotated[str, About("string", ANY, "The name of the place that it was tagged with.")] = ""
    country: Annotated[str, About("string", ANY, "That place's two-letter country code.")] = ""
    # These come from a sighting's `point`.
    longitude: Annotated[
        None, About("float", DERIVED, "The point that the source gives. A scraper may give one of the place's.")
    ] = None
    latitude: Annotated[None, About("float", DERIVED, "The point's latitude.")] = None

    # These are the owner's own, and no dialect fills them.
    datasets: Annotated[None, About("list", DERIVED, "The datasets that it was imported or collected as.")] = None
    labels: Annotated[None, About("list", DERIVED, "Each `name=value`, or `name` alone, that any coder gave it.")] = (
        None
    )
    codings: Annotated[None, About("list", DERIVED)] = None  # each coder's values, as name, value and coder with tabs


class Sighting(Post, gc=False):
    """One appearance of a post."""

    id: str
    dialect: str
    json: Json  # the post's own object within the record
    includes: Json | None = None  # the objects elsewhere in the record that it names
    seen_at: int | None = None
    # Which copy's text is preferred. It is 0 for a poorer copy, which a tool has rewritten, as in any table, and 1 for
    # the platform's own. Where an edit keeps the post's id, as on Mastodon, it is the time of the edit.
    text_rank: int = 1
    listed: bool = True  # False where hashtags and mentions were read from the text
    counts: list[int] | None = None  # in the order of COUNTS; on a retweet, the original's
    point: list[float] | None = None  # longitude, latitude
    note_id: str = ""  # the takeout note that gave the text


class Label(Struct, gc=False):
    """What a coder said of a post or, if it has `author_id` or `author`, of all of an account's posts."""

    name: str
    value: str = ""
    coder: str = ""
    removed: bool = False
    author_id: str = ""
    author: str = ""  # in lower case


class Notice(Struct, gc=False):
    """A message about posts or about the collection: a deletion, a rate limit, an outage."""

    kind: str
    post_id: str = ""
    at: int | None = None
    until: int | None = None
    missed: int | None = None
    detail: str = ""
    label: Label | None = None


class Field(NamedTuple):
    """One declaration of `Post`, as the loader, the mirror and the docs read it."""

    name: str
    type: str
    meaning: str
    merge: Merge = DERIVED
    unknown: Any = None  # the value by which a sighting says that it does not know

    @property
    def stored_as(self) -> str:
        return "_id" if self.name == "id" else self.name if self.meaning else f"_{self.name}"


def _fields() -> list[Field]:
    hints = get_type_hints(Post, include_extras=True)
    return [
        Field(field.name, declared.type, declared.meaning, declared.merge, field.default)
        for field in structs.fields(Post)
        for declared in hints[field.name].__metadata__
    ]


DECLARED = _fields()
FIELDS = tuple(field for field in DECLARED if field.meaning)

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

# The columns of a post in every export, with their types.
COLUMNS = {field.name: field.type for field in (*FIELDS, *SCORES)}

# These are in `all_posts` for merging, searching and networks, but in no view or export.
WORKING = {
    "_author": "string",  # the handle in lower case
    "_author_seen_at": "timestamp",  # when the handle, and so the profile, was captured
    **{field.stored_as: field.type for field in DECLARED if not field.meaning},
    "_mention_ids": "list",
    "_other_text": "string",  # alt texts, card title, poll, note and Article in one, so a search tests two fields
    "_segments": "list",  # the keys of the pieces of raw/ that collected it
}
HIDDEN = (*WORKING, "_words", "_state")


def moment(milliseconds: int) -> datetime:
    """A naive datetime in UTC, which is the kind that MongoDB's driver reads and writes fastest."""
    return EPOCH + MILLISECOND * milliseconds


def time_in_id(post_id: str) -> int | None:
    """When X made this id, in milliseconds. Ids from before November 2010 hold no time."""
    number = int(post_id) if post_id.isdigit() else 0
    return (number >> 22) + SNOWFLAKE_EPOCH if number > _FIRST_SNOWFLAKE else None
