"""What to add to click's message when a command line has one of the usual mistakes."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from archiver.cli.parsing import RepeatedOption
from archiver.shipped import shipped

_QUOTE_THE_SEARCH = "Put the whole search in quotes, as in --where 'lang:en -is:retweet'."
_RUNS_A_QUERY = ("query", "export", "notify")


def advice(error: click.UsageError, arguments: Sequence[str]) -> str | None:
    command = str(error.ctx.info_name) if error.ctx else ""
    if isinstance(error, click.NoSuchOption):
        return _for_unknown_option(error.option_name, command, arguments)
    if isinstance(error, RepeatedOption) and error.option_name == "--where":
        return _QUOTE_THE_SEARCH
    if isinstance(error, click.MissingParameter) and command in _RUNS_A_QUERY:
        return _for_missing_query(error, command)
    if extra := re.search(r"unexpected extra arguments? \((.*)\)", error.message):
        return _for_extra_arguments(extra[1], command, arguments)
    if named := re.search(r"No such command '(.*?)'", error.message):
        return _for_unknown_command(named[1], arguments)
    return None


def _for_unknown_option(name: str, command: str, arguments: Sequence[str]) -> str | None:
    if command in _RUNS_A_QUERY and name[2:].replace("-", "_") in _parameters(arguments):
        return f"That is a parameter of the query: -p {name[2:].replace('-', '_')}=VALUE"
    if name == "--timezone":
        return "For a time zone, give --tz, as in --tz Asia/Jakarta."
    if command == "search" and name == "--where":
        return "Give the search as it is, as in: archive search 'rain lang:en'"
    if command == "search" and name in ("--json", "--format", "--output"):
        return "To get the posts as data, export them: archive export search found.csv --where 'rain lang:en'"
    if command in ("query", "sql") and name == "--json":
        return "For JSON, give --format jsonl."
    if command == "query" and name in ("-o", "--out", "--output"):
        return "To write a file, use export, as in: archive export hashtags hashtags.csv"
    if "--where" in arguments and not name.startswith("--"):
        return _QUOTE_THE_SEARCH
    return None


def _for_missing_query(error: click.MissingParameter, command: str) -> str:
    given = error.ctx.params.get("name") if error.ctx else None
    if not isinstance(given, str):
        return "`archive queries` lists the queries."
    if given in _shipped_queries():
        return f"Say where to write it: archive {command} {given} {given}.csv"
    return f"Name the query first, and then where to write it: archive {command} posts {shlex.quote(given)}"


def _for_extra_arguments(extra: str, command: str, arguments: Sequence[str]) -> str | None:
    if command in (*_RUNS_A_QUERY, "sql") and (parameter := re.match(r"\w+=\S*", extra)):
        return f"For a parameter of the query, give -p {parameter[0]}"
    if "--where" in arguments:
        return _QUOTE_THE_SEARCH
    if command == "sql":
        return "Put the whole statement in quotes, as in: archive sql 'SELECT count(*) FROM posts'"
    if command in (*_RUNS_A_QUERY, "describe", "report"):
        return f"To choose posts, give --where {shlex.quote(extra)}"
    return None


def _for_unknown_command(name: str, arguments: Sequence[str]) -> str | None:
    if name == "help":
        return f"For help, run: {shlex.join(['archive', *(each for each in arguments if each != 'help'), '--help'])}"
    return f"That is a query: archive query {name}" if name in _shipped_queries() else None


def _shipped_queries() -> dict[str, Path]:
    return {path.stem: path for path in shipped("queries").glob("*.*")}


def _parameters(arguments: Sequence[str]) -> set[str]:
    """The parameters of any shipped query that the command line names."""
    from archiver.query import saved

    paths = (path for name, path in _shipped_queries().items() if name in arguments)
    return {parameter for path in paths for parameter in saved.read(path).parameters}
