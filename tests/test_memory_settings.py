import pytest

from archiver import settings
from archiver.errors import UsageError


def test_a_containers_limit_counts_as_the_machines_memory(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(settings, "_CONTAINER_LIMIT", limit)
    whole = settings.machine_memory()
    limit.write_text("max\n")
    assert settings.machine_memory() == whole
    limit.write_text(f"{1 << 29}\n")
    assert settings.query_memory(tmp_path) == 1 << 27


@pytest.mark.parametrize("size", ["2GB", "2 GiB", "2g", "2048M"])
def test_a_size_can_be_written_in_the_usual_ways(tmp_path, monkeypatch, size):
    monkeypatch.setenv("ARCHIVE_QUERY_MEMORY", size)
    assert settings.query_memory(tmp_path) == 2 << 30


def test_a_bad_size_is_named_by_where_it_was_given(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHIVE_QUERY_MEMORY", "4")
    with pytest.raises(UsageError, match="ARCHIVE_QUERY_MEMORY must be a size"):
        settings.query_memory(tmp_path)
