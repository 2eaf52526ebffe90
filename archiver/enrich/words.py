"""The posts' words. Beside each of the mirror's files, a second file has them, row for row."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pymongo import UpdateOne

from archiver.enrich import vocabulary
from archiver.mirror import files
from archiver.mirror.folder import Mirror
from archiver.progress import Progress
from archiver.workers import Workers

# A plain link or mention gives no word, so all can be cut down to one and the same piece, which is read only once.
_LINK_OR_MENTION = r"^(?:(https?://)[!-~]+|(@)\w+(:?))$"


def words_of(texts: pa.Array, lang: str) -> pa.Array:
    """Each text's words, each followed by a space.

    Whatever is left out, such as a stop word, leaves a space of its own, so that the words around it are not a pair.
    """
    texts = texts.dictionary_encode()  # here and below, so that Python sees only what is distinct
    split = pc.utf8_split_whitespace(pc.replace_substring(texts.dictionary, "\n", " . "))
    pieces = split.flatten().dictionary_encode()
    shortened = pc.replace_substring_regex(pieces.dictionary, _LINK_OR_MENTION, r"\1\2x\3")
    found = pa.array(vocabulary.words_in(shortened.to_pylist(), lang), pa.string()).take(pieces.indices)
    return pc.binary_join(pa.ListArray.from_arrays(split.offsets, found), "").take(texts.indices)


def finder(progress: Progress) -> Callable[[list[Path]], None]:
    """A function that gives each of the mirror's files a file of its posts' words."""

    def add_words(paths: list[Path]) -> None:
        sizes = {path: pq.read_metadata(path) for path in paths}
        groups = ((path, number) for path, size in sizes.items() for number in range(size.num_row_groups))

        def found() -> Iterator[pa.Array]:
            for column in workers.map(_words_of_group, groups):
                progress.advance(len(column))
                yield column

        progress.start("Finding words", sum(size.num_rows for size in sizes.values()), "posts")
        with Workers() as workers:
            columns = found()
            for path, size in sizes.items():
                files.write_words(path, islice(columns, size.num_row_groups))

    return add_words


def copy_to_mongo(mirror: Mirror) -> None:
    """For a pipeline that MongoDB is to run, copy the words to the posts that lack them, as `_words`."""
    posts = mirror.db["all_posts"]
    lacking = posts.find({"_words": {"$exists": False}, "text": {"$type": "string"}}, ["_id"])
    if ids := [post["_id"] for post in lacking]:
        with mirror.opened(finder(mirror.progress)) as connection:
            connection.register("lacking", pa.table({"_id": ids}))
            rows = connection.execute("SELECT _id, text, _words FROM _all_posts SEMI JOIN lacking USING (_id)")
            while some := rows.fetchmany(10_000):
                updates = [
                    UpdateOne({"_id": key, "text": text}, {"$set": {"_words": words}}, hint="_id_")
                    for key, text, words in some
                ]
                posts.bulk_write(updates, ordered=False)


def _words_of_group(task: tuple[Path, int]) -> pa.Array:
    """The words of the posts in one row group of a file."""
    path, number = task
    with pq.ParquetFile(path) as file:
        posts = file.read_row_group(number, ["text", "lang"], use_threads=False)
    texts, langs = posts["text"].combine_chunks(), posts["lang"].combine_chunks().fill_null("")
    rows_of = {lang.as_py(): pc.indices_nonzero(pc.equal(langs, lang)) for lang in langs.unique()}
    if not rows_of:
        return texts
    found = pa.concat_arrays([words_of(texts.take(rows), lang) for lang, rows in rows_of.items()])
    return found.take(pc.sort_indices(pa.concat_arrays(list(rows_of.values()))))  # back in the posts' order
