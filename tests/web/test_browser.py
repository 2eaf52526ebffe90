"""The page in headless Chromium. Every test also fails on a script error or a request to anywhere else."""

import pytest
from playwright.sync_api import expect

from archiver.reporting import report
from benchmarks.dashboard import chromium
from tests.support.dashboard import HOSTILE, serving
from tests.support.invented import post_id, save, tweet

pytestmark = pytest.mark.heavy

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_page(viewport={"width": 1280, "height": 900}) as opened:
        opened.on("pageerror", faults.append)
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        opened.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(sent))
        yield opened
    assert faults == []


@pytest.fixture(params=["live", "report"])
def either(request, url, loaded, tmp_path):
    if request.param == "live":
        return url
    report(loaded, tmp_path / "report.html")
    return (tmp_path / "report.html").as_uri()


def visit(page, url):
    page.goto(url)
    page.wait_for_selector("body[data-ready]")


def shows(page, where, posts):
    expect(page.get_by_role("searchbox")).to_have_value(where)
    page.wait_for_selector("body[data-ready]")
    expect(page.locator("[data-total=posts]")).to_have_text(str(posts))


def plotted(page, panel):
    script = "canvas => Chart.getChart(canvas).data.datasets.map((series) => series.data)"
    return page.locator(f"#{panel} canvas").evaluate(script)


def click_bar(page, index):
    script = "(canvas, index) => Chart.getChart(canvas).getDatasetMeta(0).data[index].x"
    canvas = page.locator("#volume canvas")
    canvas.click(position={"x": canvas.evaluate(script, index), "y": 100})


def test_every_panel_is_drawn(page, either):
    visit(page, either)
    assert page.locator("[data-total]").all_inner_texts() == ["16", "5", "1594%", "16%", "00%", "00%"]
    expect(page.locator("#coverage")).to_contain_text("16 posts; 1 deleted left out")
    own, retweets = plotted(page, "volume")
    assert (len(own), own[:4], own[9], retweets[:3]) == (20, [1, 1, 1, 0], 11, [0, 1, 0])
    assert plotted(page, "sentiment") == [[1, 12, 2]]
    assert [(len(series), sum(series)) for series in plotted(page, "sentiment-over-time")] == [
        (20, posts) for posts in (1, 12, 2, 1)
    ]
    tops = [page.locator(f"#{name} li").first.inner_text().split() for name in ("words", "hashtags", "authors")]
    assert tops == [["ferry", "11"], ["#storm", "3"], ["@port", "11"]]
    expect(page.locator("#top-posts li").first).to_contain_text("4 retweets")


def test_hostile_text_stays_text(page, either):
    visit(page, either)
    assert page.locator("#posts .text").first.text_content() == HOSTILE
    expect(page.locator("#authors")).to_contain_text("@<b>eve</b>")
    expect(page.locator("#hashtags")).to_contain_text("#<i>x</i>")
    assert page.locator("img, b, i").count() == 0 and page.evaluate("window.hit") is None


def test_a_phone_needs_no_sideways_scrolling(page, either):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, either)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_searching_and_clicking_narrow_the_view_and_back_undoes_it(page, url):
    visit(page, url)
    page.get_by_role("searchbox").fill("lovely OR terrible")
    page.keyboard.press("Enter")
    page.wait_for_url("**/?where=lovely+OR+terrible*")
    shows(page, "lovely OR terrible", 3)
    page.locator("#hashtags").get_by_text("#storm").click()
    shows(page, "(lovely OR terrible) #storm", 2)
    page.locator("#authors").get_by_text("@ana").click()
    shows(page, "(lovely OR terrible) #storm from:ana", 1)
    page.go_back()
    shows(page, "(lovely OR terrible) #storm", 2)


def test_a_click_on_a_period_narrows_to_it_in_the_page_s_time_zone(page, url):
    visit(page, f"{url}/?tz=Asia/Kolkata")
    click_bar(page, 2)
    shows(page, "since:2024-03-03 until:2024-03-04", 2)
    click_bar(page, 0)
    shows(page, "since:2024-03-03T04:00+05:30 until:2024-03-03T05:00+05:30", 1)
    expect(page.locator("#posts li")).to_contain_text("3 Mar 2024, 04:30")


def test_older_posts_can_be_opened_to_their_json_and_history(page, url):
    visit(page, url)
    page.get_by_text("Show older posts").click()
    expect(page.locator("#posts li")).to_have_count(16)
    expect(page.get_by_text("Show older posts")).to_be_hidden()
    page.locator("#posts li").last.get_by_role("button").click()
    expect(page.locator("dialog pre")).to_contain_text(f'"id": {post_id(1)},')
    assert [[point["y"] for point in series] for series in plotted(page, "detail")] == [[1, 9], [0, 4]]


def test_a_download_follows_the_filter(page, url):
    visit(page, f"{url}/?where=from:luc")
    with page.expect_download() as download:
        page.locator("#hashtags .download").click()
    assert download.value.path().read_text("utf-8-sig").splitlines() == ["hashtag,posts,retweets", '"storm",1,0']


@pytest.mark.parametrize(
    ("query", "place", "said"),
    [
        ("where=<u>nothing", "#notice", "There are no posts matching <u>nothing"),
        ("where=(open", "#notice", "A closing parenthesis is missing"),
        ("interval=minute", "#notice", "too many minutes"),
        ("where=lang:fr", "#sentiment", "none is scored"),
        ("where=ferry", "#hashtags", "no hashtags"),
    ],
)
def test_empty_and_mistaken_views_say_why(page, url, query, place, said):
    visit(page, f"{url}/?{query}")
    expect(page.locator(place).get_by_text(said)).to_be_visible()


def test_posts_without_a_date_are_counted_listed_and_said_to_be_off_the_chart(page, archive, tmp_path):
    undated = ({**tweet(0), "id": number, "id_str": str(number), "created_at": ""} for number in range(20, 32))
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1), *undated))
    with serving(archive) as url:
        visit(page, url)
        shows(page, "", 13)
        expect(page.locator("#volume")).to_contain_text("Not shown: 12 posts with no date")
        page.get_by_text("Show older posts").click()
        expect(page.locator("#posts li")).to_have_count(13)


def test_a_slow_panel_shows_as_loading_and_a_failed_one_spares_the_rest(page, url):
    held = []
    page.route("**/api/panel/sentiment?*", lambda route: held.append(route))
    page.route("**/api/progress?*", lambda route: route.fulfill(json={"activity": "Scoring", "done": 5, "total": 9}))
    page.goto(f"{url}/?where=-unseen")
    expect(page.locator("#sentiment[aria-busy=true]")).to_contain_text("Scoring: 5 of 9 posts")
    expect(page.locator("#hashtags li")).to_have_count(3)
    held[0].abort()
    expect(page.locator("#sentiment .failed")).to_contain_text("not answering")
    expect(page.locator("#words li").first).to_contain_text("ferry")


def test_the_token_is_asked_for_once(page, loaded):
    with serving(loaded, token="dummy-token") as url:
        page.goto(url)
        page.get_by_label("Token").fill("dummy-token")
        page.keyboard.press("Enter")
        shows(page, "", 16)
        assert "token" not in page.url
