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
from archiver.own_files import SLACK_SENT
from archiver.post import Json
from archiver.progress import Progress
from archiver.query.rows import to_json

if TYPE_CHECKING:
    from archiver.archive import Archive

PAUSE_SECONDS = 1.0  # Slack takes one message a second

_LONGEST_TEXT = 3000
_TRIES, _LONGEST_WAIT = 5, 300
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
        return done + " More are waiting: run it again, or raise --limit." * self.has_more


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
    archive.aggregation(query, params, **filter)
    url = None if dry_run or catch_up else webhook(archive)
    archive.require()
    archive.state.mkdir(exist_ok=True)
    record = archive.folder / SLACK_SENT
    with locked(record, on_wait=lambda: archive.progress.say("Waiting for another `archive notify` to finish.")):
        sent = set(record.read_text(encoding="utf-8", errors="replace").split())
        if catch_up:
            keys = [key for key, _ in _unsent(archive.query(query, params, **filter), sent)]
            _remember(record, keys)
            return Notified(passed_over=len(keys))
        # With a bound, MongoDB keeps only the top of a sort. The whole result is read only if that falls short.
        bound = len(sent) + limit + 1
        results = (archive.query(query, params, limit=each, **filter) for each in (bound, None))
        due = list(islice(_unsent(chain.from_iterable(results), sent), limit + 1))
        done = Notified([_message(row, Path(query).stem) for _, row in due[:limit]], has_more=len(due) > limit)
        for (key, _), message in zip(due, done.messages if url else (), strict=False):
            time.sleep(PAUSE_SECONDS if done.sent else 0)
            _post(str(url), message, archive.progress)
            _remember(record, [key])
            done.sent += 1
        return done


def webhook(archive: "Archive") -> str:
    """SLACK_WEBHOOK_URL, from the environment or a .env file."""
    url = environment(archive.folder).get("SLACK_WEBHOOK_URL")
    if not url:
        raise UsageError("Set SLACK_WEBHOOK_URL to a Slack incoming webhook, or see the messages with --dry-run.")
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url, re.ASCII):
        raise UsageError("SLACK_WEBHOOK_URL is not a URL. Copy it whole from the Slack app's Incoming Webhooks page.")
    return url


def _unsent(rows: Iterable[Json], sent: set[str]) -> Iterator[tuple[str, Json]]:
    seen = set(sent)
    for row in rows:
        if (key := _key(row)) not in seen:
            seen.add(key)
            yield key, row


def _key(row: Json) -> str:
    """A post's id. Any other row is known by a hash of its labels, so that a count that grows is not news."""
    if isinstance(row.get("id"), str) and re.fullmatch(r"\d+|(at|https?)://\S+", row["id"]):
        return str(row["id"])
    labels = {name: value for name, value in row.items() if isinstance(value, str) or name in ("id", "period")}
    return hashlib.sha256(to_json(labels or row).encode()).hexdigest()[:32]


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
    return value if isinstance(value, str) else f"{value:,}" if type(value) is int else to_json(value)


def _plain(text: str) -> Json:
    """Slack refuses an empty text, and a long one, which it may measure in UTF-16."""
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
            _check(response.status_code, response.body or "")
            return
        asked = str({name.lower(): value for name, value in response.headers.items()}.get("retry-after"))
        wait = float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else PAUSE_SECONDS
        if not tries_left or wait > _LONGEST_WAIT:
            raise ArchiveError(f"Slack is limiting this webhook, and asks for a wait of {wait:g} s. {_AGAIN}")
        progress.say(f"Slack asks for a wait of {wait:g} s.")
        time.sleep(wait)


def _check(status: int, body: str) -> None:
    if status < 300 and body.lstrip().startswith("<"):
        raise ArchiveError(f"SLACK_WEBHOOK_URL leads to a web page, not a webhook. Copy it again from Slack. {_AGAIN}")
    if status >= 300:
        code = f", {body}" if re.fullmatch(r"[a-z_]{1,60}", body) else ""
        step = " The webhook may be revoked: check SLACK_WEBHOOK_URL." if status in (401, 403, 404, 410) else ""
        raise ArchiveError(f"Slack refused the message (HTTP {status}{code}).{step} {_AGAIN}")
