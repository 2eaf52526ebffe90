"""A word search beside a plain pattern on the text alone, on each engine; then the queries about accounts."""

from archiver.query.engines.duckdb import DuckDBEngine
from archiver.query.engines.mongo import MongoEngine
from archiver.query.filter import Filter
from archiver.query.filter.tree import Pattern, all_of
from benchmarks.bench import table, timed

SEARCHES = ("the", "tambien", '"sea wall"', "rain OR flood OR storm OR tide OR wind")


def searches(bench):
    archive = bench.archive(bench.loaded)
    posts = archive.status()["posts"]
    engines = {"MongoDB": MongoEngine(archive.database()), "DuckDB": DuckDBEngine(archive.stores)}

    def seconds(work):
        work()
        return bench.median(lambda: timed(work))

    def row(search, name):
        """The plain pattern knows no accents, no script but Latin, and none of the other five fields."""
        words = search.strip('"').replace(" OR ", "|")
        terms = Filter(search).search(list), Pattern("text", rf"\b(?:{words})\b")
        ours, plain = (seconds(lambda term=term: engines[name].counts(term, [all_of()])) for term in terms)
        return f"`{search}`", name, ours, plain, ours / plain

    header = ("", "Engine", "Seconds", "A plain pattern", "Times as long")
    table(f"Counting the matches among {posts:,} posts", header, (row(s, name) for s in SEARCHES for name in engines))
    (busiest,) = archive.query("authors", limit=1)
    (shared,) = archive.query("top-posts", {"by": "retweets_here"}, limit=1)
    calls = {
        "`accounts`, the first 40": lambda: list(archive.query("accounts", limit=40)),
        "`account-history`": lambda: list(archive.query("account-history", {"account": busiest["author"]})),
        "`top-posts`, the first 40": lambda: list(archive.query("top-posts", limit=40)),
        "20 posts `from:` a handle": lambda: list(archive.search(f"from:{busiest['author']}", limit=20)),
        "the first copy of the most retweeted post": lambda: next(archive.copies(shared["id"])),
    }
    table(
        f"Accounts and evidence on {posts:,} posts",
        ("", "Seconds"),
        ((name, seconds(call)) for name, call in calls.items()),
    )
