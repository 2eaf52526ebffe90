import json
import signal

import pytest

from archiver.collecting import collect
from archiver.collecting.x import stream
from archiver.errors import ArchiveError
from tests.support.collectors import gaps, started, stored
from tests.support.invented import ids
from tests.support.servers import Answer, Streamed, until
from tests.support.x_server import invalid, problem, stream_line


def lines(x, count):
    return list(map(stream_line, x.add(count)))


def test_lines_are_kept_exactly_however_they_are_cut_up_or_repeated(archive, x):
    sent = lines(x, 3)
    sent.insert(1, sent[0])
    text = b"\r\n".join(sent) + lines(x, 1)[0]
    x.connections = [Streamed(text[start : start + 7] for start in range(0, len(text), 7))]
    report = collect(archive, "stream", "rain", max_posts=4)
    assert (report.posts, report.new_posts, report.cost) == (4, 3, 0.02)
    assert stored(archive) == [line.removesuffix(b"\r\n") for line in sent]


def test_a_line_that_is_no_json_object_is_kept_and_costs_no_neighbour(archive, x):
    first, last = lines(x, 2)
    x.connections = [Streamed([first + b"<html>\r\n[1]\r\n" + last])]
    assert collect(archive, "stream", "rain", max_posts=2).new_posts == 2
    assert stored(archive)[1:3] == [b"<html>", b"[1]"]


def test_only_its_own_rules_are_touched(archive, x, caplog):
    x.rules = [{"id": "1", "value": "theirs", "tag": "other tool"}, {"id": "2", "value": "shared"}]
    for rules in (("rain", "shared"), ("snow",)):
        x.connections = [Streamed(lines(x, 1))]
        collect(archive, "stream", *rules, max_posts=1)
    with pytest.raises(ArchiveError, match=r"refused the rule '\(hail'.*Unmatched"):
        collect(archive, "stream", "(hail")
    assert [rule["value"] for rule in x.rules] == ["theirs", "shared", "snow"]
    assert "did not set (2)" in caplog.text


def test_a_cut_line_and_a_stall_are_gaps_and_lose_no_whole_post(archive, x, monkeypatch):
    monkeypatch.setattr(stream, "STALL_SECONDS", 0.5)
    first, second, third = lines(x, 3)
    x.connections = [Streamed([first, second[:30]], "drop"), Streamed([second]), Streamed([third])]
    report = collect(archive, "stream", "rain", max_posts=3)
    assert (set(ids(archive)), report.set_aside) == (x.ids(), 1)
    assert [gap["detail"] for gap in gaps(archive)] == ["stream: the connection broke", "stream: it went silent"]


def test_it_backs_off_as_x_documents(archive, x, waits):
    busy = problem(429, "streaming-connection", "ConnectionException")
    busy.headers = {"x-rate-limit-remaining": 49, "x-rate-limit-reset": 4_000_000_000}
    x.connections = [Streamed(then="close")] * 3 + [Answer({}, 503)] * 8 + [busy] * 2 + [Streamed(lines(x, 1))]
    collect(archive, "stream", "rain", max_posts=1)
    assert waits == [0.25, 0.5, 5, 10, 20, 40, 80, 160, 320, 320, 60, 120]


@pytest.mark.parametrize(
    "answer",
    [
        problem(402, "credits", "CreditsDepleted"),
        Streamed([json.dumps({"errors": [problem(402, "credits", "CreditsDepleted").body]}).encode() + b"\r\n"]),
    ],
)
def test_it_stops_when_the_credits_run_out(archive, x, answer):
    x.connections = [answer]
    with pytest.raises(ArchiveError, match="CreditsDepleted"):
        collect(archive, "stream", "rain")
    assert len(x.asked("/stream")) == 1


def test_it_changes_vocabulary_if_the_stream_does(archive, x):
    x.connections = [invalid("tweet.fields", "[tweet.fields] is not one of [post.fields]"), Streamed(lines(x, 1))]
    collect(archive, "stream", "rain", max_posts=1)
    assert "post.fields" in x.asked("/stream")[-1]


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_the_time_between_two_runs_is_a_gap_however_the_first_ended(archive, x, sign, status):
    x.connections = [Streamed(lines(x, 5)), Streamed(lines(x, 1))]
    with started(archive, "stream", "rain") as process:
        until(lambda: len(stored(archive)) == 5)
        process.send_signal(sign)
        assert process.wait() == status
    collect(archive, "stream", "rain", max_posts=1)
    assert set(ids(archive)) == x.ids()
    assert [gap["detail"] for gap in gaps(archive)] == ["stream: the collector was not running"]
    assert not archive.verify().problems


def test_a_run_that_never_connects_fails(archive, x):
    x.connections = [Answer({}, 503)]
    with pytest.raises(ArchiveError, match=r"could not be reached \(HTTP 503\)"):
        collect(archive, "stream", "rain", duration=2)
