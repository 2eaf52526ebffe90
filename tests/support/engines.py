"""Comparing the two engines' answers."""

from itertools import product

from archiver.query import saved


def agreed(archive, name="posts", params=None, **options):
    """The rows, once both engines have given some, the same in the same order, with the same coverage and remarks."""
    results = [archive.query(name, params, engine=engine, **options) for engine in ("mongo", "duckdb")]
    mongo, duckdb = ((list(result), result.coverage, result.remarks) for result in results)
    assert mongo == duckdb, (name, params, options)
    assert mongo[0], f"neither engine gave a row for {name, params, options}"
    return mongo[0]


def every_translated_query(archive):
    """Each shipped pipeline that has a translation, with each choice of its parameters."""
    for query in map(saved.read, archive.queries().values()):
        if query.sql is None and not query.needs_mongo:
            choices = {
                key: [given["default"], *given.get("enum", [True] * (given["type"] == "boolean"))]
                for key, given in query.parameters.items()
            }
            for values in dict.fromkeys(product(*choices.values())):
                yield query.name, dict(zip(choices, values, strict=True))
