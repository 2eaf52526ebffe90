"""X's other objects. A page of users can hold pinned posts under `includes`, but it is not a file of posts."""

from archiver.formats.dialects.values import Context, Item, Unreadable, as_object, as_text
from archiver.post import Json


def read(value: Json, context: Context) -> list[Item]:
    if "source_platform" in value:
        return [Unreadable(f"a capture of {as_text(value['source_platform'])[:50]} with no X post")]
    data = value.get("data")
    thing = as_object(data[0] if data and type(data) is list else data) or value
    what = "post counts" if "start" in thing else "lists" if {"member_count", "owner_id"} & thing.keys() else "users"
    return [Unreadable(f"{what}, not posts")]
