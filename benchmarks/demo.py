"""Writes the files that `archive demo` imports beside its stream: python -m benchmarks.demo

They are invented posts that give each view of the dashboard something to show: a thread with a gap, an edit, a poll,
a Community Note, pictures, a renamed account, circles of accounts that retweet each other, and a campaign.
"""

import math
import random
import struct
import zlib
from datetime import UTC, datetime

import orjson

from archiver.cli.demo import PICTURES, STORIES, picture_address
from archiver.zstd import zstd
from benchmarks.tweets import DAY, NAMES, START

MINUTE, HOUR = 60_000, 3_600_000
STORM = START + 3 * DAY + 7 * HOUR

PROFILES = {
    "alder_harbour": ("Port Alder Harbour Office", "Tides, closures and notices from the harbour master.", 18_400),
    "aldergazette": ("Alder Gazette", "News from Port Alder since 1887.", 42_100),
    "alder_ferries": ("Alder Ferries", "Sailings to the islands, every day that the sea allows.", 9_800),
    "lanternfest": ("Lantern Festival", "Three nights of light on the water, every March.", 6_300),
    "savethepier": ("Save the Pier", "Neighbours who want the old pier mended.", 2_150),
    "mira_salt": ("Mira Salt", "I live on Quay Street and photograph the weather.", 740),
    "samir_nets": ("سمير", "صياد من الميناء", 310),
    "yuki_tides": ("ゆき", "港町の暮らし", 520),
    "alder_alerts24": ("Alder Alerts 24", "BREAKING news first", 95),
}
CIRCLES = {
    "aldergazette": "The council meets tonight on the cost of the storm",
    "alder_ferries": "Sailings are back on the usual timetable",
    "lanternfest": "The parade leaves the fish market at dusk",
    "savethepier": "Another hundred people have signed for the pier",
}


class Town:
    """Each method adds v2 pages to `records`."""

    def __init__(self):
        self.random, self.records, self.users, self.by_id = random.Random(1), [], {}, {}

    def user(self, handle, age_days=None):
        if handle not in self.users:
            name, bio, followers = PROFILES.get(handle, (handle.split("_")[0].title(), "", self.random.randint(5, 600)))
            self.users[handle] = {
                "id": str(9_000_000_001 + len(self.users)),
                "username": handle,
                "name": name,
                "description": bio,
                "location": "Port Alder",
                "created_at": _iso(START - (age_days or self.random.randint(400, 4000)) * DAY),
                "public_metrics": {"followers_count": followers, "following_count": self.random.randint(40, 400)},
            }
        return self.users[handle]

    def new_id(self, time):
        return str((time - 1_288_834_974_657) << 22 | self.random.getrandbits(22))

    def post(self, handle, time, text, *, likes=0, includes=None, **fields):
        post_id = self.new_id(time)
        counts = {"like_count": likes, "retweet_count": likes // 3, "reply_count": 0, "quote_count": 0}
        post = {"id": post_id, "text": text, "author_id": self.user(handle)["id"], "created_at": _iso(time)}
        post |= {"lang": "en", "conversation_id": post_id, "public_metrics": counts, **fields}
        self.by_id[post_id] = post, handle, includes or {}
        self._record(post, time)
        return post

    def reply(self, parent, handle, time, text, **fields):
        links = {"referenced_tweets": [{"type": "replied_to", "id": parent["id"]}]}
        links |= {"conversation_id": parent["conversation_id"], "in_reply_to_user_id": parent["author_id"]}
        return self.post(handle, time, text, **links, **fields)

    def quote(self, quoted, handle, time, text, **fields):
        return self.post(handle, time, text, referenced_tweets=[{"type": "quoted", "id": quoted["id"]}], **fields)

    def retweet(self, original, handle, time):
        original["public_metrics"]["retweet_count"] += 1
        original["public_metrics"]["like_count"] += self.random.randint(1, 9)
        text = f"RT @{self.by_id[original['id']][1]}: {original['text']}"
        self.post(handle, time, text, referenced_tweets=[{"type": "retweeted", "id": original["id"]}])

    def _record(self, post, time):
        named = [each["id"] for each in post.get("referenced_tweets", ()) if each["type"] == "retweeted"]
        entries = [self.by_id[post_id] for post_id in (post["id"], *named)]
        includes = {"users": [self.user(handle) for _, handle, _ in entries], "tweets": [e[0] for e in entries[1:]]}
        for _, _, attached in entries:
            includes |= attached
        seen = {"retrieved_at": _iso(time + MINUTE)}
        self.records.append(orjson.dumps({"data": [post], "includes": includes, "__twarc": seen}))


def _iso(time):
    return datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _with_picture(name, alt_text):
    media = {"media_key": name, "type": "photo", "url": picture_address(name), "alt_text": alt_text}
    return {"attachments": {"media_keys": [name]}, "includes": {"media": [media]}}


def the_storm(town):
    closure = town.post(
        "alder_harbour", STORM, "The sea wall is closed from the lighthouse to Quay Street until high tide has passed. "
        "Please keep away from the water. #StormOrla", likes=40,
        **_with_picture("storm.png", "Grey waves around the lighthouse under a dark sky."),
    )  # fmt: skip
    asked = town.reply(closure, "mira_salt", STORM + 6 * MINUTE, "Is the footbridge still open? I have to get to work.")
    town.reply(asked, "alder_harbour", STORM + 9 * MINUTE, "Yes, on the town side only.", likes=12)
    town.reply(closure, "samir_nets", STORM + 14 * MINUTE, "@alder_harbour هل يمكننا الوصول إلى القوارب؟", lang="ar")
    town.reply(closure, "yuki_tides", STORM + 21 * MINUTE, "波がとても高いです。皆さん気をつけて。", lang="ja", likes=5)
    uncollected = {**closure, "id": town.new_id(STORM + 25 * MINUTE)}
    town.reply(
        uncollected, "aldergazette", STORM + 31 * MINUTE, "We have asked the council, and it says that is not so."
    )
    town.quote(
        closure, "aldergazette", STORM + 40 * MINUTE, "This is the first closure since 2014. #StormOrla", likes=31
    )
    for number in range(40):
        town.retweet(closure, _neighbour(number * 5), STORM + 2 * MINUTE + number**2 * 20_000)
    first = town.post("alder_ferries", STORM + HOUR, "No sailings today. The next ferry leaves at 8. #StormOrla")
    later = town.new_id(STORM + HOUR + 4 * MINUTE)
    edit = {**first, "id": later, "conversation_id": later, "text": first["text"].replace("at 8", "tomorrow at 8")}
    edit |= {"created_at": _iso(STORM + HOUR + 4 * MINUTE), "edit_history_tweet_ids": [first["id"], later]}
    town.records.append(orjson.dumps({"data": [edit], "includes": {"users": [town.user("alder_ferries")]}}))


def the_rumour(town):
    """A false claim with a Community Note, and nine new accounts that push its author's posts within seconds."""
    time, author = STORM + 2 * HOUR, town.user("alder_alerts24", age_days=20)
    claim = {"__typename": "Tweet", "id_str": town.new_id(time), "created_at": _iso(time), "lang": "en"}
    claim |= {
        "text": "BREAKING: the sea wall has COLLAPSED and the council is hiding it #StormOrla",
        "favorite_count": 58,
    }
    claim["user"] = {"id_str": author["id"], "screen_name": author["username"], "name": author["name"]}
    claim["birdwatch_pivot"] = {
        "subtitle": {"text": "The wall is closed, but standing. The harbour office inspected it."}
    }
    town.records.append(orjson.dumps(claim))
    ring = [town.user(f"alder_voice{number}", age_days=number + 3)["username"] for number in range(1, 10)]
    for number, place in enumerate(["bridge", "pier", "market", "tram", "lighthouse", "barrier", "ferry", "quay"]):
        time += 5 * HOUR + number * 7 * MINUTE
        pushed = town.post("alder_alerts24", time, f"They will not tell you what happened at the {place}. Share this!")
        for turn, handle in enumerate(town.random.sample(ring, 8)):
            town.retweet(pushed, handle, time + 3 * MINUTE + 4000 * turn + town.random.randint(0, 3000))


def the_festival(town):
    time = START + 5 * DAY + 19 * HOUR
    picture = _with_picture("lanterns.png", "The lighthouse at dusk, with lanterns strung above calm water.")
    town.post("lanternfest", time, "The storm has passed and the lanterns are lit. #LanternFest", likes=210, **picture)
    options = [{"label": "Mend it", "votes": 412}, {"label": "Build a new one", "votes": 131}]
    poll = {"attachments": {"poll_ids": ["1"]}, "includes": {"polls": [{"id": "1", "options": options}]}}
    town.post("savethepier", time - HOUR, "After the storm, what should become of the old pier?", likes=66, **poll)
    town.user("mira_salt").update(username="mira_photos", description="Photographs of the weather. Prints for sale.")
    town.post("mira_salt", time + HOUR, "New name, same sea. #LanternFest", likes=9)


def the_circles(town):
    """Neighbours mostly retweet their own circle, at times of their own."""
    members = {hub: [_neighbour(40 * index + number) for number in range(40)] for index, hub in enumerate(CIRCLES)}
    for hub, news in CIRCLES.items():
        for number, author in enumerate([hub] * 4 + members[hub][:4]):
            time = START + town.random.randint(0, 6 * DAY)
            original = town.post(author, time, f"{news}. Update {number + 1}.")
            readers = town.random.sample(members[hub], 16 if author == hub else 7)
            readers += town.random.sample(members[town.random.choice(list(CIRCLES))], 1)
            delays = sorted(town.random.randint(MINUTE, 20 * HOUR) for _ in readers)
            for reader, delay in zip(dict.fromkeys(readers), delays, strict=False):
                town.retweet(original, reader, time + delay)


def _neighbour(number):
    return f"{NAMES[number % len(NAMES)].lower()}_alder{number}"


def lighthouse(sky_top, sky_bottom, sea, swell, has_lanterns):
    """A flat drawing, as a PNG file."""
    width, height = 720, 360

    def mixed(first, second, share):
        return [round(a + (b - a) * share) for a, b in zip(first, second, strict=True)]

    def colour(x, y):
        waves = sum(y > 235 + 28 * row + swell * math.sin(x / (34 + 9 * row) + 2 * row) for row in range(4))
        if waves:
            return mixed(sea, (10, 25, 45), waves / 6)
        if abs(x - 540) < 9 and 72 < y < 90:
            return (255, 224, 130)
        if abs(x - 540) < 8 + (y - 40) / 11 and y > 62 + abs(x - 540) / 3:
            return (190, 70, 55) if (y - 58) // 36 % 2 == 0 else (240, 238, 232)
        if x > 380 and y > 212:
            return (52, 58, 68)
        nearest = x // 48 * 48 + 24
        if has_lanterns and x < 528 and math.hypot(x - nearest, y - 132 + ((nearest - 264) / 33) ** 2) < 8:
            return (255, 196, 92)
        return mixed(sky_top, sky_bottom, min(1, y / 240))

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = b"".join(bytes([0, *(part for x in range(width) for part in colour(x, y))]) for y in range(height))
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 9)) + chunk(b"IEND", b"")


if __name__ == "__main__":
    port_alder = Town()
    for story in (the_circles, the_storm, the_rumour, the_festival):
        story(port_alder)
    STORIES.write_bytes(zstd.compress(b"\n".join(port_alder.records) + b"\n", 19))
    (PICTURES / "storm.png").write_bytes(lighthouse((58, 68, 84), (150, 160, 170), (92, 122, 138), 13, False))
    (PICTURES / "lanterns.png").write_bytes(lighthouse((36, 44, 98), (236, 150, 110), (62, 84, 140), 2, True))
