"""Tables and other tools' files, real and invented, which lie in wide/ beside the corpus."""

import csv
import hashlib
import json
from contextlib import suppress
from datetime import datetime

import pytest

from archiver.load.ledger import IncompleteError
from tests.support.invented import posts, stored_bytes

# expected.tsv counts the followers-only posts of these exports, which must not be stored.
PUBLIC_POSTS = {"mastodon-outbox/hikurry__outbox.json": 243, "mastodon-outbox/dealingwith__outbox.json": 248}
PADDED, SOUND = (f"weratedogs-csv/{owner}__twitter-archive-enhanced.csv" for owner in ("piusejodamen", "chenw-3"))


@pytest.fixture(scope="module")
def wide(corpus):
    if not (corpus.parent / "wide").is_dir():
        pytest.skip("there is no wide/ beside the corpus")
    return corpus.parent / "wide"


@pytest.fixture(scope="module")
def rows(wide):
    with (wide / "corpus" / "expected.tsv").open() as file:
        return {row["path"]: row for row in csv.DictReader(file, delimiter="\t")}


def imported(archive, *paths):
    """The exit status that the command would have."""
    with suppress(IncompleteError):
        archive.import_files(*paths)
        return 0
    return 1


def faults_of(row, archive, status):
    embedded = "--include-embedded" in row["note"]
    found = posts(archive, include_deleted=True, include_embedded=embedded) if archive.sources() else {}
    if row["path"] in PUBLIC_POSTS:
        is_right = len(found) == PUBLIC_POSTS[row["path"]]
    else:
        is_right = hashlib.sha256("\n".join(sorted(found)).encode()).hexdigest() == row["ids_sha256"]
    if not is_right:
        yield f"{len(found)} posts, not the {row['posts']} expected"
    if (authors := sum(bool(post["author"]) for post in found.values())) < int(row["with_author"]):
        yield f"{authors} with an author"
    if (retweets := sum(post["kind"] == "retweet" for post in found.values())) < int(row["retweets"]):
        yield f"{retweets} retweets"
    if status != int(row["posts"] == "0" and "held" not in row["note"]):
        yield f"exit status {status}"


@pytest.mark.heavy
def test_each_real_path_gives_its_posts(wide, rows, new_archive):
    faults = {}
    for path, row in rows.items():
        if path != PADDED:
            archive = new_archive()
            faults[path] = list(faults_of(row, archive, imported(archive, wide / "corpus" / path)))
    assert {path: found for path, found in faults.items() if found} == {}


def test_padded_ids_are_taken_from_the_link_or_refused(wide, new_archive):
    padded, sound = new_archive(), new_archive()
    ledger = padded.import_files(wide / "corpus" / PADDED)
    sound.import_files(wide / "corpus" / SOUND)
    found, real = posts(padded), posts(sound)
    assert found.keys() <= real.keys()
    assert all(post["created_at"] == real[key]["created_at"] for key, post in found.items())
    assert len(found) > 1900
    assert len(found) + ledger.set_aside == len(real)


def faults_of_case(case, archive, status):
    found = posts(archive)
    if found.keys() != case["posts"].keys():
        yield "ids", sorted(found)
    for key in found.keys() & case["posts"].keys():
        for name, value in case["posts"][key].items():
            if found[key][name] != (datetime.fromisoformat(value) if value and name.endswith("_at") else value):
                yield name, found[key][name], value
    held = posts(archive, include_embedded=True)
    yield from (("not embedded", key) for key in case.get("embedded", ()) if key not in held or key in found)
    if status != case["exit"]:
        yield "exit", status
    if case.get("set_aside") not in (None, len(list(archive.rejects()))):
        yield "set aside", list(archive.rejects())
    yield from (("stored", each) for each in case.get("never_stored", ()) if each.encode() in stored_bytes(archive))
    yield from archive.verify().problems


@pytest.mark.heavy
def test_each_case_holds(wide, new_archive):
    faults = {}
    for path in sorted((wide / "cases").glob("*/expected.json")):
        archive = new_archive()
        status = imported(archive, *sorted(set(path.parent.iterdir()) - {path}))
        faults[path.parent.name] = list(faults_of_case(json.loads(path.read_text()), archive, status))
    assert len(faults) > 40
    assert {name: found for name, found in faults.items() if found} == {}
