"""Invented v1.1 stream tweets of realistic size and repetition, on one topic.

    python -m benchmarks.tweets 100000 tweets.jsonl

`python -m benchmarks.tweets demo` writes the demo's sample.
"""

import random
import string
import sys
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

import orjson

from archiver.zstd import zstd

START = int(datetime(2024, 3, 4, tzinfo=UTC).timestamp() * 1000)
DAY = 86_400_000

SUBJECTS = [
    "the sea wall", "the ferry", "the night market", "the lantern parade", "the harbour bridge", "the fish market",
    "the new tram", "the lighthouse", "the town council", "the rowing club", "the flood barrier", "the old pier",
]  # fmt: skip
REMARKS = [
    "I love {} at this time of year", "Huge thanks to the volunteers at {} today", "{} looks beautiful tonight",
    "Another delay at {}. Awful planning", "Worried about {} with this high tide", "{} is closed until Friday",
    "Does anyone know when {} opens?", "Live from {}: crowds are arriving", "Terrible damage near {} this morning",
    "Best day ever at {}!", "Photos of {} before & after the storm", "Meeting about {} starts at 7",
]  # fmt: skip
ENDINGS = [
    "", "", "Stay safe, everyone.", "More soon.", "🌊", "🏮🏮", "Bring a coat.", "Not impressed.", "So proud of this town.",
    "Details in the link.", "Pass it on.", "What a week.", "See you there!", "Roads are wet.",
]  # fmt: skip
ELSEWHERE = [
    ("es", "Qué noche tan bonita en el puerto"), ("es", "El ferry no sale hoy por la tormenta"),
    ("id", "Pasar malam di pelabuhan ramai sekali"), ("fr", "La digue a tenu pendant la tempête"),
    ("ja", "港の灯籠がとてもきれいです"), ("de", "Die Fähre fällt wegen des Sturms aus"),
]  # fmt: skip
TAGS = ["PortAlder", "StormOrla", "LanternFest", "SaveThePier", "harbour", "flood", "ferry", "volunteer", "tide", "art"]
NAMES = ["Ana", "Budi", "Chen", "Dara", "Emeka", "Freya", "Goran", "Hana", "Ivo", "Jun", "Kira", "Luis", "Mina", "Noor"]
TRADES = ["tides", "nets", "oars", "kelp", "gulls", "quay", "fog", "reef", "dunes", "sails", "buoy", "cove"]
CLIENTS = ["Twitter for iPhone", "Twitter for Android", "Twitter Web App", "TweetDeck", "Twitter for iPad"]
SITES = ["aldergazette.example", "harbourwatch.example", "council.example", "weather.example", "photos.example"]


class Stream:
    """With `varied`, texts, tags and profiles draw on a large made-up vocabulary, so they compress as real ones do."""

    def __init__(self, count, seed=1, *, varied=True, retweets=0.55, words=12, days=30):
        self.count, self.varied, self.retweets, self.words = count, varied, retweets, words
        self.seed, self.random = seed, random.Random(seed)
        self.step = days * DAY / count
        self.vocabulary = [self._token(2 + n % 8, "etaoinshrdlucmfp") for n in range(30_000)]
        self.weights = list(accumulate(1 / (rank + 2) for rank in range(len(self.vocabulary))))
        self.originals = []  # each with the original that it quotes, if any

    def __iter__(self):
        time = START + self.seed
        for number in range(self.count):
            surge = 1 if self.varied else (0.4 if 0.35 < number / self.count < 0.75 else 1.4)
            time += 1 + int(self.random.expovariate(1 / (self.step * surge)))
            yield self._next(time)

    def _next(self, time):
        draw = self.random.random()
        tweet = self._tweet(time)
        if self.originals and draw < self.retweets:
            original, quoted = self._popular()
            original = original | ({"quoted_status": _alone(quoted)} if quoted else {})
            text = f"RT @{original['user']['screen_name']}: {original['text']}"
            entities = original["entities"] | {"user_mentions": [_mention(original["user"])]}
            tweet |= {"text": text if len(text) <= 140 else text[:139] + "…", "retweeted_status": original}
            return tweet | {"entities": entities, "lang": original["lang"], "timestamp_ms": str(time)}
        quoted = self._popular()[0] if self.originals and draw > 0.94 else None
        if quoted:
            tweet |= {"is_quote_status": True, "quoted_status_id": quoted["id"], "quoted_status": _alone(quoted)}
            tweet["quoted_status_id_str"] = quoted["id_str"]
        parent = self.random.choice(self.originals)[0] if self.originals and 0.82 < draw < 0.94 else None
        self._write(tweet, parent)
        if len(self.originals) < 3000:
            self.originals.append((dict(tweet), quoted))
        else:
            self.originals[int(3000 * self.random.random() ** 0.3)] = dict(tweet), quoted
        return tweet | {"timestamp_ms": str(time)}

    def _popular(self):
        original, quoted = self.originals[int(len(self.originals) * self.random.random() ** 5)]
        original["retweet_count"] += self.random.randint(1, 3)
        original["favorite_count"] += self.random.randint(0, 9)
        original["reply_count"] += self.random.random() < 0.2
        return original, quoted

    def _token(self, length, letters=string.ascii_letters + string.digits):
        return "".join(self.random.choices(letters, k=length))

    def _phrase(self, length):
        return " ".join(self.random.choices(self.vocabulary, cum_weights=self.weights, k=length))

    def _user(self, number=None):
        if number is None:
            number = int(max(20, self.count // 2) * self.random.random() ** 2.5)
        own, user_id = random.Random(number), 10_000_019 + number * 7_919_993
        name, bits = NAMES[number % len(NAMES)], own.getrandbits(256)
        picture = f"//pbs.example/profile_images/{bits % 10**18}/{bits >> 224:08x}_normal.jpg"
        about = " ".join(own.choices(self.vocabulary, cum_weights=self.weights, k=bits % 16 * self.varied))
        return {
            "id": user_id, "id_str": str(user_id), "name": f"{name} {TRADES[number % 12].title()}",
            "screen_name": f"{name.lower()}_{TRADES[number % 12]}{number}", "location": "Port Alder" if bits & 1 else None,
            "url": None, "description": about or None, "translator_type": "none", "protected": False,
            "verified": number < 5, "followers_count": 200_000 // (number + 1) + bits % 900,
            "friends_count": (bits >> 10) % 2000, "listed_count": (bits >> 20) % 20,
            "favourites_count": (bits >> 30) % 50_000, "statuses_count": (bits >> 50) % 90_000,
            "created_at": _stamp(START - (bits >> 70) % (5000 * DAY)), "utc_offset": None, "time_zone": None,
            "geo_enabled": bool(bits & 2), "lang": None, "contributors_enabled": False, "is_translator": False,
            "profile_background_color": "C0DEED",
            "profile_background_image_url": "http://abs.example/images/themes/theme1/bg.png",
            "profile_background_image_url_https": "https://abs.example/images/themes/theme1/bg.png",
            "profile_background_tile": False, "profile_link_color": "1DA1F2", "profile_sidebar_border_color": "C0DEED",
            "profile_sidebar_fill_color": "DDEEF6", "profile_text_color": "333333", "profile_use_background_image": True,
            "profile_image_url": f"http:{picture}", "profile_image_url_https": f"https:{picture}",
            "profile_banner_url": f"https://pbs.example/profile_banners/{user_id}/{1_400_000_000 + bits % 10**8}",
            "default_profile": True, "default_profile_image": False, "following": None, "follow_request_sent": None,
            "notifications": None,
        }  # fmt: skip

    def _tweet(self, time):
        post_id = (time - 1_288_834_974_657) << 22 | self.random.getrandbits(22)
        client = CLIENTS[int(len(CLIENTS) * self.random.random() ** 2)]
        return {
            "created_at": _stamp(time), "id": post_id, "id_str": str(post_id), "text": "",
            "source": f'<a href="https://apps.example/download" rel="nofollow">{client}</a>', "truncated": False,
            "in_reply_to_status_id": None, "in_reply_to_status_id_str": None, "in_reply_to_user_id": None,
            "in_reply_to_user_id_str": None, "in_reply_to_screen_name": None, "user": self._user(), "geo": None,
            "coordinates": None, "place": None, "contributors": None, "is_quote_status": False, "quote_count": 0,
            "reply_count": 0, "retweet_count": 0, "favorite_count": 0, "entities": None, "favorited": False,
            "retweeted": False, "filter_level": "low", "lang": "en",
        }  # fmt: skip

    def _write(self, tweet, parent):
        chance, choice = self.random.random, self.random.choice
        remark = choice(REMARKS).format(choice(SUBJECTS))
        text = f"{remark[0].upper()}{remark[1:]}{'' if remark[-1] in '!?' else '.'} {choice(ENDINGS)}".strip()
        if chance() < 0.2:
            tweet["lang"], text = choice(ELSEWHERE)
        if self.varied:
            text += " " + self._phrase(self.random.randint(0, 2 * self.words))
        tags = {TAGS[int(len(TAGS) * chance() ** 2)]: None for _ in range(choice((0, 0, 1, 1, 2, 3)))}
        tags |= {self._phrase(1): None} if self.varied and chance() < 0.2 else {}
        mentioned = [parent["user"]] if parent else [self._user()] if chance() < 0.15 else []
        entities = {
            "hashtags": [{"text": tag, "indices": [len(text), len(text) + len(tag) + 1]} for tag in tags],
            "urls": [self._link(f"https://{choice(SITES)}/{self._token(3 + 9 * self.varied)}")] * (chance() < 0.25),
            "user_mentions": [_mention(user) for user in mentioned],
            "symbols": [],
        }
        words = [f"@{user['screen_name']}" for user in mentioned] + [text.replace("&", "&amp;")]
        text = " ".join(words + [f"#{tag}" for tag in tags] + [link["url"] for link in entities["urls"]])
        body = {"entities": entities}
        if chance() < 0.15:
            entities["media"] = [self._photo(tweet)]
            body["extended_entities"], text = {"media": entities["media"]}, f"{text} {entities['media'][0]['url']}"
        tweet |= {"text": text, **body} if len(text) <= 140 else self._cut(tweet, text, body)
        if parent:
            tweet |= {"in_reply_to_status_id": parent["id"], "in_reply_to_status_id_str": parent["id_str"]}
            tweet |= {"in_reply_to_user_id": parent["user"]["id"], "in_reply_to_user_id_str": parent["user"]["id_str"]}
            tweet["in_reply_to_screen_name"] = parent["user"]["screen_name"]
        if chance() < 0.03:
            point = [round(-4.2 + chance() / 10, 5), round(50.3 + chance() / 10, 5)]
            tweet["place"] = {
                "full_name": f"{choice(('Old Town', 'Harbour', 'Hill'))}, Port Alder",
                "country_code": "GB",
            }
            tweet |= {"coordinates": {"type": "Point", "coordinates": point}}
            tweet |= {"geo": {"type": "Point", "coordinates": point[::-1]}}

    def _cut(self, tweet, text, body):
        link = self._link(f"https://twitter.com/i/web/status/{tweet['id']}")
        return {
            "text": f"{text[:115]}… {link['url']}",
            "truncated": True,
            "entities": {"hashtags": [], "urls": [link], "user_mentions": [], "symbols": []},
            "extended_tweet": {"full_text": text, "display_text_range": [0, len(text)], **body},
        }

    def _link(self, url):
        return {
            "url": f"https://t.co/{self._token(10)}",
            "expanded_url": url,
            "display_url": url[8:34],
            "indices": [9, 32],
        }

    def _photo(self, tweet):
        address = f"//pbs.example/media/{self._token(15)}.jpg"
        sizes = {
            name: {"w": side, "h": side, "resize": "fit"}
            for name, side in (("thumb", 150), ("small", 680), ("large", 2048))
        }
        page = f"https://twitter.com/{tweet['user']['screen_name']}/status/{tweet['id']}/photo/1"
        photo = {"id": tweet["id"] - 9, "id_str": str(tweet["id"] - 9), "type": "photo", "sizes": sizes}
        return photo | self._link(page) | {"media_url": f"http:{address}", "media_url_https": f"https:{address}"}


def _alone(tweet):
    return {key: value for key, value in tweet.items() if key != "quoted_status"}


def _mention(user):
    return {key: user[key] for key in ("screen_name", "name", "id", "id_str")} | {"indices": [3, 14]}


def _stamp(time):
    return datetime.fromtimestamp(time // 1000, UTC).strftime("%a %b %d %H:%M:%S +0000 %Y")


def write(path, records):
    with Path(path).open("wb") as file:
        file.writelines(orjson.dumps(record) + b"\n" for record in records)
    return Path(path)


def demo():
    """A week of posts with the blemishes of a real stream file: repeats, notices and a cut line."""
    tweets = list(Stream(1500, varied=False, days=7))
    lines = [orjson.dumps(tweet) for tweet in tweets]
    lines[700:700] = [
        lines[699][:900],
        *lines[690:700],
        orjson.dumps({"limit": {"track": 42, "timestamp_ms": tweets[700]["timestamp_ms"]}}),
    ]
    for tweet in tweets[1200::60]:
        lines.append(
            orjson.dumps(
                {"delete": {"status": {"id_str": tweet["id_str"]}, "timestamp_ms": tweets[-1]["timestamp_ms"]}}
            )
        )
    return zstd.compress(b"\n".join(lines) + b"\n", 19)


if __name__ == "__main__":
    if sys.argv[1] == "demo":
        from archiver.cli.demo import SAMPLE

        SAMPLE.write_bytes(demo())
    else:
        write(sys.argv[2], Stream(int(sys.argv[1])))
