"""How soon each view of the dashboard shows, in Chromium: python -m benchmarks dashboard --posts 1000000

On an archive that exists: python -m benchmarks.dashboard ARCHIVE_DIR

Each run starts a new server and opens every view once, so no view comes from the server's cache. Times are the
browser's own, from the start of navigation. Scores, words and the word index are made beforehand, because an archive
makes them only once. No label is written.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import quote, urlencode

from archiver import Archive, ArchiveError
from benchmarks.bench import table

# Notes when each panel was drawn, which is the frame after it stops being busy.
_STOPWATCH = """
window.drawn = {};
new MutationObserver((changes) => changes.forEach(({ target }) => {
  if (target.ariaBusy === "false") requestAnimationFrame(() => (drawn[target.id] ??= performance.now()));
})).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
"""
_LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class View(NamedTuple):
    name: str
    path: str
    first_panels: list[str]  # those that its reader waits for


class ViewError(Exception):
    """A page showed an error in place of its answer."""


@contextmanager
def chromium():
    """The machine's own Chromium, headless, which can reach only 127.0.0.1. The browser tests use it too."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        sys.exit("Chromium is not on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_LOOPBACK_ONLY)


@contextmanager
def served(archive: Archive) -> Iterator[str]:
    mongo = ["--mongo", archive.external_uri] if archive.external_uri else []
    options = ["--port", "0", "--token", "", "--coder", "benchmark"]
    command = [sys.executable, "-m", "archiver", "--dir", archive.folder, *mongo, "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            yield next(addresses, None) or sys.exit("`archive serve` did not start. Run it to see why.")
        finally:
            server.terminate()


def views(archive: Archive) -> Iterator[View]:
    """Every view. Those of a word, a hashtag, a post or an account are of the commonest, which costs the most."""
    archive.query("sentiment")
    yield View("Overview", "", ["overview", "volume"])
    yield View("All posts", "posts", ["results"])
    yield View("All posts, by likes", "posts?sort=likes", ["results"])
    words = [f'"{row["word"]}"' for row in archive.query("words", limit=2)]
    for word in words[:1]:
        list(archive.search(word, limit=1))
        yield View("Overview of the top word", f"?{urlencode({'where': word})}", ["overview", "volume"])
        yield View("Posts with the top word", f"posts?{urlencode({'where': word})}", ["results"])
    for row in archive.query("hashtags", limit=1):
        yield View("Posts with the top hashtag", f"posts?{urlencode({'where': '#' + row['hashtag']})}", ["results"])
    for row in archive.query("top-posts", {"by": "retweets_here"}, limit=1):
        yield View("The most retweeted post", f"post/{quote(row['id'], safe='')}", ["thread"])
    for row in archive.query("authors", limit=1):
        account = quote(row["author"] or row["author_id"], safe="")
        yield View("The most active account", f"account/{account}", ["profile", "results"])
    if len(words) == 2:
        yield View("Compare the top two words", f"compare?{urlencode({'a': words[0], 'b': words[1]})}", ["comparison"])
    yield View("Compare by language", "compare?by=lang", ["comparison"])
    yield View("Coding", "coding?label=stance&values=for,against", ["sample"])
    yield View("Network", "network", ["network"])
    yield View("Coordination", "coordination", ["coordination"])
    with suppress(ArchiveError):  # the view above then shows the same error, and it is reported
        if list(archive.query("coordination-clusters", limit=1)):
            yield View("Coordination, the first cluster", "coordination?cluster=1", ["cluster-posts"])


def seconds_by_panel(page, url: str) -> dict[str, float]:
    """How long after the start of navigation each panel was on the screen."""
    page.goto(url, timeout=0)
    page.wait_for_selector("body[data-ready]", timeout=0)
    if failed := page.locator(".failed, #notice:visible").all_inner_texts():
        raise ViewError(failed[0])
    drawn = page.evaluate("new Promise((done) => requestAnimationFrame(() => done(drawn)))")
    return {panel: milliseconds / 1000 for panel, milliseconds in drawn.items()}


def table_row(view: View, runs: list[dict[str, float]]) -> list:
    medians = {panel: statistics.median(run[panel] for run in runs) for panel in runs[0]}
    last = max(medians, key=medians.get)
    return [view.name, max(medians[panel] for panel in view.first_panels), medians[last], last]


def measure(archive: Archive, runs: int, pattern: str = "") -> None:
    chosen = [view for view in views(archive) if re.search(pattern, view.name, re.IGNORECASE)]
    times, failures = {view.name: [] for view in chosen}, {}
    with chromium() as browser:
        for _ in range(runs):
            with browser.new_page() as page, served(archive) as url:
                page.add_init_script(_STOPWATCH)
                for view in chosen:
                    try:
                        times[view.name].append(seconds_by_panel(page, url + view.path))
                    except ViewError as error:
                        failures[view.name] = f"{view.name}: {error}"
    rows = (table_row(view, times[view.name]) for view in chosen if view.name not in failures)
    title = f"The dashboard, on {archive.query('posts').coverage.posts:,} posts"
    table(title, ["View", "First panels, s", "Every panel, s", "Last panel"], rows)
    if failures:
        sys.exit("\n".join(["These views failed:", *failures.values()]))


def in_chromium(bench) -> None:
    with bench.archive(bench.loaded) as archive:
        measure(archive, bench.repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="ARCHIVE_DIR")
    parser.add_argument("--mongo", metavar="URI", help="if the archive does not use the embedded server")
    parser.add_argument("--runs", type=int, default=3, help="report the median of this many runs")
    parser.add_argument("--views", default="", metavar="REGEX", help="time only the views whose names match")
    arguments = parser.parse_args()
    with Archive(arguments.folder, arguments.mongo) as existing:
        measure(existing, arguments.runs, arguments.views)
