"""The pages in headless Chromium. Every test also fails on a script error or a request to anywhere else."""

import re

import pytest
from playwright.sync_api import expect

from archiver.reporting import report
from benchmarks.dashboard import chromium
from tests.support.conversation import ARABIC, LONG, RING, hold
from tests.support.dashboard import HOSTILE, serving
from tests.support.invented import post_id, save, tweet, v2

pytestmark = pytest.mark.heavy

OUR_OWN = ("http://127.0.0.1:", "file:", "data:", "blob:")
THE_VIEWS = [
    "/posts", f"/post/{post_id(1)}", "/account/mayor", "/compare?by=dataset", "/network", "/coordination",
    "/coordination?cluster=1",
]  # fmt: skip
RECORD_A_FILM = """async () => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 64, height: 64 });
  const pen = canvas.getContext("2d");
  const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm;codecs=vp8" });
  const parts = [];
  recorder.ondataavailable = ({ data }) => parts.push(data);
  recorder.start(100);
  while (new Blob(parts).size < 500) {
    pen.fillRect(0, 0, 8, 8);
    await new Promise(requestAnimationFrame);
  }
  return [...new Uint8Array(await new Blob(parts).arrayBuffer())];
}"""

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
        opened.on("request", lambda sent: sent.url.startswith(OUR_OWN) or faults.append(sent))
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
    expect(page.locator("#top-posts .shown")).to_have_text("10 of 15" if either.startswith("file:") else "Top 10")


def test_hostile_text_stays_text(page, either):
    visit(page, either)
    assert page.locator("#posts p.text").first.text_content() == HOSTILE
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


def test_a_post_s_page_has_its_json_and_history(page, url):
    visit(page, url)
    page.locator("#top-posts .when").first.click()
    expect(page.locator("#raw pre")).to_contain_text(f'"id": {post_id(1)},')
    expect(page.locator("#copies")).to_contain_text("harbour.jsonl, line 1")
    assert [[point["y"] for point in series] for series in plotted(page, "counts")] == [[1, 9], [0, 4]]
    assert page.title().startswith("Post: @ana, 1 Mar 2024")


def test_a_chart_is_read_and_narrowed_by_keyboard(page, url):
    visit(page, f"{url}/?interval=day")
    page.locator("#volume canvas").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#volume [aria-live]")).to_have_text(
        "2 Mar 2024. Originals, replies and quotes: 1. Retweets: 1"
    )
    page.keyboard.press("Enter")
    shows(page, "since:2024-03-02 until:2024-03-03", 2)
    click_bar(page, 0)
    shows(page, "since:2024-03-02T12:00Z until:2024-03-02T13:00Z", 1)


def test_a_click_on_a_hashtag_keeps_the_interval(page, url):
    visit(page, f"{url}/?interval=week")
    page.locator("#hashtags").get_by_text("#storm").click()
    shows(page, "#storm", 3)
    expect(page.locator("#volume h2")).to_have_text("Posts per week")


def test_the_zone_and_dates_are_chosen_in_the_page_and_outlast_a_mistyped_search(page, url):
    visit(page, url)
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_label("Since").fill("2024-03-03")
    page.get_by_role("searchbox").fill("(pier")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("parenthesis")
    page.get_by_role("searchbox").fill("pier OR terrible")
    page.keyboard.press("Enter")
    shows(page, "pier OR terrible", 1)
    expect(page.locator("#posts li")).to_contain_text("3 Mar 2024, 08:00")


def test_after_back_the_search_box_agrees_with_the_numbers(page, url):
    visit(page, f"{url}/?where=ferry")
    page.get_by_role("searchbox").fill("pier or storm")
    page.keyboard.press("Enter")
    expect(page.locator("#warnings")).to_contain_text("OR in capitals")
    page.go_back()
    shows(page, "ferry", 11)


def test_an_empty_archive_gives_a_command_for_its_folder_and_shows_posts_when_they_come(page, archive, tmp_path):
    archive.create()
    with serving(archive) as url:
        visit(page, url)
        expect(page.locator("#notice code")).to_contain_text(f"--dir {archive.folder}")
        archive.import_files(save(tmp_path / "a.jsonl", tweet(1)))
        expect(page.locator("[data-total=posts]")).to_have_text("1")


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
        expect(page.locator("#volume")).to_contain_text("Not drawn: 12 posts with no date")
        page.get_by_text("Read them all").click()
        expect(page.locator("#results li")).to_have_count(13)


def test_a_slow_panel_shows_as_loading_and_a_failed_one_spares_the_rest(page, url):
    held = []
    page.route("**/api/panel/sentiment?*", lambda route: held.append(route))
    page.route("**/api/progress", lambda route: route.fulfill(json={"activity": "Scoring", "done": 5, "total": 9}))
    page.goto(f"{url}/?where=-unseen")
    expect(page.locator("#sentiment[aria-busy=true]")).to_contain_text("Scoring: 5 of 9 posts")
    expect(page.locator("#hashtags li")).to_have_count(3)
    held[0].abort()
    expect(page.locator("#sentiment .failed")).to_contain_text("not answering")
    expect(page.locator("#words li").first).to_contain_text("ferry")


def test_signing_in_leads_to_the_view_that_was_asked_for(page, loaded):
    with serving(loaded, token="dummy-token") as url:
        page.goto(f"{url}/account/ana?tz=Asia/Tokyo")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That is not the token")).to_be_visible()
        assert "wrong" not in page.url
        page.get_by_label("Token").fill("dummy-token")
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("2 posts")
        assert page.url == f"{url}/account/ana?tz=Asia%2FTokyo"


def test_the_place_in_a_list_survives_back_and_reload(page, town_url):
    visit(page, f"{town_url}/posts?where=ferry+-is:retweet&sort=oldest")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#count")).to_have_text("26–50 of 60 posts")
    page.wait_for_selector("body[data-ready]")
    opened = page.locator("#results .when").nth(20)
    opened.focus()
    top = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    expect(page.locator(".subject")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(opened).to_be_focused()
        expect(page.locator("#count")).to_have_text("26–50 of 60 posts")
        assert page.evaluate("scrollY") == top > 0


def test_a_facet_gives_as_many_posts_as_it_says(page, town_url):
    for name in ("Replies", "#ferry", "@port", "Arabic", "the ferries"):
        visit(page, f"{town_url}/posts")
        facet = page.locator("#facets a", has=page.get_by_text(name, exact=True))
        promised = facet.locator(".count").inner_text()
        with page.expect_navigation():
            facet.click()
        expect(page.locator("#count")).to_have_text(re.compile(rf"(^|of ){promised} posts?$"))


def test_posts_show_their_pictures_links_polls_quotes_and_marks(page, town_url):
    visit(page, f"{town_url}/posts?where=-ferry")
    picture = page.get_by_alt_text("Planks in the rain")
    expect(picture).to_have_js_property("naturalWidth", 1)
    expect(page.get_by_role("link", name="gazette.example/pier").first).to_have_attribute(
        "href", "https://gazette.example/pier"
    )
    expect(page.locator(".poll")).to_have_text("Yes75%No25%4 votes")
    expect(page.locator("blockquote")).to_contain_text("The pier is closed")
    expect(page.locator("article", has_text="opens at 8").locator(".mark")).to_have_text("edited")
    expect(page.locator("article", has_text="taxes").last).to_contain_text("only embedded")
    arabic = page.get_by_text(ARABIC)
    expect(arabic).to_have_css("direction", "rtl")
    expect(arabic).to_have_attribute("lang", "ar")


@pytest.mark.parametrize("path", ["/posts?dataset=town", "/account/eve", f"/post/{post_id(12)}"])
def test_hostile_links_bios_and_files_do_nothing(page, town_url, path):
    visit(page, town_url + path)
    expect(page.locator("main")).to_contain_text(HOSTILE[:30])
    schemes = set(page.locator("a[href]").evaluate_all("links => links.map((link) => link.protocol)"))
    assert schemes <= {"http:", "https:"} and page.evaluate("window.hit") is None
    assert page.locator("img:not([src*='media/']), object, iframe").count() == 0


def test_a_held_video_is_played_in_place_of_its_still(page, archive, tmp_path):
    film = bytes(page.evaluate(RECORD_A_FILM))
    variants = [{"url": "https://videos.example/a.webm", "bitrate": 1}]
    media = {
        "media_url_https": "https://videos.example/a.jpg",
        "ext_alt_text": "Waves",
        "video_info": {"variants": variants},
    }
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, entities={}, extended_entities={"media": [media]})))
    hold(archive, 1, variants[0]["url"], film)
    with serving(archive) as url:
        visit(page, f"{url}/posts")
        expect(page.locator("figure")).to_have_text("altWaves")
        expect(page.locator("video")).to_have_js_property("videoWidth", 64)


def test_a_thread_shows_missing_and_deleted_posts_as_such(page, town_url):
    visit(page, f"{town_url}/post/{post_id(1)}")
    expect(page.locator("#thread .mark")).to_have_text(["deleted", "missing"])
    expect(page.locator("#quotes")).to_contain_text("about time")
    page.locator("#retweets").get_by_text("@fan").click()
    expect(page.locator("#retweeted")).to_contain_text("@minister")


def test_every_view_has_a_title_of_its_own_and_fits_a_phone(page, town_url):
    page.set_viewport_size({"width": 360, "height": 740})
    titles = set()
    for path in THE_VIEWS:
        visit(page, town_url + path)
        assert page.locator(".failed, #notice:visible").all_inner_texts() == [], path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.locator(".download:visible").count(), path
        titles.add(page.title())
    assert len(titles) == len(THE_VIEWS)
    for path in ("/", "/posts"):
        visit(page, f"{town_url}{path}?where=harsh")
        expect(page.get_by_text("that is harsh").last).to_be_in_viewport()


def test_two_searches_are_compared_on_one_chart(page, town_url):
    visit(page, f"{town_url}/compare")
    page.get_by_label("Compare").fill("from:port")
    page.get_by_label("with").fill("from:ring_a")
    page.keyboard.press("Enter")
    expect(page.locator("#comparison tbody tr")).to_have_count(2)
    assert list(map(sum, plotted(page, "comparison"))) == [60, 12]


def test_a_group_of_a_comparison_leads_to_as_many_posts_as_it_counts(page, town_url):
    visit(page, f"{town_url}/compare?by=lang")
    english = page.locator("#comparison tbody tr", has_text="English")
    counted = english.locator("td").nth(1).inner_text()
    english.get_by_role("link").click()
    expect(page.locator("#count")).to_have_text(f"1–25 of {counted} posts")


def test_a_most_retweeted_post_that_is_not_held_is_shown_as_its_retweets_give_it(page, archive, tmp_path):
    shared = v2(2, "RT @mayor: The pier is closed", referenced_tweets=[{"type": "retweeted", "id": post_id(1)}])
    archive.import_files(save(tmp_path / "a.jsonl", {"data": [shared]}))
    report(archive, tmp_path / "r.html")
    visit(page, (tmp_path / "r.html").as_uri())
    said = r"not in the archive.*by @mayor:The pier is closed.*1 retweet among these posts"
    expect(page.locator("#top-posts li")).to_have_text(re.compile(said))


def test_a_mistake_in_the_coding_form_leaves_the_form_to_be_corrected(page, town):
    with serving(town, coder="ann") as url:
        visit(page, f"{url}/coding?label=a=b&values=yes，no,YES&where=(pier+or+ferry)+OR+closed")
        expect(page.locator("#sample .failed")).to_be_visible()
        page.get_by_label("Label", exact=True).fill("relevant")
        page.keyboard.press("Enter")
        expect(page.locator(".keys > :first-child button")).to_have_count(2)
        expect(page.locator("#warnings")).to_contain_text("OR in capitals")


def test_a_node_opens_its_account_or_its_cluster(page, town_url):
    visit(page, f"{town_url}/network")
    assert len(set(page.locator("circle").evaluate_all("all => all.map((each) => each.getAttribute('fill'))"))) > 1
    page.locator(".graph a").first.click()
    expect(page.locator("#profile h2")).to_contain_text("@port")
    visit(page, f"{town_url}/coordination")
    expect(page.locator("circle")).to_have_count(len(RING))
    page.locator(".graph a").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#cluster-posts .shown")).to_have_text("72 of 72")


def test_a_sample_is_coded_by_key_and_taken_up_again_after_a_reload(page, town):
    first, second, third = (post["id"] for post in town.query("sample", {"size": 3}))
    with serving(town, coder="ann") as url:
        visit(page, f"{url}/coding?label=stance&values=for,against&size=3")
        for key, position in (("1", 2), ("1", 3), ("ArrowLeft", 2), ("2", 3)):
            page.keyboard.press(key)
            expect(page.locator("#position")).to_have_text(f"Post {position} of 3")
        page.reload()
        expect(page.locator("#sample .head")).to_contain_text("Post 3 of 32 labelled by ann")
        page.route("**/api/label", lambda route: route.abort())
        page.keyboard.press("1")
        expect(page.get_by_role("alert")).to_contain_text("not saved")
    assert {each["id"]: each["value"] for each in town.codings(first, second, third)} == {
        first: "for",
        second: "against",
    }


def test_a_printed_report_has_whole_texts_pictures_its_date_and_marks(page, town, tmp_path):
    report(town, tmp_path / "r.html", where="minutes OR regret OR boards", include_deleted=True)
    page.emulate_media(media="print")
    visit(page, (tmp_path / "r.html").as_uri())
    long = page.locator("#posts p.text", has_text="minutes")
    assert long.inner_text() == LONG
    assert long.evaluate("text => text.scrollHeight <= text.clientHeight + 1 && text.clientHeight > 500")
    expect(page.locator("#posts article", has_text="regret").locator(".mark")).to_have_text("deleted")
    expect(page.locator("#posts img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator("#posts .shown")).to_have_text("3 of 3")
    expect(page.locator("#coverage")).to_contain_text("Written on")
