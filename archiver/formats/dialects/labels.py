"""Our own record of a label. Its `id` is the post's. One that is about an account has an id of its own."""

from archiver.formats.dialects.values import Context, Item
from archiver.post import Json, Label, Notice


def read(record: Json, context: Context) -> list[Item]:
    label = Label(
        record["archive_label"], record.get("value", ""), record.get("coder", ""), record.get("removed", False),
        record.get("author_id", ""), record.get("author", ""),
    )  # fmt: skip
    return [Notice("label", record["id"], int(record["at"]), label=label)]
