import pytest

from tests.support.invented import save, tweet
from tests.support.x_server import XServer


@pytest.fixture
def configure(archive):
    """Writes archive.toml. A bare list of steps is a job called daily."""

    def write(text):
        archive.folder.mkdir(exist_ok=True)
        text = f"[jobs.daily]\nsteps = {text}" if text.startswith("[{") else text
        (archive.folder / "archive.toml").write_text(text, encoding="utf-8")
        return archive

    return write


@pytest.fixture
def x(monkeypatch):
    with XServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def filled(archive, tmp_path):
    later = tweet(2, "a fine day", created_at="Sat Sep 09 10:00:00 +0000 2023")
    archive.import_files(save(tmp_path / "first.jsonl", tweet(1), later))
    return archive
