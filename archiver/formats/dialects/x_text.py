"""What all of X's dialects share: escapes, entities, cut text and retweets."""

import re
from functools import cache
from typing import Any

from archiver.formats.dialects.values import as_object, as_text, dig, handles, objects, own_id, tags, texts
from archiver.formats.dialects.x_attachments import set_media_items, set_no_media, set_poll
from archiver.post import QUOTE, RETWEET, Sighting

_RETWEET = re.compile(r"RT @(\w{1,50}): ?", re.ASCII)
_ELLIPSIS = re.compile(r"…(?: https?://t\.co/\w+)*$")
_WIDE = re.compile(r"[^\x00-\u10ff]")
_CASHTAG = re.compile(r"(?<![^\s(])\$([A-Za-z]{1,6}(?:[._][A-Za-z]{1,2})?)(?![\w$])")
_MENTION = re.compile(r"(?<![A-Za-z0-9_!#$%&*@])@([A-Za-z0-9_]{1,20})(?![A-Za-z0-9_@…])")
_LINK = re.compile(r"https?://\S+")
_STATUS = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/(?:#!/)?(\w+)/(?:web/)?status(?:es)?/([0-9]{1,20})")
_PART_OF_POST = re.compile(r"/status(?:es)?/\d+/\w")  # its picture, its video, its likes


def unescape(text: str) -> str:
    if "&" not in text:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def status_link(link: Any) -> tuple[str, str]:
    """The handle and post id in a link to a post, or two empty strings."""
    match = _STATUS.match(link) if type(link) is str else None
    return ("" if match[1] == "i" else match[1], match[2]) if match else ("", "")


def ends_cut(text: str) -> bool:
    return _ELLIPSIS.search(text, max(0, len(text) - 200)) is not None


def is_cut_long_post(text: str) -> bool:
    return "…" in text and _nearly_fills_a_post(text) and ends_cut(text)


def _nearly_fills_a_post(text: str) -> bool:
    """X cuts a long post at the last word that fits 280, and counts most scripts but Latin and the like twice."""
    return len(text) + len(_WIDE.findall(text)) >= 260


def looks_cut(text: str) -> bool:
    """For a source that does not say: cut to 140 characters, with a link to the rest, or cut as a long post."""
    if "…" not in text:
        return False
    return is_cut_long_post(text) or (110 <= len(unescape(text)) <= 140 and ends_cut(text) and "… http" in text[-30:])


def links_in(text: str) -> list[str]:
    return texts(_LINK.findall(text))


def set_text(s: Sighting, text: str, entities: Any) -> None:
    """Text, with its lists from v1.1 entities or, where the source has none, from the text itself."""
    s.text = unescape(text)
    if type(entities) is not dict:
        read_lists_from_text(s)
        return
    get = entities.get
    s.hashtags = tags(listed, "text") if (listed := get("hashtags")) else []
    s.cashtags = tags(listed, "text") if (listed := get("symbols")) else []
    s.mentions = handles(listed, "screen_name") if (listed := get("user_mentions")) else {}
    s.urls = []
    if listed := get("urls"):
        set_urls(s, texts(listed, "expanded_url", "url"))
        for link in objects(listed):
            if "unwound" in link:
                set_card_title(s, link.get("expanded_url"), dig(link, "unwound", "title"))
    if "polls" in entities:
        for poll in objects(entities["polls"]):
            set_poll(s, poll.get("options"), "text")


def set_card_title(s: Sighting, link: Any, title: Any) -> None:
    """The card is that of the last link that has one. A link to a post shows as a quote instead."""
    if as_text(title) and not status_link(link)[1]:
        s.card_title = title


def set_urls(s: Sighting, urls: list[str]) -> None:
    """X ends text that it has cut with a link to the post itself, which is no link of the author's.

    An edited post can have that link too, after a text that is whole.
    """
    s.urls = urls and [url for url in urls if not url.endswith(f"/i/web/status/{s.id}")]
    if len(s.urls) < len(urls) and s.text and (ends_cut(s.text) or _nearly_fills_a_post(s.text)):
        s.text_cut = True


def set_media(s: Sighting, *entities: Any) -> None:
    """Media from the first of these v1.1 entities that has any."""
    for candidate in entities:
        if type(candidate) is dict:
            if "media" not in candidate:
                set_no_media(s)
                continue
            set_media_items(s, candidate["media"], "media_url_https", "media_url")
            if s.media:
                return


def read_lists_from_text(s: Sighting) -> None:
    text = s.text or ""
    words = _LINK.sub(" ", text) if "http" in text else text
    s.listed = False
    s.hashtags = tags(_hashtag().findall(words)) if "#" in words or "＃" in words else []
    s.cashtags = tags(_CASHTAG.findall(words)) if "$" in words else []
    s.mentions = dict.fromkeys(tags(_MENTION.findall(words)), "") if "@" in words else {}
    s.urls = [] if words == text else None  # a t.co link does not say where it leads


def set_retweet(s: Sighting, original: Sighting) -> None:
    """A retweet shows its original's content, and keeps the counts that it saw of it."""
    s.kind, s.retweet_of_id = RETWEET, original.id
    s.retweet_of_author, s.retweet_of_author_id = original.author, original.author_id
    s.text, s.text_cut, s.text_rank, s.listed = original.text, original.text_cut, original.text_rank, original.listed
    s.hashtags, s.cashtags, s.mentions = original.hashtags, original.cashtags, original.mentions
    s.urls, s.media, s.counts = original.urls, original.media, original.counts
    s.alt_texts, s.videos, s.poll = original.alt_texts, original.videos, original.poll
    s.card_title, s.community_note, s.article = original.card_title, original.community_note, original.article
    s.lang = s.lang or original.lang
    s.sensitive = max(s.sensitive, original.sensitive)


def retweeted_handle(text: str) -> str:
    match = _RETWEET.match(text)
    return match[1] if match else ""


def set_retweet_from_text(s: Sighting, *, known: bool = False) -> bool:
    """Where the original is missing, make the retweet from its own "RT @name: " text. False if it is not one."""
    match = _RETWEET.match(s.text or "")
    if not match and not known:
        return False
    s.kind = RETWEET
    s.reply_to_id = s.reply_to_author = s.reply_to_author_id = s.quote_of_id = ""
    # Its own like count is always 0; its retweet count is the original's, or 0 in a stream or takeout.
    s.counts = [-1, s.counts[1], -1, -1, -1, -1] if s.counts and s.counts[1] > 0 else None
    if match and s.text:
        s.text_cut = s.text_cut or s.text.endswith("…") or (len(s.text) >= 135 and s.text.endswith("..."))
        s.text, s.retweet_of_author = s.text[match.end() :], match[1]
        name, mentions = match[1].lower(), s.mentions or {}
        s.retweet_of_author_id = mentions.get(name, "")
        if name not in tags(_MENTION.findall(s.text)):
            mentions.pop(name, None)
    return True


def set_quote(s: Sighting, quoted: Sighting) -> None:
    s.kind, s.quote_of_id = QUOTE, quoted.id
    s.quote_of_author, s.quote_of_author_id = quoted.author, quoted.author_id


def set_quote_or_link(s: Sighting, quoted: Sighting | None, embedded: Any) -> None:
    """Where the quoted post is gone, or was erased, its place may still hold its id."""
    if quoted:
        set_quote(s, quoted)
    else:
        s.quote_of_id = s.quote_of_id or own_id(as_object(embedded))


def set_quote_from_links(s: Sighting) -> None:
    """For a source with no field for quotes. X shows the last post that is linked to as quoted."""
    for link in s.urls or ():
        handle, post_id = status_link(link)
        if post_id not in ("", s.id) and not _PART_OF_POST.search(link):
            s.quote_of_author, s.quote_of_id = handle, post_id


@cache
def _hashtag() -> Any:
    import regex  # `re` does not count combining marks as parts of a word

    return regex.compile(r"(?<![\w&])[#＃](\d*+\w++)(?!…)")
