import subprocess
import sys

import pytest

from archiver.errors import UsageError
from archiver.reporting import report
from archiver.reporting.panels import PANELS, Panel, timeline
from tests.support.dashboard import HOSTILE, state_of
from tests.support.in_process import call
from tests.support.invented import post_id


@pytest.fixture
def archive(loaded):
    return loaded


def test_a_report_holds_every_panel_of_the_filtered_posts(archive, tmp_path):
    out = tmp_path / "new" / "storm.html"
    assert "Covers 3 posts" in call(archive, "report", out, "--where", "#storm", "--interval", "day").stderr
    data = state_of(out.read_text())["data"]
    assert all(data[name] for name in PANELS)
    assert [row["posts"] for row in data["volume"]] == [1, 1, 1]
    assert [(row["sentiment"], row["posts"]) for row in data["sentiment"]] == [("negative", 2), ("unscored", 1)]
    assert [row["id"] for row in data["posts"]] == [post_id(4), post_id(2), post_id(1)]


def test_a_report_says_how_many_rows_each_ranking_has_in_all(archive, tmp_path, monkeypatch):
    monkeypatch.setitem(PANELS, "authors", Panel("authors", 2))
    report(archive, tmp_path / "r.html")
    state = state_of((tmp_path / "r.html").read_text())
    assert (len(state["data"]["top-posts"]), len(state["data"]["authors"])) == (10, 2)
    assert state["totals"] == {name: len(list(archive.query(name))) for name in state["totals"]}
    assert (state["totals"]["top-posts"], state["totals"]["authors"]) == (15, 5)


def test_hostile_text_cannot_end_its_element_and_nothing_private_is_in_the_file(archive, tmp_path):
    report(archive, tmp_path / "r.html", title="</title><script>", where='-"</script>zzz"')
    page = (tmp_path / "r.html").read_text()
    assert page.count("<script") == page.count("</script") == 2 and "<img" not in page
    assert state_of(page)["data"]["posts"][0]["text"] == HOSTILE
    assert "regret" not in page and str(archive.folder) not in page and "mongodb://" not in page


@pytest.mark.parametrize(
    ("filter", "interval"),
    [({}, "day"), ({"until": "2024-03-04"}, "hour"), ({"where": "ferry"}, "minute"), ({"where": "zzz"}, "minute")],
)
def test_the_interval_suits_the_dates(archive, filter, interval):
    assert timeline(archive, None, filter)["interval"] == interval


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("r.csv", {}, "one HTML file"),
        ("r.html", {"interval": "minute"}, "too many minutes"),
        ("r.html", {"interval": "days"}, "Did you mean day"),
        ("r.html", {"where": "(open"}, "parenthesis"),
    ],
)
def test_a_mistake_is_explained_and_leaves_an_earlier_file_alone(archive, tmp_path, name, options, said):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(UsageError, match=said):
        report(archive, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_report_is_not_written_into_raw(archive):
    with pytest.raises(UsageError, match="raw/"):
        report(archive, archive.raw.folder / "r.html")


def test_only_serve_needs_the_web_extra(archive, tmp_path):
    without = "import sys; sys.modules.update(starlette=None, uvicorn=None); from archiver.cli import main; main()"
    start = [sys.executable, "-c", without, "--dir", archive.folder, "--mongo", archive.external_uri]
    assert subprocess.run([*start, "report", tmp_path / "r.html"]).returncode == 0
    assert 'pip install ".[web]"' in subprocess.run([*start, "serve"], capture_output=True, text=True).stderr
