"""Words for the mirror, in a file beside each of its own. Storing them on every post takes many times as long."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from archiver.enrich import words
from archiver.mirror.files import write_beside
from archiver.progress import Progress
from archiver.workers import Workers


def find_words(paths: list[Path], workers: Workers, progress: Progress) -> None:
    """Give each of these files a file of its posts' words."""
    sizes = {path: pq.read_metadata(path) for path in paths}

    def found() -> Iterator[pa.Array]:
        groups = ((path, number) for path, size in sizes.items() for number in range(size.num_row_groups))
        for column in workers.map(_words_of_group, groups):
            progress.advance(len(column))
            yield column

    progress.start(words.ACTIVITY, sum(size.num_rows for size in sizes.values()), "posts")
    columns = found()
    for path, size in sizes.items():
        write_beside(path, "words", islice(columns, size.num_row_groups))


def _words_of_group(task: tuple[Path, int]) -> pa.Array:
    with pq.ParquetFile(task[0]) as file:
        posts = file.read_row_group(task[1], list(words.KEY), use_threads=False)
    texts, langs = posts["text"].combine_chunks(), posts["lang"].combine_chunks().fill_null("")
    found = pa.nulls(len(posts), pa.string())
    for lang in langs.unique():
        rows = pc.equal(langs, lang)
        found = pc.replace_with_mask(found, rows, _words_of(texts.filter(rows), lang.as_py()))
    return found


def _words_of(texts: pa.Array, lang: str) -> pa.Array:
    """As `words.compute`, but Python sees only the distinct pieces."""
    texts = texts.dictionary_encode()
    split = pc.utf8_split_whitespace(pc.replace_substring(texts.dictionary, *words.LINE_END))
    pieces = split.flatten().dictionary_encode()
    found = pa.array(words.words_in(pieces.dictionary.to_pylist(), lang), pa.string()).take(pieces.indices)
    return pc.binary_join(pa.ListArray.from_arrays(split.offsets, found), "").take(texts.indices)
