"""Of a capture of web traffic, only the responses that hold posts are stored."""

import base64
import gzip
import io
import json

import pytest
from warcio import StatusAndHeaders, WARCWriter

from archiver.load.ledger import IncompleteError
from tests.support.invented import ids, post_id, stored_bytes, tweet

HEADERS = [{"name": "cookie", "value": "auth_token=hunter2"}]
BODIES = [json.dumps([tweet(1)]), '{"csrf": "hunter2"}', f"<html>hunter2\n{json.dumps(tweet(9))}", json.dumps(tweet(2))]


def entries():
    contents = [{"text": body} for body in BODIES[:-1]]
    contents.append({"text": base64.b64encode(BODIES[-1].encode()).decode(), "encoding": "base64"})
    return [
        {"startedDateTime": "", "request": {"headers": HEADERS}, "response": {"headers": HEADERS, "content": content}}
        for content in contents
    ]


def har():
    return json.dumps({"log": {"version": "1.2", "entries": entries()}}, indent=1)


def warc():
    writer = WARCWriter(out := io.BytesIO())
    for body in BODIES:
        request = StatusAndHeaders("GET / HTTP/1.1", [("Authorization", "Bearer hunter2")], is_http_request=True)
        response = StatusAndHeaders("200 OK", [("Content-Encoding", "gzip"), ("Set-Cookie", "hunter2")], "HTTP/1.1")
        for kind, headers, payload in (("request", request, b""), ("response", response, gzip.compress(body.encode()))):
            options = {"payload": io.BytesIO(payload), "length": len(payload), "http_headers": headers}
            writer.write_record(writer.create_warc_record("https://api.example/", kind, **options))
    return out.getvalue()


CAPTURES = {
    "har": har().encode(),
    "har with a byte-order mark": har().encode("utf-8-sig"),
    "har in utf-16": har().encode("utf-16"),
    "har, compressed": gzip.compress(har().encode()),
    "har's entries as lines": "\n".join(map(json.dumps, entries())).encode(),
    "warc": warc(),
    "warc, uncompressed": gzip.decompress(warc()),
}


def test_no_login_is_stored_and_the_ledger_says_what_was(archive, tmp_path):
    for kind, content in CAPTURES.items():
        (tmp_path / kind).write_bytes(content)
    notes = archive.import_files(*(tmp_path / kind for kind in CAPTURES)).notes
    assert ["only the responses" in note for note in notes] == [True] * len(CAPTURES)
    assert {source["name"]: source["posts"] for source in archive.sources()} == {
        f"{kind}/responses.json": 2 for kind in CAPTURES
    }
    assert ids(archive) == [post_id(1), post_id(2)]
    assert b"hunter2" not in stored_bytes(archive)


@pytest.mark.parametrize("kind", ["har", "warc, uncompressed"])
def test_a_cut_capture_gives_what_it_has_and_still_no_login(archive, tmp_path, kind):
    (tmp_path / "capture").write_bytes(CAPTURES[kind][:-60])
    with pytest.raises(IncompleteError, match="ends early"):
        archive.import_files(tmp_path / "capture")
    assert post_id(1) in ids(archive)
    assert b"hunter2" not in stored_bytes(archive)
