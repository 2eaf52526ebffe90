"""Running a command in the test's own process, which spares it the start-up of a new one."""

import io
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

from archiver.cli import execute
from archiver.cli.parsing import Invocation


def call(archive, *arguments, status=0, input=""):
    """Like `commands.run`, for a command that handles no signal: any but collect, serve, schedule and load --follow.

    With None for the archive, the command finds its own, as it does for a user.
    """
    invocation = Invocation()
    if archive:
        invocation.folder, invocation.mongo = str(archive.folder), archive.external_uri
    streams = [io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", write_through=True) for text in (input, "", "")]
    with mock.patch("sys.stdin", streams[0]), redirect_stdout(streams[1]), redirect_stderr(streams[2]):
        try:
            code = execute(list(map(str, arguments)), invocation)
        finally:
            if "archive" in vars(invocation):
                invocation.archive.close()
    done = subprocess.CompletedProcess(arguments, code, *(each.buffer.getvalue().decode() for each in streams[1:]))
    assert done.returncode == status, done.stderr
    return done
