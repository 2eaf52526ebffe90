"""A post laid out for reading, as `search` prints it."""

import textwrap

from archiver.cli.terminal import cell
from archiver.errors import plural
from archiver.post import Json
from archiver.query.times import zone


def laid_out(post: Json, tz: str, count: str | None = None) -> str:
    """`post` comes from `Archive.in_context`. `count` names one to show beside likes and retweets."""
    parts = [_body(post)]
    if quoted := post["quoted"]:
        parts.append(_indented(f"{_heading(quoted, tz, None)}\n{_body(quoted)}", "> "))
    elif post["quote_of_id"]:
        parts.append(f"> {post['quote_of_id']}, which is deleted or not held")
    return _heading(post, tz, count) + "\n" + _indented("\n".join(parts), "  ") + "\n"


def _heading(post: Json, tz: str, count: str | None) -> str:
    counts = [plural(post[name], name[:-1]) for name in ("likes", "retweets") if post[name]]
    if count in ("replies", "quotes", "views") and post[count]:
        counts.append(f"{count}: {post[count]:,}")
    marks = {
        "[deleted]": post["deleted"],
        "[seen only inside other posts]": not post["collected"],
        f"[an edit of {post['edit_of_id']}]": post["edit_of_id"],
        f"[edited later: {post.get('later_version')}]": post.get("later_version"),
        "[text cut short]": post["text_cut"],
    }
    parts = [
        _author(post),
        f"retweeted @{post['retweet_of_author'] or '?'}" if post["kind"] == "retweet" else "",
        cell(post["created_at"] and post["created_at"].astimezone(zone(tz))),
        *counts,
        post["id"],
        *(mark for mark, applies in marks.items() if applies),
    ]
    return " · ".join(filter(None, parts))


def _author(post: Json) -> str:
    if post["author"]:
        return f"@{post['author']}"
    return f"account {post['author_id']}" if post["author_id"] else "unknown author"


def _body(post: Json) -> str:
    """The text, and then a line for each other thing that a search could have matched."""
    text = post["expanded_text"] or post["text"] or ""
    others = {
        "Link": [url for url in post["urls"] or () if url not in text],
        "Card": [post["card_title"]],
        "Picture": post["media"],
        "Video": post["videos"],
        "Alt text": post["alt_texts"],
        "Poll": post["poll"],
        "Article": [post["article"] and textwrap.shorten(post["article"], 200, placeholder=" …")],
        "Community Note": [post["community_note"]],
    }
    return "\n".join([text, *(f"{name}: {each}" for name, values in others.items() for each in values or () if each)])


def _indented(text: str, prefix: str) -> str:
    return prefix + text.replace("\n", f"\n{prefix}")
