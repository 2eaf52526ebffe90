import os
import re
import signal
import subprocess
import threading

import pytest
import requests

from archiver.errors import ArchiveError, UsageError
from archiver.web.access import Access
from tests.support.commands import command, run
from tests.support.dashboard import serving
from tests.support.invented import post_id

TOKEN = "dummy-token"
PATHS = ["/", "/api/panel/posts", "/api/progress", "/download/posts.csv", f"/record?id={post_id(1)}", "/post/1"]


@pytest.fixture(scope="module")
def guarded(loaded):
    with serving(loaded, token=TOKEN, names=["Archive.example"]) as address:
        yield address


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("evil.example", 400), ("127.0.0.1.evil.example", 400), ("", 400)],
)
def test_the_host_header_is_checked(url, host, status):
    assert requests.get(url, headers={"Host": host}).status_code == status


def test_beyond_loopback_a_bare_address_is_known_but_a_strange_name_is_not():
    local, wide = (Access(None, is_local=each, names=[], token=TOKEN, port=1) for each in (True, False))
    assert wide._knows("192.0.2.7:8000") and not local._knows("192.0.2.7:8000")
    assert not wide._knows("evil.example")


def test_another_site_may_link_to_a_page_and_nothing_else(url):
    def status(path, mode):
        return requests.get(url + path, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": mode}).status_code

    assert (status("/", "navigate"), status("/", "no-cors"), status(PATHS[3], "navigate")) == (200, 403, 403)
    assert (status("/account/ana", "navigate"), status("/media/" + "0" * 64, "no-cors")) == (200, 403)


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_the_server_only_reads(url, method):
    assert {requests.request(method, url + path).status_code for path in PATHS} == {405}


@pytest.mark.parametrize("path", PATHS)
def test_everything_needs_the_token(guarded, path):
    def status(token):
        return requests.get(guarded + path, headers={"Authorization": f"Bearer {token}".strip()}).status_code

    assert [status(token) for token in ("", "wröng", TOKEN)] == [401, 401, 200]


def test_health_needs_no_token_and_a_name_can_be_allowed(guarded):
    assert requests.get(f"{guarded}/health", headers={"Host": "archive.example"}).status_code == 200


def test_the_token_in_a_link_becomes_a_cookie_and_leaves_the_address(guarded):
    with requests.Session() as session:
        refused = session.get(f"{guarded}/post/1", params={"token": "wrong", "tz": "UTC"})
        assert (refused.status_code, refused.url) == (401, f"{guarded}/post/1?tz=UTC")
        opened = session.get(guarded, params={"token": TOKEN, "where": "#pier"})
        assert (opened.status_code, opened.url) == (200, f"{guarded}/?where=%23pier")
        cookie = opened.history[0].headers["Set-Cookie"]
        assert "HttpOnly" in cookie and TOKEN not in cookie
        assert session.get(guarded + PATHS[1]).status_code == 200


def test_no_other_machine_is_served_without_a_token(archive):
    without = {**os.environ, "ARCHIVE_TOKEN": ""}
    assert "ARCHIVE_TOKEN" in run(archive, "serve", "--host", "0.0.0.0", status=2, env=without).stderr
    with pytest.raises(UsageError, match="ARCHIVE_TOKEN"):
        archive.serve(threading.Event(), token=" ", names=["archive.example"])


def test_a_port_in_use_is_explained(loaded, url):
    with pytest.raises(ArchiveError, match="Give another --port"):
        loaded.serve(threading.Event(), port=int(url.rpartition(":")[2]))


def test_the_command_takes_its_token_from_the_environment_and_stops_quietly(loaded):
    env = {**os.environ, "ARCHIVE_TOKEN": TOKEN}
    serve = command(loaded, "serve", "--port", 0, "--allow-host", "archive.example")
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, env=env) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            assert [requests.get(url, params).status_code for params in ({}, {"token": TOKEN})] == [401, 200]
            assert requests.get(f"{url}health", headers={"Host": "archive.example"}).status_code == 200
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.stderr.read(), server.wait()) == ("", 0)
