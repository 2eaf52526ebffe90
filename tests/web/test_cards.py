"""What a post's card shows of its links."""

import pytest

from archiver.reporting.cards import cards_by_id
from tests.support.invented import page, post_id, quote, retweet, save, tweet, v2

STORY, SHORT, PICTURE = "https://gazette.example/pier", "https://t.co/story", "https://t.co/picture"
PICTURE_PAGE = "https://twitter.com/ana/status/1/photo/1"
LINK = {"url": SHORT, "expanded_url": STORY}
MEDIA = {"url": PICTURE, "expanded_url": PICTURE_PAGE, "media_url_https": "https://pictures.example/a.png"}


def with_both(number, text=f"Read {SHORT} {PICTURE}", media=MEDIA):
    return tweet(number, text, entities={"urls": [LINK], "media": [media]})


def scraped(number, **links):
    """As snscrape writes it, which never says which link is for the pictures."""
    return {
        "_type": "snscrape.modules.twitter.Tweet",
        "url": f"https://twitter.com/ana/status/{post_id(number)}",
        "id": int(post_id(number)),
        "date": "2023-09-08T04:16:00+00:00",
        "content": f"Read {SHORT} {PICTURE}",
        "user": {"username": "ana", "id": 7},
        "media": [{"_type": "snscrape.modules.twitter.Photo", "fullUrl": MEDIA["media_url_https"]}],
        **links,
    }


@pytest.fixture(scope="module")
def linked(new_module_archive, tmp_path_factory):
    on_a_page = v2(
        8,
        f"Read {SHORT} {PICTURE}",
        entities={"urls": [LINK, {"url": PICTURE, "expanded_url": PICTURE_PAGE, "media_key": "3_1"}]},
        attachments={"media_keys": ["3_1"]},
    )
    records = [
        with_both(1),
        with_both(2, f"See {PICTURE} and read {SHORT}"),
        retweet(4, with_both(3)),
        quote(6, with_both(5)),
        with_both(7, media={"media_url_https": MEDIA["media_url_https"]}),
        page(on_a_page, media=[{"media_key": "3_1", "type": "photo", "url": MEDIA["media_url_https"]}]),
        scraped(9, links=[{"url": STORY, "tcourl": SHORT}]),
        scraped(10, outlinks=[STORY], tcooutlinks=[SHORT]),
        retweet(14, quote(13, with_both(12))),
        scraped(11, outlinks=[STORY]),
    ]
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "linked.jsonl", *records))
    return archive


def card(archive, number):
    return cards_by_id(archive, [post_id(number)], include_deleted=False)[0]


@pytest.mark.parametrize("number", [1, 3, 4, 5, 7, 8, 9, 10, 12])
def test_a_post_with_a_picture_and_a_link_shows_the_link_s_target(linked, number):
    assert card(linked, number)["text"] == f"Read {STORY}"


def test_so_does_a_post_inside_another(linked):
    assert card(linked, 4)["retweeted"]["text"] == card(linked, 6)["quoted"]["text"] == f"Read {STORY}"


def test_the_last_link_is_not_taken_to_be_the_picture_s(linked):
    assert card(linked, 2)["text"] == f"See {PICTURE_PAGE} and read {STORY}"


def test_links_that_no_source_pairs_are_left_as_they_are(linked):
    unpaired = card(linked, 11)
    assert (unpaired["text"], unpaired["urls"]) == (f"Read {SHORT} {PICTURE}", [STORY])
