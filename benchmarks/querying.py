"""Shipped queries beside DuckDB on the raw JSON Lines; small queries; sentiment beside a plain loop."""

import statistics
import sys

import duckdb
from pymongo import UpdateOne

from benchmarks.bench import measure, table, timed

_ENTITIES = "STRUCT(hashtags STRUCT(text VARCHAR)[], symbols STRUCT(text VARCHAR)[], user_mentions STRUCT(id_str VARCHAR, screen_name VARCHAR)[], urls STRUCT(expanded_url VARCHAR)[], media STRUCT(media_url_https VARCHAR)[])"
_FIELDS = {
    **dict.fromkeys(
        (
            "id_str",
            "created_at",
            "text",
            "lang",
            "source",
            "in_reply_to_status_id_str",
            "in_reply_to_user_id_str",
            "quoted_status_id_str",
        ),
        "VARCHAR",
    ),
    **dict.fromkeys(("retweet_count", "favorite_count"), "BIGINT"),
    "user": "STRUCT(id_str VARCHAR, screen_name VARCHAR, name VARCHAR, followers_count BIGINT)",
    "entities": _ENTITIES,
    "extended_tweet": f"STRUCT(full_text VARCHAR, entities {_ENTITIES})",
}
_TWEET = "STRUCT({})".format(", ".join(f'"{name}" {kind}' for name, kind in _FIELDS.items()))
COLUMNS = _FIELDS | {
    "retweeted_status": _TWEET, "quoted_status": "STRUCT(\"user\" STRUCT(id_str VARCHAR))", "place": "STRUCT(full_name VARCHAR)",
    "coordinates": "STRUCT(coordinates DOUBLE[])", "delete": "JSON", "limit": "JSON",
}  # fmt: skip
# DuckDB is given the schema, and is spared dropping repeats and deleted posts.
VIEW = """
    SELECT *, retweeted_status AS rt, strptime(created_at, '%a %b %d %H:%M:%S +0000 %Y') AS time,
      coalesce(retweeted_status.extended_tweet.full_text, retweeted_status.text, extended_tweet.full_text, text) AS whole,
      coalesce(retweeted_status.extended_tweet.entities, retweeted_status.entities, extended_tweet.entities, entities) AS lists
    FROM read_json('{path}', format = 'newline_delimited', columns = {columns})
"""
_POST = "id_str, time, whole, lang, source, user, lists, retweet_count, favorite_count, rt.id_str, rt.user, place, coordinates"


def _tally(value, items=None):
    source = (
        f"(SELECT unnest(lists.{items}) AS item, rt.id_str AS original FROM p)"
        if items
        else "(SELECT *, rt.id_str AS original FROM p)"
    )
    return f"SELECT {value} AS value, count(*) AS n, count(original) FROM {source} GROUP BY 1 ORDER BY n DESC, 1"


def _edges(target):
    return f"SELECT source, target, count(*) AS n FROM (SELECT user.id_str AS source, {target} AS target FROM p) WHERE target IS NOT NULL GROUP BY ALL ORDER BY n DESC, 1, 2"


_LIKED = "SELECT id_str, time, user.screen_name, rt.id_str, rt.favorite_count, whole FROM p WHERE rt.favorite_count > 0 ORDER BY 5 DESC, 1"
SQL = {
    "overview": "SELECT count(*), count(rt.id_str), count(quoted_status_id_str), count(DISTINCT user.id_str), min(time), max(time) FROM p",
    "volume": "SELECT date_trunc('day', time), count(*), count(rt.id_str) FROM p GROUP BY 1 ORDER BY 1",
    "hashtags": _tally("lower(item.text)", "hashtags"),
    "cashtags": _tally("lower(item.text)", "symbols"),
    "mentions": _tally("lower(item.screen_name)", "user_mentions"),
    "urls": _tally("item.expanded_url", "urls"),
    "domains": _tally("split_part(item.expanded_url, '/', 3)", "urls"),
    "media": _tally("item.media_url_https", "media"),
    "languages": _tally("lang"),
    "clients": _tally("regexp_extract(source, '>(.*)<', 1)"),
    "places": _tally("place.full_name"),
    "authors": "SELECT user.id_str, arg_max(user, time), count(*) AS n, count(rt.id_str), sum(favorite_count), min(time), max(time) FROM p GROUP BY 1 ORDER BY n DESC, 1",
    "top-posts": "SELECT coalesce(rt.id_str, id_str), arg_max(coalesce(rt.retweet_count, retweet_count), time) AS n, any_value(whole), any_value(coalesce(rt.user.screen_name, user.screen_name)) FROM p GROUP BY 1 ORDER BY n DESC, 1",
    "duplicates": "SELECT whole, count(DISTINCT user.id_str) AS n, count(*), min(time), max(time) FROM p WHERE rt IS NULL GROUP BY 1 HAVING n > 1 ORDER BY n DESC, 1",
    "thread": "WITH RECURSIVE links AS MATERIALIZED (SELECT id_str, in_reply_to_status_id_str AS parent, whole FROM p), t AS (SELECT * FROM links WHERE id_str = '{first}' UNION SELECT links.* FROM links, t WHERE links.parent = t.id_str) SELECT * FROM t",
    "sample": f"SELECT {_POST} FROM p ORDER BY hash(id_str) LIMIT 100",
    "geo": "SELECT id_str, time, coordinates, place, whole FROM p WHERE coordinates IS NOT NULL ORDER BY time, 1",
    "deleted": 'SELECT "delete" FROM p WHERE "delete" IS NOT NULL',
    "gaps": 'SELECT "limit" FROM p WHERE "limit" IS NOT NULL',
    "network": _edges("rt.user.id_str"),
    "network kind=reply": _edges("in_reply_to_user_id_str"),
    "network kind=quote": _edges("quoted_status.user.id_str"),
    "network kind=mention": _edges("unnest(lists.user_mentions).id_str"),
    "network kind=author-hashtag": _edges("lower(unnest(lists.hashtags).text)"),
    "network kind=co-hashtag": "SELECT a, b, count(*) AS n FROM (SELECT a, lower(unnest(tags).text) AS b FROM (SELECT lower(unnest(lists.hashtags).text) AS a, lists.hashtags AS tags FROM p)) WHERE a < b GROUP BY ALL ORDER BY n DESC, 1, 2",
    "favorited-retweets": _LIKED,
    "favorited-retweets-v1": _LIKED,
    "ids": "SELECT id_str FROM p ORDER BY time, 1",
    "posts": f"SELECT {_POST} FROM p ORDER BY time, 1",
    "posts where=the": f"SELECT {_POST} FROM p WHERE regexp_matches(whole, '\\bthe\\b', 'i') ORDER BY time, 1",
    "words": "SELECT word, count(*) AS n FROM (SELECT unnest(regexp_extract_all(lower(regexp_replace(whole, 'https?://\\S+|@\\w+', '', 'g')), '\\pL+')) AS word FROM p) GROUP BY 1 ORDER BY n DESC, 1",
}


def against_duckdb(bench):
    archive, duck, ratios = bench.archive(bench.loaded), duckdb.connect(), []
    duck.execute("CREATE VIEW p AS " + VIEW.format(path=bench.input(), columns=COLUMNS))
    first = next(iter(archive.query("ids", limit=1)))["id"]
    finding_words = []

    def row(label):
        name, *given = label.split()
        params = dict(pair.split("=") for pair in given) | ({"id": first} if name == "thread" else {})
        where = params.pop("where", None)
        counted = []
        if name == "words":  # last, so that the others meet the archive as an import leaves it
            finding_words.append(timed(lambda: list(archive.query(name, limit=1))))
            bench.settle()
        top = bench.median(lambda: timed(lambda: list(archive.query(name, params, where=where, limit=40))))
        whole = bench.median(
            lambda: timed(
                lambda: counted.append(sum(map(len, archive.query(name, params, where=where).arrow_batches())))
            )
        )
        peer = bench.median(
            lambda: timed(lambda: sum(map(len, duck.sql(SQL[label].replace("{first}", first)).to_arrow_reader())))
        )
        ratios.append(peer / whole)
        return f"`{label}`", f"{counted[0]:,}", top, whole, peer, ratios[-1]

    header = ("", "Rows", "First 40, seconds", "All rows", "DuckDB, all rows", "Times as fast")
    table(f"Queries on {archive.status()['posts']:,} posts", header, map(row, SQL))
    print(
        f"\nMedian: {statistics.median(ratios):.1f} times as fast. Finding every post's words, once, took {finding_words[0]:,.1f} s."
    )


def latency(bench):
    archive = bench.archive(bench.loaded)
    (post,) = archive.query("sample", {"size": 1}, where="has:hashtags")
    rare = list(archive.query("hashtags", limit=300))[-1]["hashtag"]
    calls = {
        "`show(id)`": lambda: archive.show(post["id"]),
        "20 posts by an author": lambda: list(archive.query("posts", where=f"from:{post['author']}", limit=20)),
        "20 posts with a common hashtag": lambda: list(
            archive.query("posts", where=f"#{post['hashtags'][0]}", limit=20)
        ),
        "20 posts with a rare word": lambda: list(archive.query("posts", where="zebra", limit=20)),
        "`hashtags` to pandas": lambda: archive.query("hashtags").to_pandas(),
        "`history(id)`": lambda: archive.history(post["id"]),
        "20 posts with a rare hashtag": lambda: list(archive.query("posts", where=f"#{rare}", limit=20)),
    }
    commands = {
        "`archive --help`": ["--help"],
        "`archive show ID`": ["show", post["id"]],
        "`archive query hashtags --where from:NAME`": ["query", "hashtags", "--where", f"from:{post['author']}"],
        "`archive query posts --limit 5`": ["query", "posts", "--limit", "5"],
        "`archive query hashtags`": ["query", "hashtags"],
        "`archive query authors`": ["query", "authors"],
        "`archive search the`": ["search", "the"],
        "`archive sources`": ["sources"],
        "`archive status`": ["status"],
    }
    rows = [(name, 1000 * statistics.median(timed(call) for _ in range(9))) for name, call in calls.items()]
    for name, arguments in commands.items():
        rows.append(
            (name, 1000 * statistics.median(measure(bench.command(bench.loaded, *arguments)).seconds for _ in range(5)))
        )
    table(
        f"Small requests on {archive.status()['posts']:,} posts, from Python and the command line",
        ("", "Milliseconds"),
        rows,
    )


def plain_loop(uri):
    from pymongo import MongoClient
    from textblob import TextBlob
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    database, vader, updates = MongoClient(uri).get_default_database(), SentimentIntensityAnalyzer(), []
    for post in database.all_posts.find({"collected": True}, {"text": 1}):
        scores = [vader.polarity_scores(post["text"])["compound"], *TextBlob(post["text"]).sentiment]
        updates.append(UpdateOne({"_id": post["_id"]}, {"$set": {"peer": scores}}))
        if len(updates) == 1000:
            database.all_posts.bulk_write(updates, ordered=False)
            updates = []
    if updates:
        database.all_posts.bulk_write(updates, ordered=False)


def sentiment(bench):
    bench.clear("scored")
    measure(bench.command("scored", "import", bench.input()))
    runs = {
        name: measure(bench.command("scored", "query", "sentiment")) for name in ("`archive query sentiment`", "again")
    }
    runs["a plain loop with bulk writes"] = measure([sys.executable, "-m", __name__, bench.uri("scored")])
    posts = bench.client.scored.all_posts
    scored = {"collected": True, "vader": {"$exists": True}}
    differing = posts.count_documents({**scored, "$expr": {"$ne": ["$peer", ["$vader", "$polarity", "$subjectivity"]]}})
    table(
        f"Sentiment of {posts.count_documents({'collected': True}):,} posts",
        ("", "Seconds"),
        ((name, run.seconds) for name, run in runs.items()),
    )
    print(f"\n{posts.count_documents(scored):,} were scored, and {differing} scores differ from the loop's.")
    bench.clear("scored")


if __name__ == "__main__":
    plain_loop(sys.argv[1])
