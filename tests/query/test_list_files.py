import gzip

import openpyxl
import pytest

from archiver.errors import UsageError
from archiver.query.lists import read_accounts, read_ids, read_table

A, B, C = "1212161655484928001", "1212161655484928777", "1212161655484929123"
BLUESKY = "at://did:plc:abc/app.bsky.feed.post/3kx"


def saved(tmp_path, content, name="list.csv"):
    path = tmp_path / name
    if isinstance(content, dict):
        book = openpyxl.Workbook()
        for title, rows in content.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "list.xlsx")
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff{A}\r\n\r\n{B} \r\n",
        f"{A}\r{B}\r",
        f"{A}, {B}",
        f"X1,status_id\n1,x{A}\n2,x{B}\n",
        f"id\n{A}\n{B}\n".encode("utf-16"),
        f'n;Tweet ID;text\n1;\'{A};caf\xe9, yes\n2;="{B}";a, b\n'.encode("cp1252"),
        f'id,text\n{A},"a; b\nc; d\ne; f\ng; h"\n{B},x\n',
        f"https://x.com/a/status/{A}?s=20\ntwitter.com/b/status/{B}/photo/1\n",
        f"author_id,link\n{C},https://x.com/a/status/{A}\n{C},https://x.com/a/status/{B}\n",
        {"Notes": [["Coded in May"]], "Data": [["My sample"], [], ["id", "stance"], [A, "for"], [B, 1]]},
        {"One": [["id"], [A]], "Two": [["id"], [B]]},
    ],
)
def test_ids_are_read_however_they_were_saved(tmp_path, content):
    assert list(read_ids(saved(tmp_path, content))) == [A, B]


def test_a_compressed_list_and_the_posts_of_other_platforms(tmp_path):
    listed = f"{A}\n{BLUESKY}\nhttps://bsky.app/profile/a.test/post/3ky\nhttps://m.test/@a/109\n"
    assert list(read_ids(saved(tmp_path, gzip.compress(listed.encode()), "ids.gz"))) == [
        A, BLUESKY, "at://a.test/app.bsky.feed.post/3ky", "https://m.test/@a/109",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "content",
    [
        "Ann\n@BOB\n",
        "@ann, @bob",
        "Username\nann\nbob\n",
        "https://x.com/Ann?lang=en\ntwitter.com/bob/\n",
        "party;Screen Name\nGreen;'@ann\nRed;bob\nBlue;\n",
        "author_id,author\n1.21216E+18,ann\n,bob\n",
        {"MPs": [["name", "handle"], ["Ann A", "@ann"], ["Bob B", "bob"]]},
    ],
)
def test_accounts_are_read_however_they_were_saved(tmp_path, content):
    assert list(read_accounts(saved(tmp_path, content))) == ["ann", "bob"]


def test_accounts_of_every_platform(tmp_path):
    listed = "12\nuser\ndid:plc:abC\nhttps://bsky.app/profile/A.test\nhttps://m.test/@Ann\n@bob@m.test\n"
    expected = ["12", "user", "did:plc:abC", "a.test", "ann@m.test", "bob@m.test"]
    assert list(read_accounts(saved(tmp_path, listed))) == expected


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_ids, f"{A}\n1.21216E+18\n", "line 2: the id 1.21216E.18 was rounded"),
        (read_ids, "1212161655484920000\n1212161655484930000\n", "line 1: the id .* was rounded"),
        (read_ids, "".join(f"{float(each):.0f}\n" for each in (A, B, C)), "line 1: the id .* was rounded"),
        (read_ids, {"Data": [["id"], [int(A)]]}, "line 2: the id .* was rounded"),
        (read_ids, f"{A}\nhello\n", "line 2: 'hello' is not a post's id"),
        (read_ids, f"author_id\n{A}\n", "names accounts"),
        (read_ids, "", "has no post ids"),
        (read_ids, {"Ann": [["id", "a"], [A, 1]], "Bob": [["id", "b"], [A, 1]]}, "several sheets .*: Ann, Bob"),
        (read_ids, b"PK\x03\x04 cut", "zip file"),
        (read_accounts, "ann\nBob Smith\n", "line 2: 'Bob Smith' is not a handle"),
        (read_accounts, "ann,1\nbob,2\n", "several columns"),
        (read_accounts, b"@ann\xa0\n", "not in UTF-8"),
        (read_accounts, "", "is empty"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, read, content, cause):
    with pytest.raises(UsageError, match=cause):
        list(read(saved(tmp_path, content)))


def test_a_table_is_about_posts_if_it_names_any_and_reports_its_bad_rows(tmp_path):
    table = read_table(saved(tmp_path, f"author,id,stance\nann,{A},for\nbob,1.2E+18,for\ncy,,against\n"))
    entries = list(table.entries)
    assert (table.of_accounts, table.header, table.key_column) == (False, ["author", "id", "stance"], 1)
    assert [(each.line, each.key, bool(each.problem)) for each in entries] == [
        (2, A, False),
        (3, "", True),
        (4, "", True),
    ]
    table = read_table(saved(tmp_path, "author,url,party\n@Ann,https://ann.test,Green\n"))
    assert table.of_accounts
    assert [(each.key, each.cells[2]) for each in table.entries] == [("ann", "Green")]
