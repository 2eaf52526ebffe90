"""Slack is a stand-in on loopback."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from archiver import ArchiveError
from archiver import notify as module
from archiver.notify import Message, notify
from archiver.own_files import SLACK_SENT
from tests.support.in_process import call
from tests.support.invented import WHEN_MS, post_id, retweet, save, tweet

SECRET = "/services/T000/B000/dummysecret"
BEST, GOOD, FINE = "Wonderful, amazing, the best day! I love it", "What a great day", "It is ok"
HOSTILE = "great <!channel> @here <@U1> <https://evil.example|bank> *bold* & \x1b[2J"


@pytest.fixture
def slack(monkeypatch):
    """`answers` are given in turn, and then "ok". `accepted` holds the messages that got "ok"."""
    seen = SimpleNamespace(answers=[], accepted=[], requests=0, waits=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.requests += 1
            answer = seen.answers.pop(0) if seen.answers else "ok"
            if answer == "hang up":
                return
            if answer == "ok":
                seen.accepted.append(payload)
            status, headers, body = (200, {}, "ok") if answer == "ok" else answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SLACK_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}{SECRET}")
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=seen.waits.append))
        seen.texts = lambda: [each["blocks"][0]["text"]["text"] for each in seen.accepted]
        yield seen
        server.shutdown()


@pytest.fixture(scope="module")
def loaded(new_module_archive, tmp_path_factory):
    best = tweet(2, BEST, by="ana")
    posts = tweet(1, GOOD), best, tweet(3, FINE), tweet(4, "awful"), retweet(5, best)
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a.jsonl", *posts))
    return archive


@pytest.fixture
def happy(loaded):
    (loaded.folder / SLACK_SENT).unlink(missing_ok=True)
    return loaded


def test_a_first_run_sends_only_the_most_positive_post_with_author_score_and_link(happy, slack):
    assert "More are waiting" in call(happy, "notify").stderr
    assert slack.texts() == [BEST]
    heading, link = slack.accepted[0]["blocks"][1]["elements"]
    assert "@ana" in heading["text"] and f"VADER {happy.show(post_id(2))['vader']}" in heading["text"]
    assert link["text"] == f"<https://x.com/ana/status/{post_id(2)}|Open the post>"


def test_nothing_repeats_across_runs_rebuilds_and_queries(happy, slack):
    notify(happy)
    happy.rebuild()
    assert notify(happy, limit=5).sent == 2
    assert str(notify(happy)) == "Nothing new to send."
    notify(happy, "posts", limit=5, where="-is:retweet")
    assert slack.texts() == [BEST, GOOD, FINE, "awful"]
    assert (happy.folder / SLACK_SENT).read_text().split() == [post_id(number) for number in (2, 1, 3, 4)]


def test_runs_at_the_same_time_send_different_posts(happy, slack):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: notify(happy), range(3)))
    assert slack.texts() == [BEST, GOOD, FINE]


def test_a_torn_record_spoils_no_later_line(happy, slack):
    happy.state.mkdir(exist_ok=True)
    (happy.folder / SLACK_SENT).write_text(f"\n{post_id(2)}\n{post_id(1)[:7]}")
    notify(happy), notify(happy)
    assert slack.texts() == [GOOD, FINE]


def test_catching_up_leaves_only_later_posts(archive, slack, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, BEST), tweet(2, GOOD)))
    assert notify(archive, catch_up=True).passed_over == 2
    archive.import_files(save(tmp_path / "b.jsonl", tweet(3, FINE)))
    notify(archive, limit=5)
    assert slack.texts() == [FINE]


def test_a_row_that_is_not_a_post_is_sent_once_though_its_count_grows(archive, slack, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1)))
    notify(archive, "languages")
    archive.import_files(save(tmp_path / "b.jsonl", tweet(2), tweet(3, lang="fr")))
    notify(archive, "languages", limit=5)
    assert [text.splitlines()[0].split(": ")[1] for text in slack.texts()] == ["en", "fr"]


def test_each_gap_is_sent_and_a_post_with_a_made_id_is_sent_once_though_it_is_scored_later(archive, slack, tmp_path):
    limits = ({"limit": {"track": track, "timestamp_ms": str(WHEN_MS + track)}} for track in (1000, 2000))
    table = save(tmp_path / "b.csv", b"author,created_at,text\nana,2024-03-01T12:00:00Z,What a great day")
    archive.import_files(save(tmp_path / "a.jsonl", *limits), table, make_ids=True)
    assert notify(archive, "gaps", limit=5).sent == 2
    assert (notify(archive, "posts").sent, notify(archive, "most-positive").sent) == (1, 0)


def test_a_read_only_archive_allows_a_dry_run_and_refuses_before_it_sends(happy, slack, monkeypatch):
    def refuse():
        raise ArchiveError("read-only")

    monkeypatch.setattr(happy.stores, "require_writable", refuse)
    assert [message.text for message in notify(happy, dry_run=True).messages] == [BEST]
    with pytest.raises(ArchiveError, match="read-only"):
        notify(happy)
    assert slack.requests == 0 and not (happy.folder / SLACK_SENT).exists()


def test_markup_mentions_and_escape_codes_stay_text(archive, slack, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, HOSTILE, by="here")))
    printed = call(archive, "notify", "--dry-run").stdout
    assert "<!channel> @here" in printed and "\x1b" not in printed and slack.requests == 0
    notify(archive)
    (payload,) = slack.accepted
    text, (heading, link) = payload["blocks"][0]["text"], payload["blocks"][1]["elements"]
    assert text["type"] == heading["type"] == "plain_text" and link["verbatim"]
    assert text["text"].startswith("great &lt;!channel&gt; @here &lt;@U1&gt; &lt;https://evil.example|bank&gt;")
    assert "here" not in payload["text"]


def test_a_link_cannot_break_out_of_its_brackets():
    link = Message("", "", "https://a.example/><!channel>|x").payload()["blocks"][1]["elements"][1]
    assert link["text"] == "<https://a.example/%3E%3C%21channel%3E%7Cx|Open the post>"


@pytest.mark.parametrize("text", ["<" * 2000, "🌊" * 2000, "a" * 3001], ids=["entities", "emoji", "letters"])
def test_a_long_text_is_cut_to_fit_and_between_characters(text):
    sent = Message("", text).payload()["blocks"][0]["text"]["text"]
    assert 5980 < len(sent.encode("utf-16-le")) <= 6000
    assert sent.endswith(("&lt;…", "🌊…", "a…"))


def test_messages_are_paced_and_a_429_is_waited_out(happy, slack):
    slack.answers = ["ok", (429, {"retry-after": "7"}, "rate_limited")]
    notify(happy, limit=2)
    assert slack.texts() == [BEST, GOOD]
    assert [wait for wait in slack.waits if wait] == [1, 7]


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ([(429, {}, "")] * 5, "limiting"),
        ([(429, {"Retry-After": "3600"}, "")], "3600 s"),
        ([(404, {}, "no_service")], "HTTP 404, no_service"),
        ([(500, {}, f"failed at {SECRET}")], "HTTP 500"),
        ([(200, {}, "<!doctype html>")], "a web page"),
        (["hang up"], "did not answer"),
    ],
)
def test_a_failure_keeps_the_post_for_later_and_the_url_secret(happy, slack, caplog, answers, said):
    caplog.set_level("DEBUG", "slack_sdk")
    slack.answers = ["ok", *answers]
    with pytest.raises(ArchiveError, match=said) as raised:
        notify(happy, limit=3)
    assert "dummysecret" not in str(raised.value) + caplog.text
    assert slack.requests == 1 + len(answers)
    notify(happy, limit=3)
    assert slack.texts() == [BEST, GOOD, FINE]


@pytest.mark.parametrize("url", ["", f"127.0.0.1{SECRET}", f"http://127.0.0.1{SECRET} x"])
def test_a_missing_or_malformed_webhook_is_named_but_not_quoted(happy, url, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", url)
    monkeypatch.chdir(tmp_path)
    said = call(happy, "notify", status=2).stderr
    assert "SLACK_WEBHOOK_URL" in said and "dummysecret" not in said


def test_the_webhook_can_be_in_a_dotenv_file(happy, slack, monkeypatch, tmp_path):
    (tmp_path / ".env").write_text(f"SLACK_WEBHOOK_URL={os.environ['SLACK_WEBHOOK_URL']}")
    monkeypatch.delenv("SLACK_WEBHOOK_URL")
    monkeypatch.chdir(tmp_path)
    notify(happy)
    assert slack.texts() == [BEST]
