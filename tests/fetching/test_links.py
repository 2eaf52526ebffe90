"""`fetch links`, against sites on loopback."""

import pytest

from archiver.fetching.links import is_post_on_x, title_in
from tests.support.invented import ids, post_id, posts, save
from tests.support.media import redirect, showing
from tests.support.servers import Answer


def page(title, **headers):
    return Answer(f"<title>{title}</title>".encode(), headers={"Content-Type": "text/html", **headers})


def test_queries_use_the_destination(archive, site, other_site, tmp_path, each_way):
    elsewhere = other_site.host.replace("127.0.0.1", "localhost")
    other_site.serve("/story", page("High &amp; dry"))
    story = f"http://{elsewhere}/story"
    short, shorter = site.serve("/a", redirect(story)), site.serve("/b", redirect("/a"))
    archive.import_files(save(tmp_path / "a", showing(1, links=[short, shorter]), showing(2, links=[shorter]), showing(3, links=[story])))  # fmt: skip
    assert ids(archive, where="url:story") == [post_id(3)]

    assert archive.fetch("links", allow_host=[site.host, elsewhere], delay=0).fetched == 3
    archive.import_files(save(tmp_path / "b", showing(4, links=[short])))
    assert [(row["url"], row["posts"]) for row in archive.query("urls")] == [(story, 4)]
    assert [(row["domain"], row["posts"]) for row in archive.query("domains")] == [("localhost", 4)]
    assert len(ids(archive, where="url:story")) == 4 and len(ids(archive, where=f'url:"{shorter}"')) == 2
    assert {(row["destination"], row["title"]) for row in archive.query("links")} == {(story, "High & dry")}
    assert posts(archive)[post_id(1)]["urls"] == [short, shorter]
    assert archive.verify().problems == []


def test_a_link_leads_as_far_as_what_was_shared(archive, site, other_site, tmp_path):
    missing, article = f"{other_site.url}/missing", other_site.serve("/article", redirect("/login?next=article"))
    retired, front = other_site.serve("/2009/news", redirect("/")), other_site.serve("/", page("Front"))
    wanted = {
        site.serve("/1", redirect(missing)): (missing, None, "HTTP 404"),
        site.serve("/2", redirect(article)): (article, None, "it asks for a login or for consent"),
        site.serve("/3", redirect(retired)): (retired, None, "it redirects to the site's front page"),
        site.serve("/4", redirect(front)): (front, "Front", None),
        site.serve("/5", redirect("/5")): (f"{site.url}/5", None, "it redirects more than 10 times"),
        site.serve("/6", Answer(b"", 503)): (None, None, None),
        site.serve("/7", redirect("/café".encode().decode("latin-1"))): (f"{site.url}/café", "Café", None),
        site.serve("/8", Answer(b"<title>No</title>", headers={"Content-Type": "image/png"})): (f"{site.url}/8", None, None),
    }  # fmt: skip
    busy = site.serve("/9", redirect(other_site.serve("/busy", Answer(b"", 503))))
    wanted[busy] = f"{other_site.url}/busy", None, "HTTP 503"
    site.serve("/caf%C3%A9", page("Café"))
    archive.import_files(save(tmp_path / "a", showing(1, links=wanted)))

    def found(**options):
        archive.fetch("links", allow_host=[site.host, other_site.host], delay=0, **options)
        return {row["url"]: (row["destination"], row["title"], row["failure"]) for row in archive.query("links")}

    assert found() == wanted
    other_site.serve("/missing", page("Back"))
    other_site.serve("/busy", redirect("/missing"))
    wanted[busy] = missing, "Back", None
    assert found() == wanted
    assert found(retry=True) == wanted | {f"{site.url}/1": (missing, "Back", None)}


@pytest.mark.parametrize(
    ("content", "content_type", "title"),
    [
        ("<TITLE lang=fr>\n  Marée\n haute </TITLE>".encode(), "text/html", "Marée haute"),
        ("<title>Marée – haute</title>".encode("cp1252"), "text/html", "Marée – haute"),
        ("<title>Marée – haute</title>".encode("cp1252"), "text/html; charset=ISO-8859-1", "Marée – haute"),
        ('<meta charset="shift_jis"><title>満潮</title>'.encode("shift_jis"), "", "満潮"),
        ("<title>満潮</title>".encode("utf-16"), "", "満潮"),
        ("<title>満潮</title>満".encode()[:-1], "text/html; charset=nonsense", "満潮"),
        (b"<title>a</title>", "text/html; charset=hex", "a"),
        (b"<!-- <title>a</title> --><script>'<title>b</title>'</script><title>c\x1b[0m</title>", "", "c [0m"),
        (b"<body><svg><title>Icon</title></svg>", "", ""),
        pytest.param(b"<title " * 100_000, "", "", id="never closed"),
    ],
)
def test_titles_are_read_as_a_browser_shows_them(content, content_type, title):
    assert title_in(content, content_type) == title


def test_only_links_to_posts_on_x_are_left_out():
    assert is_post_on_x("https://mobile.twitter.com/a/status/1") and is_post_on_x("https://x.com/i/web/status/1")
    assert not is_post_on_x("https://t.co/a") and not is_post_on_x("https://box.com/a/status/1")
