"""Keyed hashes in the place of accounts and post ids. Only columns that are known to be safe are let through."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass, replace
from typing import Any

from archiver.durable import locked, replacing
from archiver.errors import UsageError
from archiver.export.provenance import POST_FIELDS, Kind, column_kinds
from archiver.links import ADDRESS
from archiver.mongo.database import Database
from archiver.own_files import PSEUDONYM_KEY
from archiver.post import Json
from archiver.query.result import Result
from archiver.stores import Stores

_SAFE_IN_SHIPPED = (
    "period", "posts", "originals", "authors", "count", "share", "weight", "type", "first", "last", "since", "until",
    "missed", "deleted_at", "likes_received", "retweets_received", "hashtag", "cashtag", "word",
)  # fmt: skip
# The columns of the shipped queries, whose names can be trusted.
_SHIPPED_COLUMNS = {
    **POST_FIELDS,
    **dict.fromkeys(_SAFE_IN_SHIPPED, Kind.SAFE),
    **dict.fromkeys(("mention", "source_label", "target_label"), Kind.HANDLE),
    **dict.fromkeys(("source", "target"), Kind.ACCOUNT),
    "post_id": Kind.POST_ID,
}
_ID_BESIDE = {"author": "author_id", "source_label": "source", "target_label": "target"}
_NEXT_SENTENCE = re.compile(r"\.[A-Z][a-z]*|[^\x00-\u024f]+")
_IN_TEXT = re.compile(
    rf"""(?P<link>{ADDRESS}) | [@＠](?P<handle>\w+(?:[.@-]\w+)*)
       | (?P<domain>(?<![\w.-])(?:[a-z0-9-]+\.)+[a-z]{{2,}}\b) | (?P<number>(?<!\d)\d{{15,}})""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes
    kinds: dict[str, Kind]  # of the columns that change
    accounts: dict[str, str]  # each handle's account id, where any post shows it
    has_domains: bool = False

    def __call__(self, documents: list[Json]) -> None:
        for document in documents:
            changed = {
                name: self._value(kind, document[name], self._id_beside(document, name))
                for name, kind in self.kinds.items()
                if document.get(name) is not None
            }
            if self.has_domains and document["domain"] in self.accounts:  # on Bluesky, a handle is a domain
                changed["domain"] = self._account(document["domain"])
            document.update(changed)

    def post(self, post_id: str) -> str:
        return self._hash("post", post_id)

    def _id_beside(self, document: Json, name: str) -> str | None:
        """Two accounts may have had one handle, so the row's own id comes first."""
        beside = _ID_BESIDE.get(name, "")
        return document.get(beside) if self.kinds.get(beside) in (Kind.ACCOUNT_ID, Kind.ACCOUNT) else None

    def _value(self, kind: Kind, value: Any, account_id: str | None = None) -> Any:
        if type(value) is list:
            return [self._value(kind, each) for each in value]
        if kind is Kind.TEXT:
            return _IN_TEXT.sub(self._in_text, str(value))
        if kind is Kind.POST_ID:
            return self.post(str(value))
        is_id = kind is Kind.ACCOUNT_ID or (kind is Kind.ACCOUNT and str(value).isdigit())
        if account_id and not account_id.startswith("@"):
            value, is_id = account_id, True
        if str(value).startswith("#"):  # a network's node can be a hashtag
            return value
        return self._hash("user", str(value).lower()) if is_id else self._account(str(value))

    def _account(self, handle: str) -> str:
        handle = handle.removeprefix("@").lower()
        return self._hash("user", self.accounts.get(handle, handle).lower())

    def _in_text(self, match: re.Match[str]) -> str:
        if handle := match["handle"]:
            # On X a handle has no dots. What follows one is the next sentence, or the rest of a name from elsewhere.
            on_x = re.split(r"[^A-Za-z0-9_]", handle)[0]
            if handle.lower() in self.accounts or on_x.lower() not in self.accounts:
                return f"@{self._account(handle)}"
            rest = handle.removeprefix(on_x)
            return f"@{self._account(on_x)}{rest if _NEXT_SENTENCE.fullmatch(rest) else ''}"
        return self.post(match["number"]) if match["number"] else "[link]"

    def _hash(self, kind: str, value: str) -> str:
        digest = hashlib.blake2b(value.encode(), key=self.key, digest_size=8, person=kind.encode())
        return f"{kind}_{digest.hexdigest()}"


def pseudonymise(result: Result, stores: Stores) -> list[str]:
    """Change the result so that its rows come pseudonymised. Returns the columns that are left out."""
    if result.shape.is_own_json:
        raise UsageError("A post's own JSON cannot be pseudonymised. Export the query `posts` instead.")
    aggregation, columns = result.aggregation, result.columns
    has_domains = aggregation.query.is_shipped and "domain" in columns
    if aggregation.query.is_shipped:
        kinds = {name: _SHIPPED_COLUMNS.get(name, Kind.UNSAFE) for name in columns}
        kinds |= {"domain": Kind.SAFE} if has_domains else {}
    else:
        kinds = column_kinds(aggregation.collection, aggregation.stages, list(columns))
    kept = {name: columns[name] for name, kind in kinds.items() if kind is not Kind.UNSAFE}
    if not kept or (result.name in ("urls", "media") and kept.keys() <= {"period", "posts", "retweets"}):
        raise UsageError(f"Nothing of use is left of {result.name} once what leads back to a post is removed.")
    changed = {name: kinds[name] for name in kept if kinds[name] is not Kind.SAFE}
    typed = kept | {name: "string" for name in changed if kept[name] != "list"}
    pseudonyms = Pseudonyms(_key(stores), changed, _accounts(stores.database()), has_domains)
    result.shape = replace(result.shape, columns=typed, pseudonyms=pseudonyms)
    return [name for name in columns if name not in kept]


def _accounts(db: Database) -> dict[str, str]:
    links = [[f"${link}_author", f"$_{link}_author_id"] for link in ("reply_to", "quote_of", "retweet_of")]
    mentions = {"$ifNull": [{"$zip": {"inputs": ["$mentions", "$_mention_ids"]}}, []]}
    stages: list[Json] = [
        {"$project": {"pair": {"$concatArrays": [[["$author", "$author_id"], *links], mentions]}}},
        {"$unwind": "$pair"},
        {"$match": {"pair.0": {"$gt": ""}, "pair.1": {"$gt": ""}}},
        {"$group": {"_id": {"$toLower": {"$first": "$pair"}}, "id": {"$min": {"$last": "$pair"}}}},
    ]
    return {each["_id"]: each["id"] for each in db["all_posts"].aggregate(stages, allowDiskUse=True)}


def _key(stores: Stores) -> bytes:
    """The archive's own secret, unless ARCHIVE_PSEUDONYM_KEY gives one."""
    secret, path = os.environ.get("ARCHIVE_PSEUDONYM_KEY"), stores.folder / PSEUDONYM_KEY
    if not secret and not path.exists():
        if stores.is_read_only:
            raise UsageError("The archive is read-only and has no key for pseudonyms yet. Set ARCHIVE_PSEUDONYM_KEY.")
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with locked(path.parent):
            if not path.exists():
                with replacing(path) as draft:
                    draft.chmod(0o600)
                    draft.write_text(secrets.token_hex(32))
    if not (secret := secret or path.read_text().strip("\0 \t\r\n")):
        raise UsageError(f"{path} is empty, so anyone could work out the pseudonyms. Put it back from a backup.")
    return hashlib.sha256(secret.encode()).digest()
