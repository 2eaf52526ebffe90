"""API v2: pages, stream lines and flattened posts, under the names with "tweet" and the names with "post"."""

from typing import Any

from archiver.formats.dialects import notices
from archiver.formats.dialects.v1 import first_version
from archiver.formats.dialects.values import (
    Context,
    Item,
    Unreadable,
    as_client,
    as_count,
    as_counts,
    as_flag,
    as_id,
    as_language,
    as_object,
    as_point,
    as_time,
    dig,
    handles,
    objects,
    tags,
    texts,
)
from archiver.formats.dialects.x_text import (
    is_cut_long_post,
    read_lists_from_text,
    retweeted_handle,
    set_quote,
    set_retweet,
    set_retweet_from_text,
    set_urls,
    unescape,
)
from archiver.post import QUOTE, Json, Sighting

_KEYS = {"users": "id", "tweets": "id", "posts": "id", "media": "media_key", "places": "id", "polls": "id"}


def read(record: Json, context: Context) -> list[Item]:
    seen_at = as_time(dig(record, "__twarc", "retrieved_at")) or context.received_at
    data = record if _is_post(record) else record["data"]
    posts = data if type(data) is list else [data]
    page = _Page(as_object(record.get("includes")), seen_at, any(map(_references, objects(posts))))
    for post in posts:
        if _is_post(post):
            page.sight(post).collected = True
        else:
            page.found.append(Unreadable("an item of the page's data has no id or no text"))
    for kind in ("tweets", "posts"):
        for post in objects(dig(record, "includes", kind)):  # each of them, since a page can list a post twice
            page.embedded(post)
    return page.found + notices.errors(record, seen_at)


def _is_post(value: Any) -> bool:
    return type(value) is dict and type(value.get("text")) is str and as_id(value.get("id")) != ""


def _references(post: Json) -> list[Json]:
    return objects(post.get("referenced_tweets") or post.get("referenced_posts"))


class _Page:
    """Joins posts to the authors, media and other posts that their response lists apart."""

    def __init__(self, includes: Json, seen_at: int | None, has_references: bool) -> None:
        self.includes = {
            kind: {str(item[key]): item for item in objects(includes[kind]) if key in item}
            for kind, key in _KEYS.items()
            if kind in includes
        }
        self.found: list[Item] = []
        self._posts_key = "posts" if "posts" in includes else "tweets"
        self._seen_at = seen_at
        self._has_references = has_references
        self._embedded: dict[int, Sighting | None] = {}
        self._depth = 0

    def embedded(self, post: Json) -> Sighting | None:
        # Posts in `includes` can refer to each other in a long chain, or a circle.
        if id(post) not in self._embedded and _is_post(post) and self._depth < 50:
            self._embedded[id(post)] = None
            self._depth += 1
            self._embedded[id(post)] = self.sight(post)
            self._depth -= 1
        return self._embedded.get(id(post))

    def sight(self, post: Json) -> Sighting:
        get = post.get
        s = Sighting(as_id(get("id")), "v2", post, {}, collected=False, seen_at=self._seen_at)
        self.found.append(s)
        author = self._named(s, "users", get("author_id")) or as_object(get("author"))
        s.created_at, s.lang = as_time(get("created_at")), as_language(get("lang"))
        s.client, s.sensitive = as_client(get("source")), as_flag(get("possibly_sensitive"))
        s.author_id = as_id(get("author_id")) or as_id(author.get("id"))
        s.author, s.author_name = author.get("username") or get("username", ""), author.get("name", "")
        s.author_followers = as_count(dig(author, "public_metrics", "followers_count"))
        s.author_verified = as_flag(author.get("verified"))
        s.conversation_id = as_id(get("conversation_id"))
        s.edit_of_id = first_version(s.id, get("edit_history_tweet_ids") or get("edit_history_post_ids"))
        self._content(s, post)
        self._links(s, post)
        if "author" in post:  # twarc's flattening can put a user's pinned post wherever the user stands
            for user in objects([author, get("in_reply_to_user"), *objects(dig(post, "entities", "mentions"))]):
                self.embedded(as_object(user.get("pinned_tweet")))
        return s

    def _named(self, s: Sighting, kind: str, key: Any) -> Json:
        """An object from `includes`, which is then kept with the post that names it."""
        item: Json = self.includes[kind].get(str(key), {}) if kind in self.includes else {}
        if item and s.includes is not None and item not in (named := s.includes.setdefault(kind, [])):
            named.append(item)
        return item

    def _content(self, s: Sighting, post: Json) -> None:
        get = post.get
        note = as_object(get("note_tweet") or get("note_post"))
        body = note if type(note.get("text")) is str else post
        s.text = unescape(body["text"])
        s.text_cut = body is post and is_cut_long_post(s.text)
        if type(entities := body.get("entities")) is dict:
            s.hashtags, s.cashtags = tags(entities.get("hashtags"), "tag"), tags(entities.get("cashtags"), "tag")
            s.mentions = handles(entities.get("mentions"), "username")
            links = [link for link in objects(entities.get("urls")) if not _is_media_link(link)]
            set_urls(s, texts(links, "expanded_url", "unwound_url", "url"))
            for user_id in s.mentions.values():
                self._named(s, "users", user_id)
        else:
            read_lists_from_text(s)
        metrics = as_object(get("public_metrics"))
        s.counts = as_counts(
            metrics.get("like_count"),
            metrics.get("retweet_count", metrics.get("repost_count")),
            metrics.get("reply_count"),
            metrics.get("quote_count"),
            metrics.get("bookmark_count"),
            metrics.get("impression_count"),
        )
        s.media = [] if s.listed or s.urls == [] else None
        if attachments := as_object(get("attachments")):
            keys = texts(attachments.get("media_keys"))
            media = attachments.get("media") or [self._named(s, "media", key) for key in keys]
            s.media = texts(media, "url", "preview_image_url") or (None if keys else [])
            for key in texts(attachments.get("poll_ids")):
                self._named(s, "polls", key)
        if geo := as_object(get("geo")):
            place = self._named(s, "places", geo.get("place_id")) or geo
            s.place, s.country = place.get("full_name", ""), place.get("country_code", "")
            s.point = as_point(dig(geo, "coordinates", "coordinates"))

    def _links(self, s: Sighting, post: Json) -> None:
        references = _references(post)
        linked: dict[str, tuple[str, Sighting | None]] = {}
        for reference in references:
            other = self.embedded(self._named(s, self._posts_key, reference.get("id")) or reference)
            linked[str(reference.get("type"))] = as_id(reference.get("id")), other
        if retweeted := linked.get("retweeted") or linked.get("reposted"):
            s.retweet_of_id, original = retweeted
            if original:
                own = s.text or ""
                set_retweet(s, original)
                s.retweet_of_author = s.retweet_of_author or retweeted_handle(own)
            else:
                set_retweet_from_text(s, known=True)
            return
        # Where references were not asked for, the text is the only sign of a retweet.
        if not self._has_references and set_retweet_from_text(s):
            return
        if "quoted" in linked:
            s.kind, (s.quote_of_id, quoted) = QUOTE, linked["quoted"]
            if quoted:
                set_quote(s, quoted)
        s.reply_to_id, parent = linked.get("replied_to", ("", None))
        s.reply_to_author_id = as_id(post.get("in_reply_to_user_id")) or (parent.author_id if parent else "")
        if s.reply_to_author_id:
            user = self._named(s, "users", s.reply_to_author_id) or as_object(post.get("in_reply_to_user"))
            s.reply_to_author = user.get("username") or (parent.author if parent else "")


def _is_media_link(link: Json) -> bool:
    return "media_key" in link or str(link.get("display_url")).startswith(("pic.twitter.com/", "pic.x.com/"))
