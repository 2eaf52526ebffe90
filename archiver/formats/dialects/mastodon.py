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
    poll_choice,
    tags,
    texts,
    without_markup,
)
from archiver.formats.dialects.x_text import set_quote, set_retweet
from archiver.post import UNKNOWN, Json, Sighting

_LINE_BREAK = re.compile(r"<br\s*/?>|</li>\s*(?=<li)")
_PARAGRAPH = re.compile(r"</(?:p|blockquote|pre|ul|ol|h\d)>\s*+(?!</)")
_LINK = re.compile(r'<a\s[^<>]*?href="([^"<>]+)"[^<>]*>(?:<span[^<>]*>)*(.?)')
_HOST = re.compile(r"https?://([^/]+)")
_COUNTS = ("favourites_count", "reblogs_count", "replies_count", "quotes_count")
# The link to a quoted post, which a server adds for apps that cannot show quotes.
_QUOTE_LINK = re.compile(
    r'<p class="quote-inline">.{0,2000}?</p>|<span class="quote-inline">.{0,2000}?</a></span>', re.S
)
# An account's id begins with the time when it was made. From October 2025 on, its URI may hold that id, not its name.
_FIRST_NUMERIC_ACCOUNT = 1_759_276_800_000 << 16


def read(record: Json, context: Context) -> list[Item]:
    found: list[Item] = []
    if "uri" not in record:
        _thread(record, context, found)
    elif s := _sight(record, context, found):
        s.collected = True
    return found


def plain_text(markup: str) -> str:
    return without_markup(_PARAGRAPH.sub("\n\n", _LINE_BREAK.sub("\n", markup))).strip()


def links_in(markup: str) -> list[str]:
    """Those that are not hashtags or mentions."""
    return [html.unescape(link) for link, first in _LINK.findall(markup) if first not in ("#", "@")]


def _thread(record: Json, context: Context, found: list[Item]) -> None:
    """A status's context, with or without the status. All have one server's ids, so each parent's URI is known."""
    if "context" not in record:
        statuses = [*record["ancestors"], *record["descendants"]]
    else:
        statuses = [*record["context"]["ancestors"], record["status"], *record["context"]["descendants"]]
    by_id: dict[str, Sighting] = {}
    for s in filter(None, (_sight(status, context, found) for status in statuses)):
        s.collected, by_id[str(s.json.get("id"))] = True, s
        if s.reply_to_id and (parent := by_id.get(str(s.json["in_reply_to_id"]))):
            s.reply_to_id, s.conversation_id = parent.id, parent.conversation_id
            s.reply_to_author, s.reply_to_author_id = parent.author, parent.author_id
        elif not s.reply_to_id:
            s.conversation_id = s.id


def _sight(status: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(status).get
    if not as_text(get("uri")).startswith(("http", "tag:")) or type(get("content")) is not str:
        return None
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
    )
    _set_author(s, as_object(get("account")))
    found.append(s)
    if original := _sight(get("reblog"), context, found):
        set_retweet(s, original)
        return s
    quote = dig(status, "quote", "quoted_status") or get("quote")
    if quoted := _sight(quote, context, found):
        set_quote(s, quoted)
    else:
        s.quote_of_id = as_text(dig(quote, "uri"))
    _content(s, status)
    _attachments(s, objects(get("media_attachments")))
    if get("in_reply_to_id"):
        _reply(s, status)
    return s


def _set_author(s: Sighting, account: Json) -> None:
    get = account.get
    s.author_id, s.author, s.author_name = as_text(get("url")), _handle(account), get("display_name", "")
    s.author_bio = plain_text(as_text(get("note")))
    s.author_url = next((link for value in texts(get("fields"), "value") for link in links_in(value)), "")
    s.author_created_at = as_time(get("created_at")) or UNKNOWN
    s.author_followers, s.author_following = as_count(get("followers_count")), as_count(get("following_count"))
    s.author_posts = as_count(get("statuses_count"))
    picture = as_text(get("avatar"))
    s.author_picture = "" if picture.endswith("/missing.png") else picture


def _content(s: Sighting, status: Json) -> None:
    get, markup = status.get, status["content"]
    written = _QUOTE_LINK.sub("", markup) if get("quote") else markup
    s.text = "\n\n".join(filter(None, (as_text(get("spoiler_text")), plain_text(written))))
    s.text_rank = as_time(get("edited_at")) or 1
    s.hashtags, s.cashtags = tags(get("tags"), "name"), []
    s.mentions = {_handle(mention).lower(): as_text(mention.get("url")) for mention in objects(get("mentions"))}
    # If the quoted post did not come along, that link is all that names it.
    s.urls = texts(links_in(written if s.quote_of_id else markup) or [dig(status, "card", "url")])
    s.card_title = as_text(dig(status, "card", "title"))
    choices = objects(dig(status, "poll", "options"))
    s.poll = [poll_choice(choice.get("title"), choice.get("votes_count")) for choice in choices] or None
    s.counts = as_counts(*map(get, _COUNTS), None, None)


def _attachments(s: Sighting, attachments: list[Json]) -> None:
    pictures, videos = [], []
    for attachment in attachments:
        file = texts([attachment], "url", "remote_url")
        if attachment.get("type") in ("video", "gifv"):
            videos += file
            pictures += texts([attachment], "preview_url")
        else:
            pictures += file
    s.media, s.videos, s.alt_texts = texts(pictures), texts(videos), texts(attachments, "description")


def _reply(s: Sighting, status: Json) -> None:
    s.reply_to_id = str(status["in_reply_to_id"])
    for account in objects([status.get("account"), *objects(status.get("mentions"))]):
        if account.get("id") == status.get("in_reply_to_account_id"):
            s.reply_to_author, s.reply_to_author_id = _handle(account), as_text(account.get("url"))
            if "/users/" in s.id and (actor := _local_actor(account, status)):
                s.reply_to_id = f"{actor}/statuses/{status['in_reply_to_id']}"
            return


def _local_actor(account: Json, status: Json) -> str:
    """The URI of an account on the server that answered, if it is certain. Only its posts' URIs end in our ids."""
    name, host = as_text(account.get("acct")), _HOST.match(as_text(account.get("url")))
    if not host or "@" in name:
        return ""
    if account is status["account"]:
        return as_text(status["uri"]).rpartition("/statuses/")[0]
    number = str(account.get("id"))
    is_older = number.isdecimal() and int(number) < _FIRST_NUMERIC_ACCOUNT
    return as_text(account.get("uri")) or (f"{host[0]}/users/{name}" if is_older else "")


def _handle(account: Json) -> str:
    """`name@host`. A server leaves the host off its own accounts."""
    name, host = as_text(account.get("acct")), _HOST.match(as_text(account.get("url")))
    return f"{name}@{host[1]}" if name and host and "@" not in name else name
