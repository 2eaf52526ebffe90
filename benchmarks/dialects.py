"""The generated v1.1 tweets as other tools would have saved them, with records about the size of real ones."""

from datetime import datetime
from itertools import islice


def _iso(tweet):
    return datetime.strptime(tweet["created_at"], "%a %b %d %H:%M:%S %z %Y").strftime("%Y-%m-%dT%H:%M:%S.000Z")


def _body(tweet):
    whole = tweet.get("extended_tweet", tweet)
    return whole.get("full_text") or whole["text"], whole["entities"]


def _flat(tweet):
    return {
        key: value
        for key, value in tweet.items()
        if key not in ("user", "retweeted_status", "quoted_status", "extended_tweet", "text")
    }


def _v2_post(tweet):
    text, entities = _body(tweet)
    links = [("retweeted", tweet.get("retweeted_status")), ("quoted", tweet.get("quoted_status"))]
    references = [{"type": kind, "id": other["id_str"]} for kind, other in links if other]
    topic = {
        "domain": {"id": "10", "name": "Topic", "description": "A subject that many posts are about"},
        "entity": {"id": "8470905759", "name": "Weather", "description": "Storms and tides"},
    }
    return {
        "id": tweet["id_str"], "text": text, "created_at": _iso(tweet), "author_id": tweet["user"]["id_str"], "lang": tweet["lang"],
        "conversation_id": tweet["id_str"], "source": "Twitter Web App", "possibly_sensitive": False, "reply_settings": "everyone",
        "public_metrics": {"retweet_count": tweet["retweet_count"], "like_count": tweet["favorite_count"], "reply_count": 0, "quote_count": 0},
        "entities": {
            "hashtags": [{"start": 0, "end": 9, "tag": tag["text"]} for tag in entities["hashtags"]], "urls": entities["urls"],
            "mentions": [{"start": 0, "end": 9, "username": user["screen_name"], "id": user["id_str"]} for user in entities["user_mentions"]],
        },
        "context_annotations": [topic] * (tweet["id"] % 8), **({"referenced_tweets": references} if references else {}),
    }  # fmt: skip


def _v2_user(user):
    metrics = {
        "followers_count": user["followers_count"],
        "following_count": user["friends_count"],
        "tweet_count": user["statuses_count"],
        "listed_count": 0,
    }
    same = {key: user[key] for key in ("name", "description", "verified", "protected", "profile_image_url")}
    return {
        "id": user["id_str"],
        "username": user["screen_name"],
        "created_at": _iso(user),
        "url": "",
        "public_metrics": metrics,
        **same,
    }


def v2_pages(tweets):
    tweets = iter(tweets)
    while some := list(islice(tweets, 100)):
        others = {
            other["id"]: other
            for tweet in some
            for key in ("retweeted_status", "quoted_status")
            if (other := tweet.get(key))
        }
        users = {tweet["user"]["id"]: _v2_user(tweet["user"]) for tweet in [*some, *others.values()]}
        includes = {"users": list(users.values()), "tweets": list(map(_v2_post, others.values()))}
        yield {"data": list(map(_v2_post, some)), "includes": includes, "meta": {"result_count": len(some)}}


def takeout(tweet):
    counts = {key: str(tweet[key]) for key in ("id", "favorite_count", "retweet_count")}
    return {"tweet": _flat(tweet) | counts | {"full_text": _body(tweet)[0], "entities": _body(tweet)[1]}}


def grailbird_row(tweet):
    links = dict.fromkeys(("in_reply_to_status_id", "in_reply_to_user_id", "retweeted_status_id", "expanded_urls"), "")
    return {
        "tweet_id": tweet["id_str"],
        "timestamp": _iso(tweet),
        "source": tweet["source"],
        "text": _body(tweet)[0],
        **links,
    }


def graphql(tweet):
    legacy = _flat(tweet) | {"full_text": _body(tweet)[0], "entities": _body(tweet)[1]}
    if "retweeted_status" in tweet:
        legacy["retweeted_status_result"] = {"result": graphql(tweet["retweeted_status"])["data"]}
    author = {"user_results": {"result": {"rest_id": tweet["user"]["id_str"], "legacy": tweet["user"]}}}
    post = {"rest_id": tweet["id_str"], "core": author, "views": {"count": "12"}, "legacy": legacy}
    return {
        "item_id": tweet["id_str"],
        "source_platform": "twitter.com",
        "timestamp_collected": 1_720_000_000_000,
        "data": post,
    }


def snscrape(tweet):
    (text, entities), user = _body(tweet), tweet["user"]
    return {
        "id": tweet["id"], "date": _iso(tweet), "content": text, "renderedContent": text, "conversationId": tweet["id"], "source": tweet["source"],
        "user": {**user, "username": user["screen_name"], "displayname": user["name"]}, "lang": tweet["lang"], "likeCount": 1, "retweetCount": 0,
        "hashtags": [tag["text"] for tag in entities["hashtags"]], "outlinks": [link["expanded_url"] for link in entities["urls"]],
    }  # fmt: skip


def twint(tweet):
    (text, entities), user, when = _body(tweet), tweet["user"], _iso(tweet)
    unused = (
        "place",
        "quote_url",
        "thumbnail",
        "near",
        "geo",
        "source",
        "user_rt_id",
        "user_rt",
        "retweet_id",
        "retweet_date",
        "translate",
        "trans_src",
        "trans_dest",
    )
    return {
        "id": tweet["id"], "conversation_id": tweet["id_str"], "created_at": when, "date": when[:10], "time": when[11:19], "timezone": "+0000",
        "user_id": user["id"], "username": user["screen_name"], "name": user["name"], "tweet": text, "language": tweet["lang"], "photos": [],
        "mentions": [{key: each[key] for key in ("screen_name", "name", "id")} for each in entities["user_mentions"]], "cashtags": [], "reply_to": [],
        "urls": [link["expanded_url"] for link in entities["urls"]], "hashtags": [tag["text"] for tag in entities["hashtags"]], "retweet": False,
        "replies_count": 0, "retweets_count": 0, "likes_count": 1, "link": f"https://twitter.com/{user['screen_name']}/status/{tweet['id']}",
        **dict.fromkeys(unused, ""),
    }  # fmt: skip


def gnip(tweet):
    (text, entities), user = _body(tweet), tweet["user"]
    shared = (
        {"verb": "share", "object": gnip(tweet["retweeted_status"])}
        if "retweeted_status" in tweet
        else {"verb": "post"}
    )
    actor = {**user, "id": f"id:twitter.com:{user['id']}", "preferredUsername": user["screen_name"]}
    return {
        "id": f"tag:search.twitter.com,2005:{tweet['id']}",
        "postedTime": _iso(tweet),
        "body": text,
        "actor": actor,
        "twitter_entities": entities,
        **shared,
    }


def jetstream(tweet):
    text, entities = _body(tweet)
    facets = [
        {
            "index": {"byteStart": 0, "byteEnd": 9},
            "features": [{"$type": "app.bsky.richtext.facet#tag", "tag": tag["text"]}],
        }
        for tag in entities["hashtags"]
    ]
    record = {
        "$type": "app.bsky.feed.post",
        "createdAt": _iso(tweet),
        "text": text,
        "langs": [tweet["lang"]],
        "facets": facets,
    }
    commit = {
        "rev": "3mptbypcq372f",
        "operation": "create",
        "collection": "app.bsky.feed.post",
        "rkey": f"{tweet['id']:x}",
        "record": record,
        "cid": f"bafyrei{tweet['id']:052x}",
    }
    return {
        "did": f"did:plc:{tweet['user']['id']:024x}",
        "time_us": int(tweet["timestamp_ms"]) * 1000,
        "kind": "commit",
        "commit": commit,
    }


def mastodon(tweet):
    (text, entities), user = _body(tweet), tweet["user"]
    home = f"https://social.example/users/{user['screen_name']}"
    return {
        "id": tweet["id_str"], "uri": f"{home}/statuses/{tweet['id']}", "url": f"{home}/{tweet['id']}", "created_at": _iso(tweet), "content": f"<p>{text}</p>",
        "account": {**user, "acct": user["screen_name"], "url": home}, "tags": [{"name": tag["text"]} for tag in entities["hashtags"]],
        "language": tweet["lang"], "favourites_count": 1, "reblogs_count": 0, "replies_count": 0, "mentions": [], "media_attachments": [],
    }  # fmt: skip
