"""Every destination's rate, with CSV beside mongoexport; and v2 pages to CSV beside twarc-csv."""

import json
import os
import subprocess

from archiver.post import COLUMNS
from benchmarks import dialects
from benchmarks.bench import measure, table
from benchmarks.tweets import Stream

EXPORTS = (
    "posts a.csv", "posts a.csv.zst", "posts a.jsonl", "posts a.jsonl.gz", "posts a.parquet", "posts hive --partition-by=day",
    "posts a.sqlite", "posts a.xlsx --limit=50000", "posts p.csv --pseudonymise", "tweets t.jsonl", "geo a.geojson",
    "network a.gexf", "network a.graphml", "network a.neo4j",
)  # fmt: skip


def destinations(bench):
    """BENCHMARK_POSTGRES adds a PostgreSQL URI to the destinations."""
    name, out = bench.loaded, bench.folder / "out"
    out.mkdir(exist_ok=True)

    def rows():
        fields = ",".join(COLUMNS).replace("id", "_id", 1)
        live = json.dumps({"collected": True, "deleted": False})
        peer = [
            bench.tool("mongoexport"),
            "--quiet",
            "--uri",
            bench.uri(name),
            "-c",
            "all_posts",
            "-q",
            live,
            "--type=csv",
        ]
        run, count = measure([*peer, "-f", fields, "-o", out / "peer.csv"]), bench.archive(name).status()["posts"]
        yield "mongoexport of the same fields to CSV", f"{count:,}", run.seconds, count / run.seconds, run.megabytes
        postgres = [f"posts {os.environ['BENCHMARK_POSTGRES']}"] if "BENCHMARK_POSTGRES" in os.environ else []
        for export in (*EXPORTS, *postgres):
            query, to, *options = export.split()
            limit = next((int(option[8:]) for option in options if option.startswith("--limit")), None)
            run = measure(bench.command(name, "export", query, to if "://" in to else out / to, *options))
            rows = (
                min(count, limit or count)
                if query in ("posts", "tweets")
                else sum(1 for _ in bench.archive(name).query(query))
            )
            yield (
                f"`{'posts postgresql://' if '://' in to else export}`",
                f"{rows:,}",
                run.seconds,
                rows / run.seconds,
                run.megabytes,
            )
            subprocess.run(["rm", "-rf", out], check=True)

    table("Exports, whole process", ("", "Rows", "Seconds", "Rows a second", "Peak MB"), rows())


def against_twarc(bench):
    path = bench.generated(f"v2-{bench.posts}", lambda: dialects.v2_pages(Stream(bench.posts)))
    twarc = [bench.twarc(), "--log", os.devnull, "--bearer-token", "unused", "csv", "--hide-progress"]
    peer = bench.median(lambda: measure([*twarc, path, bench.folder / "peer.csv"]))

    def ours():
        bench.clear("ours")
        steps = (["import", path], ["export", "posts", bench.folder / "ours.csv"])
        return sum(measure(bench.command("ours", *step)).seconds for step in steps)

    rows = (("twarc-csv", peer.seconds), ("`archive import`, then `export`", bench.median(ours)))
    table(
        f"{bench.posts:,} posts in v2 pages to CSV",
        ("", "Seconds", "Rows a second"),
        ((*row, bench.posts / row[1]) for row in rows),
    )
    bench.clear("ours")
