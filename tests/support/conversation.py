"""An archive with something for every view of the dashboard: a broken thread, an edit, files and a campaign."""

import base64

from archiver import fetched
from archiver.raw.media import Draft
from tests.support.dashboard import HOSTILE, on, tagged
from tests.support.invented import delete, page, post_id, quote, retweet, save, tweet, user, v2

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>window.hit=1</script></svg>'
LONG = "\n".join(f"line {number} of the minutes" for number in range(1, 31))
ARABIC = "@mayor هل الجسر مفتوح اليوم؟"
RING = [f"ring_{letter}" for letter in "abcdef"]


def reply(number, parent, text, by):
    return tweet(number, text, by, in_reply_to_status_id_str=post_id(parent), **on(2, number % 24))


def with_picture(number, text, name, alt):
    media = [{"media_url_https": f"https://pictures.example/{name}", "ext_alt_text": alt, "url": "https://t.co/pic"}]
    return tweet(number, f"{text} https://t.co/pic", "ana", entities={"urls": [], "media": media}, **on(3))


def town():
    """Post 1 has the replies 2 and 5. Post 2 has 3, which is deleted and has 4. Post 7 answers 6, which is missing."""
    first = tweet(1, "The pier is closed", "mayor", retweet_count=3, favorite_count=7, **on(1))
    absent = tweet(50, "taxes will not rise", "minister", retweet_count=9, **on(1))
    hostile = {**user("eve"), "description": HOSTILE, "url": "javascript:window.hit=1"}
    linked = {"urls": [{"url": "https://t.co/abc", "expanded_url": "https://gazette.example/pier"}]}
    scripted = {"urls": [{"url": "https://t.co/bad", "expanded_url": "javascript:window.hit=1"}]}
    return [
        first,
        reply(2, 1, "since when? https://t.co/abc", "ana") | {"entities": linked},
        reply(3, 2, "a secret regret", "luc"),
        delete(3),
        reply(4, 3, "that is harsh", "ana"),
        reply(5, 1, ARABIC, "samir") | {"lang": "ar"},
        page(
            v2(7, "I agree", conversation_id=post_id(1), referenced_tweets=[{"type": "replied_to", "id": post_id(6)}])
        ),
        quote(8, first, "about time", **on(2)),
        retweet(9, first, **on(2)),
        retweet(10, absent, **on(2)),
        with_picture(11, "new boards", "pier.png", "Planks in the rain"),
        with_picture(12, "a drawing", "trap.svg", HOSTILE),
        tweet(13, "click https://t.co/bad", user=hostile, entities=scripted, **on(4)),
        tweet(14, LONG, "clerk", retweet_count=99, **on(5)),
        page(v2(15, "opens at 8"), v2(16, "opens at 9", edit_history_tweet_ids=[post_id(15), post_id(16)])),
        tweet(17, "I was the mayor", user={**user("mayor"), "screen_name": "ex_mayor"}, **on(6)),
        page(
            v2(18, "keep it?", attachments={"poll_ids": ["1"]}),
            polls=[{"id": "1", "options": [{"label": "Yes", "votes": 3}, {"label": "No", "votes": 1}]}],
        ),
    ]


def ferries():
    """Sixty posts to page through, a commuter, and six accounts that retweet twelve of them within seconds."""
    timetable = [tweet(100 + n, f"ferry {n}", "port", **tagged("ferry"), **on(1 + n % 28, n % 24)) for n in range(60)]
    pushed = [
        retweet(1000 + 10 * n + k, original, name, created_at=f"Fri Mar {n + 15} 10:00:{k:02} +0000 2024")
        for n, original in enumerate(timetable[:12])
        for k, name in enumerate(RING)
    ]
    alone = [retweet(2000 + n, timetable[12 + n % 48], "commuter", **on(1 + n % 28, n % 23)) for n in range(200)]
    return timetable + pushed + alone


def fill(archive, folder):
    archive.import_files(save(folder / "town.jsonl", *town()), dataset="town")
    archive.import_files(save(folder / "ferries.jsonl", *ferries()), dataset="the ferries")
    hold(archive, 11, "https://pictures.example/pier.png", PNG)
    hold(archive, 12, "https://pictures.example/trap.svg", SVG)
    return archive


def hold(archive, number, address, content):
    """Keep a post's file as if it had been fetched."""
    draft = Draft.write(archive.folder / "draft", [content])
    fetched.keep(archive.stores, [(draft.record(address, post_id(number), address), draft)])
    archive.load()
