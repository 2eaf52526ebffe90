"""Installed outside the checkout, as users install it, the demo runs."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text(), re.M)
    assert command in (ROOT / ".ci" / "run").read_text()


@pytest.mark.heavy
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_a_clean_install(tmp_path, source):
    def call(*command, **options):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs, package = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT], check=True
        )  # by way of the sdist
        (package,) = (tmp_path / "dist").glob("*.whl")
        assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(package).namelist()} == {
            "archiver",
            "tweet_archive",
        }
    subprocess.run([programs / "pip", "install", "-q", package], check=True)
    environment = {**os.environ, **({"ARCHIVE_CACHE_DIR": str(tmp_path / "cache")} if source == "wheel" else {})}
    archive = [programs / "archive", "--dir", "tweet-archive-demo"]
    try:
        demo = call(programs / "archive", "demo", env=environment)
        assert (demo.returncode, "portalder" in demo.stdout) == (0, True), demo.stderr
        assert call(*archive, "report", "report.html", env=environment).returncode == 0
        assert 'pip install ".[web]"' in call(*archive, "serve", env=environment).stderr
    finally:
        call(*archive, "db", "stop")
