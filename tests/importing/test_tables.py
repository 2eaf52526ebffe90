"""Importing tables: what is said, --map and --make-ids, each container, and our own exports."""

import gzip
import io
import json

import bson
import libipld
import openpyxl
import pandas as pd
import pytest

from archiver.errors import UsageError
from archiver.importing import converting
from archiver.load.ledger import IncompleteError
from tests.support.invented import lines, post_id, posts, quote, retweet, stored_bytes, tweet
from tests.support.packed import zipped
from tests.support.tables import as_csv, as_workbook, id_of, row, time_of, with_header

SECRET = "the ferry leaves at dawn from the old quay"


def written(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def refusal(archive, path, **options):
    with pytest.raises(IncompleteError) as error:
        archive.import_files(path, **options)
    return str(error.value)


def authors(archive):
    return {(post["author"], post["author_name"]) for post in posts(archive).values()}


def test_the_ledger_says_what_was_understood_and_map_mends_the_posts(archive, tmp_path):
    path = written(tmp_path, "a.csv", as_csv([row(1, **{"User Name": "Ann", "Likes": 3, "Mood": "glad"})]))
    (note,) = archive.import_files(path).notes
    assert note == (
        "a.csv has no known layout. Read: id from id, created_at from created_at, text from text, likes from Likes. "
        "Kept but not used: Mood. User Name could be author or author_name, so it is not used. "
        "If it is author, import again with --map author=user_name."
    )
    assert authors(archive) == {(None, None)}
    for field, expected in (("author", ("Ann", None)), ("author_name", (None, "Ann")), ("author", ("Ann", None))):
        assert archive.import_files(path, columns={field: "User Name"}).new_posts == 0
        assert authors(archive) == {expected}
    with path.open("ab") as file:
        file.write(as_csv([row(2, name="Bo", likes=1, mood="")]).partition(b"\n")[2])
    archive.import_files(path)
    archive.rebuild()
    assert authors(archive) == {("Ann", None), ("Bo", None)}
    assert archive.verify().problems == []


def test_a_wrong_map_is_named(archive, tmp_path):
    path = written(tmp_path, "a.csv", as_csv([row(1)]))
    with pytest.raises(UsageError, match="'writer' is no field"):
        archive.import_files(path, columns={"writer": "who"})
    assert "no table that was stored has a column who" in refusal(archive, path, columns={"author": "who"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (as_csv([{"date": "2020-01-01", "tweet": "hi"}]), "no id; --make-ids"),
        (as_csv([row(1, id="1.30E+18")]), "rounded to 1.30E+18"),
        (b"Nummer;Inhalt\n1;a\n2;b\n", "no known column of text among Nummer, Inhalt; name it with --map"),
        (f"{id_of(1)},hello\n{id_of(2)},again\n".encode(), "a table with no header"),
        (f"{id_of(1)}\n{id_of(2)}\n".encode(), "a list of ids"),
        (as_workbook(first=[["Nummer", "Inhalt"], [1, "a"]]), "no known column of text among Nummer, Inhalt"),
        (as_workbook(first=with_header([row(1, id=float(id_of(1)))])), "its id was rounded"),
        (pd.DataFrame([row(1)]).to_parquet()[:-20], "Parquet file that is cut or damaged"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause(archive, tmp_path, content, cause):
    assert cause in refusal(archive, written(tmp_path, "file", content))
    assert not archive.sources()


def test_made_ids_do_not_depend_on_how_the_table_was_saved(archive, tmp_path):
    table = [
        {"Datum": "2020-01-02 03:04:05", "Inhalt": text, "User": who}
        for text, who in ((SECRET, "a"), ("b", "a"), ("b", "c"))
    ]
    options = {"columns": {"text": "Inhalt", "created_at": "Datum"}, "make_ids": True}
    files = {
        "a.csv": as_csv(table, ";"),
        "a.json": json.dumps(table[::-1]).encode(),
        "a.xlsx": as_workbook(s=with_header(table)),
    }
    ledger = archive.import_files(*(written(tmp_path, *each) for each in files.items()), **options)
    found = posts(archive)
    assert (ledger.new_posts, ledger.repeats) == (3, 6)
    assert all(key.startswith("made-") and post["url"] is None for key, post in found.items())
    archive.erase([key for key, post in found.items() if post["text"] == SECRET])
    archive.rebuild()
    assert [post["text"] for post in posts(archive).values()] == ["b", "b"]
    assert SECRET.encode() not in stored_bytes(archive)


def rtweet(number, text, quoted=("", "")):
    cells = {"status_id": id_of(number), "created_at": time_of(number), "screen_name": "ann", "text": text}
    return cells | {"is_retweet": False, "quoted_status_id": quoted[0], "quoted_text": quoted[1]}


def cells_of_workbook(content):
    return [list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))]


TABLE = [rtweet(1, SECRET), rtweet(2, "@see this", (id_of(1), SECRET)), rtweet(3, "third")]
CONTAINERS = {
    "a.csv": (as_csv(TABLE), bytes),
    "a.xlsx": (
        as_workbook(notes=[["Best", f"Ann: {SECRET}"]], posts=[["A title"], [], *with_header(TABLE)]),
        cells_of_workbook,
    ),
    "a.parquet": (
        pd.DataFrame(TABLE).astype({"text": "category"}).to_parquet(),
        lambda content: (frame := pd.read_parquet(io.BytesIO(content))).to_csv() + str(frame["text"].unique()),
    ),
    "a.bson": (b"".join(map(bson.encode, TABLE)), bson.decode_all),
    "columns.json": (pd.DataFrame(TABLE).to_json(date_format="iso").encode(), json.loads),
    "split.json": (pd.DataFrame(TABLE).to_json(orient="split", date_format="iso").encode(), json.loads),
}


def test_each_container_restores_byte_for_byte_and_erase_reaches_into_it(archive, tmp_path):
    ledger = archive.import_files(*(written(tmp_path, name, content) for name, (content, _) in CONTAINERS.items()))
    assert (ledger.new_posts, ledger.repeats, ledger.set_aside) == (3, 3 * len(CONTAINERS) - 3, 0)
    assert ledger.notes == ["a.xlsx has sheets with no column of text, which are kept but not read: notes."]
    archive.restore(tmp_path / "before")
    archive.erase([id_of(1)])
    archive.restore(tmp_path / "after")
    for name, (content, read) in CONTAINERS.items():
        assert (tmp_path / "before" / name).read_bytes() == content
        left = str(read((tmp_path / "after" / name).read_bytes()))
        assert (SECRET in left, "@see this" in left, "third" in left) == (False, True, True), name
    assert archive.rebuild().repeats == 2 * len(CONTAINERS) - 2
    found = posts(archive, include_embedded=True)
    assert {key: post["quote_of_id"] for key, post in found.items()} == {id_of(2): id_of(1), id_of(3): None}
    assert archive.verify().problems == []


def test_erase_reaches_into_objects_that_were_rebuilt_from_cells(archive, tmp_path):
    tweets = [quote(2, tweet(1, SECRET)), tweet(3)]
    frames = {"text.csv": pd.DataFrame(tweets), "dotted.csv": pd.json_normalize(tweets)}
    archive.import_files(*(written(tmp_path, name, frame.to_csv().encode()) for name, frame in frames.items()))
    archive.erase([post_id(1)])
    assert archive.rebuild().repeats == 2
    assert {post["author"] for post in posts(archive, include_embedded=True).values()} == {"critic", "example"}
    assert SECRET.encode() not in stored_bytes(archive)


def test_containers_inside_others_and_a_cut_dump(archive, tmp_path):
    inner = {
        "a.xlsx": as_workbook(s=with_header([row(1)])),
        "b.parquet.gz": gzip.compress(pd.DataFrame([row(2)]).to_parquet()),
    }
    cut = gzip.compress(bson.encode(row(3)) + bson.encode(row(4))[:-9])
    assert "c.bson.gz ends early" in refusal(archive, written(tmp_path, "a.zip", zipped({**inner, "c.bson.gz": cut})))
    assert sorted(posts(archive)) == list(map(id_of, (1, 2, 3)))


def test_of_a_large_parquet_file_the_rows_are_stored_and_the_ledger_says_so(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "LARGEST_AS_ROWS", 100)
    ledger = archive.import_files(written(tmp_path, "a.parquet", pd.DataFrame(map(row, range(5))).to_parquet()))
    assert ledger.new_posts == 5
    assert "every row is stored as JSON, but not the file itself" in ledger.notes[0]


def car(records):
    """A repository with one node in its tree. The encoder takes bytes that are a CID for a link."""
    import hashlib

    blocks = {}

    def block(value):
        data = libipld.encode_dag_cbor(value)
        blocks[cid := b"\x01\x71\x12\x20" + hashlib.sha256(data).digest()] = data
        return cid

    def framed(data):
        return (bytes([len(data)]) if len(data) < 128 else bytes([len(data) & 127 | 128, len(data) >> 7])) + data

    entries = [
        {"k": key[14 * bool(n) :].encode(), "p": 14 * bool(n), "t": None, "v": block(each)}
        for n, (key, each) in enumerate(records.items())
    ]
    root = block({"did": "did:plc:invented", "data": block({"e": entries, "l": None}), "version": 3})
    header = libipld.encode_dag_cbor({"roots": [root], "version": 1})
    return b"".join(map(framed, [header, *(cid + data for cid, data in blocks.items())]))


def test_of_blueskys_export_only_the_posts_are_stored(archive, tmp_path):
    content = car({"app.bsky.feed.like/3ka": {"subject": "what I liked"}, "app.bsky.feed.post/3kb": {"text": "hello"}})
    assert "cut or damaged" in refusal(archive, written(tmp_path, "cut.car", content[:-30]))
    assert "only the posts are stored" in archive.import_files(written(tmp_path, "repo.car", content)).notes[0]
    assert list(posts(archive)) == ["at://did:plc:invented/app.bsky.feed.post/3kb"]
    assert b"what I liked" not in stored_bytes(archive)


@pytest.mark.parametrize("name", ["posts.csv", "posts.jsonl", "posts.parquet", "posts.xlsx"])
def test_our_own_exports_read_back(new_archive, tmp_path, name):
    first, second = new_archive(), new_archive()
    counted = {"favorite_count": 3, "retweet_count": 2}

    def video(alt_text):
        files = {"variants": [{"url": "https://video.twimg.com/a.mp4"}]}
        still = "https://pbs.twimg.com/media/a.jpg"
        return {"media": [{"media_url_https": still, "ext_alt_text": alt_text, "video_info": files}]}

    first.import_files(written(tmp_path, "in.jsonl", lines(
        tweet(1, "@ann &amp;lt; #Tag\nmore", in_reply_to_status_id_str="20", in_reply_to_screen_name="ann", **counted),
        retweet(2, tweet(9, "=1+1", **counted)), quote(3, tweet(8)), tweet(4, "NA", by="null"), tweet(5, "RT @a: by hand"),
        tweet(6, extended_entities=video('A "plum", ripe')), tweet(7, extended_entities=video("[1]")),
    )))  # fmt: skip
    first.export("posts", tmp_path / name)
    assert second.import_files(tmp_path / name).notes == []
    assert posts(second) == {key: post | {"dialect": "export"} for key, post in posts(first).items()}


def test_a_later_header_holds_for_the_rows_under_it_also_as_the_file_grows(archive, tmp_path):
    def turned(number):
        return as_csv([dict(reversed(row(number, likes=100, retweets=3).items()))])

    path = written(tmp_path, "a.csv", as_csv([row(1, likes=100, retweets=3, mood="a\nid,text,likes\nb")]) + turned(2))
    archive.import_files(path)
    for more in (turned(3).partition(b"\n")[2], as_csv([row(4, likes=100, retweets=3)])):
        with path.open("ab") as file:
            file.write(more)
        archive.import_files(path)
    found = {key: (post["text"], post["likes"], post["retweets"]) for key, post in posts(archive).items()}
    assert found == {id_of(number): (f"post number {number}", 100, 3) for number in (1, 2, 3, 4)}
    assert archive.verify().problems == []


def test_an_object_from_a_table_does_not_displace_the_json(archive, tmp_path):
    archive.import_files(written(tmp_path, "a.jsonl", lines({"data": row(1, edit_history_tweet_ids=[id_of(1)])})))
    whole = row(1, id_str=id_of(1), text="post number 1, as a tool changed it", user={"screen_name": "ann"})
    dotted = pd.json_normalize([whole])
    tables = {
        "a.csv": dotted.to_csv().encode(),
        "a.xlsx": as_workbook(s=with_header(dotted.to_dict("records"))),
        "dotted.parquet": dotted.to_parquet(),
        "nested.parquet": pd.DataFrame([tweet(1) | whole]).to_parquet(),
        "dotted.jsonl": dotted.to_json(orient="records", lines=True).encode(),
    }
    for name, content in tables.items():
        assert archive.import_files(written(tmp_path, name, content)).repeats == 1
        found = [(post["dialect"], post["author"], post["text"]) for post in posts(archive).values()]
        assert found == [("v2", "ann", "post number 1")], name
