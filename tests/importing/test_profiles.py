"""A takeout's profile.js."""

from datetime import UTC, datetime

import pytest

from tests.support.invented import post_id, posts, save, stored_bytes, tweet
from tests.support.packed import TAKEOUT, ytd, zipped
from tests.support.reading import assert_has

BIO = "Keeps bees on the roof"
PICTURE = "https://pbs.twimg.com/profile_images/1/bee.jpg"
DESCRIPTION = {"bio": BIO, "website": "https://t.co/hive", "location": "Leeds"}
FILES = {name: TAKEOUT[name] for name in ("data/tweets.js", "data/tweets-part1.js", "data/note-tweet.js")} | {
    "data/account.js": ytd(
        "account", {"account": {"username": "example", "accountId": "7", "createdAt": "2009-06-30T07:52:16.000Z"}}
    ),
    "data/profile.js": ytd("profile", {"profile": {"description": DESCRIPTION, "avatarMediaUrl": PICTURE}}),
}


@pytest.mark.parametrize("named", ["takeout.zip", "data/tweets.js"])
def test_the_posts_have_the_profile_until_its_account_is_erased(archive, tmp_path, named):
    for name, content in {**FILES, "takeout.zip": zipped(FILES)}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    archive.import_files(tmp_path / named)
    archive.import_files(save(tmp_path / "other.jsonl", tweet(9, by="other")))
    archive.erase([post_id(2)])
    assert_has(
        posts(archive)[post_id(1)],
        author_bio=BIO,
        author_location="Leeds",
        author_url="https://t.co/hive",
        author_picture=PICTURE,
        author_created_at=datetime(2009, 6, 30, 7, 52, 16, tzinfo=UTC),
    )
    assert archive.erase(author="example").set_aside == 0
    archive.import_files(tmp_path / named)
    assert BIO.encode() not in stored_bytes(archive)
    assert list(posts(archive)) == [post_id(9)]
    assert archive.verify().problems == []
