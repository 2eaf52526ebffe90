import pytest
import requests

from tests.support.dashboard import get, serving
from tests.support.invented import post_id

LABEL = {"id": post_id(3), "label": "stance", "value": "for"}


@pytest.fixture(scope="module")
def coding(loaded):
    with serving(loaded, coder="Ann") as address:
        yield address


def send(url, label=LABEL, **headers):
    return requests.post(f"{url}/api/label", json=label, headers=headers)


def test_a_label_is_kept_under_the_coder_s_name_shows_at_once_and_can_be_taken_back(coding, loaded):
    def shown():
        return get(coding, "/api/panel/thread", id=post_id(3)).json()["post"]["labels"]

    loaded.add_label("stance=against", coder="bo", posts=[post_id(4)])
    assert not shown()
    assert send(coding, Origin=coding).status_code == 200
    assert loaded.codings(post_id(3)) == [{**LABEL, "coder": "ann"}]
    assert shown() == ["stance=for"]
    assert get(coding, "/api/labels", label="Stance").json() == {post_id(3): "for"}
    assert "stance" not in get(coding, "/api/panel/sample").text
    assert send(coding, {**LABEL, "value": None}).status_code == 200
    assert loaded.codings(post_id(3)) == []


def test_without_a_coder_nothing_can_be_written(url, loaded):
    assert send(url).status_code == 404
    assert loaded.codings(post_id(3)) == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_another_site_cannot_label(coding, loaded, headers, status):
    assert send(coding, **headers).status_code == status
    assert loaded.codings(post_id(3)) == []


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"id": post_id(5)}, 404),
        ({"id": post_id(999)}, 404),
        ({"label": "a=b"}, 400),
        ({"value": " "}, 400),
        ({"value": 1}, 400),
        ({"coder": "bo"}, 400),
        ({"value": "x" * 20_000}, 413),
    ],
)
def test_a_bad_label_is_refused(coding, loaded, change, status):
    assert send(coding, LABEL | change).status_code == status
    assert loaded.codings(post_id(3), post_id(5)) == []
