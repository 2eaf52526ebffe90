"""Labels, datasets and removal in a large archive, each beside the work that it should not cost more than."""

from itertools import islice

import orjson

from benchmarks.bench import measure, table, timed

_QUERIES = ("overview", "volume", "hashtags")
_SMALL = 1000  # posts


def study(bench):
    """It changes its archive, so it has one of its own. Labels and lists cover a tenth of the posts."""
    for name in ("study", "study-tenth"):
        bench.clear(name)
    with bench.input().open("rb") as file:
        total = sum(1 for _ in file)
    tenth = _part(bench, "tenth", total // 10, step=10)
    ids = [orjson.loads(line)["id_str"] for line in tenth.read_bytes().splitlines() if line]
    codes = bench.folder / "codes.csv"
    codes.write_text("id,stance\n" + "".join(f"{key},{('for', 'against')[n % 2]}\n" for n, key in enumerate(ids)))

    def seconds(name, *arguments):
        bench.settle()
        return measure(bench.command(name, *arguments)).seconds

    seconds("study", "import", bench.input())
    tweets = seconds("study-tenth", "import", tenth)
    labels = seconds("study", "label", "import", codes)
    archive = bench.archive("study")
    one = bench.median(lambda: timed(lambda: archive.add_label("seen", posts=ids[:1])))
    rows = [
        (f"Import {len(ids):,} tweets into an empty archive", tweets),
        (f"Import {len(ids):,} labels", labels),
        ("Label one post, from Python", one),
        (f"Import those {len(ids):,} tweets again, as a dataset", seconds("study", "import", tenth, "--as", "tenth")),
    ]
    table(f"Labels and datasets, at {total:,} posts", ("", "Seconds"), rows)

    def query_row(name):
        filters = ({}, {"where": "label:stance=against"}, {"where": "in:tenth"}, {"ids": codes})
        list(archive.query(name))  # which brings the mirror up to date
        return name, *(bench.median(lambda f=f: timed(lambda: list(archive.query(name, **f)))) for f in filters)

    header = ("Seconds", "Unfiltered", "By label", "By dataset", f"By a list of {len(ids):,}")
    table("Filtered queries", header, map(query_row, _QUERIES))

    def removal_row(label, path):
        times = []
        for name in ("study-tenth", "study"):
            seconds(name, "import", path)
            times.append(seconds(name, "remove", path.name, "--yes"))
        return label, *times

    small = min(_SMALL, len(ids))
    sources = {
        f"{small:,} posts that no other source has": _part(bench, "apart", small, renumbered=True),
        f"{small:,} posts that other sources have too": _part(bench, "overlapping", small, step=total // small),
    }
    header = ("Seconds", f"From {len(ids):,} posts", f"From {total:,}")
    table("Removing a small source", header, (removal_row(*source) for source in sources.items()))


def _part(bench, name, count, step=1, renumbered=False):
    """A file with some of the input's tweets, whose bytes are no other file's."""
    path = bench.folder / f"{name}.jsonl"
    with bench.input().open("rb") as file, path.open("wb") as out:
        for line in islice(file, 0, count * step, step):
            out.write(line.replace(b'"id_str":"', b'"id_str":"9') if renumbered else line)
        out.write(b"\n")
    return path
