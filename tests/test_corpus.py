"""Real files as people saved them. They are not ours to publish, so ARCHIVE_CORPUS says where they are."""

import bz2
import contextlib
import csv
import gzip
import hashlib

import pytest

from archiver.load.ledger import IncompleteError
from tests.support.engines import agreed, every_translated_query
from tests.support.invented import ids


@pytest.fixture(scope="module")
def expected(corpus):
    with (corpus / "expected.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def merged(corpus, new_module_archive):
    archive = new_module_archive()
    archive.import_files(*sorted(path for path in corpus.iterdir() if path.is_dir()))
    return archive


def test_each_path_gives_exactly_its_posts(expected, merged):
    for row in expected:
        found = ids(merged, where=f'source:"{row["path"]}"', include_deleted=True) if row["posts"] != "0" else []
        assert hashlib.sha256("\n".join(sorted(found)).encode()).hexdigest() == row["ids_sha256"], row["path"]


def test_files_with_no_post_or_notice_are_not_stored(expected, merged):
    postless = {source["name"] for source in merged.sources() if not source["posts"]}
    assert postless == {"not_posts/DocNow__tweets_compliance.jsonl", "takeout/alrocar/data/note-tweet.js"}


def test_every_source_restores_byte_for_byte(corpus, merged, tmp_path):
    restored = merged.restore(tmp_path)
    assert not restored.problems
    assert len(restored.files) > 90
    for source in merged.sources():
        (original,) = (path for ending in ("", ".gz", ".bz2") if (path := corpus / (source["name"] + ending)).exists())
        unpack = {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(original.suffix, bytes)
        assert (tmp_path / source["name"]).read_bytes() == unpack(original.read_bytes())


@pytest.mark.heavy
def test_another_order_gives_identical_documents(corpus, expected, merged, archive):
    for row in reversed(expected):
        with contextlib.suppress(IncompleteError):
            archive.import_files(corpus / row["path"])
    archive.import_files(corpus / "not_posts")
    for name in ("all_posts", "tweets", "deletions"):
        one, other = (each.database()[name].find_raw_batches(sort=[("_id", 1)]) for each in (merged, archive))
        assert hashlib.sha256(b"".join(one)).digest() == hashlib.sha256(b"".join(other)).digest(), name
    assert merged.verify().problems == []


@pytest.mark.heavy
def test_the_mirror_gives_mongodbs_answers(merged):
    for name, params in every_translated_query(merged):
        if params.get("interval") in (None, "month") and name not in ("newest", "scored-posts"):
            assert agreed(merged, name, params, tz="Asia/Jakarta"), name
    for where in ("the", "ukraine OR и OR の OR ไทย", '"of the" -a', "url:youtu", "to:potus OR retweets_of:nasa"):
        assert agreed(merged, "ids", where=where), where
