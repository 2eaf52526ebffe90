"""Keyed hashes in the place of accounts and post ids. Only columns that are known to be safe are let through."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from archiver.durable import locked, replacing
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.result import Result

_ACCOUNTS = {
    "author", "author_id", "mention", "mentions", "reply_to_author", "quote_of_author", "retweet_of_author",
    "source", "target", "source_label", "target_label",
}  # fmt: skip
_POSTS = {"id", "post_id", "conversation_id", "reply_to_id", "quote_of_id", "retweet_of_id", "edit_of_id"}
_HARMLESS_TEXT = {
    "platform", "kind", "dialect", "lang", "hashtag", "hashtags", "cashtag", "cashtags", "country", "domain", "word",
    "sentiment", "type",
}  # fmt: skip
_TELLING_NUMBERS = {"author_followers", "longitude", "latitude"}
_LINK_OR_HANDLE = re.compile(
    r"(?P<link>https?://\S*|\bwww\.\S+|(?<![\w@.+-])[\w.+-]+@[\w-]+\.[\w.-]+|\b(?:[\w-]+\.)+[a-z]{2,}/\S+)|[@＠](?P<handle>[A-Za-z0-9_]+(?:[.@-][A-Za-z0-9_]+)*)"
)


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes
    columns: tuple[str, ...]

    def __call__(self, documents: list[Json]) -> None:
        for name in self.columns:
            for document in documents:
                if (value := document.get(name)) is None:
                    continue
                if name == "text":
                    document[name] = self._text(str(value), document)
                elif name in _POSTS:
                    document[name] = self._hash("post", str(value))
                elif name in _ACCOUNTS:
                    document[name] = list(map(self._account, value)) if type(value) is list else self._account(value)

    def _hash(self, kind: str, value: str) -> str:
        return (
            f"{kind}_{hashlib.blake2b(value.encode(), key=self.key, digest_size=8, person=kind.encode()).hexdigest()}"
        )

    def _account(self, value: Any) -> str:
        name = str(value)
        return name if name.startswith("#") else self._hash("user", name.removeprefix("@").lower())

    def _text(self, text: str, post: Json) -> str:
        def substitute(match: re.Match[str]) -> str:
            if match["link"]:
                return "[link]"
            # On X a handle has no dots, so "@name.Next" is a name and the next sentence.
            handle, *rest = re.split(r"(?=[.-])", match["handle"]) if post.get("platform") == "x" else [match["handle"]]
            return f"@{self._account(handle)}{''.join(rest)}"

        return _LINK_OR_HANDLE.sub(substitute, text)


def pseudonymise(result: Result, state: Path) -> list[str]:
    """Change the result so that its rows come pseudonymised. Returns the columns that are left out."""
    if result.shape.is_own_json:
        raise UsageError("A post's own JSON cannot be pseudonymised. Export the query `posts` instead.")
    kept = {name: kind for name, kind in result.columns.items() if _is_kept(name, kind)}
    if not kept or (result.name in ("urls", "media") and kept.keys() <= {"period", "posts", "retweets"}):
        raise UsageError(f"Nothing of use is left of {result.name} once what leads back to a post is removed.")
    dropped = [name for name in result.columns if name not in kept]
    changed = tuple(name for name in kept if name in _ACCOUNTS or name in _POSTS or name == "text")
    columns = kept | {name: "string" for name in changed if kept[name] != "list"}
    result.shape = replace(result.shape, columns=columns, pseudonyms=Pseudonyms(_key(state), changed))
    return dropped


def _is_kept(name: str, kind: str) -> bool:
    if name in _ACCOUNTS or name in _POSTS or name == "text":
        return kind in ("string", "list", "integer")
    if kind in ("string", "list", "json"):
        return name in _HARMLESS_TEXT
    return name not in _TELLING_NUMBERS and not name.endswith("_id")


def _key(state: Path) -> bytes:
    """The archive's own secret, unless ARCHIVE_PSEUDONYM_KEY gives one."""
    secret = os.environ.get("ARCHIVE_PSEUDONYM_KEY")
    if not secret:
        path = state / "pseudonym.key"
        state.mkdir(mode=0o700, exist_ok=True)
        with locked(state):
            if not path.exists():
                with replacing(path) as draft:
                    draft.chmod(0o600)
                    draft.write_text(secrets.token_hex(32))
        secret = path.read_text().strip()
    return hashlib.sha256(secret.encode()).digest()
