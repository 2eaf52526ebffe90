"""A stand-in for X's API v2, written from its documented behaviour.

with XServer() as x:
    x.add(25, "rain")       # posts of the last hour, or at=datetime
    ...                     # run the collector with x.env in its environment
    assert x.billed == 25
"""

import json
import time
from datetime import UTC, datetime

from tests.support.servers import Answer, StandIn, Streamed

TOKEN = "dummy-bearer-token-0123456789"
WEEK = 7 * 86_400
USERS = [{"id": "7", "username": "example", "name": "Example"}, {"id": "8", "username": "other", "name": "Other"}]

FIRST_TIMELINE_START = datetime(2010, 11, 6, tzinfo=UTC).timestamp()

_EPOCH = 1_288_834_974_657


def problem(status, kind, title, **fields):
    return Answer({"title": title, "type": f"https://api.x.com/2/problems/{kind}", "status": status, **fields}, status)


def invalid(parameter, message):
    errors = [{"parameters": {parameter: ["?"]}, "message": message}]
    return problem(400, "invalid-request", "Invalid Request", errors=errors)


def not_found(kind, parameter, value):
    return {
        "value": value, "resource_id": value, "resource_type": kind, "parameter": parameter, "title": "Not Found Error",
        "detail": f"Could not find {kind} with {parameter}: [{value}].",
        "type": "https://api.x.com/2/problems/resource-not-found",
    }  # fmt: skip


def stream_line(post):
    return json.dumps({"data": post, "includes": {"users": USERS[:1]}}).encode() + b"\r\n"


def seconds_of(post_id):
    return ((int(post_id) >> 22) + _EPOCH) / 1000


class XServer(StandIn):
    """`billed` counts the posts sent in pages, and `spent` is the price of all that was in them.

    `connections` holds an answer for each connection to the stream. `errors` says how much a problem tells:
    "full", "detail" for its words alone, or "bare" for nothing but its title and type.
    """

    def __init__(self, vocabulary="tweet", errors="full"):
        super().__init__()
        self.vocabulary, self.errors = vocabulary, errors
        self.posts, self.rules, self.connections = [], [], []
        self.billed = self.spent = 0
        self.env = {"X_API_URL": self.url, "X_BEARER_TOKEN": TOKEN}
        self._start = time.time() - 3600

    def add(self, count, text="rain", at=None, author="7", **fields):
        """Posts a tenth of a second apart, from `at` or else after those added before. Returns them."""
        added = []
        for number in range(count):
            seconds = at.timestamp() + number / 10 if at else self._start + len(self.posts) / 10
            post_id = str((round(seconds * 1000) - _EPOCH << 22) + len(self.posts))
            created_at = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
            added.append({"id": post_id, "text": f"{text} {number}", "author_id": author, "created_at": created_at})
            added[-1] |= fields
            self.posts.append(added[-1])
        return added

    def ids(self):
        return {post["id"] for post in self.posts}

    def answer(self, request):
        answer = self._answer(request)
        if self.errors != "full" and isinstance(answer, Answer) and isinstance(answer.body, dict):
            answer.body = self._with_less_said(answer.body)
        return answer

    def _with_less_said(self, body):
        def brief(problem, detail):
            return {"title": problem["title"], "type": problem["type"]} | (
                {"detail": detail} if self.errors == "detail" else {}
            )

        if "errors" not in body:
            return body
        if "title" in body:
            return brief(body, body["errors"][0]["message"])
        return body | {"errors": [brief(error, error["detail"]) for error in body["errors"]]}

    def _answer(self, request):
        login, path, query = request.headers.get("Authorization", ""), request.path, request.query
        if login != f"Bearer {TOKEN}" and not login.startswith("OAuth "):
            return Answer({"title": "Unauthorized", "type": "about:blank", "status": 401, "detail": login}, 401)
        if path == "/2/tweets/search/stream/rules":
            return self._rules(request.body or {})
        if path == "/2/tweets/search/stream":
            return self.connections.pop(0) if self.connections else Streamed()
        if path.startswith("/2/users/by/username/"):
            name = path.rpartition("/")[2]
            found = [user for user in USERS if user["username"] == name.lower()]
            self.spent += 0.01 * len(found)
            return Answer({"data": found[0]} if found else {"errors": [not_found("user", "username", name)]})
        if self.vocabulary == "post" and "tweet.fields" in query:
            return invalid("tweet.fields", "The query parameter [tweet.fields] is not one of [query,post.fields]")
        if path == "/2/tweets":
            return self._lookup(query["ids"].split(","), query)
        if query.keys() & {"since_id", "until_id"} and query.keys() & {"start_time", "end_time"}:
            return invalid("query", "Invalid use of ids in conjunction with times.")
        if path.startswith("/2/users/"):
            return self._timeline(path.split("/")[3], query)
        if path in ("/2/tweets/search/recent", "/2/tweets/search/all"):
            return self._search(query, is_recent=path.endswith("recent"))
        return problem(404, "not-found", "Not Found")

    def _timeline(self, user, query):
        start, end = (
            _seconds(query.get("start_time"), FIRST_TIMELINE_START),
            _seconds(query.get("end_time"), time.time()),
        )
        if start < FIRST_TIMELINE_START:
            return invalid("start_time", "The minimum allowable 'start_time' is 2010-11-06T00:00:00Z")
        own = [post for post in self.posts if post["author_id"] == user and start <= seconds_of(post["id"]) < end]
        return self._page(own, query, 5)

    def _search(self, query, is_recent):
        earliest = time.time() - (WEEK if is_recent else 30 * 86_400)
        if query["query"].count("(") != query["query"].count(")"):
            return invalid("query", "There were errors processing your request: missing ')'")
        for name in ("since_id", "until_id"):
            if is_recent and name in query and seconds_of(query[name]) < earliest:
                return invalid(name, f"'{name}' must be a tweet id created after a week ago.")
        if is_recent and _seconds(query.get("start_time"), earliest) < earliest:
            return invalid("start_time", "Invalid 'start_time'. 'start_time' must be on or after a week ago")
        if _seconds(query.get("end_time"), 0) > time.time() - 10:
            return invalid("end_time", "'end_time' must be a minimum of 10 seconds prior to the request time.")
        start = _seconds(query.get("start_time"), 0 if "since_id" in query else earliest)
        end = _seconds(query.get("end_time"), time.time())
        found = [post for post in self.posts if query["query"] in post["text"]]
        return self._page([post for post in found if start <= seconds_of(post["id"]) < end], query, 10)

    def _page(self, posts, query, smallest):
        size, token = int(query.get("max_results", 10)), query.get("next_token") or query.get("pagination_token")
        if not smallest <= size <= 100:
            return invalid("max_results", f"The `max_results` query parameter value [{size}] is out of range")
        below = int(token[1:] if token else query.get("until_id", 1 << 64))
        posts = [post for post in posts if int(query.get("since_id", 0)) < int(post["id"]) < below]
        posts.sort(key=lambda post: -int(post["id"]))
        page = posts[:size]
        meta = {"result_count": len(page)} | ({"next_token": f"t{page[-1]['id']}"} if len(posts) > size else {})
        meta |= {"newest_id": page[0]["id"], "oldest_id": page[-1]["id"]} if page else {}
        return Answer({**self._data(page, query), "meta": meta})

    def _lookup(self, ids, query):
        if len(ids) > 100:
            return invalid("ids", "The number of values in the `ids` query parameter list is not between 1 and 100")
        by_id = {post["id"]: post for post in self.posts}
        errors = [not_found("tweet", "ids", each) for each in ids if each not in by_id]
        found = self._data([by_id[each] for each in ids if each in by_id], query)
        return Answer(found | ({"errors": errors} if errors else {}))

    def _data(self, posts, query):
        self.billed += len(posts)
        metrics = {"like_count": 1, "retweet_count" if self.vocabulary == "tweet" else "repost_count": 2}
        data = [{**post, "public_metrics": metrics} for post in posts]
        includes = _includes(posts, query.get("expansions", "").split(","))
        self.spent += 0.005 * (len(posts) + len(includes["tweets"])) + 0.01 * len(includes["users"])
        return {"data": data, "includes": includes} if posts else {}

    def _rules(self, change):
        if bad := [rule for rule in change.get("add", ()) if rule["value"].count("(") != rule["value"].count(")")]:
            error = {"value": bad[0]["value"], "title": "UnprocessableEntity", "details": ["Unmatched parenthesis"]}
            return Answer({"meta": {"summary": {"created": 0}}, "errors": [error]})
        self.rules += [{"id": f"{len(self.requests)}{n}", **rule} for n, rule in enumerate(change.get("add", ()))]
        self.rules = [rule for rule in self.rules if rule["id"] not in change.get("delete", {}).get("ids", ())]
        return Answer({"meta": {"result_count": len(self.rules)}} | ({"data": self.rules} if self.rules else {}))


def _includes(posts, expansions):
    """What the expansions bring. A referenced post is made up, by an account with the same id."""
    accounts, others = [], []
    for post in posts:
        referenced = [each["id"] for each in post.get("referenced_tweets", ())]
        mentioned = [each["id"] for each in post.get("entities", {}).get("mentions", ())]
        accounts += [post["author_id"]] * ("author_id" in expansions)
        accounts += referenced * ("referenced_tweets.id.author_id" in expansions)
        accounts += mentioned * ("entities.mentions.username" in expansions)
        others += referenced * ("referenced_tweets.id" in expansions)
        others += post.get("edit_history_tweet_ids", []) * ("edit_history_tweet_ids" in expansions)
    known = {user["id"]: user for user in USERS}
    return {
        "users": [known.get(key, {"id": key, "username": f"u{key}", "name": "U"}) for key in dict.fromkeys(accounts)],
        "tweets": [{"id": key, "text": "earlier", "author_id": key} for key in dict.fromkeys(others)],
    }


def _seconds(stamp, default):
    return datetime.fromisoformat(stamp).timestamp() if stamp else default
