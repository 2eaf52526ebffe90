"""The fuzz targets on their seeds, and on each kind of input with which fuzzing once broke a reader."""

import json

import pytest
import xxhash

from archiver.errors import DamageError, UsageError
from archiver.formats.containers.decoding import decode
from archiver.formats.erased import Erased
from archiver.formats.redaction import redact
from archiver.raw import journal, segment
from tests.fuzz import targets
from tests.support.invented import lines, post_id, quote, tweet


@pytest.mark.parametrize("target", [targets.containers, targets.dialects, targets.segments, targets.filters])
def test_seeds_and_their_halves_give_a_result_or_our_error(target):
    inputs = [part for seed in targets.seeds(target) for part in (seed, seed[: len(seed) // 2], seed[len(seed) // 2 :])]
    assert [target(each) for each in inputs] == [None] * len(inputs)


@pytest.mark.parametrize(
    "options", [{"where": "or\udc8d"}, {"match": '{"a": 99999999999999999999}'}, {"match": '{"\\u0000": 1}'}]
)
def test_a_filter_that_bson_cannot_hold_is_a_usage_error(archive, options):
    with pytest.raises(UsageError, match="MongoDB cannot take"):
        archive.pipeline("tweets", **options)


def test_a_line_that_is_no_json_under_a_true_checksum_is_damage():
    assert journal.parse(b'\xff,"check":"%s"}\n' % xxhash.xxh3_64_hexdigest(b"\xff").encode()).damaged


def test_a_frame_that_is_not_what_its_note_says_is_damage(tmp_path):
    writer = segment.SegmentWriter(tmp_path / "a.zst", {})
    writer.append(b"short", {}, segment.compress(b"something else"))
    writer.seal()
    with (tmp_path / "a.zst").open("rb") as file, pytest.raises(DamageError):
        segment.read_frame(file, segment.outline(file).frames[0])


def test_a_neighbour_with_an_enormous_number_survives_redaction():
    content = lines(quote(2, tweet(1), "cut \ud83d", big=10**30))
    assert json.loads(redact(decode(content, {}), {}, Erased({post_id(1)}))[0])["big"] == 10**30
