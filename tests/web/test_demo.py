from tests.support.dashboard import get, serving
from tests.support.in_process import call


def test_the_demo_gives_every_view_something_to_show_and_can_be_run_again(archive):
    for _ in range(2):
        call(archive, "demo")
    with serving(archive) as url:
        posts = get(url, "/api/panel/results", dataset="stories", where="-is:retweet -update -share").json()["posts"]
        assert all(any(post[name] for post in posts) for name in ("poll", "community_note", "later_version", "labels"))
        pictures = [file["sha256"] for post in posts for file in post["files"]]
        assert [get(url, f"/media/{sha256}").headers["Content-Type"] for sha256 in pictures] == ["image/png"] * 2
        assert [row["accounts"] for row in get(url, "/api/panel/clusters").json()["clusters"]] == [9]
        assert get(url, "/api/panel/profile", account="mira_salt").json()[0]["author"] == "mira_photos"
