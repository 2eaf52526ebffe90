"""Keyed hashes in the place of accounts and post ids. Only columns that are known to be safe are let through."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any

from archiver.durable import locked, replacing
from archiver.errors import UsageError
from archiver.export.provenance import POST_FIELDS, Kind, column_kinds
from archiver.links import ADDRESS, DOMAIN
from archiver.mirror.sql import quoted
from archiver.own_files import PSEUDONYM_KEY
from archiver.post import COLUMNS, Json
from archiver.query.result import Result
from archiver.stores import Stores

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

_BATCH = 10_000
_CHANGED_FIELDS: dict[str, Kind] = {
    name: kind for name, kind in POST_FIELDS.items() if name in COLUMNS and kind is not Kind.SAFE
}
_SAFE_IN_SHIPPED = (
    "period", "posts", "originals", "authors", "count", "share", "weight", "type", "first", "last", "since", "until",
    "missed", "deleted_at", "likes_received", "retweets_received", "hashtag", "cashtag", "word", "group",
    "retweets_here", "retweeted", "first_seen", "last_seen", "seen_at", "changed", "posted_at",
)  # fmt: skip
# The columns of the shipped queries, whose names can be trusted.
_SHIPPED_COLUMNS = {
    **POST_FIELDS,
    **dict.fromkeys(_SAFE_IN_SHIPPED, Kind.SAFE),
    **dict.fromkeys(("mention", "handles", "source_label", "target_label"), Kind.HANDLE),
    **dict.fromkeys(("source", "target"), Kind.ACCOUNT),
    "post_id": Kind.POST_ID,
    "domain": Kind.DOMAIN,
}
_COORDINATION = dict.fromkeys(("expected", "surprise", "cluster", "accounts", "matched_by"), Kind.SAFE)
_MEASURES = ("weighted_in_degree", "weighted_out_degree", "weighted_degree", "pagerank", "community")
# Columns that mean this only in one query.
_COLUMNS_OF_QUERY = {
    "accounts": {"created_at": Kind.UNSAFE},  # when the account was made, which identifies it
    "coordination": _COORDINATION,
    "coordination-posts": _COORDINATION,
    "coordination-clusters": {**_COORDINATION, "handles": Kind.HANDLE},
    "network-nodes": {
        **dict.fromkeys(_MEASURES, Kind.SAFE),
        **dict.fromkeys(("label", "handle"), Kind.HANDLE),
        "id": Kind.ACCOUNT,
    },
}
_ID_OF_HANDLE = {
    "author": "author_id",
    "source_label": "source",
    "target_label": "target",
    "label": "id",
    "handle": "id",
}
_NEXT_SENTENCE = re.compile(r"\.[A-Z][a-z]*|[^\x00-\u024f]+")
_IN_TEXT = re.compile(
    rf"""(?P<link>{ADDRESS}) | [@＠](?P<handle>\w+(?:[.@-]\w+)*)
       | (?P<domain>{DOMAIN}) | (?P<number>(?<!\d)\d{{15,}})""",
    re.VERBOSE | re.IGNORECASE,
)
# Whatever _IN_TEXT finds lies within one of these pieces between spaces, which are far quicker to look for.
_MAY_IDENTIFY = re.compile(r"(?<!\S)(?=\S*?(?:[@＠:]|\.\S|\d{15}))\S+")


@dataclass(frozen=True)
class Pseudonyms:
    """Puts pseudonyms into a result's rows."""

    key: bytes
    kinds: dict[str, Kind]  # of the columns that change
    accounts: dict[str, str]  # each handle's account id, where any post shows it

    def __call__(self, documents: list[Json]) -> None:
        """Change the documents in place."""
        columns = {name: [document.get(name) for document in documents] for name in self.kinds}
        for name, values in self._changed(columns).items():
            for document, value in zip(documents, values, strict=True):
                document[name] = value

    def in_arrow(self, batch: "pa.RecordBatch") -> "pa.RecordBatch":
        """The batch with pseudonyms. Columns that do not change stay in Arrow."""
        import pyarrow as pa

        changed = self._changed(batch.select(list(self.kinds)).to_pydict())
        return pa.record_batch({name: changed.get(name, batch[name]) for name in batch.column_names}, batch.schema)

    def post(self, post_id: str) -> str:
        return self._hash("post", post_id)

    def _changed(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        replaced = cache(self._replaced)  # accounts and retweeted texts come many times in one batch

        def change(kind: Kind, value: Any, account_id: str | None = None) -> Any:
            if type(value) is list:
                return [change(kind, each) for each in value]
            return None if value is None else replaced(kind, str(value), account_id)

        changed = {}
        for name, kind in self.kinds.items():
            # Two accounts may have had one handle, so an id in the same row decides whose it is.
            id_column = _ID_OF_HANDLE.get(name, "")
            has_ids = self.kinds.get(id_column) in (Kind.ACCOUNT_ID, Kind.ACCOUNT)
            ids = [each and str(each) for each in columns[id_column]] if has_ids else repeat(None)
            changed[name] = list(map(change, repeat(kind), columns[name], ids))
        return changed

    def _replaced(self, kind: Kind, value: str, account_id: str | None) -> str:
        if kind is Kind.TEXT:
            return _MAY_IDENTIFY.sub(lambda piece: _IN_TEXT.sub(self._in_text, piece[0]), value)
        if kind is Kind.POST_ID:
            return self.post(value)
        if kind is Kind.DOMAIN:
            return self._account(value) if value in self.accounts else value
        is_id = kind is Kind.ACCOUNT_ID or (kind is Kind.ACCOUNT and value.isdigit())
        if account_id and not account_id.startswith("@"):
            value, is_id = account_id, True
        if value.startswith("#"):  # a network's node can be a hashtag
            return value
        return self._hash("user", value.lower()) if is_id else self._account(value)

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


def pseudonymise(result: Result, stores: Stores) -> str | None:
    """Change the result so that its rows come pseudonymised. Returns a note for the user, if there is one."""
    if result.shape.is_raw_json:
        raise UsageError("A post's own JSON cannot be pseudonymised. Export the query `posts` instead.")
    aggregation, columns = result.aggregation, result.columns
    if aggregation.query.sql is not None and not aggregation.query.is_shipped:
        result.disguise(partial(_disguise, Pseudonyms(_key(stores), _CHANGED_FIELDS, _accounts(stores))))
        return "The SQL ran on pseudonymised posts, so a handle, id or link in it matched none."
    if aggregation.query.is_shipped:
        known = _SHIPPED_COLUMNS | _COLUMNS_OF_QUERY.get(result.name, {})
        kinds = {name: known.get(name, Kind.UNSAFE) for name in columns}
    else:
        kinds = column_kinds(aggregation.collection, aggregation.stages, list(columns))
    kept = {name: columns[name] for name, kind in kinds.items() if kind is not Kind.UNSAFE}
    if not kept or (result.name in ("urls", "links", "media") and kept.keys() <= {"period", "posts", "retweets"}):
        raise UsageError(f"Nothing of use is left of {result.name} once what leads back to a post is removed.")
    changed = {name: kinds[name] for name in kept if kinds[name] is not Kind.SAFE}
    typed = kept | {name: "string" for name in changed if kept[name] != "list"}
    has_handles = not {*changed.values()} <= {Kind.POST_ID, Kind.ACCOUNT_ID}  # finding their accounts reads every post
    pseudonyms = Pseudonyms(_key(stores), changed, _accounts(stores) if has_handles else {})
    result.shape = replace(result.shape, columns=typed, pseudonyms=pseudonyms)
    dropped = [name for name in columns if name not in kept]
    return f"Left out, because they could lead back to a post: {', '.join(dropped)}." if dropped else None


def _disguise(pseudonyms: Pseudonyms, connection: "DuckDBPyConnection", view: str) -> None:
    """Replace a view with a table of its safe columns, pseudonymised, since SQL could make anything of the others."""
    import pyarrow as pa

    safe = ", ".join(quoted(name) for name in COLUMNS if name in POST_FIELDS)
    reader = connection.cursor().sql(f"SELECT {safe} FROM {view}").to_arrow_reader(_BATCH)
    changed = pa.RecordBatchReader.from_batches(reader.schema, map(pseudonyms.in_arrow, reader))
    connection.register("changed", changed)
    connection.execute(
        f"CREATE TABLE disguised AS FROM changed; DROP VIEW {view}; ALTER TABLE disguised RENAME TO {view}"
    )


def _accounts(stores: Stores) -> dict[str, str]:
    """Each handle in lower case with its account's id, from every post that shows both."""
    pairs = [("author", "author_id"), ("unnest(mentions)", "unnest(_mention_ids)")]
    pairs += [(f"{link}_author", f"_{link}_author_id") for link in ("reply_to", "quote_of", "retweet_of")]
    shown = " UNION ALL ".join(f"SELECT {handle} AS handle, {key} AS id FROM _all_posts" for handle, key in pairs)
    with stores.mirror().opened() as connection:
        rows = connection.sql(f"SELECT lower(handle), min(id) FROM ({shown}) WHERE handle > '' AND id > '' GROUP BY 1")
        return dict(rows.fetchall())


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
