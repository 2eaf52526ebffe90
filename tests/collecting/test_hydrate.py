import gzip
from pathlib import Path

import pytest

from archiver.collecting import collect
from archiver.errors import UsageError
from archiver.query.lists import read_ids
from tests.support.commands import run
from tests.support.invented import ids, page, save
from tests.support.x_server import problem

A, B, C = "1700000000000000123", "1700000000000004567", "1700000000000008901"


def listing(*post_ids):
    Path("ids.txt").write_text("".join(f"{each}\n" for each in post_ids))
    return "ids.txt"


def test_held_posts_are_skipped_and_missing_ones_recorded(archive, x):
    held, *_ = wanted = x.add(130)
    archive.import_files(save("held.jsonl", page(held)))
    file = listing(*[post["id"] for post in wanted * 2], A)
    report = collect(archive, "hydrate", file)
    assert (report.posts, report.skipped, report.missing, x.billed) == (129, 1, 1, 129)
    assert set(ids(archive)) == x.ids()
    assert [row["post_id"] for row in archive.query("gaps", {"missing": True})] == [A]
    x.requests.clear()
    collect(archive, "hydrate", file)
    assert not x.requests


@pytest.mark.parametrize("errors", ["full", "detail", "bare", "status 404"])
def test_a_batch_that_is_all_deleted_is_passed_however_x_says_so(archive, x, errors):
    x.errors = errors
    x.script = [problem(404, "resource-not-found", "Not Found Error")] * (errors == "status 404")
    gone = [str(int(A) + number) for number in range(100)]
    report = collect(archive, "hydrate", listing(*gone, x.add(1)[0]["id"]))
    assert (report.posts, report.missing, report.set_aside) == (1, 100, 0)
    assert sorted(row["post_id"] for row in archive.query("gaps", {"missing": True})) == gone


@pytest.mark.parametrize(
    ("line", "said"), [("https://bsky.app/profile/ash.example/post/3k", "not on X"), ("9" * 20, "too long")]
)
def test_what_x_cannot_have_is_refused(archive, x, line, said):
    with pytest.raises(UsageError, match=said):
        collect(archive, "hydrate", listing(A, line))
    assert not x.requests


def test_a_refresh_carries_on_across_runs_and_then_starts_again(archive, x):
    file = listing(*[post["id"] for post in x.add(30)])
    collect(archive, "hydrate", file)
    reports = [collect(archive, "hydrate", file, refresh=True, max_posts=20) for _ in range(3)]
    assert [(report.posts, report.more) for report in reports] == [(20, True), (10, False), (20, True)]


def test_a_dataset_gets_the_posts_that_are_held_outside_it(archive, x):
    first, second = (post["id"] for post in x.add(2))
    collect(archive, "hydrate", listing(first))
    collect(archive, "hydrate", listing(second), dataset="study")
    assert collect(archive, "hydrate", listing(first, second), dataset="study").skipped == 1
    assert sorted(ids(archive, where="in:study")) == [first, second]


def test_an_erased_post_is_not_fetched_again(archive, x):
    first, second = (post["id"] for post in x.add(2))
    run(archive, "collect", "hydrate", "-", input=f"{first}\n")
    archive.erase([first])
    collect(archive, "hydrate", listing(first, second), refresh=True)
    assert x.requests[-1].query["ids"] == second


def test_a_bad_line_is_found_before_anything_is_paid_for(archive, x):
    file = listing(*[post["id"] for post in x.add(150)], "oops")
    assert "ids.txt, line 151: 'oops' is not" in run(archive, "collect", "hydrate", file, status=2).stderr
    assert not x.requests


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\r\n\r\n {B} ".encode("utf-8-sig"),
        f"{A}\r{B}\r".encode(),
        f"tweet_id\r\n{A}\r\n{B}\r\n".encode("utf-16"),
        f'# from the survey\n"{A}"\n\'{B}\n'.encode(),
        f'id,user_id,Tweet ID,text\n1,{C},{A},"a, b\nc"\n2,{C},{B},d\n'.encode(),
        f'sep=;\nMy posts;\n\nNom;Numéro\né;="{A}"\nè;="{B}"\n;\n'.encode("cp1252"),
        f"{A}\tpositive\t1\n{B}\tnegative\t2\n".encode(),
        f"id,link\n1,https://x.com/a/status/{A}?s=20\n2,twitter.com/i/web/status/{B}\n".encode(),
        f"id\n{A}\nid\n{B}\n".encode(),
    ],
)
def test_ids_are_read_as_people_save_them(content):
    Path("ids.csv").write_bytes(content)
    Path("ids.csv.gz").write_bytes(gzip.compress(content))
    assert list(read_ids("ids.csv", None)) == list(read_ids("ids.csv.gz", None)) == [A, B]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"id\n{A}\n1.70000E+18\n", "line 3: the id 1.70000E[+]18 was rounded"),
        ("id;n\n1,7E+18;1\n", "was rounded"),
        ("1,7E+18\n1,8E+18\n", "was rounded"),
        (f"{float(A):.1f}\n", "was rounded"),
        ("1712345678901230000\n1712345678901240000\n1712345678901250000\n", "was rounded"),
        (f"{A},{B}\n{B},{C}\n", "--column"),
        ("", "no post ids"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_ids_that_cannot_be_trusted_are_refused(content, said):
    Path("ids.csv").write_text(content)
    with pytest.raises(UsageError, match=said):
        list(read_ids("ids.csv", None))


def test_a_damaged_gzip_file_is_refused():
    packed = gzip.compress(A.encode())
    Path("ids.gz").write_bytes(packed[:10] + b"\xff" + packed[11:])
    with pytest.raises(UsageError, match=r"ids\.gz cannot be read"):
        list(read_ids("ids.gz", None))


def test_a_column_is_chosen_by_name_or_number():
    Path("ids.csv").write_text(f"id,reply to\n{A},{B}\n{C},\n")
    assert list(read_ids("ids.csv", "Reply_To")) == list(read_ids("ids.csv", "2")) == [B]
    with pytest.raises(UsageError, match="Did you mean reply to"):
        list(read_ids("ids.csv", "reply"))
