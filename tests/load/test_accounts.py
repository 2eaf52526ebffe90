"""A Bluesky account's deletion and handle reach its posts, in whatever order they come, and can be taken back."""

from itertools import permutations

import pytest

from tests.support.bluesky import ASH, ASHEN, BIRCH, created, event, uri
from tests.support.invented import posts, save


def view(handle, key="3kbbbbbbbbbb2"):
    record = {"text": "snow", "createdAt": "2026-03-05T00:00:00Z"}
    return {"uri": uri(ASH, key), "author": {"did": ASH, "handle": handle}, "record": record}


def shown(archive, field):
    assert archive.verify().problems == []
    return {key: post[field] for key, post in posts(archive, include_deleted=True, include_embedded=True).items()}


@pytest.mark.parametrize("order", [1, -1])
def test_a_deleted_account_takes_its_posts_and_their_reposts(archive, tmp_path, order):
    made = save(tmp_path / "made", created(ASH), created(ASHEN), created(BIRCH, "repost", subject={"uri": uri(ASH)}))
    closed = save(tmp_path / "closed", event(ASH, "account", {"active": False, "status": "deleted"}, day=1))
    for file in [made, closed][::order]:
        archive.import_files(file)
    assert [key for key, is_deleted in shown(archive, "deleted").items() if not is_deleted] == [uri(ASHEN)]
    assert {row["deleted_at"].day for row in archive.query("deleted", include_embedded=True)} == {5}
    archive.remove("closed")
    assert list(shown(archive, "deleted").values()) == [False] * 3


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_a_post_with_no_handle_has_the_latest_of_its_account(archive, tmp_path, order):
    files = [
        save(tmp_path / "events", created(ASH), created(ASHEN)),
        save(tmp_path / "view", view("old.example")),
        save(tmp_path / "renamed", event(ASH, "identity", {"handle": "new.example"}, day=9)),
    ]
    for number in order:
        archive.import_files(files[number])
    own = uri(ASH, "3kbbbbbbbbbb2")
    assert shown(archive, "author") == {uri(ASH): "new.example", uri(ASHEN): None, own: "old.example"}
    archive.remove("renamed")
    assert shown(archive, "author")[uri(ASH)] == "old.example"
    archive.erase([own])
    assert shown(archive, "author") == {uri(ASH): None, uri(ASHEN): None}


def test_a_borrowed_handle_reaches_the_mirror_and_labels_and_gives_way_to_the_posts_own(archive, tmp_path):
    archive.import_files(save(tmp_path / "events", created(ASH)))
    assert list(archive.sql("select author from posts")) == [{"author": None}]
    archive.import_files(save(tmp_path / "renamed", event(ASH, "identity", {"handle": "new.example"}, day=9)))
    assert list(archive.sql("select author from posts")) == [{"author": "new.example"}]
    (tmp_path / "labels.csv").write_text("author,party\nnew.example,green\n")
    archive.import_labels(tmp_path / "labels.csv")
    assert shown(archive, "labels") == {uri(ASH): ["party=green"]}
    archive.import_files(save(tmp_path / "view", view("old.example", "3kaaaaaaaaaa1")))
    assert shown(archive, "author") == {uri(ASH): "old.example"}
