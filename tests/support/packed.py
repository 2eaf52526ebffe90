"""Invented posts in zips, tars and takeouts."""

import io
import json
import tarfile
import zipfile

from tests.support.invented import WHEN, post_id, tweet

LONG = "word " * 70 + "end"


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def ytd(kind, *items, part=0):
    return f"window.YTD.{kind}.part{part} = {json.dumps(list(items), indent=2)}".encode()


def own(number, text="hello", **fields):
    counts = {"favorite_count": "2", "retweet_count": "0"}
    return {"tweet": {"id_str": post_id(number), "created_at": WHEN, "full_text": text, **counts, **fields}}


TAKEOUT = {
    "data/tweets.js": ytd("tweets", own(1)),
    "data/tweets-part1.js": ytd("tweets", own(2, LONG[:270] + "…"), part=1),
    "data/note-tweet.js": ytd(
        "note_tweet",
        {"noteTweet": {"noteTweetId": post_id(77), "createdAt": "2023-09-08T04:16:00.000Z", "core": {"text": LONG}}},
    ),
    "data/account.js": ytd(
        "account", {"account": {"email": "private@example.org", "username": "example", "accountId": "7"}}
    ),
    "data/direct-messages.js": ytd("direct_messages", {"dm": {"text": "a private message", "shared": tweet(50)}}),
    "data/deleted-tweets.js": ytd("deleted_tweets", own(3, deleted_at=WHEN)),
}
