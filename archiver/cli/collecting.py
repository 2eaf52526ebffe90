"""collect and its sources."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.errors import plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.collecting import Collected

_PAID = "Read at most this many posts; 0 is no limit. With neither limit given, a run ends at 1,000 posts or $5."
_FREE = "Stop after this many."

_period = options.together(
    click.option("--since", metavar="DATE", help="Fetch the period from this date or time on."),
    click.option("--until", metavar="DATE", help="The period ends before this. Default: now."),
    click.option("--tz", metavar="ZONE", help="The time zone of those dates. Default: UTC."),
)
_max_cost = click.option(
    "--max-cost", type=float, metavar="DOLLARS", help="Spend at most this, counting authors and quoted posts too."
)


@click.group()
def collect() -> None:
    """Collect posts from X, Bluesky, Mastodon, Kafka or a pipe.

    Each message is kept in raw/ and loaded as it arrives. Ctrl-C stops in order, and the next run carries on.
    Credentials come from the environment or a .env file.

    Example: archive collect bluesky rain --duration 60
    """


def _source(max_posts: str | None, *own: Callable[[Any], Any]) -> Callable[[Callable[[], None]], click.Command]:
    """Every source's command does the same, so the function that this decorates gives only its name and help."""

    def command(described: Callable[[], None]) -> click.Command:
        @options.pass_archive
        def run(archive: "Archive", as_json: bool, arguments: tuple[str, ...] = (), **given: Any) -> None:
            _collect(archive, described.__name__, arguments, given, as_json)

        limit = [click.option("--max-posts", type=click.IntRange(0), metavar="N", help=max_posts)] * bool(max_posts)
        shared = options.together(
            *own,
            *limit,
            *([_max_cost] if max_posts == _PAID else []),
            click.option("--as", "dataset", metavar="DATASET", help="Put the posts in this dataset, for in:DATASET."),
            click.option("--duration", type=float, metavar="SECONDS", help="Stop after this long."),
            click.option("--publish", metavar="TOPIC", help="Also produce each stored message to this Kafka topic."),
            click.option("--brokers", metavar="HOST:PORT", help="Kafka's brokers. Default: KAFKA_BROKERS."),
            options.as_json,
        )
        return collect.command(described.__name__, help=described.__doc__)(shared(run))

    return command


def _arguments(name: str) -> Callable[[Any], Any]:
    """The collector says what is lacking if there are none, with an example."""
    return click.argument("arguments", nargs=-1, metavar=name)


@_source(
    _PAID,
    _arguments("QUERY..."),
    click.option("--all", is_flag=True, help="Search the full archive, not only the last 7 days."),
    _period,
)
def search() -> None:
    """Search X, fetching only what earlier runs have not.

    Each QUERY is a search of its own, so quote one of several words. With --since, a period is fetched day by day.
    It needs X_BEARER_TOKEN, and X charges for each post.

    Example: archive collect search '#rain lang:en' --max-posts 200
    """


@_source(_PAID, _arguments("USER..."), _period)
def timeline() -> None:
    """Fetch the posts of accounts on X, up to the newest 3,200.

    USER is a handle, a link to a profile, or id:NUMBER.

    Example: archive collect timeline nasa esa
    """


@_source(
    _PAID,
    _arguments("IDS_FILE"),
    click.option("--refresh", is_flag=True, help="Also fetch the posts that are held, for their new counts."),
    click.option("--column", metavar="NAME", help="The column of ids, by name or number, if it is not plain which."),
)
def hydrate() -> None:
    """Fetch posts from X by id.

    IDS_FILE holds ids or links, one a line or in a CSV column; - is standard input.

    Example: archive collect hydrate ids.txt
    """


@_source(_PAID, _arguments("RULE..."))
def stream() -> None:
    """Follow X's filtered stream.

    Example: archive collect stream '#rain' 'flood has:images' --max-posts 5000
    """


@_source(
    _FREE,
    _arguments("[KEYWORD]..."),
    click.option("--lang", multiple=True, metavar="CODE", help="Only posts in this language. Repeatable."),
    click.option("--account", multiple=True, metavar="HANDLE", help="Only this account's posts. Repeatable."),
    click.option("--url", metavar="URL", help="A Jetstream server. Default: BLUESKY_JETSTREAM_URL, else Bluesky's."),
)
def bluesky() -> None:
    """Follow Bluesky. It is free and needs no account.

    Keeps the posts that have any KEYWORD or, if there is none, all posts, and their reposts.

    Example: archive collect bluesky rain flood --lang en --duration 60
    """


@_source(
    "Stop after this many. Default: 1,000, or no limit with --stream.",
    _arguments("HASHTAG..."),
    click.option("--server", metavar="HOST", help="Default: MASTODON_URL, else mastodon.social."),
    click.option("--stream", is_flag=True, help="Keep following. It needs MASTODON_ACCESS_TOKEN."),
)
def mastodon() -> None:
    """Fetch or follow Mastodon's posts with a hashtag. It is free.

    Example: archive collect mastodon rain --server mastodon.social
    """


@_source(
    _FREE,
    _arguments("HANDLE..."),
    click.option("--server", metavar="HOST", help="Ask this Mastodon server, and not each account's own."),
)
def account() -> None:
    """Fetch an account on Bluesky or Mastodon: its whole history, then only what is new.

    HANDLE can also be a link to a profile. It is free and needs no login.

    Example: archive collect account name.bsky.social name@mastodon.social
    """


@_source(_FREE, _arguments("LINK..."))
def thread() -> None:
    """Fetch a whole conversation on Bluesky or Mastodon, from a link to any post in it.

    It is free and needs no login.

    Example: archive collect thread https://mastodon.social/@name/123
    """


@_source(
    _FREE,
    _arguments("TOPIC..."),
    click.option("--group", metavar="NAME", help="The consumer group. Default: one of this archive's own."),
)
def kafka() -> None:
    """Consume Kafka topics. Offsets are committed once the messages are on disk.

    Example: archive collect kafka tweets --brokers localhost:9092
    """


@_source(None)
def stdin() -> None:
    """Take JSON lines from another program, as they come.

    Example: tail -f tweets.jsonl | archive collect stdin
    """


def _collect(archive: "Archive", source: str, arguments: tuple[str, ...], given: dict[str, Any], as_json: bool) -> None:
    """Run the collector, and show what it read even if it then failed."""
    from archiver import collecting

    try:
        _show(archive.collect(source, *arguments, stop=options.stop_on_signal(), **given), as_json)
    except collecting.CollectionError as error:
        if as_json or error.collected.posts:
            _show(error.collected, as_json)
        raise


def _show(collected: "Collected", as_json: bool) -> None:
    from archiver.cli.terminal import say, send_json, send_pairs

    if as_json:
        send_json(collected)
    else:
        pairs: dict[str, Any] = {"read": collected.posts, "new posts": collected.new_posts}
        for name in ("skipped", "missing", "gaps", "published"):
            pairs |= {name: count} if (count := getattr(collected, name)) else {}
        if collected.cost is not None:
            pairs["cost"] = f"at most ${collected.cost_at_most:,.2f}, with the authors and posts that came along"
        send_pairs(pairs)
    if collected.set_aside:
        say(f"{plural(collected.set_aside, 'record')} set aside. `archive rejects` says where and why.")
    if collected.more:
        limits = "--max-posts" if collected.cost is None else "--max-posts or --max-cost"
        say(f"There is more to read. Run the command again to carry on, or raise {limits}.")


COMMANDS: tuple[click.Command, ...] = (collect,)
