"""Every command that works on an archive, as a whole process and from Python. `--only` picks some by a pattern."""

import re
import shlex
import shutil
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.bench import measure, table, timed
from benchmarks.tweets import Stream

SHOWN = 20  # rows, about what a terminal or a notebook shows
SLOW_SECONDS = 20  # a command that takes longer than this the second time is not timed from Python too
EXPORTS = (
    ("posts", "posts.parquet"), ("posts", "posts.csv"), ("posts", "posts.jsonl"), ("posts", "posts.sqlite"),
    ("ids", "ids.txt"), ("network", "network.gexf"), ("geo", "geo.geojson"), ("tweets", "tweets.jsonl.zst"),
)  # fmt: skip


class Call(NamedTuple):
    arguments: list
    from_python: Callable[[], object]


class Examples(NamedTuple):
    """Things that the archive holds, to ask about. The commonest are chosen, because they cost the most."""

    post: str
    author: str
    hashtag: str
    words: list[str]  # a common one and a rare one
    day: str

    @classmethod
    def of(cls, archive):
        (post,) = archive.query("top-posts", {"by": "retweets_here"}, limit=1)
        (author,), (tag,) = archive.query("authors", limit=1), archive.query("hashtags", limit=1)
        words = [row["word"] for row in archive.query("words", limit=5_000) if row["word"].isascii()]
        (newest,) = archive.query("newest", limit=1)
        return cls(post["id"], author["author_id"], tag["hashtag"], [words[0], words[-1]], f"{newest['created_at']:%F}")


def _query(archive, name, params=None, where=None):
    arguments = ["query", name, *(f"-p{key}={value}" for key, value in (params or {}).items())]
    filters = {"where": where} if where else {}
    return Call(
        [*arguments, *(["--where", where] if where else []), "--limit", SHOWN],
        lambda: archive.query(name, params, limit=SHOWN, **filters).to_pandas(),
    )


def _questions(archive, examples):
    post, common = examples.post, examples.words[0]
    yield Call(["status"], archive.status)
    yield Call(["sources"], archive.sources)
    yield Call(["rejects"], lambda: list(archive.rejects()))
    yield Call(["show", post], lambda: archive.show(post))
    yield Call(["show", post, "--raw"], lambda: archive.record(post))
    yield Call(["show", post, "--history"], lambda: archive.history(post))
    yield Call(["show", post, "--sources"], lambda: list(archive.copies(post)))
    filters = (
        *examples.words, f'"{common} the"', f"#{examples.hashtag}", f"from:{examples.author}", f"bio:{common}",
        "url:news", "has:media -is:retweet", f"since:{examples.day}",
    )  # fmt: skip
    for where in filters:
        yield Call(["search", where], lambda where=where: list(archive.search(where, limit=SHOWN)))
        yield _query(archive, "hashtags", where=where)
    yield Call(["search", common, "--sort", "likes"], lambda: list(archive.search(common, sort="likes", limit=SHOWN)))
    statement = "SELECT lang, count(*) FROM posts GROUP BY lang"
    yield Call(["sql", statement], lambda: archive.sql(statement).to_pandas())
    required = {"thread": {"id": post}, "account-history": {"account": examples.author}}
    for name in sorted(archive.queries(), key=lambda name: name in ("most-positive", "scored-posts", "sentiment")):
        yield _query(archive, name, required.get(name))
    for kind in ("link", "text", "similar-text", "reply"):
        yield _query(archive, "coordination", {"kind": kind})
    yield Call(["describe"], archive.describe)
    yield Call(["notify", "--dry-run"], lambda: archive.notify(dry_run=True))


def _files(archive, out):
    yield Call(["report", out / "report.html"], lambda: archive.report(out / "report.html"))
    for name, file in EXPORTS:
        yield Call(["export", name, out / file, "--replace"], _exporter(archive, name, out / file))
    disguised = _exporter(archive, "posts", out / "posts.parquet", pseudonymise=True)
    yield Call(["export", "posts", out / "posts.parquet", "--replace", "--pseudonymise"], disguised)
    sheet = _exporter(archive, "posts", out / "posts.xlsx", limit=10_000)
    yield Call(["export", "posts", out / "posts.xlsx", "--replace", "--limit", 10_000], sheet)


def _exporter(archive, name, path, **options):
    return lambda: archive.export(name, path, replace=True, **options)


def _shown(arguments, folder):
    return "`" + shlex.join(str(each).removeprefix(f"{folder}/") for each in arguments) + "`"


def answers(bench):
    """The first run includes whatever has to be prepared, such as the word index or the sentiment scores."""
    name, out = bench.loaded, bench.folder / "out"
    archive = bench.archive(name)

    def row(call):
        out.mkdir(exist_ok=True)
        try:
            first = measure(bench.command(name, *call.arguments))
        except SystemExit as failure:  # such as an analysis that is past its limit
            return _shown(call.arguments, out), str(failure).strip(), "", "", ""
        again = bench.median(lambda: measure(bench.command(name, *call.arguments)))
        from_python = bench.median(lambda: timed(call.from_python)) if again.seconds < SLOW_SECONDS else ""
        shutil.rmtree(out)
        return _shown(call.arguments, out), first.seconds, again.seconds, from_python, again.megabytes

    calls = (*_questions(archive, Examples.of(archive)), *_files(archive, out))
    chosen = (call for call in calls if re.search(bench.only, _shown(call.arguments, out)))
    header = ("", "The first time", "Again", "From Python", "Peak MB")
    table(f"Answers on {archive.status()['posts']:,} posts, in seconds", header, map(row, chosen))


def changes(bench):
    """Each runs once, on the archive as the one before left it, and is followed by a count that must catch up."""
    name, out = bench.loaded, bench.folder / "out"
    archive = bench.archive(name)
    (post,) = archive.query("newest", where="is:original", limit=1)
    (tag,) = archive.query("hashtags", limit=1)
    more = bench.generated("more-1000", lambda: Stream(1000, seed=7))
    commands = (
        ["load"],
        ["label", "add", "seen", "--where", f"id:{post['id']}"],
        ["label", "add", "topic=common", "--where", f"#{tag['hashtag']}"],
        ["label", "remove", "topic", "--where", f"#{tag['hashtag']}"],
        ["import", more, "--as", "more"],
        ["remove", "--dataset", "more", "--yes"],
        ["backup", out / "backup"],
        ["restore", out / "restored"],
        ["verify"],
        ["erase", post["id"], "--yes"],
        ["rebuild"],
    )

    def row(arguments):
        run = measure(bench.command(name, *arguments))
        shutil.rmtree(out, ignore_errors=True)
        count = measure(bench.command(name, "query", "languages"))
        return _shown(arguments, bench.folder), run.seconds, run.megabytes, count.seconds

    chosen = (arguments for arguments in commands if re.search(bench.only, _shown(arguments, bench.folder)))
    header = ("", "Seconds", "Peak MB", "The next count, seconds")
    table(f"Changes to {archive.status()['posts']:,} posts", header, map(row, chosen))
