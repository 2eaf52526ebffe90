"""archive.toml. Its jobs are checked in `archiver.jobs`, only by the commands that use them."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from archiver.errors import UsageError, unknown
from archiver.post import Json

NAME = "archive.toml"
TEMPLATE = """\
# Settings and jobs for this archive.

# To use a MongoDB of your own instead of the embedded one. If its URI has a password, set the environment variable
# ARCHIVE_MONGO_URI instead.
# mongo = "mongodb://localhost:27017/tweet_archive"

# The memory that one query may use before it works on disk. The default is a quarter of the machine's.
# query_memory = "4GB"

# A job, for `archive run daily` or `archive schedule`. Paths are relative to this folder.
# [jobs.daily]
# schedule = "0 6 * * *"
# steps = [{ export = "posts", to = "exports/{date}.parquet" }]
"""

_KEYS = ("mongo", "query_memory", "jobs")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([MGT])(?:i?B)?", re.IGNORECASE)
_LEAST_MEMORY = 100 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def read(folder: Path) -> Json:
    """The settings of the archive in this folder. They are empty if it has no archive.toml."""
    path = folder / NAME
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeError:
        raise UsageError(f"{path} is not in UTF-8. Save it again with that encoding.") from None
    except ValueError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. If that line looks right, check it for curly quotation marks, "
            "a no-break space, or a backslash, which needs 'single' quotation marks."
        ) from None
    if unknown_keys := [key for key in settings if key not in _KEYS]:
        raise UsageError(f"{path}: {unknown('setting', unknown_keys[0], _KEYS)}")
    if not isinstance(settings.get("mongo", ""), str):
        raise UsageError(f"{path}: mongo must be a URI in quotation marks.")
    return settings


def query_memory(folder: Path) -> int:
    """The bytes that one query may take, past which it works on disk. By default, a quarter of the machine's."""
    if not (given := os.environ.get("ARCHIVE_QUERY_MEMORY") or read(folder).get("query_memory")):
        return machine_memory() // 4
    size = _SIZE.fullmatch(str(given).strip())
    if not size or (memory := int(float(size[1]) * 1024 ** (2 + "MGT".index(size[2].upper())))) < _LEAST_MEMORY:
        name = "ARCHIVE_QUERY_MEMORY" if os.environ.get("ARCHIVE_QUERY_MEMORY") else "query_memory"
        raise UsageError(f'{name} must be a size of 100MB or more, such as "4GB", not {given!r}.')
    return memory


def machine_memory() -> int:
    """The bytes of memory that the machine has or, in a container that may use less, the container's limit."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    return memory
