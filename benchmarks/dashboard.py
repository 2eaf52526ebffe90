"""How soon the live dashboard shows, in Chromium: python -m benchmarks.dashboard ARCHIVE_DIR

Each run starts a new server, so its cache is empty, and opens the page as soon as the server listens. Times are
the browser's own, from the start of navigation. Scores and words are worked out beforehand, as they are only once.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

from archiver import Archive

STAGES = {
    "Post count and list": ["posts"],
    "and volume": ["posts", "volume"],
    "and totals": ["posts", "volume", "overview"],
    "Every panel": None,
}

# Notes when each panel was drawn: the frame after it stops being busy.
_STOPWATCH = """
window.drawn = {};
new MutationObserver((changes) => changes.forEach(({ target }) => {
  if (target.ariaBusy === "false") requestAnimationFrame(() => (drawn[target.id] ??= performance.now()));
})).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
"""


@contextmanager
def chromium() -> Iterator[Browser]:
    """The machine's own Chromium, headless. The browser tests use this too."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        sys.exit("Chromium is not on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def served(archive: Archive) -> Iterator[str]:
    command = [sys.executable, "-m", "archiver", "--dir", str(archive.folder), "serve", "--port", "0", "--token", ""]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            yield next(addresses, None) or sys.exit("`archive serve` did not start. Run it to see why.")
        finally:
            server.terminate()


def view(page: Page, url: str) -> list[float]:
    """Milliseconds until each stage is on the screen."""
    page.goto(url)
    page.wait_for_selector("body[data-ready]", timeout=0)
    if failed := page.locator(".failed, #notice:visible").all_inner_texts():
        sys.exit(f"The page says: {failed[0]}")
    drawn = page.evaluate("new Promise((done) => requestAnimationFrame(() => done(drawn)))")
    return [max(drawn[panel] for panel in panels or drawn) for panels in STAGES.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="ARCHIVE_DIR")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    times: dict[str, list[list[float]]] = {}
    with Archive(arguments.folder) as archive, chromium() as browser:
        posts = archive.query("sentiment").coverage.posts
        views = {"First view": "", "Repeated view": ""}
        for row in archive.query("hashtags", limit=1):
            views["Narrowed to the top hashtag"] = f"#{row['hashtag']}"
        for row in archive.query("words", limit=1):
            views["Search for the top word"] = f'"{row["word"]}"'
        for _ in range(arguments.runs):
            with browser.new_page() as page, served(archive) as url:
                page.add_init_script(_STOPWATCH)
                for name, where in views.items():
                    times.setdefault(name, []).append(view(page, f"{url}?{urlencode({'where': where})}"))
    print(f"{posts:,} posts; the median of {arguments.runs} runs, in milliseconds.\n")
    print(f"| | {' | '.join(STAGES)} |\n|---|{'---:|' * len(STAGES)}")
    for name, runs in times.items():
        print(f"| {name} | {' | '.join(f'{statistics.median(stage):,.0f}' for stage in zip(*runs, strict=True))} |")


if __name__ == "__main__":
    main()
