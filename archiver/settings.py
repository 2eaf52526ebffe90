"""archive.toml. Its jobs are checked in `archiver.jobs`, only by the commands that use them."""

import os
import re
import tomllib
from pathlib import Path

from archiver.errors import UsageError, unknown
from archiver.post import Json

NAME = "archive.toml"
TEMPLATE = """\
# Settings and jobs for this archive.

# To use a MongoDB of your own instead of the embedded one (ARCHIVE_MONGO_URI keeps a password out of this file):
# mongo = "mongodb://localhost:27017/tweet_archive"

# A job, for `archive run daily` or `archive schedule`. Paths are relative to this folder.
# [jobs.daily]
# schedule = "0 6 * * *"
# steps = [{ export = "posts", to = "exports/{date}.parquet" }]
"""

_KEYS = ("mongo", "query_memory", "jobs")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([MGT])i?B", re.IGNORECASE)
_LEAST_MEMORY = 100 << 20


def read(folder: Path) -> Json:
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
    if odd := [key for key in settings if key not in _KEYS]:
        raise UsageError(f"{path}: {unknown('setting', odd[0], _KEYS)}")
    if not isinstance(settings.get("mongo", ""), str):
        raise UsageError(f"{path}: mongo must be a URI in quotation marks.")
    return settings


def query_memory(folder: Path) -> int:
    """The bytes that one query may take, past which it works on disk. By default, a quarter of the machine's."""
    if not (given := os.environ.get("ARCHIVE_QUERY_MEMORY") or read(folder).get("query_memory")):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 4
    size = _SIZE.fullmatch(str(given).strip())
    if not size or (memory := int(float(size[1]) * 1024 ** (2 + "MGT".index(size[2].upper())))) < _LEAST_MEMORY:
        raise UsageError(f'query_memory must be a size of 100MB or more, such as "4GB", not {given!r}.')
    return memory
