"""An account on Bluesky or Mastodon: its whole history, and then only what is new."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from archiver.collecting import bluesky_api, mastodon_api
from archiver.collecting.retrying import NotFound, Refused, read_each
from archiver.collecting.run import Run
from archiver.environment import Environment, address
from archiver.errors import UsageError
from archiver.formats.dialects.bluesky import posted_at
from archiver.formats.dialects.values import as_text, as_time, dig, objects
from archiver.post import Json
from archiver.raw.recorder import Recorder

_MASTODON_HANDLE = re.compile(r"@?(?P<name>\w[\w.-]*)@(?P<host>[\w.:-]+)")
# A link to an account of another server ends in that server's name.
_MASTODON_LINK = re.compile(
    r"(?P<server>(?:https?://)?[\w.:-]+)/(?:(?:deck/|web/)?@|users/)(?P<name>\w[\w.-]*)(?:@(?P<host>[\w.:-]+))?"
    r"(?:/(?:with_replies|media))?/?(?:\?.*)?"
)
_ON_X = re.compile(r"(?:https?://)?(?:\w+\.)?(?:x|twitter)\.com/.*")
_BLUESKY_PAGE = 100


class AccountCollector:
    max_posts = 0

    def __init__(self, env: Environment, *handles: str, server: str = "") -> None:
        names = [name for handle in handles for name in handle.replace(",", " ").split()]
        if not names:
            raise UsageError("Name an account, as in: archive collect account name.bsky.social name@mastodon.social")
        accounts = (_account(env, name, server and address(server, "--server")) for name in names)
        self._accounts = list({str(account.origin): account for account in accounts}.values())

    def collect(self, run: Run) -> None:
        def read(account: _OnBluesky | _OnMastodon, allowance: int) -> None:
            with run.resuming(account.origin) as (recorder, cursor):
                if "id" not in cursor:  # a handle can pass to someone else, so it is looked up only once
                    run.wait(0)
                    cursor["id"] = account.look_up(run)
                account.read(run, recorder, cursor, allowance)

        read_each(run, [(account.origin.get("server", "bluesky"), account) for account in self._accounts], read)


def _account(env: Environment, given: str, server: str) -> "_OnBluesky | _OnMastodon":
    if name := bluesky_api.account_in(given):
        return _OnBluesky(bluesky_api.Api(env), name)
    match = _MASTODON_HANDLE.fullmatch(given) or _MASTODON_LINK.fullmatch(given)
    if not match or _ON_X.fullmatch(given):
        raise UsageError(
            f"{given!r} is not an account on Bluesky or Mastodon. Give a whole handle, such as name.bsky.social or "
            "name@mastodon.social, or a link to its profile. For X, use `archive collect timeline`."
        )
    # Only an account's own server has all of its posts.
    own, home = address((match["host"] or match["server"]).lower(), f"The server in {given}"), mastodon_api.home_of(env)
    host = urlsplit(own).netloc
    own = home if urlsplit(home).netloc == host else own
    url, name = server or own, match["name"].lower()
    return _OnMastodon(url, name if url == own else f"{name}@{host}", mastodon_api.token_for(env, url))


@dataclass(repr=False)
class _OnMastodon:
    url: str
    name: str
    token: str  # for looking the name up, which some servers allow only with a login

    @property
    def origin(self) -> Json:
        return {"server": self.url, "account": self.name}

    def look_up(self, run: Run) -> str:
        server = mastodon_api.Server(self.url, self.token)
        try:
            return str(server.body_of(server.fetch(run, "/api/v1/accounts/lookup", {"acct": self.name}), "id")["id"])
        except NotFound:
            problem = f"{self.url} has no account {self.name}."
        except Refused as refusal:
            problem = str(refusal)
        # A server can give its accounts handles at another address than its own.
        raise Refused(f"{problem} Check the handle, or give a link to its profile.")

    def read(self, run: Run, recorder: Recorder, cursor: Json, allowance: int) -> None:
        route = f"/api/v1/accounts/{quote(cursor['id'], safe='')}/statuses"
        try:
            mastodon_api.Timeline(mastodon_api.public_server(self.url), route, run, recorder, cursor).read(allowance)
        except NotFound:
            raise Refused(f"{self.url} no longer has the account {self.name}.") from None


@dataclass
class _OnBluesky:
    """A feed can be paged only from its newest end. So each pass goes back to where the pass before it began.

    In the cursor, `newest` is the place of the first item of the last complete pass. If a pass was cut short,
    `unfinished` has the place of its first item, and its next page.
    """

    api: bluesky_api.Api
    name: str

    @property
    def origin(self) -> Json:
        return {"account": self.name}

    def look_up(self, run: Run) -> str:
        return self.api.did_of(run, self.name)

    def read(self, run: Run, recorder: Recorder, cursor: Json, allowance: int) -> None:
        passes = 2 if cursor.get("unfinished") else 1  # finish what the last run left, then read what is newer
        while passes:
            left = allowance - run.collected.posts
            if left <= 0 or run.ended:
                run.collected.more = True
                return
            cursor = self._read_page(run, recorder, cursor, min(left, _BLUESKY_PAGE))
            passes -= not cursor["unfinished"]

    def _read_page(self, run: Run, recorder: Recorder, cursor: Json, size: int) -> Json:
        """Store the next page, if anything on it is new. Returns the cursor after it."""
        held = cursor.get("newest", [])
        unfinished: Json = cursor.get("unfinished") or {}
        parameters = {"actor": cursor["id"], "limit": size, "cursor": unfinished.get("page")}
        content, body = self.api.call(run, "app.bsky.feed.getAuthorFeed", parameters, "feed")
        places = list(map(_place, objects(body["feed"])))
        new = [place for place in places if place > held]
        newest = max([unfinished["newest"] if unfinished else held, *new])
        page = as_text(body.get("cursor"))
        # A page can be short, or even empty, and not be the last.
        if page and page != unfinished.get("page") and len(new) == len(places):
            after = {**cursor, "unfinished": {"newest": newest, "page": page}}
        else:
            after = {**cursor, "newest": newest, "unfinished": None}
        if after != cursor:
            recorder.add([content] if new else [], after)
            recorder.flush()
        run.count(len(new))
        return after


def _place(item: Json) -> list[int | str]:
    """Where an item stands in its feed: by its time, and among those of one time by its content's hash."""
    post = item.get("post")
    at = as_time(dig(item, "reason", "indexedAt"))
    at = at or posted_at(dig(post, "record", "createdAt"), as_time(dig(post, "indexedAt")))
    return [at or 0, as_text(dig(post, "cid") or dig(post, "uri"))]
