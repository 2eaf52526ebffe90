import errno
import fcntl
import os
import sys

import pytest

from archiver import durable


@pytest.mark.parametrize(("has_full_sync", "expected"), [(True, ["full"]), (False, ["plain"])])
def test_macos_is_asked_to_empty_the_drives_cache_where_it_can(tmp_path, monkeypatch, has_full_sync, expected):
    done = []

    def control(_, command):
        if not has_full_sync or command != fcntl.F_FULLFSYNC:
            raise OSError(errno.ENOTSUP, "not supported")
        done.append("full")

    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        macos.setattr(fcntl, "fcntl", control)
        macos.setattr(os, "fsync", lambda _: done.append("plain"))
        durable.sync(tmp_path)
    assert done == expected
