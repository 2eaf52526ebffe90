import gzip
import io
import secrets
import zipfile

import pyarrow.parquet as pq
import pytest

from archiver import ArchiveError
from archiver.buckets import Bucket
from archiver.jobs.running import run as run_jobs
from tests.support.commands import run
from tests.support.emulators import new_bucket
from tests.support.invented import ids, lines, post_id, posts, save, stored_bytes, tweet

pytestmark = pytest.mark.heavy

NEXT_DAY = "Sat Sep 09 10:00:00 +0000 2023"


@pytest.fixture(params=["gs", "s3"])
def url(cloud, request):
    return new_bucket(cloud, request.param)


@pytest.fixture
def filled(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1), tweet(2, "a secret", created_at=NEXT_DAY)))
    return archive


@pytest.fixture
def put(url, tmp_path):
    def put(name, content):
        (tmp_path / "upload").write_bytes(content)
        Bucket(url).put(tmp_path / "upload", name)

    return put


def content(url):
    with Bucket(url).open("") as file:
        return file.read()


def test_an_export_holds_what_a_local_one_does(filled, url, tmp_path):
    assert (
        f"Wrote 2 rows to {url}/out/posts.parquet" in run(filled, "export", "posts", f"{url}/out/posts.parquet").stderr
    )
    assert pq.read_table(io.BytesIO(content(f"{url}/out/posts.parquet")))["id"].to_pylist() == ids(filled)
    for to in (tmp_path / "posts.csv.gz", f"{url}/posts.csv.gz"):
        filled.export("posts", to)
    assert content(f"{url}/posts.csv.gz") == (tmp_path / "posts.csv.gz").read_bytes()


def test_a_failed_export_keeps_the_last_good_one(filled, url):
    filled.export("ids", f"{url}/out.txt")
    with pytest.raises(ArchiveError, match="one column"):
        filled.export("posts", f"{url}/out.txt")
    assert content(f"{url}/out.txt").decode().split() == ids(filled)


def test_partitions_replace_an_earlier_export_and_nothing_else(filled, url, put):
    put("table-notes/keep.txt", b"mine")
    filled.export("posts", f"{url}/table", partition_by="day")
    filled.export("posts", f"{url}/table/", partition_by="day", since="2023-09-09")
    assert [name for name in Bucket(f"{url}/table").objects() if "=" in name] == ["day=2023-09-09/part-00000.parquet"]
    assert f"LOCATION '{url.replace('s3:', 's3a:')}/table" in content(f"{url}/table/_create_table.sql").decode()
    with pytest.raises(ArchiveError, match="left alone"):
        filled.export("posts", f"{url}/table-notes", partition_by="day")
    assert list(Bucket(f"{url}/table-notes").objects()) == ["keep.txt"]


def test_import_reads_an_object_or_all_under_a_prefix(archive, url, put):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        file.writestr("c.jsonl", lines(tweet(3)))
    put("in/a [1]#.jsonl", lines(tweet(1)))
    put("in/deep/b.jsonl.gz", gzip.compress(lines(tweet(2))))
    put("in/c.zip", packed.getvalue())
    put("inbox/other.jsonl", lines(tweet(4)))
    run(archive, "import", f"{url}/in")
    assert ids(archive) == [post_id(1), post_id(2), post_id(3)]
    assert "in/a [1]#.jsonl" in [source["name"] for source in archive.sources()]
    assert archive.import_files(f"{url}/inbox/other.jsonl").new_posts == 1
    put("inbox/other.jsonl", lines(tweet(5)))
    assert archive.import_files(f"{url}/inbox/other.jsonl").new_posts == 1


def test_a_missing_object_or_bucket_is_named(filled, url):
    assert "There is nothing at" in run(filled, "import", f"{url}/none.jsonl", status=2).stderr
    assert f"{url}-none" in run(filled, "export", "posts", f"{url}-none/posts.csv", status=1).stderr


def test_a_backup_recovers_the_archive_and_follows_an_erasure(filled, url, new_archive, tmp_path):
    large = (tweet(number, padding=secrets.token_hex(300_000)) for number in range(10, 50))  # sent in several parts
    filled.import_files(save(tmp_path / "large.jsonl", *large))
    assert filled.backup(f"{url}/copy").copied == 2
    assert filled.backup(f"{url}/copy", check=True).copied == 0
    filled.erase([post_id(2)])
    assert [filled.backup(f"{url}/copy").copied for _ in range(2)] == [1, 0]
    recovered = new_archive()
    assert recovered.import_files(f"{url}/copy").skipped == {}
    assert posts(recovered) == posts(filled)
    assert recovered.verify().fingerprint == filled.verify().fingerprint
    assert b"a secret" not in stored_bytes(recovered)
    assert recovered.backup(f"{url}/copy").problems == []
    stranger = new_archive()
    stranger.import_files(save(tmp_path / "other.jsonl", tweet(99)))
    with pytest.raises(ArchiveError, match="another archive"):
        stranger.backup(f"{url}/copy")


def test_a_job_exports_again_only_if_the_object_is_gone(filled, url):
    (filled.folder / "archive.toml").write_text(f'jobs.a.steps = [{{ export = "ids", to = "{url}/ids.txt" }}]')
    said = []
    run_jobs(filled, tell=said.append)
    run_jobs(filled, tell=said.append)
    Bucket(url).remove("ids.txt")
    run_jobs(filled, tell=said.append)
    assert ["up to date" in line for line in said] == [False, True, False]
