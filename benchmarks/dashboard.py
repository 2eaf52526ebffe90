"""How soon the live dashboard shows, in Chromium: python -m benchmarks dashboard --posts 1000000

On an archive of your own: python -m benchmarks.dashboard ARCHIVE_DIR

Each view is opened on a server that has not shown it before, so nothing comes from its cache. Times are the browser's
own, from the start of navigation. Scores, words and their index are made beforehand, as they are only once.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, urlencode

from archiver import Archive
from benchmarks.bench import table

# Notes when each panel was drawn: the frame after it stops being busy.
_STOPWATCH = """
window.drawn = {};
new MutationObserver((changes) => changes.forEach(({ target }) => {
  if (target.ariaBusy === "false") requestAnimationFrame(() => (drawn[target.id] ??= performance.now()));
})).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
"""


@contextmanager
def chromium():
    """The machine's own Chromium, headless. The browser tests use this too."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        sys.exit("Chromium is not on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def served(archive: Archive) -> Iterator[str]:
    mongo = ["--mongo", archive.external_uri] if archive.external_uri else []
    command = [sys.executable, "-m", "archiver", "--dir", archive.folder, *mongo, "serve", "--port", "0", "--token", ""]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            yield next(addresses, None) or sys.exit("`archive serve` did not start. Run it to see why.")
        finally:
            server.terminate()


def views(archive: Archive) -> dict[str, tuple[str, list[str]]]:
    """Each view's address, and the panels that its reader waits for. They are of the commonest things, which cost most."""
    archive.query("sentiment")
    found = {"Overview": ("", ["overview", "volume"]), "All posts": ("posts", ["results"])}
    for row in archive.query("words", limit=1):
        phrase = f'"{row["word"]}"'
        list(archive.search(phrase, limit=1))
        search = urlencode({"where": phrase})
        found["Posts with the top word"] = f"posts?{search}", ["results"]
        found["Overview of the top word"] = f"?{search}", ["overview", "volume"]
    for row in archive.query("hashtags", limit=1):
        found["Posts with the top hashtag"] = f"posts?{urlencode({'where': '#' + row['hashtag']})}", ["results"]
    for row in archive.query("top-posts", {"by": "retweets_here"}, limit=1):
        found["The most retweeted post"] = f"post/{quote(row['id'], safe='')}", ["thread"]
    for row in archive.query("authors", limit=1):
        account = quote(row["author"] or row["author_id"], safe="")
        found["The most active account"] = f"account/{account}", ["profile", "results"]
    return found


def seconds(page, url: str, first: list[str]) -> tuple[float, float]:
    """Until the first panels are on the screen, and until all are."""
    page.goto(url)
    page.wait_for_selector("body[data-ready]", timeout=0)
    if failed := page.locator(".failed, #notice:visible").all_inner_texts():
        sys.exit(f"The page says: {failed[0]}")
    drawn = page.evaluate("new Promise((done) => requestAnimationFrame(() => done(drawn)))")
    return max(drawn[panel] for panel in first) / 1000, max(drawn.values()) / 1000


def measure(archive: Archive, runs: int) -> None:
    chosen = views(archive)
    times = {name: [] for name in chosen}
    with chromium() as browser:
        for _ in range(runs):
            with browser.new_page() as page, served(archive) as url:
                page.add_init_script(_STOPWATCH)
                for name, (path, first) in chosen.items():
                    times[name].append(seconds(page, url + path, first))
    rows = ([name, *map(statistics.median, zip(*each, strict=True))] for name, each in times.items())
    title = f"The dashboard, on {archive.query('posts').coverage.posts:,} posts"
    table(title, ["View", "First panels, s", "Every panel, s"], rows)


def in_chromium(bench) -> None:
    with bench.archive(bench.loaded) as archive:
        measure(archive, bench.repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="ARCHIVE_DIR")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with Archive(arguments.folder) as own:
        measure(own, arguments.runs)
