"""Small invented posts for tests."""

import json
from pathlib import Path

WHEN = "Fri Sep 08 04:16:00 +0000 2023"
WHEN_MS = 1_694_146_560_000


def post_id(number):
    return str(1_700_000_000_000_000_000 + number)


def user(name="example"):
    return {"id_str": str(sum(name.encode())), "screen_name": name, "name": name.title(), "followers_count": 10}


def tweet(number, text="hello", by="example", **fields):
    """A v1.1 tweet."""
    key = post_id(number)
    return {"created_at": WHEN, "id": int(key), "id_str": key, "text": text, "lang": "en", "user": user(by), **fields}


def retweet(number, original, by="fan", **fields):
    text = f"RT @{original['user']['screen_name']}: {original['text']}"
    return tweet(number, text if len(text) <= 140 else text[:139] + "…", by, retweeted_status=original, **fields)


def quote(number, quoted, text="look", by="critic", **fields):
    links = {"is_quote_status": True, "quoted_status_id_str": quoted["id_str"], "quoted_status": quoted}
    return tweet(number, text, by, **links, **fields)


def delete(number):
    return {"delete": {"status": {"id_str": post_id(number), "user_id_str": "7"}}}


def v2(number, text="hello", author_id="7", **fields):
    return {
        "id": post_id(number),
        "text": text,
        "author_id": author_id,
        "created_at": "2023-09-08T04:16:00.000Z",
        **fields,
    }


def page(*posts, **includes):
    users = [{"id": "7", "username": "example", "name": "Example"}, {"id": "8", "username": "other", "name": "Other"}]
    return {"data": list(posts), "includes": {"users": users, **includes}}


def lines(*records):
    """JSON Lines. A record given as bytes goes in as it is."""
    return b"".join((each if isinstance(each, bytes) else json.dumps(each).encode()) + b"\n" for each in records)


def save(path, *records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(lines(*records))
    return Path(path)


def ids(archive, **options):
    return [post["id"] for post in archive.query("ids", **options)]


def posts(archive, **options):
    return {post["id"]: post for post in archive.query("posts", **options)}


def stored_bytes(archive):
    """All that the archive holds, in raw/ and in the database, for checking that something is nowhere."""
    import bson

    from archiver.zstd import zstd

    files = [
        path
        for path in archive.folder.rglob("*")
        if path.is_file() and "db" not in path.relative_to(archive.folder).parts
    ]
    content = [zstd.decompress(path.read_bytes()) if ".zst" in path.name else path.read_bytes() for path in files]
    mongo = archive.database().mongo
    for name in mongo.list_collection_names(filter={"type": "collection", "name": {"$ne": "system.views"}}):
        content += [bson.encode(document) for document in mongo[name].find()]
    return b"\n".join(content)
