"""Labels that are given and taken away by a filter, and what they outlive."""

import pytest

from archiver.errors import UsageError
from archiver.labels import records
from tests.support.commands import outcome
from tests.support.in_process import call
from tests.support.invented import ids, post_id, posts, save, stored_bytes, tweet


@pytest.fixture
def held(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, "rain"), tweet(2, "rain"), tweet(3, "sun", by="other")))
    return archive


def labels(archive, **options):
    return [post["labels"] for post in posts(archive, **options).values()]


def test_each_coders_latest_value_stands(held, monkeypatch):
    assert labels(held, engine="duckdb") == [[], [], []]
    assert held.add_label("stance=for", coder="Ann", where="rain").posts == 2
    held.add_label("Stance = ＦOR ", coder="bo", posts=[post_id(1)])
    monkeypatch.setattr(records.time, "time_ns", lambda: 0)  # the clock is put back
    held.add_label("stance=against", coder="ann", posts=[post_id(1)])
    held.add_label("seen")
    expected = [["seen", "stance=against", "stance=for"], ["seen", "stance=for"], ["seen"]]
    assert labels(held, engine="mongo") == labels(held, engine="duckdb") == expected
    assert ids(held, where="label:stance=against") == [post_id(1)]
    assert [(each["coder"], each["value"]) for each in held.codings(post_id(1))] == [
        (None, None), ("ann", "against"), ("bo", "for")
    ]  # fmt: skip
    counts = [(row["label"], row["value"], row["posts"]) for row in held.query("labels")]
    assert counts == [("seen", None, 3), ("stance", "for", 2), ("stance", "against", 1)]
    assert [(row["value"], row["posts"]) for row in held.query("labels", {"coder": "BO"})] == [("for", 1)]
    with pytest.raises(UsageError, match="Did you mean ann"):
        held.query("labels", {"coder": "anne"})


def test_remove_takes_only_that_coders_value(held):
    held.add_label("stance=for", coder="ann")
    held.add_label("stance=against", coder="ann", where="sun")
    held.add_label("stance=for", coder="bo", posts=[post_id(1)])
    removed = held.remove_label("stance=for", coder="ann")
    assert (removed.posts, labels(held)) == (2, [["stance=for"], [], ["stance=against"]])
    assert "bo" in removed.notes[0]
    assert held.remove_label("stance").posts == 0
    with pytest.raises(UsageError, match="Did you mean stance"):
        held.remove_label("stnace")


def test_labels_outlive_a_rebuild_and_a_recovery_and_leave_the_account_of_posts_alone(held, new_archive, tmp_path):
    def account(archive):
        status = archive.status()
        return archive.verify().fingerprint, status["notices"], status["sources"]

    before = account(held)
    held.add_label("stance=for")
    held.remove_label("stance", where="sun")
    labelled = outcome(held)
    held.rebuild()
    held.backup(tmp_path / "backup")
    (recovered := new_archive()).import_files(tmp_path / "backup")
    assert outcome(held) == outcome(recovered) == labelled
    assert account(held) == account(recovered) == before


def test_labels_wait_for_a_removed_post_and_go_with_an_erased_one(held, tmp_path):
    held.add_label("note=first-secret", posts=[post_id(1)])
    held.add_label("topic=weather")
    held.remove("a.jsonl")
    held.import_files(tmp_path / "a.jsonl")
    assert labels(held)[0] == ["note=first-secret", "topic=weather"]
    held.erase([post_id(1)])
    assert labels(held) == [["topic=weather"]] * 2
    assert b"first-secret" not in stored_bytes(held)
    assert held.verify().problems == []


def test_verify_notices_a_wrong_label(held):
    held.add_label("stance=for")
    held.database()["all_posts"].update_one({}, {"$set": {"labels": ["stance=against"]}})
    held.database()["codings"].update_one({"about": post_id(3)}, {"$set": {"coder": "another"}})
    assert [problem.partition(":")[0] for problem in held.verify().problems] == [
        "1 missing from codings, or altered", "2 altered in all_posts"
    ]  # fmt: skip


@pytest.mark.parametrize("typed", ["", "=for", "stance=", "x" * 101, "stance=\udcff"])
def test_an_unfit_label_is_refused(held, typed):
    with pytest.raises(UsageError):
        held.add_label(typed)
    assert len(held.raw.sources()) == 1


def test_the_commands(held):
    assert "Gave topic=wet to 2 posts." in call(held, "label", "add", "topic=wet", "--where", "rain").stderr
    assert "Took topic off 2 posts." in call(held, "label", "remove", "topic").stderr
