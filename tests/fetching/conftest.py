import pytest

from archiver.fetching import schedule
from tests.support.media import Site


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(schedule, "FIRST_PAUSE", 0.01)


@pytest.fixture
def site():
    with Site() as served:
        yield served


@pytest.fixture
def other_site():
    with Site() as served:
        yield served
