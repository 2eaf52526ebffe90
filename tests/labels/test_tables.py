"""`label import`, of tables as people save them."""

import openpyxl
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from archiver.errors import UsageError
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.in_process import call
from tests.support.invented import post_id, posts, save, stored_bytes, tweet, user

A, B, C = map(post_id, (1, 2, 3))


@pytest.fixture
def held(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, by="Mayor"), tweet(2, by="Mayor"), tweet(3, by="other")))
    return archive


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "codes.csv").write_bytes(text.encode(encoding))
        return tmp_path / "codes.csv"

    return write


def labels(archive):
    return [post["labels"] for post in posts(archive).values()]


def test_tables_as_programs_save_them_give_the_same_labels(held, table):
    saved = {
        f"id,sentiment,score\n{A},négatif,1\n{B},,2\n{C},,\n": "utf-8",
        f"Tweet ID;text;Sentiment;Score\r\n{A};hello;NÉGATIF ;1\r\n{B};hello;;2\r\n": "utf-8-sig",
        f"link\tsentiment\tscore\nhttps://x.com/Mayor/status/{A}?s=20\tnégatif\t1\nx.com/i/status/{B}\t\t2\n": "utf-16",
        f",id,sentiment,score\n0,{A},négatif,1.0\n1,{B},,2.0\n2,{C},,\n": "utf-8",
        f'"","id","sentiment","score"\n"1","{A}","négatif",1\n"2","{B}",NA,2\n': "utf-8",
    }
    held.add_label("sentiment=négatif", posts=[A])
    held.add_label("score=0", posts=[A])
    for text, encoding in saved.items():
        assert held.import_labels(table(text, encoding)).problems == []
        assert labels(held) == [["score=1", "sentiment=négatif"], ["score=2"], []]
        assert held.remove("labels/codes.csv").labels == 3
        assert labels(held) == [["score=0", "sentiment=négatif"], [], []]


def test_a_sample_is_coded_in_a_spreadsheet_and_imported_as_it_is(held, tmp_path):
    held.add_label("seen")
    held.export("sample", tmp_path / "sample.xlsx", {"by": "lang"})
    header, *rows = (
        CalamineWorkbook.from_path(tmp_path / "sample.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    with xlsxwriter.Workbook(tmp_path / "coded.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*header, "stance", "kind"])
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, [*row, *(["for", 2] if row[header.index("id")] == B else [])])
    imported = held.import_labels(tmp_path / "coded.xlsx", coder="ann")
    assert imported.columns == ["stance", "kind"]
    assert not [note for note in imported.notes if "empty" in note]
    assert labels(held) == [["seen"], ["kind=2", "seen", "stance=for"], ["seen"]]


def test_rows_that_cannot_be_used_are_reported_and_the_rest_is_taken(held, table):
    path = table(f"id,stance\n{A},for\n{A},for\n1.7E+18,for\n{post_id(9)},for\n{B},for\n{B},against\n,for\n")
    path.write_text(f"{path.read_text()}{C},#REF!\n")
    said = call(held, "label", "import", path, status=1).stderr
    for part in ("line 4: the id 1.7E+18 was rounded", post_id(9), "'for' in line 6 and 'against' in line 7", "line 8"):
        assert part in said
    assert "line 9: stance is the spreadsheet's error" in said
    assert labels(held) == [["stance=for"], [], []]


def test_links_name_posts_on_every_platform(held, table, tmp_path):
    (source,) = Stream(1, varied=False)
    held.import_files(save(tmp_path / "b.jsonl", dialects.mastodon(source), dialects.jetstream(source)))
    rows = "".join(f"{post['url']},for\n" for post in posts(held).values())
    assert held.import_labels(table(f"link,stance\n{rows}")).not_held == []
    assert labels(held) == [["stance=for"]] * 5


def test_a_column_names_the_coders(held, table):
    held.import_labels(table(f"id,Coder,stance\n{A},Ann,for\n{A},Bo,against\n"))
    assert [(each["coder"], each["value"]) for each in held.codings(A)] == [("bo", "against"), ("ann", "for")]


@pytest.mark.parametrize(
    ("text", "why"),
    [(f"{A},for\n", "no header"), (f"id,text\n{A},hello\n", "no column"), (f"id,tone\n{A},négatif\n", "line 2.*UTF-8")],
)
def test_a_table_that_is_refused_stores_nothing(held, table, text, why):
    with pytest.raises(UsageError, match=why):
        held.import_labels(table(text, "cp1252"))
    assert len(held.raw.sources()) == 1


def test_an_accounts_label_is_on_its_later_posts_and_not_on_those_of_its_handles_next_owner(held, table, tmp_path):
    done = held.import_labels(table("handle,party,country\n@MAYOR,Green,NZ\nnobody,Red,\n"))
    assert (done.accounts, done.not_held) == (1, ["nobody"])
    renamed, successor = user("Mayor") | {"screen_name": "ExMayor"}, user("Mayor") | {"id_str": "99"}
    held.import_files(save(tmp_path / "b.jsonl", tweet(4, user=renamed), tweet(5, user=successor)))
    held.add_label("party=Blue", posts=[A])
    green = ["country=NZ", "party=Green"]
    assert labels(held) == [["country=NZ", "party=Blue"], green, [], green, []]
    assert held.verify().problems == []
    assert "several accounts" in held.import_labels(table("author,party\nmayor,Red\n")).problems[0]


def test_an_account_loses_a_label_with_the_last_of_its_posts(held, table, tmp_path):
    held.import_labels(table(f"author_id,party\n{user('Mayor')['id_str']},Green\n"))
    held.remove_label("party", posts=[A])
    held.import_files(save(tmp_path / "b.jsonl", tweet(4, by="Mayor")))
    assert labels(held) == [[], ["party=Green"], [], ["party=Green"]]
    held.remove_label("party", where="from:mayor")
    held.import_files(save(tmp_path / "c.jsonl", tweet(5, by="Mayor")))
    assert labels(held) == [[]] * 5


def test_an_erased_accounts_labels_go_with_it(held, table):
    held.import_labels(table("author,party\nmayor,Green\nother,Red\n"))
    held.erase(author="mayor")
    assert labels(held) == [["party=Red"]]
    assert not [word for word in (b"mayor", b"green") if word in stored_bytes(held).lower()]
    assert held.verify().problems == []


def test_a_merged_cell_labels_all_its_rows_and_a_column_of_bare_formulas_is_named(held, tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "topic", "score"], [A, "tax", "=1+1"], [B, None, "=1+2"], [C, "rain", "=1+3"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "codes.xlsx")
    notes = held.import_labels(tmp_path / "codes.xlsx").notes
    assert labels(held) == [["topic=tax"], ["topic=tax"], ["topic=rain"]]
    assert notes == ["Columns that are empty, or hold formulas with no saved values: score."]
