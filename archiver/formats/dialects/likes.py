"""A takeout's like.js. The posts are other people's, with only an id and the text, so they are not collected."""

from archiver.formats.dialects.values import Context, Item, as_text
from archiver.formats.dialects.x_text import looks_cut, set_text, status_link
from archiver.post import Json, Sighting

_NOT_SHOWN = "{learnmore}"  # ends the message, in any language, that stands for the text of a post that is gone


def read(record: Json, context: Context) -> list[Item]:
    like = record.get("like", record)
    s = Sighting(like["tweetId"], "likes", like, collected=False, text_rank=0)
    s.author = status_link(like.get("expandedUrl"))[0]
    text = as_text(like.get("fullText"))
    if text and not text.endswith(_NOT_SHOWN):
        s.text_cut = looks_cut(text)
        set_text(s, text, None)
    return [s]
