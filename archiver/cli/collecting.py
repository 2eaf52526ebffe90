"""The command `collect`, with a subcommand for each collector."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Group
from archiver.cli.terminal import say, send_json, send_pairs
from archiver.errors import plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.collecting import Collected


def _max_posts(text: str = "Stop after this many posts.") -> Callable[[Any], Any]:
    return click.option("--max-posts", type=click.IntRange(0), metavar="N", help=text)


_paid_limits = options.together(
    _max_posts("Read at most this many posts; 0 means no limit. With neither limit, it stops at 1,000 posts or $5."),
    click.option(
        "--max-cost", type=float, metavar="DOLLARS", help="Spend at most this, counting authors and quoted posts too."
    ),
)
_period = options.together(
    click.option("--since", metavar="DATE", help="Fetch posts from this date or time on."),
    click.option("--until", metavar="DATE", help="Fetch posts from before this date or time. Default: now."),
    click.option("--tz", metavar="ZONE", help="The time zone of those dates. Default: UTC."),
)
_common = options.together(
    click.option(
        "--as", "dataset", metavar="DATASET", help="Put the posts in this dataset. Find them with in:DATASET."
    ),
    click.option("--duration", type=float, metavar="SECONDS", help="Stop after this long."),
    click.option("--publish", metavar="TOPIC", help="Also send each stored message to this Kafka topic."),
    click.option("--brokers", metavar="HOST:PORT", help="Kafka's brokers. Default: KAFKA_BROKERS."),
    options.as_json,
)


@click.group(cls=Group)
def collect() -> None:
    """Collect posts from X, Bluesky, Mastodon, Kafka or a pipe.

    Each post is stored as it arrives. Stop it with Ctrl-C at any time, and the next run carries on.
    Credentials come from the environment or a .env file.

    Example: archive collect bluesky rain --duration 60
    """


def _collector(*particular: Callable[[Any], Any]) -> Callable[[Callable[[], None]], click.Command]:
    """Every collector's command does the same, so the function that this decorates gives only its name and help."""

    def command(described: Callable[[], None]) -> click.Command:
        @options.together(*particular, _common)
        @options.pass_archive
        def run(archive: "Archive", as_json: bool, arguments: tuple[str, ...] = (), **given: Any) -> None:
            _collect(archive, described.__name__, arguments, given, as_json)

        return collect.command(described.__name__, help=described.__doc__)(run)

    return command


def _arguments(name: str) -> Callable[[Any], Any]:
    """They are not required here, because the collector has a better message than click for their absence."""
    return click.argument("arguments", nargs=-1, metavar=name)


@_collector(
    _arguments("QUERY..."),
    click.option("--all", is_flag=True, help="Search the full archive, not only the last 7 days."),
    _period,
    _paid_limits,
)
def search() -> None:
    """Search X, fetching only what earlier runs have not.

    Each QUERY is a separate search, so put quotes around a search of several words. With --since, the period is
    fetched day by day. It needs X_BEARER_TOKEN, and X charges for each post.

    Example: archive collect search '#rain lang:en' --max-posts 200
    """


@_collector(_arguments("USER..."), _period, _paid_limits)
def timeline() -> None:
    """Fetch the posts of accounts on X, up to the newest 3,200.

    USER is a handle, a link to a profile, or id:NUMBER.

    Example: archive collect timeline nasa esa
    """


@_collector(
    _arguments("IDS_FILE"),
    click.option("--refresh", is_flag=True, help="Also fetch posts that the archive has, to update their counts."),
    click.option("--column", metavar="NAME", help="The name or number of the column of ids, if that is unclear."),
    _paid_limits,
)
def hydrate() -> None:
    """Fetch posts from X by id.

    IDS_FILE holds ids or links, one a line or in a CSV column; - is standard input.

    Example: archive collect hydrate ids.txt
    """


@_collector(_arguments("RULE..."), _paid_limits)
def stream() -> None:
    """Follow X's filtered stream.

    Each RULE is a search, and a new post that matches any of them is kept. It needs X_BEARER_TOKEN, and X charges for
    each post.

    Example: archive collect stream '#rain' 'flood has:images' --max-posts 5000
    """


@_collector(
    _arguments("[KEYWORD]..."),
    click.option("--lang", multiple=True, metavar="CODE", help="Only posts in this language. Repeatable."),
    click.option("--account", multiple=True, metavar="HANDLE", help="Only this account's posts. Repeatable."),
    click.option("--url", metavar="URL", help="A Jetstream server. Default: BLUESKY_JETSTREAM_URL, else Bluesky's."),
    _max_posts(),
)
def bluesky() -> None:
    """Follow Bluesky. It is free and needs no account.

    It keeps each new post that has any KEYWORD, and its reposts. With no KEYWORD, it keeps every post.

    Example: archive collect bluesky rain flood --lang en --duration 60
    """


@_collector(
    _arguments("HASHTAG..."),
    click.option("--server", metavar="HOST", help="The server to ask. Default: MASTODON_URL, else mastodon.social."),
    click.option("--stream", is_flag=True, help="Wait for new posts too. It needs MASTODON_ACCESS_TOKEN."),
    _max_posts("Stop after this many posts. Default: 1,000, or no limit with --stream."),
)
def mastodon() -> None:
    """Fetch or follow Mastodon's posts with a hashtag. It is free.

    Example: archive collect mastodon rain --server mastodon.social
    """


@_collector(
    _arguments("HANDLE..."),
    click.option("--server", metavar="HOST", help="Ask this Mastodon server, and not each account's own."),
    _max_posts(),
)
def account() -> None:
    """Fetch an account's posts on Bluesky or Mastodon.

    The first run fetches its whole history, and later runs only what is new. HANDLE can also be a link to a profile.
    It is free and needs no login.

    Example: archive collect account name.bsky.social name@mastodon.social
    """


@_collector(_arguments("LINK..."), _max_posts())
def thread() -> None:
    """Fetch a whole conversation on Bluesky or Mastodon.

    LINK leads to any post in it. It is free and needs no login.

    Example: archive collect thread https://mastodon.social/@name/123
    """


@_collector(
    _arguments("TOPIC..."),
    click.option("--group", metavar="NAME", help="The consumer group. Default: one that only this archive uses."),
    _max_posts(),
)
def kafka() -> None:
    """Consume Kafka topics. Offsets are committed once the messages are on disk.

    Example: archive collect kafka tweets --brokers localhost:9092
    """


@_collector()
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
    if as_json:
        send_json(collected)
    else:
        pairs: dict[str, Any] = {"read": collected.posts, "new posts": collected.new_posts}
        for name in ("skipped", "missing", "gaps", "published"):
            if count := getattr(collected, name):
                pairs[name] = count
        if collected.cost is not None:
            pairs["cost"] = f"at most ${collected.cost_at_most:,.2f}, counting authors and quoted posts too"
        send_pairs(pairs)
    if collected.set_aside:
        say(f"{plural(collected.set_aside, 'record')} set aside. `archive rejects` says where and why.")
    if collected.more:
        limits = "--max-posts" if collected.cost is None else "--max-posts or --max-cost"
        say(f"There is more to read. Run the command again to carry on, or raise {limits}.")
