"""Mastodon statuses. A server's own ids mean nothing on another, so posts and accounts are keyed on URIs."""

import html
import re
from typing import Any

from archiver.formats.dialects.values import (
    Context,
    Item,
    as_count,
    as_counts,
    as_flag,
    as_language,
    as_object,
    as_text,
    as_time,
    dig,
    objects,
    tags,
    texts,
    without_markup,
)
from archiver.formats.dialects.x_text import set_quote, set_retweet
from archiver.post import Json, Sighting

_LINE_BREAK = re.compile(r"<br\s*/?>|</li>\s*(?=<li)")
_PARAGRAPH = re.compile(r"</(?:p|blockquote|pre|ul|ol|h\d)>\s*+(?!</)")
_LINK = re.compile(r'<a\s[^<>]*?href="([^"<>]+)"[^<>]*>(?:<span[^<>]*>)*(.?)')
_HOST = re.compile(r"https?://([^/]+)")
_COUNTS = ("favourites_count", "reblogs_count", "replies_count", "quotes_count")


def read(status: Json, context: Context) -> list[Item]:
    found: list[Item] = []
    if s := _sight(status, context, found):
        s.collected = True
    return found


def _sight(status: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(status).get
    if not as_text(get("uri")).startswith(("http", "tag:")) or type(get("content")) is not str:
        return None
    account = as_object(get("account"))
    s = Sighting(
        status["uri"],
        "mastodon",
        status,
        platform="mastodon",
        collected=False,
        seen_at=context.received_at,
        created_at=as_time(get("created_at")),
        url=get("url", ""),
        lang=as_language(get("language")).partition("-")[0],
        client=dig(status, "application", "name"),
        sensitive=as_flag(get("sensitive")),
        author_id=as_text(account.get("url")),
        author=_handle(account),
        author_name=account.get("display_name", ""),
        author_followers=as_count(account.get("followers_count")),
    )
    found.append(s)
    if original := _sight(get("reblog"), context, found):
        set_retweet(s, original)
        return s
    _content(s, status)
    quote = dig(status, "quote", "quoted_status") or get("quote")
    if quoted := _sight(quote, context, found):
        set_quote(s, quoted)
    else:
        s.quote_of_id = as_text(dig(quote, "uri"))
    if get("in_reply_to_id"):
        _reply(s, status)
    return s


def _content(s: Sighting, status: Json) -> None:
    get, markup = status.get, status["content"]
    text = without_markup(_PARAGRAPH.sub("\n\n", _LINE_BREAK.sub("\n", markup))).strip()
    s.text = "\n\n".join(filter(None, (as_text(get("spoiler_text")), text)))
    s.text_rank = as_time(get("edited_at")) or 1
    s.hashtags, s.cashtags = tags(get("tags"), "name"), []
    s.mentions = {_handle(mention).lower(): as_text(mention.get("url")) for mention in objects(get("mentions"))}
    links = [html.unescape(link) for link, first in _LINK.findall(markup) if first not in ("#", "@")]
    s.urls = texts(links or [dig(status, "card", "url")])
    s.media = texts(get("media_attachments"), "url", "remote_url")
    s.counts = as_counts(*map(get, _COUNTS), None, None)


def _reply(s: Sighting, status: Json) -> None:
    s.reply_to_id = str(status["in_reply_to_id"])
    for account in objects([status.get("account"), *objects(status.get("mentions"))]):
        if account.get("id") == status.get("in_reply_to_account_id"):
            s.reply_to_author, s.reply_to_author_id = _handle(account), as_text(account.get("url"))
            # Only for an account on the server that answered does the server's id end the parent's URI.
            name, host = as_text(account.get("acct")), _HOST.match(s.reply_to_author_id)
            if host and "@" not in name and "/users/" in s.id:
                s.reply_to_id = f"{host[0]}/users/{name}/statuses/{status['in_reply_to_id']}"
            return


def _handle(account: Json) -> str:
    """`name@host`. A server leaves the host off its own accounts."""
    name, host = as_text(account.get("acct")), _HOST.match(as_text(account.get("url")))
    return f"{name}@{host[1]}" if name and host and "@" not in name else name
