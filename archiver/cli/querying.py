"""The commands `queries`, `query`, `sql`, `export` and `search`."""

import json
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.results import print_result
from archiver.cli.terminal import say, send_json, send_json_array, send_line, send_pairs
from archiver.errors import UsageError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive

_POSTS_SHOWN = 20
_ORDERS = ("oldest", "newest", "likes", "retweets", "replies", "quotes", "views")

_query = click.argument("name", metavar="QUERY", shell_complete=options.complete_query)
_exact = click.option(
    "--exact", is_flag=True, help="In CSV, add no apostrophe to text that a spreadsheet would take for a formula."
)
_format = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    default="table",
    help="How to print the rows. Default: table.",
)
_engine = click.option(
    "--engine",
    metavar="mongo|duckdb",
    help="Run it in this engine. By default, the one that suits the query is chosen.",
)


@click.command(cls=Command)
@options.as_json
@options.pass_archive
def queries(archive: "Archive", as_json: bool) -> None:
    """List the saved queries and their parameters.

    Run one with `archive query` or `archive export`. To add your own, put a .sql or .json file in the archive's
    queries/ folder.

    Example: archive queries
    """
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
    say(*mistakes)


@click.command(cls=Command)
@_query
@options.parameters
@options.filtered
@options.limit
@_format
@_exact
@_engine
@click.option("--print-pipeline", is_flag=True, help="Print the MongoDB pipeline, to paste into mongosh, and no rows.")
@click.option("--explain", is_flag=True, help="Say where the query runs and why, and which index serves it.")
@options.pass_archive
def query(
    archive: "Archive", name: str, form: str, exact: bool, print_pipeline: bool, explain: bool, **asked: Any
) -> None:
    """Run a saved query and print its rows.

    QUERY is a name that `archive queries` lists, or the path of a .sql or .json file. The table is shortened to fit
    the screen, but jsonl and csv give every row and column.

    Example: archive query volume -p interval=week --where '#rain' --tz Asia/Jakarta
    """
    if print_pipeline and explain:
        raise click.UsageError("Give only one of --print-pipeline and --explain.")
    if print_pipeline:
        from archiver.query.views import as_mongosh

        del asked["engine"]
        send_line(as_mongosh(archive.aggregation(name, **asked).collection, archive.pipeline(name, **asked)))
    elif explain:
        _show_plan(archive.query(name, **asked).explain())
    else:
        print_result(partial(archive.query, name), form, exact, **asked)


def _show_plan(plan: dict[str, Any]) -> None:
    if plan["mirror"]:
        send_line(f"It runs in DuckDB, on the mirror, because {plan['reason']}.")
        return
    served = f"Served by the index {', '.join(plan['indexes'])}" if plan["indexes"] else "No index: a collection scan"
    send_line(f"It runs in MongoDB, because {plan['reason']}.")
    send_line(f"{served}; {plan['keys_examined']:,} keys and {plan['documents_examined']:,} documents examined.")


@click.command(cls=Command)
@click.argument("statement", metavar="SELECT")
@options.parameters
@options.filtered
@options.limit
@_format
@_exact
@options.pass_archive
def sql(archive: "Archive", statement: str, form: str, exact: bool, **asked: Any) -> None:
    """Run one SELECT in DuckDB's SQL, and print its rows.

    The table `posts` has the posts that the options choose, and `all_posts` has every post. $NAME stands for a
    parameter. The statement can read your local files, and cannot write anything. Give - to read it from standard
    input. To export its rows, save it as a .sql file and give that to `archive export`.

    Example: archive sql 'SELECT lang, count(*) AS posts FROM posts GROUP BY lang' --since 2024
    """
    data = sys.stdin.buffer.read() if statement == "-" else os.fsencode(statement)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise UsageError("The statement is not in UTF-8. Give it in that encoding.") from None
    print_result(partial(archive.sql, text), form, exact, **asked)


@click.command(cls=Command)
@_query
@click.argument("dest")
@options.parameters
@options.filtered
@options.limit
@_exact
@_engine
@click.option("--table", metavar="NAME", help="The table to write, in a database. Default: the query's name.")
@click.option("--replace", is_flag=True, help="Replace the table even if an export did not make it.")
@click.option(
    "--partition-by",
    type=click.Choice(["day", "month", "year"]),
    help="Write Parquet files in a folder for each period, as Hive does.",
)
@click.option(
    "--pseudonymise", "--pseudonymize", is_flag=True, help="Replace accounts and ids with pseudonyms, and drop links."
)
@options.as_json
@options.pass_archive
def export(archive: "Archive", name: str, dest: str, as_json: bool, **asked: Any) -> None:
    """Write a query's result to a file or a database.

    QUERY is `posts` for the posts themselves, any other name that `archive queries` lists, or a query's file.

    DEST's extension or scheme picks the format: .csv, .tsv, .jsonl, .txt (each also .gz or .zst), .json, .parquet,
    .xlsx, .geojson, .gexf, .graphml, .neo4j, .sqlite, postgresql:// or bigquery://PROJECT/DATASET/TABLE.
    A file's name may start with gs:// or s3://. `archive export media FOLDER/` writes the pictures and videos.

    Example: archive export posts posts.parquet --since 2024-01-01
    """
    exported = archive.export(name, dest, **asked)
    if as_json:
        send_json({key: getattr(exported, key) for key in ("to", "rows", "notes", "coverage")})
    say(exported.coverage, f"Wrote {plural(exported.rows, 'row')} to {exported.to}.", *exported.notes)


# A search term can start with a dash, as -has:links does, so it must not be taken for an option such as -h.
@click.command(cls=Command, context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, required=True)
@options.filtered_without_where
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=_POSTS_SHOWN,
    metavar="N",
    help=f"At most this many posts. Default: {_POSTS_SHOWN}.",
)
@click.option("--sort", type=click.Choice(_ORDERS), default="oldest", help="Which posts come first. Default: oldest.")
@options.pass_archive
def search(archive: "Archive", words: tuple[str, ...], sort: str, **asked: Any) -> None:
    """Find posts, and print them for reading.

    WORDS is X's search syntax, as for --where, or a post's link or id. Posts that were seen only inside others are
    found too, and marked.

    Example: archive search '"high tide" from:harbourwatch -is:retweet' --sort likes
    """
    from archiver.cli.posts import laid_out

    if words == ("-h",):
        send_line(click.get_current_context().get_help())
        return
    if mistyped := [word for word in words if word.startswith("--")]:
        raise click.NoSuchOption(mistyped[0].partition("=")[0])
    result = archive.search(" ".join(words), sort=sort, **asked)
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
    say(coverage, *result.remarks)
