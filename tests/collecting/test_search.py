import json
import logging
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
from oauthlib.oauth1 import SignatureOnlyEndpoint
from oauthlib.oauth1.rfc5849 import signature

from archiver.collecting import CollectionError, check, collect
from archiver.collecting.x import feed
from archiver.errors import ArchiveError, UsageError
from tests.support import x_server
from tests.support.collectors import gaps, started, stored
from tests.support.commands import run
from tests.support.invented import ids, posts, stored_bytes
from tests.support.servers import Answer, Streamed, until
from tests.support.x_server import TOKEN, XServer, invalid, problem

MARCH = datetime(2024, 3, 1, 12, tzinfo=UTC)


def test_pages_are_kept_exactly_loaded_and_priced(archive, x):
    x.add(250)
    report = json.loads(run(archive, "collect", "search", "rain", "--json").stdout)
    assert (report["posts"], report["new_posts"], report["cost"], report["more"]) == (250, 250, 1.25, False)
    assert report["cost_at_most"] == round(x.spent, 3) > 1.25  # each page has the author too
    assert stored(archive) == x.sent
    assert set(ids(archive, where="source:search")) == x.ids()
    assert not archive.verify().problems


def test_a_second_run_pays_only_for_what_is_new_even_without_database_or_state(archive, x):
    x.add(120)
    collect(archive, "search", "rain")
    archive.rebuild()
    shutil.rmtree(archive.state)
    x.add(7)
    assert collect(archive, "search", "rain").posts == 7
    assert collect(archive, "search", "rain").posts == 0
    assert x.billed == 127


def test_the_budget_is_never_passed_and_the_next_run_carries_on(archive, x):
    x.add(1130)
    first = collect(archive, "search", "rain", max_posts=1000)
    assert (first.posts, first.more) == (1000, True)
    x.add(20)
    assert collect(archive, "search", "rain", max_posts=105).posts == 105
    assert not collect(archive, "search", "rain").more
    assert (x.billed, set(ids(archive))) == (1150, x.ids())


def test_a_busy_query_does_not_starve_another_and_gets_what_it_leaves(archive, x):
    x.add(300, "rain")
    snow = x.add(20, "snow")
    assert collect(archive, "search", "rain", "snow", max_posts=100).posts == 100
    assert {post["id"] for post in snow} < set(ids(archive))


def test_a_killed_run_resumes_at_its_page(archive, x):
    x.add(250)
    x.script = [None, Streamed()]
    with started(archive, "search", "rain"):
        until(lambda: len(x.requests) == 2)
    collect(archive, "search", "rain")
    assert (x.billed, set(ids(archive))) == (250, x.ids())


def test_a_lapsed_page_token_gives_way_to_the_oldest_id(archive, x):
    x.add(150)
    collect(archive, "search", "rain", max_posts=100)
    x.script = [invalid("next_token", "The `next_token` query parameter value is not valid")]
    collect(archive, "search", "rain")
    assert (x.billed, set(ids(archive))) == (150, x.ids())


def test_a_period_whose_token_has_lapsed_goes_on_by_time(archive, x, waits):
    x.add(150, at=MARCH)
    period = {"all": True, "since": "2024-03-01", "until": "2024-03-02"}
    collect(archive, "search", "rain", max_posts=95, **period)
    x.script = [problem(400, "invalid-request", "Invalid Request")]
    collect(archive, "search", "rain", **period)
    assert (x.billed, set(ids(archive))) == (155, x.ids())  # five posts share the second at which it stopped


def test_two_runs_at_once_pay_once(archive, x):
    x.add(300)
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: collect(archive, "search", "rain"), range(2)))
    assert (sorted(each.posts for each in runs), x.billed) == ([0, 300], 300)


@pytest.mark.parametrize("errors", ["full", "detail", "bare"])
def test_a_since_id_out_of_reach_is_a_gap_and_collection_goes_on(archive, x, monkeypatch, errors):
    x.errors = errors
    then = datetime.now(UTC) - timedelta(days=10)
    x.add(10, at=then - timedelta(hours=1))
    with monkeypatch.context() as past:
        past.setattr(feed, "now_ms", lambda: int(then.timestamp() * 1000))
        past.setattr(x_server, "WEEK", 20 * 86_400)
        collect(archive, "search", "rain")
    x.add(15)
    assert collect(archive, "search", "rain").posts == 15
    assert collect(archive, "search", "rain").gaps == 0
    (gap,) = gaps(archive)
    assert abs(gap["since"] - then) < timedelta(minutes=1)
    assert abs(gap["until"] - then - timedelta(days=3)) < timedelta(minutes=5)


def test_a_backfill_goes_day_by_day_and_skips_complete_days(archive, x, waits):
    for day in range(4):
        x.add(130, at=MARCH + timedelta(days=day))
    backfill = {"all": True, "since": "2024-03-02", "until": "2024-03-04"}
    assert collect(archive, "search", "rain", max_posts=200, **backfill).more
    assert collect(archive, "search", "rain", **backfill).posts == 60
    x.requests.clear()
    collect(archive, "search", "rain", all=True, since=MARCH.date(), until=MARCH + timedelta(days=4))
    assert sorted({(query["start_time"][5:13], query["end_time"][5:13]) for query in x.asked("all")}) == [
        ("03-01T00", "03-02T00"), ("03-04T00", "03-05T00"), ("03-05T00", "03-05T12"),
    ]  # fmt: skip
    assert (x.billed, set(ids(archive))) == (520, x.ids())
    assert set(waits) == {1}  # the full archive allows a request a second


def test_recent_search_backfills_and_the_full_archive_do_not_pay_for_each_other(archive, x, waits):
    x.add(30, at=MARCH)
    x.add(40)
    collect(archive, "search", "rain", since=datetime.now(UTC) - timedelta(days=2))
    assert collect(archive, "search", "rain").posts == 0
    assert collect(archive, "search", "rain", all=True).posts == 30
    assert collect(archive, "search", "rain", all=True).posts == 0
    assert x.billed == 70


def test_catching_up_goes_around_a_backfill(archive, x, monkeypatch):
    now = datetime.now(UTC)
    x.add(10, at=now - timedelta(days=5))
    with monkeypatch.context() as past:
        past.setattr(feed, "now_ms", lambda: int((now - timedelta(days=4)).timestamp() * 1000))
        collect(archive, "search", "rain")
    for hours in (80, 60, 20):
        x.add(10, at=now - timedelta(hours=hours))
    assert collect(archive, "search", "rain", since=now - timedelta(days=3), until=now - timedelta(days=2)).posts == 10
    assert [collect(archive, "search", "rain").posts for _ in range(2)] == [20, 0]
    assert (x.billed, gaps(archive)) == (40, [])


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize("is_first_run", [False, True])
def test_an_unfinished_run_goes_around_a_later_backfill(archive, x, waits, monkeypatch, is_full, is_first_run):
    now = datetime.now(UTC).replace(microsecond=0)
    if not is_first_run:
        x.add(10, at=now - timedelta(days=6))
        with monkeypatch.context() as past:
            past.setattr(feed, "now_ms", lambda: int((now - timedelta(days=5)).timestamp() * 1000))
            collect(archive, "search", "rain", all=is_full)
    for hours in range(2, 102, 2):
        x.add(1, at=now - timedelta(hours=hours))
    with monkeypatch.context() as past:
        past.setattr(feed, "now_ms", lambda: int((now - timedelta(minutes=90)).timestamp() * 1000))
        assert collect(archive, "search", "rain", all=is_full, max_posts=10).more
    assert (
        collect(archive, "search", "rain", since=now - timedelta(hours=71), until=now - timedelta(hours=41)).posts == 15
    )
    x.add(3)
    finished = collect(archive, "search", "rain", all=is_full)
    assert finished.posts == 25 + 3 + 1  # the second at which the first run stopped is read again
    assert finished.gaps == (is_first_run and not is_full)  # what has passed out of the 7 days meanwhile
    assert collect(archive, "search", "rain", all=is_full).posts == 0
    assert set(ids(archive)) == x.ids()


def test_the_full_archive_finishes_a_recent_search_and_pays_once(archive, x, waits):
    x.add(10, at=datetime.now(UTC) - timedelta(days=20))
    x.add(30)
    assert collect(archive, "search", "rain", max_posts=10).more
    collect(archive, "search", "rain", all=True)
    assert set(ids(archive)) == x.ids()
    assert x.billed <= 40 + 10  # the second at which the first run stopped is read again


def test_days_that_lapse_before_a_first_run_is_finished_are_left_for_the_full_archive(archive, x, waits, monkeypatch):
    now = datetime.now(UTC)
    x.add(10, at=now - timedelta(days=8))
    x.add(20, at=now - timedelta(days=3))
    with monkeypatch.context() as past:
        past.setattr(feed, "now_ms", lambda: int((now - timedelta(days=2)).timestamp() * 1000))
        assert collect(archive, "search", "rain", max_posts=10).more
    assert collect(archive, "search", "rain").posts == 10
    assert collect(archive, "search", "rain", all=True).posts == 10
    assert set(ids(archive)) == x.ids()


def test_a_rate_limit_waits_visibly_with_and_without_a_reset_time(archive, x, waits, caplog):
    x.add(10)
    limited = problem(429, "rate-limit-exceeded", "Too Many Requests")
    x.script = [limited] * 7 + [Answer({"errors": [{"code": 88}]}, 429, {"x-rate-limit-reset": int(time.time()) + 600})]
    assert collect(archive, "search", "rain").posts == 10
    assert waits[:7] == [1, 2, 4, 8, 16, 32, 64]
    assert 500 < waits[7] < 602
    assert "rate limit is reached. Waiting 10 min" in caplog.text


def test_failures_that_pass_are_retried_and_store_nothing(archive, x, waits):
    x.add(10)
    x.script = [Answer(b"<html>", 503), Answer({"data": x.posts}, cut=True), Answer(b"<html>"), Answer([], 500)]
    assert collect(archive, "search", "rain").posts == 10
    assert stored(archive) == x.sent[-1:]


def test_a_failure_that_lasts_ends_the_run_with_its_account(archive, x, waits):
    x.add(150)
    x.script = [None] + [Answer({}, 503)] * 6
    with pytest.raises(CollectionError, match=r"6 tries \(HTTP 503\)") as failure:
        collect(archive, "search", "rain", max_posts=0)
    assert failure.value.collected.cost == 0.5
    assert len(ids(archive)) == 100


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (problem(429, "usage-capped", "UsageCapExceeded"), "UsageCapExceeded. Raise the cap"),
        (problem(402, "credits", "CreditsDepleted"), "CreditsDepleted. Add credits"),
        (problem(403, "client-forbidden", "Client Forbidden"), "Client Forbidden. Check"),
        (Answer(b"", 302, {"Location": "/elsewhere"}), "HTTP 302"),
    ],
)
def test_a_refusal_stops_at_once_with_the_reason(archive, x, answer, said):
    x.script = [answer]
    with pytest.raises(ArchiveError, match=said):
        collect(archive, "search", "rain")
    assert len(x.requests) == 1


def test_a_bad_query_or_period_is_named_and_costs_no_other_query(archive, x):
    x.add(10)
    assert "X refused '(rain': There were" in run(archive, "collect", "search", "(rain", "rain", status=1).stderr
    assert len(ids(archive)) == 10
    with pytest.raises(ArchiveError, match="add --all"):
        collect(archive, "search", "rain", since="2024-03-01")


def test_partial_errors_lose_no_post(archive, x):
    error = x_server.not_found("tweet", "referenced_tweets.id", "20")
    x.script = [Answer({"data": x.add(3), "errors": [error], "meta": {"result_count": 3}})]
    collect(archive, "search", "rain")
    assert set(ids(archive)) == x.ids()


def test_either_vocabulary_works_and_a_refused_field_is_dropped(archive, serving):
    x = serving(XServer("post"))
    x.add(10)
    x.script = [None, invalid("user.fields", "The `user.fields` query parameter value [url] is not one of [id,name]")]
    collect(archive, "search", "rain")
    assert {post["retweets"] for post in posts(archive).values()} == {2}
    last = x.requests[-1].query
    assert ("note_post" in last["post.fields"], last["user.fields"]) == (True, "id,name")


def test_a_token_reaches_no_file_log_or_message(archive, x, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    x.add(10)
    collect(archive, "search", "rain")
    assert TOKEN.encode() not in stored_bytes(archive)
    assert TOKEN not in caplog.text
    for wrong, status, said in (("echoed-back", 1, "HTTP 401"), ("echoed\nback", 2, "line break")):
        monkeypatch.setenv("X_BEARER_TOKEN", wrong)
        message = run(archive, "collect", "search", "rain", status=status).stderr
        assert said in message
        assert "echoed" not in message


def test_oauth_values_come_from_a_dotenv_file_and_sign_for_the_real_host(archive, x, monkeypatch, caplog):

    caplog.set_level(logging.DEBUG)
    monkeypatch.delenv("X_BEARER_TOKEN")
    text = 'X_API_KEY=dummy1\r\nexport X_API_SECRET="dummy2"\r\nX_ACCESS_TOKEN = dummy3\r\nX_ACCESS_TOKEN_SECRET=dummy4'
    Path(".env").write_text(text, encoding="utf-8-sig")
    x.add(10)
    assert collect(archive, "search", "rain").posts == 10
    assert "dummy" not in caplog.text
    sent = x.requests[0]
    url = f"{x.url}{sent.path}?{urlencode(sent.query)}"
    signed = SignatureOnlyEndpoint(None)._create_request(url, "GET", "", sent.headers)
    assert signature.verify_hmac_sha1(signed, "dummy2", "dummy4")


@pytest.mark.parametrize(
    ("arguments", "options", "said"),
    [
        ((), {}, "Say what to search for"),
        (("",), {}, "is empty"),
        (("rain",), {"until": "2024-03-01"}, "needs --since"),
        (("rain",), {"since": "2024-03-02", "until": "2024-03-01"}, "before --until"),
        (("rain",), {"since": "last week"}, "is not a date"),
        (("rain",), {"max_post": 5}, "Did you mean max_posts"),
        (("rain",), {"all": "perhaps"}, "all cannot be 'perhaps'"),
        (("rain",), {"max_posts": -1}, "no limit"),
        (("rain",), {"max_cost": 0}, "above 0"),
        (("rain",), {"as": "a,b"}, "cannot name a dataset"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_made(archive, x, arguments, options, said):
    for attempt in (check, collect):
        with pytest.raises(UsageError, match=said):
            attempt(archive, "search", *arguments, **options)
    assert not archive.folder.exists()


def test_missing_credentials_are_named(archive):
    with pytest.raises(ArchiveError, match="Set X_BEARER_TOKEN"):
        collect(archive, "search", "rain")


def test_a_timeline_looks_its_account_up_once_and_fetches_what_is_new(archive, x):
    x.add(120)
    x.add(5, author="8")
    assert collect(archive, "timeline", "https://x.com/Example").cost == 0.61
    x.add(3)
    with pytest.raises(CollectionError, match="X refused 'nobody': Not Found") as failure:
        collect(archive, "timeline", "nobody", "@example", "id:8")
    assert (failure.value.collected.posts, x.billed, len(x.asked("/example"))) == (8, 128, 1)
    assert set(ids(archive)) == x.ids()


def test_a_timeline_that_outran_what_x_keeps_is_a_gap(archive, x, monkeypatch):
    monkeypatch.setattr("archiver.collecting.x.timeline._DEEPEST", 20)
    x.add(30)
    assert collect(archive, "timeline", "example").gaps == 0
    x.add(20)
    collect(archive, "timeline", "example")
    assert "newest 3,200" in gaps(archive)[0]["detail"]


def test_a_timelines_period_starts_no_earlier_than_x_allows(archive, x, caplog):
    x.add(5, at=MARCH)
    x.add(5)
    assert collect(archive, "timeline", "id:7", since="2007-01-01", until="2025-01-01").posts == 5
    assert "no date before 2010-11-06" in caplog.text
    with pytest.raises(UsageError, match="no date before"):
        collect(archive, "timeline", "id:7", since="2007-01-01", until="2009-01-01")


def test_each_dataset_is_filled_and_then_carries_on_by_itself(archive, x):
    x.add(10)
    for name in ("floods", "fires", "floods"):
        run(archive, "collect", "search", "rain", "--as", name)
    assert x.billed == 20
    assert [source.dataset for source in archive.raw.sources()][:2] == ["floods", "fires"]
