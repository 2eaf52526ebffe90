"""Finding the posts that match: by two accounts, with the same thing in them, and close in time.

The tables, in the order that they are made:

    sharers    a row for each post that shares anything, numbered as `post`
    accounts   a row for each of their accounts, numbered as `who`, with its number of such posts
    crowded    a row for each item of a post that another post has too, within the window

An item is the hash of a thing that a post shares: a link, a text, the post that it retweets, and so on.
"""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from archiver.errors import UsageError
from archiver.mirror.sql import literal
from archiver.post import SNOWFLAKE_EPOCH
from archiver.query.analyses.words import are_similar, words_of

MOST_PAIRS = 50_000_000  # of posts, to compare in one step

SIMILAR_TEXT = "similar-text"

_BREAK = r"\t-\r\x{1c}-\x{1f}\x{85}"  # with \pZ, all of Unicode's white space
_WITHOUT_MENTIONS = rf"regexp_replace(' ' || lower(text) || ' ', '@[^{_BREAK}\pZ]*', '', 'g')"
# Any white space but a single plain one, since replacing each of those with itself would take most of the time.
_ODD_SPACE = rf"[{_BREAK}\pZ]{{2,}}|[{_BREAK}]|[^\PZ ]"
# This leaves one space at each end of the text, which is quicker than trimming it.
_PLAIN_TEXT = f"regexp_replace({_WITHOUT_MENTIONS}, '{_ODD_SPACE}', ' ', 'g')"


@dataclass(frozen=True)
class Kind:
    """A kind of thing that posts can share, in SQL."""

    posts: str  # the condition that a post has such a thing
    thing: str
    is_list: bool = False  # whether `thing` is a list of them


KINDS = {
    # Takeouts and some tables do not name the original, so its author and text stand for it.
    "retweet": Kind(
        "kind = 'retweet' AND (retweet_of_id IS NOT NULL OR (retweet_of_author IS NOT NULL AND text <> ''))",
        "coalesce(retweet_of_id, '@' || lower(retweet_of_author) || ': ' || text)",
    ),
    "link": Kind("kind <> 'retweet' AND len(urls) > 0", "coalesce(destinations, urls)", is_list=True),
    "text": Kind("kind <> 'retweet' AND text <> ''", _PLAIN_TEXT),
    "reply": Kind("kind <> 'retweet' AND reply_to_id IS NOT NULL", "reply_to_id"),
    "hashtags": Kind("kind <> 'retweet' AND len(hashtags) > 1", "'#' || array_to_string(list_sort(hashtags), ' #')"),
    SIMILAR_TEXT: Kind("kind <> 'retweet' AND text <> ''", "text"),
}

# X gives times in whole seconds, and the id has the milliseconds. An id that tells another time is not trusted.
_TIME_IN_ID = f"(try_cast(_id AS BIGINT) >> 22) + {SNOWFLAKE_EPOCH}"
_MILLISECONDS = "CASE WHEN abs(time_in_id - epoch_ms(created_at)) < 2000 THEN time_in_id ELSE epoch_ms(created_at) END"


class Matches:
    """Makes the tables from the view `authored`, and gives the queries that read matches from them."""

    def __init__(self, connection: DuckDBPyConnection, kind: str, seconds: float, similarity: float) -> None:
        self._connection, self._window, self._similarity = connection, round(seconds * 1000), similarity
        self._kinds = KINDS if kind == "any" else {kind: KINDS[kind]}
        self._add_sharers()
        self._add_crowded()

    def of_accounts(self, chosen: str) -> str:
        """A query of the matches of some accounts' posts, given a query of their `who`. A pair may come more than once.

        Raises UsageError if there are too many.
        """
        self._refuse_too_many(chosen)
        alike = "true"
        if SIMILAR_TEXT in self._kinds:
            alike = f"own.words IS NULL OR {are_similar('own.words', 'other.words', self._similarity)}"
        # Time is cut into slots as long as the window. A post meets only those of its own slot and the two beside it.
        return f"""
            SELECT
                own.who, own.post, own.ms, other.who AS other_who, other.post AS other_post,
                CASE WHEN own.words IS NULL THEN own.item END AS item
            FROM (SELECT *, slot + unnest([-1, 0, 1]) AS near FROM crowded WHERE who IN ({chosen})) own
            JOIN crowded other ON other.item = own.item AND other.slot = own.near
            WHERE other.who <> own.who AND abs(other.ms - own.ms) <= {self._window} AND ({alike})
        """

    def shared_things(self, posts: str) -> str:
        """A query of `id`, `item`, `matched_by` and `shared`, given a query of posts' ids. Similar text has no item."""
        return " UNION ALL ".join(
            f"""
            SELECT
                id, '{name}' AS matched_by, trim(thing) AS shared,
                {"NULL" if name == SIMILAR_TEXT else _item(name, "thing")} AS item
            FROM (
                SELECT _id AS id, {f"unnest({kind.thing})" if kind.is_list else kind.thing} AS thing
                FROM _posts WHERE {kind.posts} AND _id IN ({posts})
            )
            """
            for name, kind in self._kinds.items()
        )

    def _add_sharers(self) -> None:
        items = [self._items_of(name) for name in self._kinds if name != SIMILAR_TEXT]
        words = "NULL"
        if SIMILAR_TEXT in self._kinds:
            words = f"CASE WHEN {KINDS[SIMILAR_TEXT].posts} THEN {words_of('text')} END"
        self._connection.execute(f"""
            CREATE TABLE sharers AS
            SELECT
                _id AS id, account, author, {_MILLISECONDS} AS ms,
                ({" || ".join(items) or "NULL"})::UBIGINT[] AS items, ({words})::UBIGINT[] AS words
            FROM (SELECT *, {_TIME_IN_ID} AS time_in_id FROM authored)
            WHERE account IS NOT NULL AND created_at IS NOT NULL
                AND ({" OR ".join(f"({kind.posts})" for kind in self._kinds.values())});

            CREATE TABLE counted AS SELECT account, count(*) AS posts FROM sharers GROUP BY account;
            CREATE VIEW accounts AS SELECT rowid AS who, * FROM counted
        """)

    def _items_of(self, name: str) -> str:
        """An expression for the list of a post's items of that kind."""
        kind = KINDS[name]
        items = (
            f"[{_item(name, 'thing')} FOR thing IN {kind.thing}]" if kind.is_list else f"[{_item(name, kind.thing)}]"
        )
        return items if len(self._kinds) == 1 else f"CASE WHEN {kind.posts} THEN {items} ELSE [] END"

    def _add_crowded(self) -> None:
        items = "SELECT rowid AS post, ms, unnest(items) AS item, false AS is_word FROM sharers"
        if SIMILAR_TEXT in self._kinds:
            items += f" UNION ALL ({self._rarest_words()})"
        self._connection.execute(f"""
            CREATE TABLE crowded AS
            WITH with_a_neighbour AS (
                -- Most items have none, and looking at the two nearest is twice as quick as counting.
                FROM ({items}) WINDOW same AS (PARTITION BY item ORDER BY ms)
                QUALIFY least(ms - lag(ms) OVER same, lead(ms) OVER same - ms) <= {self._window}
            ), near_others AS (
                SELECT *, count(*) OVER (
                    PARTITION BY item ORDER BY ms RANGE BETWEEN {self._window} PRECEDING AND {self._window} FOLLOWING
                ) - 1 AS others
                FROM with_a_neighbour
            )
            SELECT
                who, post, item, near_others.ms, near_others.ms // {self._window + 1} AS slot, others,
                CASE WHEN is_word THEN words END AS words
            FROM near_others JOIN sharers ON sharers.rowid = post JOIN accounts USING (account)
        """)

    def _rarest_words(self) -> str:
        """Two similar texts must have one of their few rarest words in common, so only those are items."""
        return f"""
            WITH used AS (SELECT rowid AS post, unnest(words) AS word FROM sharers),
            vocabulary AS (
                SELECT word, row_number() OVER (ORDER BY count(*), word)::UBIGINT AS rank FROM used GROUP BY word
            ),
            ranked AS (SELECT post, list_sort(list(rank)) AS ranks FROM used JOIN vocabulary USING (word) GROUP BY post)
            SELECT post, ms, unnest(ranks[: floor(len(ranks) * {literal(1 - self._similarity)} + 1e-9)::INT + 1]), true
            FROM ranked JOIN sharers ON sharers.rowid = post
        """

    def _refuse_too_many(self, chosen: str) -> None:
        ((pairs, busiest),) = self._connection.sql(
            f"SELECT coalesce(sum(others), 0), arg_max(post, others) FROM crowded WHERE who IN ({chosen})"
        ).fetchall()
        if pairs > MOST_PAIRS:
            ((post_id, when),) = self._connection.sql(
                f"SELECT id, strftime(epoch_ms(ms), '%Y-%m-%d %H:%M') FROM sharers WHERE rowid = {busiest}"
            ).fetchall()
            raise UsageError(
                f"That is {pairs:,} pairs of posts to compare, and the limit is {MOST_PAIRS:,}. Give a shorter "
                "-p window or a higher -p min_weight, or fewer posts with --since, --until or --where. "
                f"Most are around the post {post_id}, at {when} UTC."
            )


def _item(kind: str, thing: str) -> str:
    """Things are compared by their hashes, which keeps the tables small."""
    return f"hash('{kind}', {thing})"
