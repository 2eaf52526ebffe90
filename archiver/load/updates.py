"""Setting the fields of posts that lie outside their states."""

import orjson
from pymongo import UpdateMany

from archiver.mongo.database import Database, chunks
from archiver.post import Json


def set_fields(db: Database, fields_by_id: dict[str, Json]) -> None:
    """Posts that get the same values share an update, which costs the server much less than one each."""
    alike: dict[bytes, list[str]] = {}
    for post_id, fields in fields_by_id.items():
        alike.setdefault(orjson.dumps(fields), []).append(post_id)
    updates = [
        UpdateMany({"_id": {"$in": some}}, {"$set": fields_by_id[some[0]]})
        for ids in alike.values()
        for some in chunks(ids)
    ]
    if updates:
        db["all_posts"].bulk_write(updates, ordered=False)
