"""Posting a query's rows to a Slack incoming webhook, each row once."""

import hashlib
import html
import logging
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from http.client import HTTPException
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from archiver.durable import PathLike, locked, sync
from archiver.environment import environment
from archiver.errors import ArchiveError, UsageError, plural
from archiver.formats.tables.ids import MADE_PREFIX
from archiver.own_files import SLACK_SENT
from archiver.post import Json
from archiver.progress import Progress
from archiver.query.rows import to_json

if TYPE_CHECKING:
    from archiver.archive import Archive

PAUSE_SECONDS = 1.0  # Slack takes one message a second

_LONGEST_TEXT = 3000  # characters
_TRIES = 5
_LONGEST_WAIT = 300  # seconds
_POST_ID = re.compile(rf"\d+|(?:at://|https?://|{MADE_PREFIX})\S+")
# Beside its text columns, these tell a row from the others. Times such as an author's `last` move, so they do not.
_NAMING_COLUMNS = ("id", "period", "since")
_AGAIN = "What was not sent will be tried on the next run."
_SHOWN_OF_A_POST = {"vader": "VADER", "polarity": "TextBlob", "likes": "likes", "retweets": "retweets"}


@dataclass
class Message:
    heading: str
    text: str
    link: str | None = None

    def __str__(self) -> str:
        return "\n".join(filter(None, (self.heading, self.text, self.link)))

    def payload(self) -> Json:
        """Slack finds mentions and markup in `mrkdwn` and in the top-level text, so a row's words go in neither."""
        footer = [_plain(self.heading)]
        if self.link:
            address = html.escape(quote(self.link, safe="/:?=&#%@+,;~"), quote=False)
            footer.append({"type": "mrkdwn", "text": f"<{address}|Open the post>", "verbatim": True})
        blocks = [{"type": "section", "text": _plain(self.text)}, {"type": "context", "elements": footer}]
        return {"text": "New in the tweet archive", "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


@dataclass
class Notified:
    messages: list[Message] = field(default_factory=list)
    sent: int = 0
    passed_over: int = 0
    has_more: bool = False

    def __str__(self) -> str:
        count = self.passed_over or len(self.messages)
        if not count:
            return "Nothing new to send."
        rows = plural(count, "row")
        if self.passed_over:
            return f"Marked {rows} as sent, without posting."
        done = f"Sent {rows} to Slack." if self.sent else f"Would send {rows} to Slack."
        return f"{done} More are waiting: run it again, or raise --limit." if self.has_more else done


def notify(
    archive: "Archive", query: PathLike = "most-positive", params: Mapping[str, Any] | None = None, *,
    dry_run: bool = False, limit: int = 1, catch_up: bool = False, **filter: Any,
) -> Notified:  # fmt: skip
    """Post the query's first `limit` rows that have not been sent, to SLACK_WEBHOOK_URL.

    `dry_run` sends and records nothing. `catch_up` records every present row as sent, and posts none.
    """
    if limit < 1:
        raise UsageError("The limit must be at least 1.")
    if dry_run and catch_up:
        raise UsageError("Give either --dry-run or --catch-up.")
    archive.aggregation(query, params, **filter)  # a mistake in the query is reported before a missing webhook
    url = None if dry_run or catch_up else webhook(archive)
    archive.require()
    record = archive.folder / SLACK_SENT

    def rows(at_most: int | None) -> Iterable[Json]:
        return archive.query(query, params, limit=at_most, **filter)

    def due() -> tuple[list[str], Notified]:
        """The keys and the messages of the first unsent rows."""
        sent = _sent(record)
        # With a limit, the engine keeps only the top of a sort. The whole result is read only if that falls short.
        candidates = chain.from_iterable(map(rows, (len(sent) + limit + 1, None)))
        found = list(islice(_unsent(candidates, sent), limit + 1))
        messages = [_message(row, Path(query).stem) for _, row in found[:limit]]
        return [key for key, _ in found[:limit]], Notified(messages, has_more=len(found) > limit)

    if dry_run:
        return due()[1]
    archive.stores.require_writable()
    archive.state.mkdir(exist_ok=True)
    with locked(record, on_wait=lambda: archive.progress.say("Waiting for another `archive notify` to finish.")):
        if url is None:  # it is catching up
            keys = [key for key, _ in _unsent(rows(None), _sent(record))]
            _remember(record, keys)
            return Notified(passed_over=len(keys))
        keys, notified = due()
        for key, message in zip(keys, notified.messages, strict=True):
            if notified.sent:
                time.sleep(PAUSE_SECONDS)
            _post(url, message, archive.progress)
            _remember(record, [key])
            notified.sent += 1
        return notified


def webhook(archive: "Archive") -> str:
    """SLACK_WEBHOOK_URL, from the environment or a .env file."""
    url = environment(archive.folder).get("SLACK_WEBHOOK_URL")
    if not url:
        raise UsageError("Set SLACK_WEBHOOK_URL to a Slack incoming webhook, or see the messages with --dry-run.")
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url, re.ASCII):
        raise UsageError("SLACK_WEBHOOK_URL is not a URL. Copy it whole from the Slack app's Incoming Webhooks page.")
    return url


def _sent(record: Path) -> set[str]:
    return set(record.read_text(encoding="utf-8", errors="replace").split()) if record.exists() else set()


def _unsent(rows: Iterable[Json], sent: set[str]) -> Iterator[tuple[str, Json]]:
    seen = set(sent)
    for row in rows:
        if (key := _key(row)) not in seen:
            seen.add(key)
            yield key, row


def _key(row: Json) -> str:
    """A post's id. Any other row is known by a hash of the columns that name it, so a count that grows is not news."""
    if isinstance(row.get("id"), str) and _POST_ID.fullmatch(row["id"]):
        return str(row["id"])
    naming = {name: value for name, value in row.items() if isinstance(value, str) or name in _NAMING_COLUMNS}
    return hashlib.sha256(to_json(naming or row).encode()).hexdigest()[:32]


def _remember(record: Path, keys: list[str]) -> None:
    with record.open("a", encoding="utf-8") as file:
        file.writelines(f"\n{key}" for key in keys)  # the break comes first, so that a torn line spoils no other
    sync(record)
    sync(record.parent)


def _message(row: Json, query: str) -> Message:
    link = row.get("url")
    link = link if isinstance(link, str) and re.fullmatch(r"https?://\S{1,900}", link) and "id" in row else None
    if "text" not in row:
        lines = [f"{name}: {_shown(value)}" for name, value in row.items() if value is not None]
        return Message(query, "\n".join(lines), link)
    parts = [
        row.get("author") and f"@{row['author']}",
        row.get("retweet_of_author") and f"retweeting @{row['retweet_of_author']}",
        row.get("created_at") and _shown(row["created_at"]),
        *(f"{label} {_shown(row[name])}" for name, label in _SHOWN_OF_A_POST.items() if row.get(name) is not None),
    ]
    return Message(" · ".join(part for part in parts if part) or query, str(row["text"] or ""), link)


def _shown(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M %Z}"
    if isinstance(value, float):
        return str(round(value, 4))
    if type(value) is int:
        return f"{value:,}"
    return value if isinstance(value, str) else to_json(value)


def _plain(text: str) -> Json:
    """A plain text element. Slack refuses an empty text or a long one, and may measure length in UTF-16 units."""
    units = html.escape(text.strip() or "(no text)", quote=False).encode("utf-16-le")
    cut = units[: 2 * _LONGEST_TEXT - 2].decode("utf-16-le", "ignore")
    fitted = units.decode("utf-16-le") if len(units) <= 2 * _LONGEST_TEXT else re.sub(r"&\w*$", "", cut) + "…"
    return {"type": "plain_text", "text": fitted, "emoji": False}


def _post(url: str, message: Message, progress: Progress) -> None:
    """Only a 429 is tried again: after any other failure Slack may have the message. No error quotes the URL."""
    from slack_sdk.webhook import WebhookClient

    silent = logging.Logger(__name__, logging.CRITICAL)  # the library logs the URL
    client = WebhookClient(url, retry_handlers=[], logger=silent)
    for tries_left in reversed(range(_TRIES)):
        try:
            response = client.send_dict(message.payload())
        except (OSError, HTTPException, ValueError) as error:
            reason = getattr(error, "reason", error)
            cause = getattr(reason, "strerror", None) or type(reason).__name__
            raise ArchiveError(f"Slack did not answer ({cause}). Check SLACK_WEBHOOK_URL. {_AGAIN}") from None
        if response.status_code != 429:
            _check_answer(response.status_code, response.body or "")
            return
        asked = str({name.lower(): value for name, value in response.headers.items()}.get("retry-after"))
        wait = float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else PAUSE_SECONDS
        if not tries_left or wait > _LONGEST_WAIT:
            raise ArchiveError(f"Slack is limiting this webhook, and asks for a wait of {wait:g} s. {_AGAIN}")
        progress.say(f"Slack asks for a wait of {wait:g} s.")
        time.sleep(wait)


def _check_answer(status: int, body: str) -> None:
    if status < 300 and body.lstrip().startswith("<"):
        raise ArchiveError(f"SLACK_WEBHOOK_URL leads to a web page, not a webhook. Copy it again from Slack. {_AGAIN}")
    if status >= 300:
        code = f", {body}" if re.fullmatch(r"[a-z_]{1,60}", body) else ""
        step = " The webhook may be revoked: check SLACK_WEBHOOK_URL." if status in (401, 403, 404, 410) else ""
        raise ArchiveError(f"Slack refused the message (HTTP {status}{code}).{step} {_AGAIN}")
