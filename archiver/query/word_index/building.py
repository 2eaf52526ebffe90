"""Writing the word index: a SQLite file beside each of the mirror's files. Once written, it is never changed.

A file's posts are numbered by time and id, and a set of posts is stored as a Roaring bitmap of their numbers. The index
of the list of superseded rows has only the table `superseded`, which gives those posts' numbers in each other index.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyroaring import BitMap

from archiver.errors import ArchiveError
from archiver.mirror import files
from archiver.mirror.connection import ROW_BITS
from archiver.mirror.manifest import Snapshot
from archiver.progress import Progress
from archiver.query.filter.tree import SEARCHED
from archiver.query.word_index import tokens
from archiver.query.word_index.reading import INDEXED_FIELDS, Index, opened
from archiver.workers import Workers

Numbers = NDArray[np.uint32]

_PART = 100_000  # posts, whose words are gathered in memory and then written in order
_WORTH_A_PROGRESS_BAR = 50_000  # posts
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE posts (number INTEGER PRIMARY KEY, id TEXT, created_at INTEGER);
    CREATE TABLE file_rows (by_number BLOB);
    CREATE TABLE parts (part INTEGER PRIMARY KEY);
    CREATE TABLE words (part INTEGER, token TEXT, form TEXT, posts BLOB, PRIMARY KEY (part, token, form)) WITHOUT ROWID;
    CREATE TABLE field_values (field TEXT, value, posts BLOB, UNIQUE (field, value));
    CREATE TABLE superseded (file TEXT PRIMARY KEY, posts BLOB);
"""


class _Part(NamedTuple):
    texts: pa.RecordBatch
    numbers: Numbers


def build(snapshot: Snapshot, progress: Progress) -> None:
    """Write each index that is lacking."""
    lacking = snapshot.lacking_indexes()
    paths = [path for path in lacking if path != snapshot.superseded]
    if (posts := sum(pq.read_metadata(path).num_rows for path in paths)) > _WORTH_A_PROGRESS_BAR:
        progress.start("Indexing words", posts, "posts")
    else:
        progress = Progress()
    with Workers() as workers:
        for path in paths:
            with _writing(path) as index:
                numbers = _write_posts(index, path)
                _write_field_values(index, path, numbers)
                _write_words(index, path, numbers, workers, progress)
    if snapshot.superseded and snapshot.superseded in lacking:
        with _writing(snapshot.superseded) as index:
            _write_superseded(index, snapshot.superseded, snapshot.posts)


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with files.writing_word_index(path) as draft, closing(sqlite3.connect(draft)) as index:
            index.executescript(_SCHEMA)
            yield index
            index.commit()
    except sqlite3.OperationalError as error:
        raise ArchiveError(f"The word index cannot be written in {path.parent}: {error}.") from None


def _write_posts(index: sqlite3.Connection, path: Path) -> Numbers:
    """Returns the number of the post in each of the file's rows."""
    posts = pq.ParquetFile(path).read(["created_at", "_id"])
    order = pc.sort_indices(posts, [("created_at", "ascending", "at_start"), ("_id", "ascending", "at_start")])
    rows_in_order = order.to_numpy().astype(np.uint32)
    index.execute("INSERT INTO file_rows VALUES (?)", [rows_in_order.tobytes()])
    for start in range(0, len(posts), _PART):
        some = posts.take(order[start : start + _PART])
        times = some["created_at"].cast(files.arrow_type("timestamp")).cast(pa.int64())
        rows = zip(range(start, start + len(some)), some["_id"].to_pylist(), times.to_pylist(), strict=True)
        index.executemany("INSERT INTO posts VALUES (?, ?, ?)", rows)
    return _numbers_by_row(rows_in_order)


def _numbers_by_row(rows_in_order: Numbers) -> Numbers:
    numbers = np.empty_like(rows_in_order)
    numbers[rows_in_order] = np.arange(len(numbers))
    return numbers


def _write_field_values(index: sqlite3.Connection, path: Path, numbers: Numbers) -> None:
    posts = pq.ParquetFile(path).read(list(INDEXED_FIELDS)).append_column("number", pa.array(numbers))
    for field in INDEXED_FIELDS:
        groups = posts.group_by(field).aggregate([("number", "list")])
        for value, having in zip(groups[field].to_pylist(), groups["number_list"], strict=True):
            index.execute("INSERT INTO field_values VALUES (?, ?, ?)", [field, value, _stored(having.as_py())])


def _write_words(index: sqlite3.Connection, path: Path, numbers: Numbers, workers: Workers, progress: Progress) -> None:
    def parts() -> Iterator[_Part]:
        start = 0
        for texts in pq.ParquetFile(path).iter_batches(_PART, columns=SEARCHED):
            yield _Part(texts, numbers[start : start + len(texts)])
            start += len(texts)

    for part, (posts, words) in enumerate(workers.map(_words_in, parts())):
        index.execute("INSERT INTO parts VALUES (?)", [part])
        index.executemany(f"INSERT INTO words VALUES ({part}, ?, ?, ?)", words)
        progress.advance(posts)


def _words_in(part: _Part) -> tuple[int, list[tuple[str, str, bytes]]]:
    """How many posts it has, and each token and form with its posts. A form that equals its token is left empty."""
    by_text: defaultdict[str, list[int]] = defaultdict(list)  # retweets repeat a text
    for column in part.texts.columns:
        for text, number in zip(column.to_pylist(), part.numbers.tolist(), strict=True):
            if text:
                by_text[text].append(number)
    by_form: defaultdict[str, list[int]] = defaultdict(list)
    for text, numbers in by_text.items():
        for form in tokens.forms_in(text):
            by_form[form] += numbers
    words = []
    for form, numbers in by_form.items():
        token = tokens.token_of(form)
        words.append((token, "" if form == token else form, _stored(numbers)))
    return len(part.numbers), sorted(words)


def _write_superseded(index: sqlite3.Connection, superseded: Path, paths: list[Path]) -> None:
    places, rows = np.divmod(pq.ParquetFile(superseded).read()["_row"].to_numpy(), 1 << ROW_BITS)
    for place in np.unique(places):
        with opened(paths[place]) as other:
            numbers = _numbers_by_row(Index(other, BitMap()).file_rows())
        posts = _stored(numbers[rows[places == place]].tolist())
        index.execute("INSERT INTO superseded VALUES (?, ?)", [paths[place].name, posts])


def _stored(numbers: list[int]) -> bytes:
    return BitMap(numbers).serialize()
