"""Where requests may go, what they carry, and how fast they come. No test connects beyond its own sites."""

import socket
import ssl
import time
from contextlib import closing
from functools import partial
from itertools import pairwise

import pytest
import trustme
from requests_hardened.ip_filter import InvalidIPAddress, filter_host

from archiver.errors import UsageError
from archiver.fetching import links, media
from archiver.fetching.client import Client, Failure, Refused, Transient, allowed_hosts
from archiver.fetching.schedule import AddressTask, Schedule
from tests.support.media import Site, picture, redirect, video
from tests.support.servers import Answer, _Handler


def outcomes(addresses, *allowed, steps=links.steps, delay=0):
    with closing(Client(allowed_hosts(allowed))) as client:
        tasks = (AddressTask(address, steps(address, "1")) for address in addresses)
        return dict(each for finished in Schedule(client, delay, print).run(tasks) for each in finished)


def test_a_host_that_is_not_public_is_not_asked_however_it_is_written(site, other_site):
    port = site.host.partition(":")[2]
    spellings = ("127.0.0.1", "localhost", "2130706433", "0x7f.1", f"{other_site.host}@127.0.0.1")
    addresses = [f"http://{host}:{port}/a" for host in spellings]
    addresses += [other_site.serve(f"/{number}", redirect(to)) for number, to in enumerate(addresses)]
    addresses += [
        f"ftp://{site.host}/a",
        other_site.serve("/ftp", redirect(f"ftp://{site.host}/a")),
        "http://",
        "http://[",
    ]
    found = outcomes(addresses, other_site.host)
    assert [type(found[address]) for address in addresses] == [Refused] * len(addresses)
    assert not site.requests and len(other_site.requests) == 6


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"]
)  # fmt: skip
def test_the_check_refuses_other_ranges(address, monkeypatch):
    """It is called alone, on numbers that are not looked up, and so makes no connection."""
    monkeypatch.setattr(socket, "getaddrinfo", partial(socket.getaddrinfo, flags=socket.AI_NUMERICHOST))
    monkeypatch.setattr("requests_hardened.ip_filter.allowed_gai_family", lambda: socket.AF_UNSPEC)
    with pytest.raises(InvalidIPAddress):
        filter_host(address, 80, allow_loopback=False)


def test_allowed_hosts_are_read_as_people_type_them():
    typed = [" Media.Example ", "https://a.example:8443/x", "::1", "[::1]:81", "bücher.example"]
    assert allowed_hosts(typed) == {("media.example", None), ("a.example", 8443), ("::1", None), ("::1", 81), ("xn--bcher-kva.example", None)}  # fmt: skip
    for mistake in ("", "*", "a.example,b.example", "a.example b.example", "a.example:port"):
        with pytest.raises(UsageError, match="one host"):
            allowed_hosts([mistake])


def test_no_credential_cookie_or_proxy_is_used(site, other_site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login dummy password dummy")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", other_site.url)
    monkeypatch.setenv("no_proxy", "")
    site.serve("/a", redirect(f"http://dummy:dummy@{site.host}/b", **{"Set-Cookie": "visitor=1"}))
    outcomes([f"http://dummy:dummy@{site.host}/a"], site.host)
    assert site.paths == ["/a", "/b"] and not other_site.requests
    assert {name for request in site.requests for name in request.headers} == {"Host", "User-Agent", "Accept", "Accept-Encoding"}  # fmt: skip


def test_certificates_are_checked(tmp_path, monkeypatch):
    authority, context, site = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Site()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    site._server.socket = context.wrap_socket(site._server.socket, server_side=True)
    site.serve("/a", b"<title>Safe</title>")
    address, misnamed = f"https://{site.host}/a", f"https://{site.host}/a".replace("127.0.0.1", "localhost")
    with site:
        assert "certificate" in str(outcomes([address], site.host)[address]) and not site.requests
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
        found = outcomes([address, misnamed], "127.0.0.1", "localhost")
    assert found[address][0].title == "Safe" and "certificate" in str(found[misnamed])


def test_a_host_is_asked_at_its_pace_and_its_pause_holds_up_no_other(site, other_site):
    site.script = [Answer(b"", 429, {"Retry-After": 1})]
    start = time.monotonic()
    found = outcomes(
        [each.serve(f"/{n}", b"") for n in range(4) for each in (site, other_site)], "127.0.0.1", delay=0.2
    )
    assert not any(isinstance(outcome, Failure) for outcome in found.values())
    assert site.times[-1] - start >= 1.6 and other_site.times[-1] - start >= 0.6
    assert other_site.times[0] < site.times[0] and other_site.times[-1] < site.times[-1]
    assert sum(later - earlier for earlier, later in pairwise(other_site.times)) > 0.3


@pytest.mark.parametrize(("headers", "most_requests"), [({"Retry-After": 86400}, 2), ({}, 7)])
def test_a_host_that_goes_on_refusing_is_left_for_the_next_run(site, headers, most_requests):
    found = outcomes([site.serve(f"/{number}", Answer(b"", 429, headers)) for number in range(30)], site.host)
    assert len(found) == 30 and all("429" in str(outcome) for outcome in found.values())
    assert len(site.requests) <= most_requests


def test_a_download_of_unstated_length_is_kept_only_if_it_ends_as_its_kind_does(site, tmp_path, monkeypatch):
    send_header = _Handler.send_header
    monkeypatch.setattr(_Handler, "send_header", lambda self, name, value: name == "Content-Length" or send_header(self, name, value))  # fmt: skip
    files = [picture("a"), video("a")]
    # The site sends the first half of these, and hangs up.
    whole = [site.serve(f"/whole{n}", Answer(file * 2, cut=True)) for n, file in enumerate(files)]
    cut = [site.serve(f"/cut{n}", Answer(file, cut=True)) for n, file in enumerate(files)]
    found = outcomes(whole + cut, site.host, steps=media.Downloads(tmp_path, 10**6).steps)
    assert [found[address][1].path.read_bytes() for address in whole] == files
    assert [type(found[address]) for address in cut] == [Transient, Transient] and len(list(tmp_path.iterdir())) == 2


def test_an_accounts_server_is_looked_up_once(site, tmp_path, monkeypatch):
    for name in ("BLUESKY_PICTURES", "DID_DIRECTORY"):
        monkeypatch.setattr(media, name, site.url)
    site.serve("/did:plc:a", Answer({"service": [{"id": "#atproto_pds", "serviceEndpoint": site.url}]}))
    site.serve("/xrpc/com.atproto.sync.getBlob", picture("a"))
    addresses = [f"{site.url}/img/feed_fullsize/plain/did:plc:a/bafk{number}@jpeg" for number in range(10)]
    outcomes(addresses, site.host, steps=media.Downloads(tmp_path, 10**6).steps)
    assert len(site.asked("getBlob")) == 10 and len(site.asked("did:plc:a")) <= 2  # two may be asked at once
