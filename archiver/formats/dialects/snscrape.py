"""snscrape, and twscrape, which kept its field names."""

from typing import Any

from archiver.formats.dialects.values import (
    Context,
    Item,
    as_client,
    as_count,
    as_counts,
    as_flag,
    as_id,
    as_language,
    as_object,
    as_point,
    as_text,
    as_time,
    dig,
    handles,
    own_id,
    read_nested,
    tags,
    texts,
)
from archiver.formats.dialects.x_attachments import set_media_items, set_poll
from archiver.formats.dialects.x_text import (
    set_card_title,
    set_quote_or_link,
    set_retweet,
    set_retweet_from_text,
    set_text,
    set_urls,
    status_link,
)
from archiver.post import REPLY, UNKNOWN, Json, Sighting

_COUNTS = ("likeCount", "retweetCount", "replyCount", "quoteCount")


def read(record: Json, context: Context) -> list[Item]:
    return read_nested(_sight, record, context)


def _sight(tweet: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(tweet).get
    text = get("rawContent", get("content"))
    post_id = status_link(get("url"))[1] or own_id(as_object(tweet))  # Tables round ids, but not links.
    if type(text) is not str or not post_id:
        return None
    user = as_object(get("user"))
    s = Sighting(
        post_id,
        "twscrape" if "id_str" in tweet else "snscrape",
        tweet,
        collected=False,
        seen_at=context.received_at,
        created_at=as_time(get("date")),
        lang=as_language(get("lang")),
        client=get("sourceLabel") or as_client(get("source")),
        sensitive=as_flag(get("possibly_sensitive")),
        author_id=own_id(user),
        author=user.get("username", ""),
        author_name=user.get("displayname", ""),
        author_followers=as_count(user.get("followersCount")),
        author_verified=as_flag(user.get("verified")),
        author_bio=as_text(user.get("rawDescription") or user.get("description")),
        author_location=as_text(user.get("location")),
        author_url=as_text(user.get("linkUrl") or dig(user, "link", "url")),
        author_created_at=as_time(user.get("created")) or UNKNOWN,
        author_following=as_count(user.get("friendsCount")),
        author_posts=as_count(user.get("statusesCount")),
        author_picture=as_text(user.get("profileImageUrl")),
        conversation_id=as_id(get("conversationIdStr") or get("conversationId")),
    )
    found.append(s)
    original = _sight(get("retweetedTweet"), context, found)
    quoted = _sight(get("quotedTweet"), context, found)
    if original:
        set_retweet(s, original)
        return s
    _content(s, tweet, text)
    if not set_retweet_from_text(s):
        set_quote_or_link(s, quoted, get("quotedTweet"))
    return s


def _content(s: Sighting, tweet: Json, text: str) -> None:
    get = tweet.get
    if "hashtags" in tweet:
        set_text(s, text, {})
        s.hashtags, s.cashtags = tags(get("hashtags")), tags(get("cashtags"))
    else:
        set_text(s, text, None)
    if "mentionedUsers" in tweet:
        s.mentions = handles(get("mentionedUsers"), "username")
    set_urls(s, texts(get("links") or get("outlinks"), "url"))
    media = get("media")
    if type(media) is dict:
        media = [item for kind in ("photos", "videos", "animated") for item in media.get(kind) or []]
    set_media_items(s, media, "fullUrl", "thumbnailUrl", "url")
    if card := as_object(get("card")):
        set_card_title(s, card.get("url"), card.get("title"))
        set_poll(s, card.get("options"), "label", "votesCount" if "id_str" in tweet else "count")
    s.counts = as_counts(*map(get, _COUNTS), get("bookmarkCount", get("bookmarkedCount")), get("viewCount"))
    s.reply_to_id = as_id(get("inReplyToTweetIdStr") or get("inReplyToTweetId"))
    if get("inReplyToTweetId"):  # pandas makes a float of it, which is no id but still shows the kind
        s.kind = REPLY
    if replied := as_object(get("inReplyToUser")):
        s.reply_to_author, s.reply_to_author_id = replied.get("username", ""), own_id(replied)
    s.place, s.country = dig(tweet, "place", "fullName") or "", dig(tweet, "place", "countryCode") or ""
    if get("coordinates"):
        s.point = as_point([dig(tweet, "coordinates", "longitude"), dig(tweet, "coordinates", "latitude")])
