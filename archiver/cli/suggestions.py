"""What to add when a command line has one of the usual mistakes."""

import re

import click

from archiver.shipped import shipped

_OPTIONS = {
    "--dir": "--dir goes before the command: archive --dir DIR {command}",
    "--mongo": "--mongo goes before the command: archive --mongo URI {command}",
    "--timezone": "For a time zone, give --tz, as in --tz Asia/Jakarta.",
}


def advice(error: click.UsageError, arguments: list[str]) -> str | None:
    command = error.ctx.info_name if error.ctx else None
    takes_query = command in ("query", "export", "sql")
    extra = re.search(r"unexpected extra arguments? \((\S+?)[ )]", error.message)
    if isinstance(error, click.NoSuchOption):
        name = error.option_name
        if name in _OPTIONS:
            return _OPTIONS[name].format(command=command)
        if takes_query and name in ("--interval", "--kind", "--by", "--size", "--seed", "--id"):
            return f"That is a parameter of the query: -p {name[2:]}=VALUE"
    elif extra and takes_query and "=" in extra[1]:
        return f"For a parameter of the query, give -p {extra[1]}"
    elif (named := re.search(r"No such command '(.*?)'", error.message)) and named[1] in _queries():
        return f"That is a query: archive query {named[1]}"
    if "--where" in arguments and (extra or (isinstance(error, click.NoSuchOption) and len(error.option_name) == 2)):
        return "Put the whole search in quotes, as in --where 'lang:en -is:retweet'."
    return None


def _queries() -> set[str]:
    return {path.stem for path in shipped("queries").glob("*.*")}
