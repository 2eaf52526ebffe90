"""What people wait for on a large archive: a search, and a count that is limited to a list."""

import duckdb

from benchmarks.bench import measure, table, timed

LISTED = 100_000


def _words_by_frequency(archive):
    """A word with about 100 uses, one with about 5,000, and the commonest."""
    counted = [row for row in archive.query("words") if row["word"].isascii()]
    return [min(counted, key=lambda row: abs(row["count"] - uses))["word"] for uses in (100, 5_000, 10**9)]


def searches(bench):
    """Beside DuckDB, which scans a plain Parquet export for the same count and first 20 posts."""
    name = bench.loaded
    archive, export = bench.archive(name), bench.folder / f"{name}.parquet"
    words = _words_by_frequency(archive)
    exported = measure(bench.command(name, "export", "posts", export))
    first = measure(bench.command(name, "search", words[0]))

    def ours(word):
        result = archive.search(word, limit=20)
        return list(result), result.coverage.posts

    def scan(word):
        matches = f"FROM '{export}' WHERE regexp_matches(text, '\\b{word}\\b', 'i')"
        return duckdb.sql(f"{matches} ORDER BY created_at LIMIT 20").fetchall(), duckdb.sql(
            f"SELECT count(*) {matches}"
        ).fetchall()

    def row(word):
        whole = bench.median(lambda: measure(bench.command(name, "search", word)).seconds)
        python, peer = (bench.median(lambda work=work: timed(lambda: work(word))) for work in (ours, scan))
        return f"{ours(word)[1]:,}", whole, python, peer, peer / python

    header = ("Posts with the word", "Whole command", "From Python", "DuckDB's scan", "Times as fast")
    table(f"A word among {archive.status()['posts']:,} posts, in seconds", header, map(row, words))
    print(f"\nThe first search took {first.seconds:,.1f} s, and `export posts` to Parquet {exported.seconds:,.1f} s.")


def lists(bench):
    name = bench.loaded
    archive, ids, authors = bench.archive(name), bench.folder / "ids.txt", bench.folder / "authors.txt"
    for path, column in ((ids, "id"), (authors, "author")):
        drawn = archive.sql(f"SELECT DISTINCT {column} AS entry FROM posts ORDER BY hash(entry)", limit=LISTED)
        path.write_text("".join(f"{row['entry']}\n" for row in drawn))

    def row(query):
        filters = ((), ("--ids", ids), ("--authors", authors))
        return f"`archive query {query}`", *(
            bench.median(lambda each=each: measure(bench.command(name, "query", query, *each)).seconds)
            for each in filters
        )

    table(
        f"With lists of {LISTED:,}, in seconds",
        ("", "Unfiltered", "`--ids`", "`--authors`"),
        map(row, ("hashtags", "overview", "authors")),
    )
