"""python -m benchmarks [SECTION]... [--posts N] [--file TWEETS.jsonl]

Peers run beside us on the same server and input. Run it with nothing else running.
"""

import argparse
import tempfile

from benchmarks import (
    collecting,
    commands,
    dashboard,
    everything,
    exporting,
    fetching,
    formats,
    importing,
    networks,
    querying,
    searching,
    studying,
)
from benchmarks.bench import Bench

SECTIONS = {
    "import": importing.against_peers,
    "shapes": importing.shapes,
    "files": importing.small_files,
    "scale": importing.scale,
    "formats": formats.every_format,
    "queries": querying.against_duckdb,
    "searching": searching.searches,
    "words": commands.searches,
    "lists": commands.lists,
    "coordination": networks.against_toolkit,
    "campaigns": networks.planted_campaigns,
    "growth": importing.growth,
    "sentiment": querying.sentiment,
    "exports": exporting.destinations,
    "collect": collecting.collectors,
    "fetch": fetching.rate_and_memory,
    "dashboard": dashboard.in_chromium,
    "v2": exporting.against_twarc,
    "study": studying.study,
    "large": importing.into_large,
    "answers": everything.answers,
    "changes": everything.changes,
}

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
parser.add_argument("--posts", type=int, default=100_000, help="how many tweets the input has")
parser.add_argument("--file", help="real v1.1 tweets as JSON Lines, to repeat under new ids")
parser.add_argument("--folder", help="keep inputs and archives here, for another run")
parser.add_argument("--repeats", type=int, default=1, help="report the median of this many runs")
parser.add_argument("--only", default="", help="in answers and changes, only the commands that match this pattern")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(arguments.folder or scratch, arguments.posts, arguments.file, arguments.repeats, arguments.only)
    try:
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](bench)
    finally:
        bench.stop()
