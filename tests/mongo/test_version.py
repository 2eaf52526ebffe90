import pytest

from archiver.errors import ArchiveError
from archiver.mongo import database


def test_a_server_that_is_too_old_is_refused_before_anything_is_written(archive, monkeypatch):
    db = archive.stores.database()
    monkeypatch.setattr(database, "_ITS_WIRE_VERSION", 99)
    with pytest.raises(ArchiveError, match=r"The server is MongoDB 8\.0\.\d+, and the archive needs"):
        db.claim("an archive")
    assert not db.mongo.list_collection_names()
