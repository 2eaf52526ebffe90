"""Making a small archive take the paths that a large one does, and comparing the two ways to an answer."""

from contextlib import contextmanager
from itertools import product

import pytest

from archiver.query import columnar, saved
from archiver.query.result import Result

ONLY_MONGODB = {"deleted", "gaps", "thread", "tweets"}


@contextmanager
def only_the_mirror():
    """Meanwhile, a query fails unless the mirror answers it."""

    def refuse(result):
        raise AssertionError(f"MongoDB answered {result.name}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columnar, "FEW", 1)
        patch.setattr(Result, "_from_server", refuse)
        yield


@contextmanager
def only_mongodb():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columnar, "FEW", 10**9)
        yield


def agreed(archive, name="posts", params=None, **options):
    """The rows, once both ways have given the same rows in the same order, and the same coverage."""
    answers = []
    for way in (only_mongodb, only_the_mirror):
        with way():
            result = archive.query(name, params, **options)
            answers.append((list(result), result.coverage))
    assert answers[0] == answers[1], (name, params, options)
    return answers[0][0]


def every_query(archive):
    """Each shipped query that has a translation, with each choice of its parameters."""
    for name, path in archive.queries().items():
        if name not in ONLY_MONGODB:
            choices = {
                key: [given["default"], *given.get("enum", [True] * (given["type"] == "boolean"))]
                for key, given in saved.read(path).parameters.items()
            }
            for values in dict.fromkeys(product(*choices.values())):
                yield name, dict(zip(choices, values, strict=True))
