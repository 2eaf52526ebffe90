"""Fuzz one target with atheris: python -m tests.fuzz containers|dialects|segments|filters SECONDS FOLDER"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["archiver"]):
    from archiver.formats.dialects import dialects
    from archiver.query.filter import search  # noqa: F401
    from tests.fuzz import targets

    dialects()

name, seconds, folder = sys.argv[1:]
target, corpus = getattr(targets, name), Path(folder, name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(targets.seeds(target)):
    (corpus / f"seed-{number}").write_bytes(seed)
limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024", "-max_len=4096"]
atheris.Setup([name, str(corpus), *limits, f"-artifact_prefix={corpus}-"], target)
atheris.Fuzz()
