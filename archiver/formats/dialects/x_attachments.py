"""What an X post shows beside its text: pictures, videos, a link card, a poll, an Article."""

from typing import Any

import orjson

from archiver.formats.dialects.values import as_count, as_object, as_text, dig, objects, poll_choice, texts
from archiver.post import Json, Sighting

_MOST_CHOICES = 4


def set_media_items(s: Sighting, items: Any, *url_keys: str) -> None:
    """From a list of pictures and videos. Dialects differ mostly in the key that holds a picture's URL."""
    s.media = texts(items, *url_keys)
    s.alt_texts = texts(objects(items), "ext_alt_text", "alt_text", "altText", "description")
    s.videos = texts([_best_file(item) for item in objects(items)])


def set_no_media(s: Sighting) -> None:
    s.media, s.alt_texts, s.videos = [], [], []


def _best_file(item: Json) -> Any:
    """The variant with the highest bit rate. A streaming playlist has none, and so is taken last."""
    variants = objects(dig(item, "video_info", "variants") or item.get("variants"))
    return max(variants, key=_quality).get("url") if variants else item.get("videoUrl")


def _quality(variant: Json) -> tuple[int, bool]:
    return as_count(variant.get("bitrate", variant.get("bit_rate"))), ".mp4" in as_text(variant.get("url"))


def set_poll(s: Sighting, choices: Any, label_key: str, votes_key: str = "votes") -> None:
    s.poll = [poll_choice(each.get(label_key), each.get(votes_key)) for each in objects(choices)] or None


def set_card(s: Sighting, card: Any) -> None:
    """From the web client's card, which holds a link's preview or a poll as named values."""
    values = dig(card, "legacy", "binding_values") or dig(card, "binding_values")
    if type(values) is list:
        values = {str(each.get("key")): each.get("value") for each in objects(values)}

    def value(name: str) -> str:
        return as_text(dig(values, name, "string_value"))

    s.card_title = value("title") or _unified_card_title(value("unified_card")) or s.card_title
    numbers = [number for number in range(1, _MOST_CHOICES + 1) if value(f"choice{number}_label")]
    if numbers:
        s.poll = [poll_choice(value(f"choice{number}_label"), value(f"choice{number}_count")) for number in numbers]


def _unified_card_title(card: str) -> str:
    """Advertisements, among others, have a card that is JSON in a string."""
    try:
        components = as_object(dig(orjson.loads(card), "component_objects")) if card else {}
    except orjson.JSONDecodeError:
        return ""
    titles = texts([dig(component, "data", "title", "content") for component in components.values()])
    return titles[0] if titles else ""


def set_article(s: Sighting, article: Any) -> None:
    get = as_object(article).get
    blocks = objects(dig(get("content_state") or get("content"), "blocks"))
    paragraphs = "\n".join(text for block in blocks if (text := as_text(block.get("text")).strip()))
    body = as_text(get("plain_text")) or paragraphs or as_text(get("preview_text"))
    s.article = "\n\n".join(filter(None, (as_text(get("title")), body)))
