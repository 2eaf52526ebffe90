"""What people can and cannot do through the URI that they are given."""

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from archiver import Archive
from tests.support.commands import wait_until
from tests.support.in_process import call
from tests.support.invented import ids, post_id, save, tweet


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    with Archive(folder / "archive") as archive:
        archive.import_files(save(folder / "a", tweet(1), tweet(2, "harbour")))
        yield archive
    archive.server.stop()


@pytest.fixture
def db(held):
    with MongoClient(call(held, "db", "uri").stdout.strip()) as client:
        yield client.get_default_database()


def is_allowed(action):
    try:
        action()
    except OperationFailure:
        return False
    return True


def allowed_changes(db):
    changes = {
        "insert": lambda ours: ours.insert_one({"_id": "9"}),
        "bypass": lambda ours: ours.insert_one({"_id": "9"}, bypass_document_validation=True),
        "update": lambda ours: ours.update_one({}, {"$set": {"mine": 1}}, upsert=True),
        "delete": lambda ours: ours.delete_many({}),
        "drop": lambda ours: ours.drop(),
        "rename": lambda ours: ours.rename("taken"),
        "drop indexes": lambda ours: ours.drop_indexes(),
        "$out": lambda ours: db.posts.aggregate([{"$out": ours.name}]),
        "$merge": lambda ours: db.posts.aggregate([{"$set": {"mine": 1}}, {"$merge": ours.name}]),
        "collMod": lambda ours: db.command("collMod", ours.name, validator={}),
    }
    names = ("all_posts", "tweets", "frames", "archive", "erasing", "posts")
    return [(name, how) for name in names for how, change in changes.items() if is_allowed(lambda: change(db[name]))]  # noqa: B023


def test_our_collections_cannot_be_altered_even_after_they_were_made_again(held, db):
    for step in (held.load, held.rebuild, lambda: held.erase([post_id(77)])):
        step()
        assert db.posts.count_documents({}) == 2
        assert allowed_changes(db) == []
        assert not is_allowed(lambda: db.client.drop_database(db.name))
    assert held.verify().problems == []


@pytest.mark.parametrize("database", ["tweet_archive", "another"])
def test_people_keep_collections_of_their_own(held, db, database):
    mine = db.client[database]["coded"]
    mine.insert_many([{"_id": post_id(1), "stance": "for"}, {"_id": "mistake"}])
    wait_until(lambda: is_allowed(lambda: mine.delete_one({"_id": "mistake"})))
    held.rebuild()
    assert list(mine.find()) == [{"_id": post_id(1), "stance": "for"}]
    mine.drop()


def test_their_indexes_survive_and_never_keep_a_post_out(held, db, tmp_path):
    db.all_posts.create_index("text", name="mine", unique=True)
    db.tweets.create_index([("text", "text")], name="words")
    held.import_files(save(tmp_path / "b", tweet(3)))
    assert len(ids(held)) == 3
    for step in (lambda: held.erase([post_id(3)]), held.rebuild):
        step()
        assert "mine" in db.all_posts.index_information()
        assert db.tweets.count_documents({"$text": {"$search": "harbour"}}) == 1
