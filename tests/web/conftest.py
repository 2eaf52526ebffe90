"""A real server on loopback, over a small archive whose every panel is known."""

import pytest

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
