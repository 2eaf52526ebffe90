"""The data behind the views beside the overview."""

import hashlib
import json
from urllib.parse import quote as quoted

import pytest
import requests

from archiver.query import engines
from archiver.web.parts import DOWNLOADS
from archiver.web.parts.post import retweets_query
from archiver.web.view import View
from tests.support.conversation import PNG, RING, SVG
from tests.support.dashboard import get, serving, state_of
from tests.support.invented import WHEN, post_id, save, user

MAYOR = user("mayor")["id_str"]


def panel(url, name, **params):
    return get(url, f"/api/panel/{name}", **params).json()


def outline(cards):
    return [(int(card["id"]) - int(post_id(0)), card.get("absent")) for card in cards]


def card(url, number):
    return panel(url, "thread", id=post_id(number))["post"]


def test_pages_of_posts_follow_without_gap_or_repeat(town_url, town):
    pages = [panel(town_url, "results", where="ferry -is:retweet", page=page) for page in (1, 2, 3)]
    assert [(page["first"], page["has_more"]) for page in pages] == [(1, True), (26, True), (51, False)]
    expected = [post["id"] for post in town.search("ferry -is:retweet", sort="newest")]
    assert [post["id"] for page in pages for post in page["posts"]] == expected


def test_a_post_that_is_held_only_inside_a_retweet_is_listed_and_marked(town_url):
    (post,) = panel(town_url, "results", where="from:minister")["posts"]
    assert (post["text"], post["collected"]) == ("taxes will not rise", False)
    assert panel(town_url, "facets", where="from:minister")["kinds"]["originals"] == 1


def test_a_dataset_limits_a_whole_search(town_url):
    counts = [
        panel(town_url, "matches", where="taxes OR ferry", dataset=name)["posts"] for name in ("town", "the ferries")
    ]
    assert counts == [1, 332]


def test_a_thread_keeps_the_place_of_deleted_and_missing_posts(town_url):
    top = panel(town_url, "thread", id=post_id(1))
    assert outline(top["below"]) == [(2, None), (3, "deleted"), (4, None), (5, None), (6, "missing"), (7, None)]
    assert [reply["depth"] for reply in top["below"]] == [0, 1, 1, 0, 0, 1]
    assert outline(panel(town_url, "thread", id=post_id(4))["above"]) == [(1, None), (2, None), (3, "deleted")]
    assert outline(panel(town_url, "thread", id=post_id(7))["above"]) == [(1, None), (6, "missing")]


@pytest.mark.parametrize(("number", "reason", "reply"), [(3, "deleted", 4), (6, "missing", 7)])
def test_the_replies_to_an_absent_post_can_be_read(town_url, number, reason, reply):
    thread = panel(town_url, "thread", id=post_id(number))
    assert (thread["post"], outline(thread["below"])) == ({"id": post_id(number), "absent": reason}, [(reply, None)])


def test_a_deleted_post_is_served_only_if_the_owner_says_so(town, town_url):
    def served(url):
        paths = [f"/api/panel/{name}" for name in ("thread", "versions", "raw")] + ["/record", "/download/thread.csv"]
        return ["regret" in requests.get(url + path, {"id": post_id(3)}).text for path in paths]

    assert not any(served(town_url))
    assert "regret" not in get(town_url, "/download/thread.csv", id=post_id(1)).text
    with serving(town, include_deleted=True) as url:
        assert all(served(url)) and card(url, 3)["deleted"]


def test_a_post_s_page_has_its_quotes_retweets_versions_and_sources(town_url, town):
    assert outline(panel(town_url, "quotes", id=post_id(1))["posts"]) == [(8, None)]
    assert outline(panel(town_url, "retweets", id=post_id(1))["posts"]) == [(9, None)]
    assert outline(panel(town_url, "versions", id=post_id(15))) == [(15, None), (16, None)]
    assert card(town_url, 15)["later_version"] == post_id(16)
    assert card(town_url, 8)["quoted"]["text"] == card(town_url, 9)["retweeted"]["text"] == "The pier is closed"
    copies = panel(town_url, "copies", id=post_id(1))["copies"]
    assert [(copy["source"], copy["line"]) for copy in copies] == [("town.jsonl", line) for line in (1, 8, 9)]
    assert panel(town_url, "counts", id=post_id(9))["history"] == []


def test_a_long_history_is_thinned_and_keeps_its_last_counts(url, monkeypatch):
    monkeypatch.setattr("archiver.web.parts.post._MOST_COUNTS", 1)
    counts = panel(url, "counts", id=post_id(1))
    assert ([row["likes"] for row in counts["history"]], counts["observations"]) == ([9], 2)


def test_a_much_retweeted_post_s_retweets_come_from_the_mirror_in_the_same_order(town, monkeypatch):
    view = View(id=post_id(100))
    by_index = retweets_query(town, view)
    monkeypatch.setattr(engines, "FEW", len(RING))
    by_scan = retweets_query(town, view)
    assert (by_index.choice.engine, by_scan.choice.engine) == (engines.MONGO, engines.DUCKDB)
    assert [row["author"] for row in by_index] == [row["author"] for row in by_scan] == RING


@pytest.mark.parametrize("written", [post_id(1), f"https://x.com/mayor/status/{post_id(1)}?s=20"])
def test_a_post_s_link_or_id_leads_to_its_page(town_url, written):
    assert get(town_url, "/", where=written).url == f"{town_url}/post/{post_id(1)}?tz=UTC"
    state = state_of(get(town_url, f"/post/{quoted(written, safe='')}").text)
    assert (state["root"], panel(town_url, "thread", **state["view"])["post"]["id"]) == ("../", post_id(1))


def test_a_held_picture_is_served_and_a_hostile_file_only_as_a_download(town_url):
    post = card(town_url, 11)
    assert (post["text"], card(town_url, 2)["text"]) == ("new boards", "since when? https://gazette.example/pier")
    assert [(file["kind"], file["alt"]) for file in post["files"]] == [("picture", "Planks in the rain")]
    picture, trap = (get(town_url, f"/media/{hashlib.sha256(content).hexdigest()}") for content in (PNG, SVG))
    assert (picture.content, picture.headers["Content-Type"]) == (PNG, "image/png")
    assert trap.headers["Content-Type"] == "application/octet-stream"
    assert trap.headers["Content-Disposition"].startswith("attachment")
    assert trap.headers["Content-Security-Policy"].startswith("sandbox")
    for name in ("0" * 64, "..%2Farchive.json"):
        get(town_url, f"/media/{name}", 404)


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("https://x.com/mayor?s=20", "mayor"),
        ("Twitter.com/mayor/with_replies", "mayor"),
        ("https://twitter.com/#!/mayor", "mayor"),
        (f"https://x.com/i/user/{MAYOR}", MAYOR),
        (f"https://twitter.com/intent/user?user_id={MAYOR}", MAYOR),
    ],
)
def test_the_link_of_a_profile_leads_to_its_account(town_url, link, name):
    assert get(town_url, "/", where=link).url == f"{town_url}/account/{name}?tz=UTC"


def test_any_other_link_is_searched_for_and_a_slash_may_end_an_address(town_url):
    for link in ("https://x.com/nobody", "https://gazette.example/pier", f"https://x.com/mayor/status/{post_id(999)}"):
        assert state_of(get(town_url, "/", where=link).text)["page"] == "overview"
    state = state_of(get(town_url, "/account/mayor/").text)
    assert (state["root"], state["view"]["account"]) == ("../../", "mayor")


@pytest.mark.parametrize("name", ["mayor", "@EX_mayor", "https://x.com/mayor"])
def test_an_account_is_found_under_any_of_its_handles(town_url, name):
    (account,) = panel(town_url, "profile", account=name)
    assert (account["author"], account["posts"], account["retweeted"]) == ("ex_mayor", 2, 1)
    assert [row["author"] for row in panel(town_url, "profile-history", account=name)["changes"]] == [
        "mayor",
        "ex_mayor",
    ]
    assert [tie["label"] for tie in panel(town_url, "retweeters", account=name)] == ["fan"]


def test_an_account_s_retweets_are_counted_and_an_unknown_account_is_said_to_be(town_url):
    assert [(tie["label"], tie["weight"]) for tie in panel(town_url, "retweeted", account="ring_a")] == [("port", 12)]
    assert "no post by nobody" in get(town_url, "/api/panel/profile", 404, account="nobody").json()["error"]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"a": "from:port", "b": "pier OR taxes"}, [("from:port", 60), ("pier OR taxes", 3)]),
        ({"by": "dataset"}, [("the ferries", 332), ("town", 16)]),
    ],
)
def test_each_side_of_a_comparison_has_totals_that_its_chart_adds_up_to(town_url, asked, expected):
    groups = panel(town_url, "comparison", **asked)["groups"]
    assert [(group["name"], group["totals"]["posts"]) for group in groups] == expected
    assert [(group["name"], sum(row["posts"] for row in group["volume"])) for group in groups] == expected


def test_the_posts_in_no_group_have_a_row_however_many_groups_there_are(town_url, monkeypatch):
    monkeypatch.setattr("archiver.web.parts.comparison._MOST_GROUPS", 1)
    compared = panel(town_url, "comparison", by="lang")
    assert ([group["name"] for group in compared["groups"]], compared["left_out"]) == (["en", None], 1)


def test_a_facet_lists_the_largest_datasets(town_url, monkeypatch):
    monkeypatch.setattr("archiver.web.parts.posts._VALUES_IN_A_FACET", 1)
    assert [row["group"] for row in panel(town_url, "facets", where="-ferry OR from:ring_a")["datasets"]] == ["town"]


def test_a_large_network_is_cut_to_its_hubs_and_their_ties(town_url, monkeypatch):
    monkeypatch.setattr("archiver.web.parts.graphs._HUBS", 1)
    monkeypatch.setattr("archiver.web.parts.graphs._MOST_NODES", 8)
    graph = panel(town_url, "network")
    assert [node["handle"] for node in graph["nodes"]] == ["port", "commuter", *RING]
    assert (len(graph["edges"]), graph["all_edges"], graph["all_nodes"]) == (7, 9, 11)


def test_a_cluster_leads_to_the_posts_behind_it(town_url):
    assert {edge["source_label"] for edge in panel(town_url, "coordination")["edges"]} == set(RING)
    behind = panel(town_url, "cluster-posts", cluster=1)
    assert behind["total"] == 72
    assert [[post["author"] for post in group["posts"]] for group in behind["groups"]] == [RING] * 12
    assert {group["first"]["retweeted"]["text"] for group in behind["groups"]} == {f"ferry {n}" for n in range(12)}
    assert panel(town_url, "coordination", cluster=2)["edges"] == []


def test_every_view_s_data_can_be_downloaded(town_url):
    asked = {"id": post_id(1), "cluster": 1, "by": "kind"}
    accounts = {"profile-history": "mayor", "retweeted": "fan", "retweeters": "mayor"}
    for name in DOWNLOADS:
        response = get(town_url, f"/download/{name}.jsonl", account=accounts.get(name), **asked)
        assert [json.loads(line) for line in response.iter_lines()], name


def test_the_evidence_for_a_long_post_of_a_takeout_includes_its_note(archive, tmp_path):
    text, folder = "All the minutes of the meeting. " * 12, tmp_path / "takeout" / "data"
    post = {"id_str": post_id(1), "created_at": WHEN, "full_text": text[:270] + "…", "favorite_count": "0"}
    notes = [
        {"noteTweet": {"noteTweetId": key, "createdAt": "2023-09-08T04:16:00.000Z", "core": {"text": its_text}}}
        for key, its_text in (("76", "Another note"), ("77", text))
    ]
    save(folder / "tweets.js", b"window.YTD.tweets.part0 = " + json.dumps([{"tweet": post}]).encode())
    save(folder / "note-tweet.js", b"window.YTD.note_tweet.part0 = " + json.dumps(notes).encode())
    archive.import_files(folder.parent)
    with serving(archive) as url:
        note = panel(url, "copies", id=post_id(1))["long_text"]
    assert note["source"].endswith("note-tweet.js") and json.loads(note["record"]) == notes[1]
    assert note["sha256"] == hashlib.sha256((folder / "note-tweet.js").read_bytes()).hexdigest()
