"""Running the real command, and waiting for what it does."""

import hashlib
import subprocess
import sys
import time


def command(archive, *arguments):
    """The command line that runs `archive ARGUMENTS` on this archive."""
    mongo = ["--mongo", archive.external_uri] if archive.external_uri else []
    return [sys.executable, "-m", "archiver", "--dir", str(archive.folder), *mongo, *map(str, arguments)]


def run(archive, *arguments, status=0, **options):
    """Run the real command, and check its exit status and that it shows no traceback."""
    options = {"text": True, "timeout": 120, **({} if "input" in options else {"stdin": subprocess.DEVNULL}), **options}
    done = subprocess.run(command(archive, *arguments), capture_output=True, **options)
    assert "Traceback" not in str(done.stderr), done.stderr
    assert done.returncode == status, done.stderr
    return done


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def outcome(archive):
    assert archive.verify().problems == []
    digest, db = hashlib.sha256(), archive.database()
    for name in ("all_posts", "tweets", "deletions"):
        digest.update(b"".join(db[name].find_raw_batches(sort=[("_id", 1)])))
    return digest.hexdigest()


def start(archive, *arguments, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "start_new_session": True, **options}
    return subprocess.Popen(command(archive, *arguments), **options)
