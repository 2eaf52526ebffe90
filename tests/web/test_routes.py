import csv
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from archiver.enrich import sentiment
from archiver.query.rows import to_json
from archiver.reporting.panels import PANELS
from tests.support.dashboard import HOSTILE, get, harbour, serving, state_of
from tests.support.invented import delete, page, post_id, quote, save, tweet, v2


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_and_its_download_are_its_saved_query(url, loaded, name):
    panel, view = PANELS[name], {"where": "-ferry", "tz": "Asia/Tokyo"}
    rows = json.loads(to_json(list(loaded.query(panel.query, panel.parameters("day"), **view))))
    shown = get(url, f"/api/panel/{name}", **view).json()
    columns = ("id", "text") if panel.lists_posts else panel.columns or rows[0]
    assert rows and picked(shown, columns) == picked(rows, columns)[: panel.limit]
    downloaded = [json.loads(line) for line in get(url, f"/download/{name}.jsonl", **view).iter_lines()]
    assert picked(downloaded, rows[0]) == picked(rows, rows[0])


def picked(rows, columns):
    """With times as instants, in whatever zone they are written."""
    times = ("created_at", "counted_at", "first", "last", "author_created_at")
    return [[datetime.fromisoformat(row[c]) if c in times and row[c] else row[c] for c in columns] for row in rows]


def test_a_query_of_the_user_s_own_takes_the_place_of_a_panel_s(loaded):
    own = loaded.folder / "queries" / "authors.sql"
    own.write_text("SELECT upper(author) AS author, count(*) AS posts FROM posts GROUP BY 1 ORDER BY 2 DESC")
    try:
        with serving(loaded) as url:
            top = get(url, "/api/panel/authors").json()[0]
    finally:
        own.unlink()
    assert (top["author"], top["posts"]) == ("PORT", 11)


def test_a_csv_has_every_row_and_no_formula(url):
    response = get(url, "/download/posts.csv")
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert len(rows) == 16 and rows[0]["text"] == f"'{HOSTILE}"
    assert response.headers["Content-Disposition"] == 'attachment; filename="posts.csv"'


def test_a_download_is_named_for_its_search_and_has_its_times_in_the_view_s_zone(url):
    response = get(url, "/download/results.csv", where='#pier -"a\r\n/b"', tz="Asia/Tokyo")
    assert response.headers["Content-Disposition"] == 'attachment; filename="results-pier-a-b.csv"'
    (row,) = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")))
    assert datetime.fromisoformat(row["created_at"]).isoformat() == "2024-03-03T08:00:00+09:00"
    assert (
        "UTF-8''results-%E6%B8%AF.csv" in get(url, "/download/results.csv", where="港").headers["Content-Disposition"]
    )


def test_the_interval_suits_the_filter_s_dates_as_well_as_the_posts(url):
    assert get(url, "/api/panel/timeline", where="ferry").json()["interval"] == "minute"
    assert len(get(url, "/api/panel/volume", where="ferry", until="2031").json()) == 82


def test_a_refused_search_keeps_the_zone_and_the_dates(url):
    typed = {"where": "(open", "tz": "Europe/London", "since": "2024-03-02"}
    assert state_of(get(url, "/", 400, **typed).text)["view"] == typed


def test_the_command_line_s_warnings_come_with_the_count(url):
    assert "OR in capitals" in get(url, "/api/panel/coverage", where="pier or storm").json()["remarks"][0]
    assert "no wildcards" in get(url, "/api/panel/matches", where="stor*").json()["remarks"][0]


def test_a_post_comes_with_its_json_history_and_exact_record(url):
    post = get(url, "/api/post", id=post_id(1)).json()
    assert json.loads(post["json"]) == harbour()[0]
    assert [seen["likes"] for seen in post["history"]] == [1, 9]
    assert get(url, "/record", id=post_id(1)).content.strip() == json.dumps(harbour()[0]).encode()


@pytest.mark.parametrize("path", ["/api/post", "/record"])
@pytest.mark.parametrize("number", [5, 999], ids=["deleted", "unknown"])
def test_a_deleted_or_unknown_post_is_not_served(url, path, number):
    assert "no such post" in get(url, path, 404, id=post_id(number)).json()["error"]


@pytest.mark.parametrize(
    ("path", "params", "said"),
    [
        ("/api/panel/posts", {"match": '{"deleted": true}'}, "no URL parameter 'match'"),
        ("/download/posts.csv", {"include_deleted": "1"}, "no URL parameter"),
        ("/api/panel/deleted", {}, "no panel"),
        ("/download/tweets.csv", {}, "no download"),
        ("/download/comparison.csv", {"a": "pier", "b": "ferry"}, "download `volume`"),
        ("/download/posts.db", {}, "no format"),
        ("/api/panel/volume", {"interval": "minute"}, "too many minutes"),
        ("/api/panel/volume", {"tz": "Mars/Base"}, "no time zone"),
        ("/api/panel/volume", {"since": "soon"}, "not a date"),
        ("/api/panel/posts", {"where": '"open'}, "never closed"),
        ("/api/panel/posts", {"ids": "/etc/hostname"}, "no URL parameter"),
        ("/api/panel/results", {"page": "0"}, "whole number"),
        ("/api/panel/results", {"sort": "best"}, "sort"),
        ("/api/panel/results", {"dataset": "none"}, "dataset"),
        ("/api/panel/comparison", {"a": "pier"}, "two searches"),
        ("/api/panel/comparison", {"a": "a) OR (b", "b": "c"}, "out of place"),
        ("/api/panel/network", {"kind": "like"}, "kind"),
        ("/api/panel/coordination", {"window": "soon"}, "window"),
        ("/api/panel/profile", {"account": 'a"b'}, "quotation mark"),
        ("/api/post", {}, "Name a post"),
    ],
)
def test_a_bad_request_gets_a_sentence(url, path, params, said):
    assert said in get(url, path, 400, **params).json()["error"]


def test_a_mongodb_filter_in_the_search_box_is_only_words(url):
    assert get(url, "/api/panel/posts", where='{"$ne": null}').json() == []


def test_a_repeated_view_comes_with_the_page_until_the_posts_change(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1)))
    with serving(archive) as url:
        rows = get(url, "/api/panel/posts").json()
        assert state_of(get(url, "/").text)["data"]["posts"] == rows
        assert "posts" not in state_of(get(url, "/", where="other").text)["data"]
        archive.import_files(save(tmp_path / "b.jsonl", tweet(2, "regretted")))
        assert len(get(url, "/api/panel/posts").json()) == 2
        archive.erase([post_id(2)])
        assert "regretted" not in get(url, "/").text
        assert get(url, "/api/panel/posts").json() == rows


def test_scoring_holds_up_no_other_panel_and_reports_progress(archive, tmp_path, monkeypatch):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, "good")))
    begun, go_on, compute = threading.Event(), threading.Event(), sentiment.compute
    monkeypatch.setattr(sentiment, "compute", lambda text: begun.set() or (go_on.wait(60) and compute(text)))
    with serving(archive) as url, ThreadPoolExecutor() as threads:
        scored = threads.submit(get, url, "/api/panel/sentiment")
        assert begun.wait(60)
        assert get(url, "/api/panel/overview").json()[0]["posts"] == 1
        assert get(url, "/api/progress").json() == {"activity": "Scoring", "done": 0, "total": 1}
        go_on.set()
        assert scored.result().json()[0]["sentiment"] == "positive"


def test_health_fails_while_the_archive_cannot_be_read_and_then_recovers(url, loaded):
    loaded.database().record(erasing=True)
    try:
        get(url, "/health", 503)
        assert "being erased" in state_of(get(url, "/", 503).text)["error"]
    finally:
        loaded.database().record(erasing=False)
    assert get(url, "/health").json() == {"status": "ok"}


def test_a_live_posts_record_and_json_hold_no_deleted_post(archive, tmp_path):
    regretted = [page(v2(1, "stays"), v2(2, "a regret")), quote(3, tweet(4, "another regret"), "stays")]
    archive.import_files(save(tmp_path / "a", *regretted, delete(2), delete(4)))
    with serving(archive) as address:
        for number in (1, 3):
            for path in ("/record", "/api/post"):
                served = get(address, path, id=post_id(number)).text
                assert ("stays" in served, "regret" in served) == (True, False)
