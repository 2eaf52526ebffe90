"""queries, query, sql, export and search."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.errors import UsageError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.query.result import Result

TABLE_ROWS = 40

_ORDERS = ("oldest", "newest", "likes", "retweets", "replies", "quotes", "views")
_MAIN_COLUMNS = ("id", "created_at", "author", "kind", "likes", "retweets", "text")

query_name = click.argument("name", metavar="NAME|FILE", shell_complete=options.complete_query)
exact = click.option("--exact", is_flag=True, help="In CSV, write text untouched: for programs, not spreadsheets.")
form = click.option(
    "--format", "form", type=click.Choice(["table", "jsonl", "csv"]), default="table", help="Default: table."
)
engine = click.option("--engine", metavar="mongo|duckdb", help="Run it there, whatever the rule says.")


@click.command()
@options.as_json
@options.pass_archive
def queries(archive: "Archive", as_json: bool) -> None:
    """List the saved queries and their parameters.

    Your own go in the archive's queries/ folder.

    Example: archive queries
    """
    from archiver.cli.terminal import say, send_json_array, send_pairs
    from archiver.query import saved

    found, mistakes = [], []
    for path in archive.queries().values():
        try:
            found.append(saved.read(path))
        except UsageError as error:
            mistakes.append(str(error))
    if as_json:
        keys = ("name", "description", "parameters", "columns")
        send_json_array({key: getattr(each, key) for key in keys} for each in found)
    else:
        send_pairs({each.name: "\n".join([each.description, *each.usage()]) for each in found})
    for mistake in mistakes:
        say(mistake)


@click.command()
@query_name
@options.parameters
@options.filtered
@options.limit
@form
@exact
@engine
@click.option("--print-pipeline", is_flag=True, help="Print the aggregation, to paste into mongosh.")
@click.option("--explain", is_flag=True, help="Say where the query runs and why, and which index serves it.")
@options.pass_archive
def query(
    archive: "Archive", name: str, form: str, exact: bool, print_pipeline: bool, explain: bool, **asked: Any
) -> None:
    """Run a saved query and print its rows.

    Only the table is shortened; jsonl and csv give every row and column.

    Example: archive query volume -p interval=week --where '#rain' --tz Asia/Jakarta
    """
    from archiver.cli.terminal import send_line

    if print_pipeline:
        from archiver.query.views import as_mongosh

        del asked["engine"]
        send_line(as_mongosh(archive.aggregation(name, **asked).collection, archive.pipeline(name, **asked)))
    elif explain:
        plan = archive.query(name, **asked).explain()
        served = (
            f"Served by the index {', '.join(plan['indexes'])}" if plan["indexes"] else "No index: a collection scan"
        )
        read = f"{plan['keys_examined']:,} keys and {plan['documents_examined']:,} documents examined"
        where = f"It runs in {'DuckDB, on the mirror' if plan['mirror'] else 'MongoDB'}, because {plan['reason']}."
        send_line(where if plan["mirror"] else f"{where}\n{served}; {read}.")
    else:
        print_result(partial(archive.query, name), form, exact, **asked)


@click.command()
@click.argument("statement", metavar="SELECT")
@options.parameters
@options.filtered
@options.limit
@form
@exact
@options.pass_archive
def sql(archive: "Archive", statement: str, form: str, exact: bool, **asked: Any) -> None:
    """Run one SELECT and print its rows.

    In it, `posts` is the posts that pass the filter, `all_posts` is every post, and $NAME is a parameter. It can read
    your local files, and writes nothing. - reads it from standard input. To export it, save it as a .sql file.

    Example: archive sql 'SELECT lang, count(*) AS posts FROM posts GROUP BY lang' --since 2024
    """
    text = sys.stdin.read() if statement == "-" else statement
    print_result(partial(archive.sql, text), form, exact, **asked)


@click.command()
@query_name
@click.argument("dest")
@options.parameters
@options.filtered
@options.limit
@exact
@engine
@click.option("--table", metavar="NAME", help="The SQL table. Default: the query's name.")
@click.option("--replace", is_flag=True, help="Replace the table even if an export did not make it.")
@click.option("--partition-by", type=click.Choice(["day", "month", "year"]), help="Parquet in Hive's folders.")
@click.option("--pseudonymise", "--pseudonymize", is_flag=True, help="Hash accounts and ids, and drop links.")
@options.as_json
@options.pass_archive
def export(archive: "Archive", name: str, dest: str, as_json: bool, **asked: Any) -> None:
    """Write a query's result to a file or a database.

    DEST's extension or scheme picks the format: .csv, .tsv, .jsonl, .txt (each also .gz or .zst), .json, .parquet,
    .xlsx, .geojson, .gexf, .graphml, .neo4j, .sqlite, postgresql:// or bigquery://PROJECT/DATASET/TABLE.
    A file's name may start with gs:// or s3://.

    Example: archive export posts posts.parquet --since 2024-01-01
    """
    from archiver.cli.terminal import say, send_json

    exported = archive.export(name, dest, **asked)
    if as_json:
        send_json({key: getattr(exported, key) for key in ("to", "rows", "notes", "coverage")})
    for message in (exported.coverage, f"Wrote {plural(exported.rows, 'row')} to {exported.to}.", *exported.notes):
        if message:
            say(str(message))


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, required=True)
@options.scope
@options.limit
@click.option("--sort", type=click.Choice(_ORDERS), default="oldest", help="Which come first. Default: oldest.")
@options.pass_archive
def search(archive: "Archive", words: tuple[str, ...], sort: str, limit: int | None, **asked: Any) -> None:
    """Find posts, laid out for reading.

    WORDS is X's search syntax, as for --where, or a post's link or id. Posts that were seen only inside others are
    found too, and marked.

    Example: archive search '"high tide" from:harbourwatch -is:retweet' --sort likes
    """
    from archiver.cli.posts import laid_out
    from archiver.cli.terminal import say, send_line

    if mistyped := [word for word in words if word.startswith("--")]:
        raise click.NoSuchOption(mistyped[0])
    result = archive.search(" ".join(words), sort=sort, limit=limit or TABLE_ROWS // 2, **asked)
    shown = 0
    result.start_counting()
    for post in archive.in_context(result, include_deleted=asked["include_deleted"]):
        send_line(laid_out(post, asked["tz"], sort))
        shown += 1
    coverage = result.coverage
    if coverage and coverage.posts > shown:
        say(f"These are the first {shown:,}. Give --limit for more, or export the query `search`.")
    elif coverage and coverage.deleted_left_out and not shown:
        say("Only deleted posts match. Give --include-deleted to see them.")
    elif not shown:
        say("No post matches.")
    for message in (str(coverage), *result.remarks):
        say(message)


def print_result(run: Callable[..., "Result"], form: str = "table", exact: bool = False, **asked: Any) -> None:
    from archiver.cli.terminal import say

    is_shortened = form == "table" and not asked.get("limit")
    if is_shortened:
        asked["limit"] = TABLE_ROWS + 1
    result = run(**asked)
    result.start_counting()
    notes = _print_table(result, is_shortened) if form == "table" else _print_all(result, form, exact)
    for message in (*notes, result.coverage, *result.remarks):
        if message:
            say(str(message))


def _print_table(result: "Result", is_shortened: bool) -> list[str]:
    from archiver.cli.table import send_table
    from archiver.post import COLUMNS

    rows = list(result)
    has_more = is_shortened and len(rows) > TABLE_ROWS
    is_whole_posts = result.shape.columns == COLUMNS
    names = _MAIN_COLUMNS if is_whole_posts else list(result.shape.columns or ())
    dropped = send_table(rows[:TABLE_ROWS] if has_more else rows, names) if rows or names else []
    cut = [f"the first {TABLE_ROWS} rows"] * has_more + ["some of the columns"] * bool(dropped or is_whole_posts)
    return [f"The table shows {' and '.join(cut)}. --format csv or jsonl gives everything."] if cut else []


def _print_all(result: "Result", form: str, exact: bool) -> list[str]:
    from archiver.cli.terminal import send
    from archiver.export.destination import Exported
    from archiver.progress import Progress

    exported = Exported("-", Progress())
    if form == "jsonl":
        from archiver.export import jsonl

        jsonl.stream(result, send, exported)
    else:
        from archiver.export import delimited

        delimited.stream(result, send, exported, ",", exact)
    return exported.notes
