import pytest

from archiver.errors import UsageError
from archiver.export import module_for
from archiver.export.destination import Destination


@pytest.mark.parametrize(
    ("to", "said"),
    [
        ("s3://bucket", "Name a file"),
        ("s3:///posts.csv", "BUCKET/PATH"),
        ("s3://key:hunter2@bucket/posts.csv", "AWS_ACCESS_KEY_ID"),
        ("gcs://bucket/posts.csv", "Did you mean gs"),
        ("gs://bucket/posts.sqlite", "cannot be updated in a bucket"),
        ("bigquery://project.dataset.table", "PROJECT/DATASET/TABLE"),
        ("bigquery://project/dataset/a`b", "PROJECT/DATASET/TABLE"),
        ("bigquery://project/dataset/table?staging=s3://bucket", "gs://BUCKET/PATH"),
    ],
)
def test_a_bad_address_is_explained_before_any_work(to, said):
    with pytest.raises(UsageError, match=said) as raised:
        module_for(Destination(to))
    assert "hunter2" not in str(raised.value)
