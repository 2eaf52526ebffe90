"""A real server on loopback, over two small archives whose every panel is known. The tests may add only labels."""

import pytest

from tests.conftest import archives
from tests.support import conversation
from tests.support.dashboard import harbour, serving
from tests.support.invented import save


@pytest.fixture(scope="session")
def new_shared_archive(server_uri, tmp_path_factory):
    yield from archives(server_uri, tmp_path_factory.mktemp("web"))


@pytest.fixture(scope="session")
def loaded(new_shared_archive, tmp_path_factory):
    archive = new_shared_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "harbour.jsonl", *harbour()))
    return archive


@pytest.fixture(scope="module")
def url(loaded):
    with serving(loaded) as address:
        yield address


@pytest.fixture(scope="session")
def town(new_shared_archive, tmp_path_factory):
    return conversation.fill(new_shared_archive(), tmp_path_factory.mktemp("in"))


@pytest.fixture(scope="module")
def town_url(town):
    with serving(town) as address:
        yield address
