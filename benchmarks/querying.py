"""Shipped queries beside hand-written SQL on a plain Parquet export; sentiment beside a plain loop."""

import sys

import duckdb
from pymongo import UpdateOne

from benchmarks.bench import measure, table, timed

_RETWEETS = "count(*) FILTER (kind = 'retweet')"


def _tally(value, source="p"):
    rows = f"SELECT {value} AS value, kind FROM {source}"
    return f"SELECT value, count(*) AS n, {_RETWEETS} FROM ({rows}) GROUP BY 1 ORDER BY n DESC, 1"


def _edges(target):
    """An export has no id for the account at the other end, so these edges lead to handles, which is less work."""
    rows = f"SELECT author_id AS source, author, {target} AS target FROM p"
    return f"SELECT source, target, count(*) AS n, max(author) FROM ({rows}) WHERE target IS NOT NULL GROUP BY 1, 2 ORDER BY n DESC, 1, 2"


_LATEST = ", ".join(f"arg_max({name}, created_at)" for name in ("author", "author_name", "author_followers"))
_KINDS = ", ".join(f"count(*) FILTER (kind = '{kind}')" for kind in ("original", "retweet", "quote", "reply"))
COUNTING = {
    "overview": f"SELECT count(*), {_KINDS}, count(DISTINCT author_id), count(*) FILTER (text_cut), min(created_at), max(created_at) FROM p",
    "volume": f"SELECT date_trunc('day', created_at::TIMESTAMP), count(*), {_RETWEETS} FROM p GROUP BY 1 ORDER BY 1",
    **{name: _tally(f"unnest({name})") for name in ("hashtags", "cashtags", "mentions", "urls", "media")},
    "domains": _tally("unnest(list_distinct([lower(regexp_extract(url, '://(?:www\\.)?([^/?#:]*)', 1)) FOR url IN urls]))"),
    "languages": _tally("lang"),
    "clients": _tally("client"),
    "places": _tally("place", "p WHERE place IS NOT NULL"),
    "authors": f"SELECT author_id, {_LATEST}, count(*) AS n, {_RETWEETS}, sum(likes), sum(retweets), min(created_at), max(created_at) FROM p GROUP BY 1 ORDER BY n DESC, 1",
    "duplicates": "SELECT text, count(DISTINCT author_id) AS n, count(*), min(created_at), max(created_at) FROM p WHERE kind <> 'retweet' GROUP BY 1 HAVING n > 1 ORDER BY n DESC, 1",
    "network": _edges("retweet_of_author"),
    "network kind=reply": _edges("reply_to_author"),
    "network kind=quote": _edges("quote_of_author"),
    "network kind=mention": _edges("unnest(mentions)"),
    "network kind=author-hashtag": _edges("unnest(hashtags)"),
    "network kind=co-hashtag": "SELECT a, b, count(*) AS n FROM (SELECT a, unnest(hashtags) AS b FROM (SELECT unnest(hashtags) AS a, hashtags FROM p)) WHERE a < b GROUP BY ALL ORDER BY n DESC, 1, 2",
    "words": "SELECT word, count(*) AS n FROM (SELECT unnest(regexp_extract_all(lower(regexp_replace(text, 'https?://\\S+|@\\w+', '', 'g')), '\\pL+')) AS word FROM p) GROUP BY 1 ORDER BY n DESC, 1",
}  # fmt: skip
SLACK_SECONDS = 0.1


def _rows_in(batches):
    return sum(map(len, batches))


def against_duckdb(bench):
    archive, duck = bench.archive(bench.loaded), duckdb.connect()
    export = bench.folder / f"{bench.loaded}.parquet"
    first = timed(lambda: list(archive.query("languages")))
    if not export.exists():
        archive.export("posts", export)
    duck.read_parquet(str(export)).create_view("p")
    words = timed(lambda: list(archive.query("words", limit=1)))

    def row(label):
        name, *given = label.split()
        params = dict(pair.split("=") for pair in given)
        ours = bench.median(lambda: timed(lambda: _rows_in(archive.query(name, params).arrow_batches())))
        peer = bench.median(lambda: timed(lambda: _rows_in(duck.sql(COUNTING[label]).to_arrow_reader())))
        engine = archive.query(name, params).choice.engine
        return f"`{label}`", engine, ours, peer, ours / peer, "yes" if ours <= 2 * peer + SLACK_SECONDS else "NO"

    header = ("", "Engine", "Seconds", "Hand-written SQL", "Times as long", "Within twice, plus 0.1 s")
    table(f"Counting queries on {archive.status()['posts']:,} posts, all rows", header, map(row, COUNTING))
    print(f"\nThe first query took {first:,.1f} s, and the first `words` {words:,.1f} s.")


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
