"""A real server on loopback, over small archives whose every panel is known."""

import pytest

from tests.support import conversation
from tests.support.dashboard import harbour, serving
from tests.support.invented import save


@pytest.fixture(scope="module")
def loaded(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "harbour.jsonl", *harbour()))
    return archive


@pytest.fixture(scope="module")
def url(loaded):
    with serving(loaded) as address:
        yield address


@pytest.fixture(scope="module")
def town(new_module_archive, tmp_path_factory):
    return conversation.fill(new_module_archive(), tmp_path_factory.mktemp("in"))


@pytest.fixture(scope="module")
def town_url(town):
    with serving(town) as address:
        yield address
