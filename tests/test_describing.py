import json
from collections import Counter
from statistics import median

import pytest

from benchmarks.tweets import Stream
from tests.support.commands import run
from tests.support.in_process import call
from tests.support.invented import delete, lines, post_id, save, tweet

STREAM = list(Stream(120, varied=False, days=3))
LIMIT = {"limit": {"track": 7, "timestamp_ms": "1709600000000"}}


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    """With a file that has grown, one whose name is markup, and a collector that ran twice."""
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    grown = folder / "grown.jsonl"
    for end in (50, 100):
        grown.write_bytes(b"{broken\n" + lines(*STREAM[:end]))
        archive.import_files(grown)
    archive.import_files(save(folder / "a|<b>*", *STREAM[90:110], tweet(1, "one"), tweet(2), delete(2), LIMIT))
    for part in (STREAM[110:115], STREAM[115:]):
        run(archive, "collect", "stdin", input=lines(*part).decode())
    return archive


@pytest.mark.parametrize("options", [{}, {"where": "-is:retweet", "include_deleted": True, "include_embedded": True}])
def test_the_figures_are_those_of_the_posts(held, options):
    facts, posts = held.describe(**options).facts, list(held.query("posts", **options))
    by_author = Counter(post["author_id"] for post in posts)
    assert (facts["posts"], facts["first"], facts["last"]) == (
        len(posts),
        posts[0]["created_at"],
        posts[-1]["created_at"],
    )
    assert facts["kinds"] == Counter(post["kind"] for post in posts)
    assert facts["languages"] == Counter(post["lang"] or "unknown" for post in posts)
    assert facts["authors"] == {
        "count": len(by_author), "mean": pytest.approx(len(posts) / len(by_author)),
        "median": median(by_author.values()), "most": max(by_author.values()),
    }  # fmt: skip
    assert facts["with_links"] == sum(bool(post["urls"]) for post in posts) > 0
    assert facts["with_media"] == sum(bool(post["media"]) for post in posts) > 0
    assert (facts["deleted_left_out"], facts["deleted_included"]) == ((0, 1) if options else (1, 0))


def test_each_source_is_listed_once_with_how_it_came(held):
    facts = held.describe().facts
    found = [(each["how"], each["posts"], each["set_aside"]) for each in facts["sources"]]
    assert found == [("import", 100, 1), ("import", 21, 0), ("collect stdin", 10, 0)]
    assert facts["known_missing"]["limit_notices"] == 1
    assert [each["name"] for each in held.describe(where=f"id:{post_id(1)}").facts["sources"]] == ["a|<b>*"]


def test_the_command_writes_markdown_in_which_names_stay_text(held):
    text = call(held, "describe", "--where", "one OR -one", "--tz", "Asia/Tokyo").stdout
    assert r"| a\|\<b\>\* | An imported file of v1 posts |" in text
    assert "| Filter: --where | one OR -one |" in text
    assert " JST |" in text
    nothing = json.loads(call(held, "describe", "--json", "--where", "absent").stdout)
    assert (nothing["posts"], nothing["sources"], nothing["first"]) == (0, [], None)
    assert "| Posts | 0 |" in str(held.describe(where="absent"))


def test_the_fingerprint_is_the_one_that_verify_gives_also_after_an_erasure(held):
    before = held.describe().facts["fingerprint"]
    assert before == f"sha256:{held.verify().fingerprint}"
    held.erase(STREAM[10]["id_str"])
    assert before != held.describe().facts["fingerprint"] == f"sha256:{held.verify().fingerprint}"
