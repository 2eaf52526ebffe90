"""Kills and other mishaps at seeded random instants. After each, running again must end where a clean run does.

ARCHIVE_FAULT_ROUNDS sets how many times each is tried, and ARCHIVE_FAULT_SEED which instants are drawn.
"""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from benchmarks.tweets import Stream
from tests.support.commands import outcome, run, start, wait_until
from tests.support.invented import ids, save, stored_bytes

ROUNDS = range(int(os.environ.get("ARCHIVE_FAULT_ROUNDS", "1")))
STREAM = list(Stream(3500, varied=False))
DELETIONS = [{"delete": {"status": {"id_str": each["id_str"]}}} for each in STREAM[2:3000:100]]
VIRAL = STREAM[0]["id_str"]


@pytest.fixture(params=ROUNDS)
def chance(request):
    return random.Random(f"{os.environ.get('ARCHIVE_FAULT_SEED')} {request.node.name}")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    return save(folder / "a", *STREAM[:3000], b"junk"), save(folder / "b", *DELETIONS, *STREAM[2800:])


@pytest.fixture(scope="module")
def clean(new_module_archive, inputs):
    archive = new_module_archive()
    archive.import_files(*inputs)
    return archive


@pytest.fixture(scope="module")
def expected(clean):
    return outcome(clean)


def kill_during(prepare, chance, *arguments, longest=1.5):
    """Start the command on the archive that `prepare` gives, kill it, with or without its workers, and return that.

    An instant that comes too late is drawn again, within the time that the command took. The archive is prepared
    again too, since a command that has ended leaves the next one no work to interrupt.
    """
    instant = 0.25 + chance.uniform(0, longest)
    for _ in range(10):
        archive = prepare()
        began, process = time.monotonic(), start(archive, *arguments)
        try:
            process.wait(instant)
        except subprocess.TimeoutExpired:
            (os.killpg if chance.random() < 0.5 else os.kill)(process.pid, signal.SIGKILL)
        said = process.communicate()[1]
        if process.returncode == -signal.SIGKILL:
            return archive
        assert process.returncode == 0, said
        instant = min(instant, time.monotonic() - began) * chance.uniform(0.4, 0.9)
    pytest.fail(f"`{arguments[0]}` always ended before it was killed")


@pytest.fixture
def imported(new_archive, inputs):
    def make():
        archive = new_archive()
        archive.import_files(*inputs)
        return archive

    return make


def test_import_killed_twice(new_archive, inputs, expected, chance):
    def killed_once():
        return kill_during(new_archive, chance, "import", *inputs, longest=1)

    archive = kill_during(killed_once, chance, "import", *inputs, longest=1)
    archive.import_files(*inputs)
    assert outcome(archive) == expected
    assert len(list((archive.raw.folder / "imported").iterdir())) == 2


def test_load_killed(new_archive, clean, expected, chance):
    def not_loaded():
        archive = new_archive()
        shutil.copytree(clean.folder, archive.folder)
        return archive

    archive = kill_during(not_loaded, chance, "load")
    archive.load()
    assert outcome(archive) == expected


@pytest.mark.heavy
def test_rebuild_killed(imported, clean, expected, chance):
    archive = kill_during(imported, chance, "rebuild")
    assert ids(archive) == ids(clean)
    archive.load() if chance.random() < 0.5 else archive.rebuild()
    assert outcome(archive) == expected


@pytest.fixture(scope="module")
def erased(new_module_archive, inputs):
    archive = new_module_archive()
    archive.import_files(*inputs)
    archive.erase([VIRAL])
    return outcome(archive), archive.verify().fingerprint


@pytest.mark.heavy
def test_erase_killed(imported, erased, chance):
    archive = kill_during(imported, chance, "erase", VIRAL, "--yes", longest=2.5)
    archive.erase([VIRAL])
    assert (outcome(archive), archive.verify().fingerprint) == erased
    assert f'"id":{VIRAL},"id_str":"{VIRAL}","text"'.encode() not in stored_bytes(archive).replace(b" ", b"")


@pytest.mark.heavy
def test_remove_killed(imported, new_archive, inputs, expected, chance):
    never = new_archive()
    never.import_files(inputs[0])
    archive = kill_during(imported, chance, "remove", "b", "--yes")
    if chance.random() < 0.5:
        archive.import_files(inputs[1])
        assert outcome(archive) == expected
    if "b" in [source.name for source in archive.raw.sources()]:
        archive.remove("b")
    archive.load()
    assert (outcome(archive), archive.verify().fingerprint) == (outcome(never), never.verify().fingerprint)
    assert len(list((archive.raw.folder / "imported").iterdir())) == 1


@pytest.mark.heavy
def test_label_import_killed(imported, chance, tmp_path):
    rows = [f"{each['id_str']},{number % 3}" for number, each in enumerate(STREAM)]
    (tmp_path / "codes.csv").write_text("\n".join(["id,score", *rows]))
    archive = kill_during(imported, chance, "label", "import", tmp_path / "codes.csv")
    archive.load()
    assert archive.verify().problems == []
    assert sum(row["posts"] for row in archive.query("labels", include_deleted=True)) in (0, len(STREAM))


def test_export_killed(clean, tmp_path, chance):
    clean.export("posts", tmp_path / "out.csv")
    whole = (tmp_path / "out.csv").read_bytes()
    kill_during(lambda: clean, chance, "export", "posts", tmp_path / "out.csv", longest=0.6)
    assert (tmp_path / "out.csv").read_bytes() == whole
    clean.export("posts", tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir() if path.stat().st_size] == ["out.csv"]


def test_collect_killed(archive, inputs, chance):
    messages = inputs[0].read_bytes()
    process = start(archive, "collect", "stdin", stdin=subprocess.PIPE)
    process.stdin.write(messages[: chance.randrange(len(messages) // 2, len(messages))])
    process.stdin.flush()
    wait_until(lambda: archive.raw.sources() and ids(archive))
    acknowledged = set(ids(archive))
    time.sleep(chance.uniform(0, 0.5))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    archive.rebuild()
    assert acknowledged <= set(ids(archive))
    assert messages.startswith(b"".join(data for _, data in archive.raw.content(archive.raw.sources()[0].segments[0])))
    run(archive, "collect", "stdin", input=messages, text=False)
    assert (len(ids(archive)), archive.verify().problems) == (3000, [])


@pytest.mark.heavy
def test_mongod_killed(embedded, inputs, expected, chance):
    embedded.create()
    embedded.database()
    process = start(embedded, "import", *inputs)
    wait_until(embedded.raw.sources)
    time.sleep(chance.uniform(0, 1))
    embedded.server.halt(signal.SIGKILL)
    embedded.database()  # another command starts it again, perhaps under the running import
    assert b"Traceback" not in process.communicate()[1]
    embedded.import_files(*inputs)
    embedded.server.halt(signal.SIGKILL)
    assert outcome(embedded) == expected


@pytest.mark.heavy
def test_db_deleted(embedded, inputs, expected, chance):
    process = start(embedded, "import", *inputs)
    wait_until(lambda: embedded.server.settings().get("has_owner"))
    time.sleep(chance.uniform(0.1, 1))
    embedded.server.folder.rename(embedded.folder.parent / "deleted")
    shutil.rmtree(embedded.folder.parent / "deleted", ignore_errors=True)
    assert b"Traceback" not in process.communicate()[1]
    embedded.import_files(*inputs)
    assert outcome(embedded) == expected


def test_a_full_disk(archive, inputs, expected, chance, tmp_path):
    """A limit on file size fails a write just as a full disk does, and needs no privileges."""
    limit = chance.randrange(300, 200_000)

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "too large" in run(archive, "import", *inputs, status=1, preexec_fn=limited).stderr
    assert not list(archive.raw.folder.rglob("*.open"))
    archive.import_files(*inputs)
    assert outcome(archive) == expected
    run(archive, "export", "posts", tmp_path / "out" / "a.jsonl", status=1, preexec_fn=limited)
    assert not list((tmp_path / "out").iterdir())


def test_raw_put_back_from_an_older_backup(archive, inputs, expected, chance, tmp_path):
    archive.import_files(chance.choice(inputs))
    shutil.copytree(archive.raw.folder, tmp_path / "backup")
    archive.import_files(*inputs)
    shutil.rmtree(archive.raw.folder)
    (tmp_path / "backup").rename(archive.raw.folder)
    assert "archive rebuild" in archive.verify().problems[0]
    if chance.random() < 0.5:
        archive.rebuild()
    archive.import_files(*inputs)
    assert outcome(archive) == expected


def test_two_imports_a_collector_and_a_query_at_once(archive, inputs, clean, chance):
    archive.create()
    with inputs[1].open("rb") as messages:
        running = [start(archive, "collect", "stdin", stdin=messages)]
        for arguments in (("import", *inputs), ("import", inputs[0]), ("query", "hashtags")):
            time.sleep(chance.uniform(0, 0.4))
            running.append(start(archive, *arguments))
        said = [process.communicate()[1] for process in running]
    assert [process.returncode for process in running] == [0] * 4, said
    assert archive.verify().problems == []
    fields = ("id", "text", "kind", "hashtags", "likes", "retweets", "retweet_of_likes")
    one, other = ([[post[name] for name in fields] for post in each.query("posts")] for each in (archive, clean))
    assert one == other
