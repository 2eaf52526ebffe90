"""API v2: pages, parts of pages, stream lines and flattened posts, under both of X's vocabularies."""

from typing import Any

from archiver.formats.dialects import notices
from archiver.formats.dialects.v1 import first_version, website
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
    as_text,
    as_time,
    dig,
    handles,
    objects,
    tags,
    texts,
)
from archiver.formats.dialects.x_attachments import set_article, set_media_items, set_no_media, set_poll
from archiver.formats.dialects.x_text import (
    is_cut_long_post,
    read_lists_from_text,
    retweeted_handle,
    set_card_title,
    set_quote,
    set_retweet,
    set_retweet_from_text,
    set_urls,
    unescape,
)
from archiver.post import QUOTE, UNKNOWN, Json, Notice, Sighting

_KEYS = {"users": "id", "tweets": "id", "posts": "id", "media": "media_key", "places": "id", "polls": "id"}


def read(record: Json, context: Context) -> list[Item]:
    seen_at = as_time(dig(record, "__twarc", "retrieved_at")) or context.received_at
    if "data" not in record and "text" not in record:
        return _read_part_of_page(record, context)
    data = record if _is_post(record) else record["data"]
    posts = data if type(data) is list else [data]
    includes = index_includes(as_object(record["includes"])) if "includes" in record else context.includes
    page = _Page(includes, seen_at, any(map(_references, objects(posts))), keeps_all="includes" in record)
    for post in posts:
        if _is_post(post):
            page.sight(post).collected = True
        else:
            page.found.append(Unreadable("an item of the page's data has no id or no text"))
    for kind in ("tweets", "posts"):
        for post in objects(dig(record, "includes", kind)):  # each of them, since a page can list a post twice
            page.embedded(post)
    return page.found + notices.errors(record, seen_at)


def _read_part_of_page(record: Json, context: Context) -> list[Item]:
    """A page's `includes` or `meta`, saved apart from its posts. Or a script's own `{"tweets": ..., "users": ...}`."""
    includes = as_object(record.get("includes", record))
    are_collected = next(iter(record)) == "tweets" and not context.includes
    page = _Page(index_includes(includes), context.received_at, has_references=False, keeps_all=False)
    for post in objects(includes.get("tweets")) + objects(includes.get("posts")):
        if s := page.embedded(post):
            # Posts in another file may need the same author, who must then outlast this post's erasure.
            s.collected, s.includes = are_collected, None
        elif are_collected:
            page.found.append(Unreadable("an item of the tweets has no id or no text"))
    return [*page.found, Notice("event")]


def index_includes(includes: Json) -> dict[str, Json]:
    """The users, posts, media, places and polls of a page, each by its id."""
    return {
        kind: {str(item[key]): item for item in objects(includes[kind]) if key in item}
        for kind, key in _KEYS.items()
        if kind in includes
    }


def _is_post(value: Any) -> bool:
    return type(value) is dict and type(value.get("text")) is str and as_id(value.get("id")) != ""


def _references(post: Json) -> list[Json]:
    return objects(post.get("referenced_tweets") or post.get("referenced_posts"))


class _Page:
    """Joins posts to the authors, media and other posts that their response lists apart."""

    def __init__(self, includes: dict[str, Json], seen_at: int | None, has_references: bool, keeps_all: bool) -> None:
        """Without `keeps_all`, a post keeps only its own author's profile, since erasing could not reach the others."""
        self.includes = includes
        self._keeps_all = keeps_all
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
        _set_profile(s, author)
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
        is_kept = self._keeps_all or kind != "users" or key == s.json.get("author_id")
        if item and is_kept and s.includes is not None and item not in (named := s.includes.setdefault(kind, [])):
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
        if s.listed or s.urls == []:
            set_no_media(s)
        if attachments := as_object(get("attachments")):
            self._attachments(s, attachments)
        for link in objects(dig(post, "entities", "urls")):
            if "title" in link and not _is_media_link(link):
                set_card_title(s, link.get("expanded_url"), link["title"])
        if "article" in post:
            set_article(s, post["article"])
        if geo := as_object(get("geo")):
            place = self._named(s, "places", geo.get("place_id")) or geo
            s.place, s.country = place.get("full_name", ""), place.get("country_code", "")
            s.point = as_point(dig(geo, "coordinates", "coordinates"))

    def _attachments(self, s: Sighting, attachments: Json) -> None:
        keys = _keys(attachments.get("media_keys"))
        media = attachments.get("media") or [self._named(s, "media", key) for key in keys]
        set_media_items(s, media, "url", "preview_image_url")
        # A page has its media, and their files, only if they were asked for.
        if keys and not s.media:
            s.media, s.alt_texts, s.videos = None, s.alt_texts or None, s.videos or None
        elif not s.videos and any(item.get("type") in ("video", "animated_gif") for item in objects(media)):
            s.videos = None
        polls = [self._named(s, "polls", key) for key in _keys(attachments.get("poll_ids"))]
        set_poll(s, dig(attachments.get("poll") or next(iter(polls), None), "options"), "label")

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


def _set_profile(s: Sighting, user: Json) -> None:
    get, metrics = user.get, as_object(user.get("public_metrics"))
    s.author_followers, s.author_verified = as_count(metrics.get("followers_count")), as_flag(get("verified"))
    s.author_following = as_count(metrics.get("following_count"))
    s.author_posts = as_count(metrics.get("tweet_count", metrics.get("post_count")))
    s.author_bio, s.author_location = as_text(get("description")), as_text(get("location"))
    s.author_url, s.author_picture = website(user) or as_text(get("url")), as_text(get("profile_image_url"))
    s.author_created_at = as_time(get("created_at")) or UNKNOWN


def _keys(value: Any) -> list[str]:
    """R writes a list of one item as that item."""
    return texts([value] if type(value) is str else value)


def _is_media_link(link: Json) -> bool:
    return bool(link.get("media_key")) or str(link.get("display_url")).startswith(("pic.twitter.com/", "pic.x.com/"))
