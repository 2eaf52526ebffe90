import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from archiver import ArchiveError
from archiver.buckets import Bucket
from tests.support.commands import run
from tests.support.emulators import PROJECT, new_bucket, new_dataset
from tests.support.invented import delete, post_id, save, tweet

pytestmark = pytest.mark.heavy


@pytest.fixture
def warehouse(cloud, archive, tmp_path, monkeypatch):
    tags = {"hashtags": [{"text": "Rain"}, {"text": "wind"}]}
    later = tweet(2, "it's `two`", created_at="Sat Sep 09 10:00:00 +0000 2023")
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1, "#Rain #wind", entities=tags, favorite_count=1), later))
    (dataset, client), staging = new_dataset(cloud), new_bucket(cloud, "gs")
    monkeypatch.setenv("ARCHIVE_BIGQUERY_STAGING", f"{staging}/staging")

    def rows(columns):
        return [tuple(row.values()) for row in client.query(f"SELECT {columns} FROM {dataset}.t ORDER BY 1").result()]

    url = f"bigquery://{PROJECT}/{dataset}/t"
    return SimpleNamespace(url=url, rows=rows, client=client, dataset=dataset, staging=Bucket(staging))


def test_posts_keep_their_types_and_are_never_doubled(archive, warehouse):
    for _ in range(2):
        run(archive, "export", "posts", warehouse.url)
    assert warehouse.rows("id, created_at, hashtags, likes, text") == [
        (post_id(1), datetime(2023, 9, 8, 4, 16, tzinfo=UTC), ["rain", "wind"], 1, "#Rain #wind"),
        (post_id(2), datetime(2023, 9, 9, 10, tzinfo=UTC), [], None, "it's `two`"),
    ]
    assert [table.table_id for table in warehouse.client.list_tables(warehouse.dataset)] == ["t"]
    assert warehouse.staging.objects() == {}


def test_days_add_up_and_counts_are_updated_until_the_table_is_replaced(archive, warehouse, tmp_path):
    archive.export("posts", warehouse.url, until="2023-09-09")
    archive.export("posts", warehouse.url, since="2023-09-09")
    archive.import_files(save(tmp_path / "b.jsonl", tweet(1, favorite_count=7)))
    archive.export("posts", warehouse.url, until="2023-09-09")
    assert warehouse.rows("id, likes") == [(post_id(1), 7), (post_id(2), None)]
    archive.export("posts", warehouse.url, since="2023-09-09", replace=True)
    assert warehouse.rows("id") == [(post_id(2),)]


@pytest.mark.parametrize("pseudonymise", [False, True])
def test_erased_and_deleted_posts_leave_the_table_at_the_next_export(archive, warehouse, tmp_path, pseudonymise):
    archive.import_files(save(tmp_path / "b.jsonl", tweet(3, "stays")))
    archive.export("posts", warehouse.url, pseudonymise=pseudonymise)
    archive.erase([post_id(1)])
    archive.import_files(save(tmp_path / "c.jsonl", delete(2)))
    archive.export("posts", warehouse.url, since="2024", pseudonymise=pseudonymise)
    assert warehouse.rows("text") == [("stays",)]
    assert warehouse.staging.objects() == {}


def test_rows_with_no_id_replace_the_last_ones(archive, warehouse):
    for _ in range(2):
        archive.export("hashtags", warehouse.url)
    assert warehouse.rows("hashtag") == [("rain",), ("wind",)]


def test_a_table_of_the_users_own_is_left_alone(archive, warehouse):
    warehouse.client.query(f"CREATE TABLE {warehouse.dataset}.t AS SELECT 'mine' AS id").result()
    with pytest.raises(ArchiveError, match="left alone"):
        archive.export("ids", warehouse.url)
    assert warehouse.rows("id") == [("mine",)]
    archive.export("ids", warehouse.url, replace=True)
    archive.export("ids", warehouse.url)
    assert warehouse.rows("id") == [(post_id(1),), (post_id(2),)]


def test_rows_that_cannot_be_merged_change_nothing(archive, warehouse):
    archive.export("ids", warehouse.url, until="2023-09-09")
    (archive.folder / "queries/twice.json").write_text(json.dumps([{"$project": {"_id": 0, "id": "same"}}]))
    with pytest.raises(ArchiveError, match="ids repeat"):
        archive.export("twice", warehouse.url)
    with pytest.raises(ArchiveError, match="differ in the column"):
        archive.export("posts", warehouse.url)
    assert warehouse.rows("id") == [(post_id(1),)]
    assert warehouse.staging.objects() == {}


def test_a_missing_dataset_gives_the_command_that_makes_it(archive, warehouse):
    assert "bq mk" in run(archive, "export", "posts", f"bigquery://{PROJECT}/none/t", status=1).stderr
