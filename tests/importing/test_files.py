import bz2
import gzip
import io
import json
import lzma
import os
import random
import zipfile
import zlib

import pytest

from archiver.formats.containers import bundles
from archiver.importing import inputs, listing, outcome, unpacking
from archiver.load.ledger import IncompleteError
from archiver.zstd import zstd
from tests.support.commands import run
from tests.support.in_process import call
from tests.support.invented import ids, lines, post_id, posts, save, stored_bytes, tweet
from tests.support.packed import LONG, TAKEOUT, tarred, zipped

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def noisy(numbers):
    """Tweets that hardly compress, so that part of a compressed file still holds some."""
    return lines(*(tweet(number, random.Random(number).randbytes(900).hex()) for number in numbers))


def failure(archive, *paths):
    with pytest.raises(IncompleteError) as raised:
        archive.import_files(*paths)
    return str(raised.value)


def test_packing_is_known_by_content_and_may_be_nested(archive, tmp_path):
    members = {
        f"{n}.dat": pack(lines(tweet(n))) + pack(lines(tweet(n + 10))) for n, pack in enumerate(PACKERS.values())
    }
    inner = zipped({"x" * 150 + ".tar": tarred(members), "notes.txt": b"no posts"})
    (tmp_path / "grab").write_bytes(gzip.compress(tarred({"day.zip": inner})))
    ledger = archive.import_files(tmp_path / "grab")
    assert (ledger.files, ledger.new_posts, list(ledger.skipped)) == (4, 8, ["grab/day.zip/notes.txt"])


@pytest.mark.parametrize("ending", PACKERS)
def test_a_cut_download_gives_what_it_has_and_the_whole_file_doubles_nothing(archive, tmp_path, ending):
    whole, path = PACKERS[ending](noisy(range(1200))), tmp_path / f"dump.jsonl.{ending}"
    path.write_bytes(whole[: len(whole) * 3 // 4])
    message = failure(archive, path)
    assert f"dump.jsonl.{ending} ends early, after line {len(ids(archive)):,}" in message
    assert len(ids(archive)) > 400
    path.write_bytes(whole)
    archive.import_files(path)
    assert len(ids(archive)) == 1200
    assert len(archive.restore(tmp_path / "out").files) == 1


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: gzip.compress(tarred(members))])
def test_a_cut_bundle_gives_the_members_before_the_cut(archive, tmp_path, pack):
    whole = pack({f"{n}.jsonl": noisy(range(n * 100, n * 100 + 100)) for n in range(3)})
    (tmp_path / "bundle").write_bytes(whole[: len(whole) // 2])
    assert "ends early" in failure(archive, tmp_path / "bundle")
    assert 120 < len(ids(archive)) < 160


def test_a_tar_cut_between_members_is_noticed(archive, tmp_path):
    (tmp_path / "a.tar").write_bytes(tarred({"a": lines(tweet(1)), "b": lines(tweet(2))})[:1024])
    assert "a.tar ends early, after a" in failure(archive, tmp_path / "a.tar")


def test_a_damaged_member_does_not_stop_the_others(archive, tmp_path):
    members = {"a.bz2": bz2.compress(lines(tweet(1)))[:-20] + bytes(20), "b.jsonl": lines(tweet(2))}
    (tmp_path / "a.zip").write_bytes(zipped(members))
    assert "a.zip/a.bz2" in failure(archive, tmp_path / "a.zip")
    assert post_id(2) in ids(archive)


def test_a_bomb_and_endless_nesting_are_refused(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(outcome, "BOMB_BYTES", 10 << 20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(lines(tweet(1))) + gzip.compress(b"\n" * (20 << 20)) * 50)
    nested = lines(tweet(2))
    for _ in range(12):
        nested = zipped({"z": nested})
    (tmp_path / "deep.zip").write_bytes(nested)
    message = failure(archive, tmp_path / "bomb.gz", tmp_path / "deep.zip", save(tmp_path / "good.jsonl", tweet(3)))
    assert "bomb.gz was refused" in message
    assert "deep.zip was refused" in message
    assert ids(archive) == [post_id(3)]
    assert len(list((archive.raw.folder / "imported").iterdir())) == 1


def test_a_folder_may_hold_anything_and_even_the_archive(archive, tmp_path):
    save(tmp_path / "posts" / "a.txt", tweet(1))
    (tmp_path / "photo.jpg").write_bytes(random.Random(1).randbytes(6 << 20))
    (tmp_path / "empty").touch()
    (tmp_path / "posts" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    for _ in range(2):
        ledger = archive.import_files(tmp_path)
        skipped = {name.removeprefix(f"{tmp_path.name}/") for name in ledger.skipped} - {"archive-0/"}
        assert (ledger.files, skipped) == (1, {"photo.jpg", "empty", "posts/loop/", "pipe"})


def test_standard_input(archive):
    done = run(archive, "import", "-", "--json", input=gzip.compress(lines(tweet(1), tweet(1))), text=False)
    assert [json.loads(done.stdout)[key] for key in ("records", "new_posts", "repeats")] == [2, 1, 1]


def test_a_takeouts_post_file_named_alone_finds_its_author_and_long_text(archive, tmp_path):
    for name, content in TAKEOUT.items():
        save(tmp_path / name, content)
    archive.import_files(tmp_path / "data" / "tweets-part1.js")
    assert [(post["author"], post["text"]) for post in posts(archive).values()] == [("example", LONG)]
    assert b"private" not in stored_bytes(archive)


def test_new_context_reloads_old_content(archive, tmp_path):
    archive.import_files(save(tmp_path / "data" / "tweets.js", TAKEOUT["data/tweets.js"]))
    assert posts(archive)[post_id(1)]["author"] is None
    save(tmp_path / "data" / "account.js", TAKEOUT["data/account.js"])
    archive.import_files(tmp_path / "data")
    assert posts(archive)[post_id(1)]["author"] == "example"


def test_a_file_in_another_encoding_is_named_as_such_and_can_be_read_right(archive, tmp_path):
    (tmp_path / "a.json").write_bytes(json.dumps(tweet(1, "café €5"), ensure_ascii=False).encode("cp1252"))
    assert "--encoding cp1252" in call(archive, "import", tmp_path / "a.json").stderr
    archive.import_files(tmp_path / "a.json", encoding="cp1252")
    assert posts(archive)[post_id(1)]["text"] == "café €5"
    assert archive.record(post_id(1)) == (tmp_path / "a.json").read_bytes()


def test_a_held_file_is_not_read_again_unless_it_changed(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "_SETTLED_NS", -1)
    path = save(tmp_path / "a.jsonl", tweet(1))
    archive.import_files(path)
    with monkeypatch.context() as patch:
        patch.delattr(unpacking.Unpacker, "_input")
        ledger = archive.import_files(path)
    assert (ledger.files_already_held, ledger.new_posts, ledger.repeats) == (1, 0, 1)
    before = path.stat()
    os.utime(save(path, tweet(2)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert archive.import_files(path).new_posts == 1


def test_another_archives_raw_comes_with_its_names_and_context(new_archive, tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped(TAKEOUT))
    theirs, ours = new_archive(), new_archive()
    theirs.import_files(tmp_path / "t.zip")
    ours.import_files(theirs.raw.folder)
    assert posts(ours) == posts(theirs)
    assert ours.sources() == theirs.sources()
    assert ours.verify().fingerprint == theirs.verify().fingerprint
    assert ours.import_files(theirs.folder).new_posts == 0


def test_a_missing_path_imports_nothing(archive, tmp_path):
    assert (
        "no file or folder" in call(archive, "import", save(tmp_path / "a", tweet(1)), tmp_path / "b", status=2).stderr
    )
    assert not archive.folder.exists()


@pytest.mark.parametrize(
    "harm", [lambda part: part[:-30], lambda part: part[:12] + bytes(8) + part[20:]], ids=["cut", "zeroed"]
)
def test_a_damaged_stream_is_reported_and_those_after_it_are_read(archive, tmp_path, harm):
    for start, (ending, pack) in zip(range(0, 400, 100), PACKERS.items(), strict=True):
        first, second, third = (pack(noisy(range(start + n, start + n + 5))) for n in (0, 10, 20))
        (tmp_path / ending).write_bytes(first + harm(second) + third)
    said = failure(archive, *(tmp_path / ending for ending in PACKERS))
    assert [ending for ending in PACKERS if f"{ending} is damaged" not in said] == []
    assert {post_id(start + n) for start in range(0, 400, 100) for n in (*range(5), *range(21, 25))} <= {*ids(archive)}


def test_padding_between_streams_and_tars_is_no_damage(archive, tmp_path):
    (tmp_path / "a").write_bytes(
        lzma.compress(tarred({"caf\udce9": lines(tweet(1))})) + bytes(8) + lzma.compress(tarred({"b": lines(tweet(2))}))
    )
    assert archive.import_files(tmp_path / "a").new_posts == 2


@pytest.mark.parametrize("header", [bytes(512), b"x" * 512])
def test_a_damaged_tar_header_costs_one_member(archive, tmp_path, header):
    whole = tarred({f"{number}": lines(tweet(number)) for number in range(3)})
    (tmp_path / "a").write_bytes(whole[:1024] + header + whole[1536:])
    assert "damaged header" in failure(archive, tmp_path / "a")
    assert ids(archive) == [post_id(0), post_id(2)]


def test_a_cut_zip_is_not_mistaken_for_the_zip_inside_it(archive, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as outer:
        outer.writestr("in.zip", zipped({"a": lines(tweet(1))}))
        outer.writestr("b", lines(tweet(2), tweet(3)))
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-200])
    assert "ends early" in failure(archive, tmp_path / "a.zip")
    assert ids(archive) == [post_id(1), post_id(2)]


def test_a_wrong_checksum_is_reported_and_costs_no_readable_line(archive, tmp_path):
    content = lines(tweet(1))
    (tmp_path / "a.zip").write_bytes(
        zipped({"a": content}).replace(zlib.crc32(content).to_bytes(4, "little"), bytes(4))
    )
    (tmp_path / "b.gz").write_bytes(gzip.compress(lines(tweet(2)))[:-8] + bytes(8))
    assert failure(archive, tmp_path / "a.zip", tmp_path / "b.gz").count("is damaged") == 2
    assert len(ids(archive)) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_takeouts_files_joined_into_one_are_refused(archive, tmp_path, order):
    (tmp_path / "all.js").write_bytes(b"\n".join(list(TAKEOUT.values())[:5][::order]))
    assert "joins several files" in failure(archive, tmp_path / "all.js")
    assert b"private" not in stored_bytes(archive)


def test_a_takeout_in_several_zips_or_without_its_prefix_keeps_its_author(archive, tmp_path):
    names = list(TAKEOUT)
    (tmp_path / "t-part1.zip").write_bytes(zipped({"data/tweets.json": TAKEOUT[names[1]].partition(b"=")[2]}))
    (tmp_path / "t-part2.zip").write_bytes(zipped({name: TAKEOUT[name] for name in names[2:4]}))
    archive.import_files(*tmp_path.glob("*.zip"))
    assert [(post["author"], post["text"]) for post in posts(archive).values()] == [("example", LONG)]


def test_a_member_of_a_cut_zip_can_be_read_after_the_next_is_reached():
    members = bundles.zip_members(io.BytesIO(zipped({"a": b"one", "b": b"two"})[:-10]))
    first = next(members)[1]
    first.peek(100)
    assert (next(members)[1].read(100), first.read(100)) == (b"two", b"one")


@pytest.mark.parametrize("how", ["folder", "each by name", "tar"])
def test_small_files_among_larger_ones_are_each_listed_once(archive, tmp_path, monkeypatch, how):
    monkeypatch.setattr(listing, "_COMMIT_SECONDS", 0)
    contents = {f"{n % 7}/{n}.json": lines(tweet(n % 150)) for n in range(200)}
    contents["large.json"] = noisy(range(200, 400))
    packed = {"packed.json.gz": gzip.compress(noisy(range(400, 410)))}
    folder = tmp_path / "in"
    for name, content in (contents | packed).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (tmp_path / "in.tar").write_bytes(tarred(contents | packed))
    paths = {"folder": [folder], "each by name": sorted(folder.rglob("*.json*")), "tar": [tmp_path / "in.tar"]}[how]
    first, again = archive.import_files(*paths), archive.import_files(*paths)
    assert (first.files, first.files_already_held, first.records, first.new_posts) == (202, 0, 410, 360)
    assert (again.files, again.files_already_held, again.records, again.new_posts) == (202, 202, 410, 0)
    prefix = {"folder": "in/", "each by name": "", "tar": "in.tar/"}[how]
    assert sorted(source.name for source in archive.raw.sources()) == sorted(
        prefix + name for name in [*contents, "packed.json"]
    )


def test_a_broken_link_in_a_folder_is_named(archive, tmp_path):
    save(tmp_path / "in" / "a.jsonl", tweet(1))
    (tmp_path / "in" / "gone.jsonl").symlink_to(tmp_path / "nowhere")
    (tmp_path / "in" / "self.jsonl").symlink_to("self.jsonl")
    said = failure(archive, tmp_path / "in")
    assert "in/gone.jsonl could not be opened" in said
    assert "in/self.jsonl could not be opened" in said
    assert ids(archive) == [post_id(1)]


def test_a_pattern_is_expanded_unless_a_file_has_that_name(archive, tmp_path):
    for number, name in enumerate(("a.jsonl", "b.jsonl", "[a].jsonl", "c.txt")):
        save(tmp_path / name, tweet(number))
    archive.import_files(tmp_path / "[a].jsonl")
    assert ids(archive) == [post_id(2)]
    archive.import_files(tmp_path / "*.jsonl")
    assert ids(archive) == list(map(post_id, range(3)))


def test_a_path_gives_one_name_however_it_is_spelt(archive, tmp_path):
    save(tmp_path / "in" / "a.jsonl", tweet(1))
    for spelling in (f"{tmp_path}/in", f"/{tmp_path}/in/", f"{tmp_path}/in/../in/."):
        archive.import_files(spelling)
    assert [source.name for source in archive.raw.sources()] == ["in/a.jsonl"]
