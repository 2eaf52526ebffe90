"""archive.toml. Its jobs are checked in `archiver.jobs`, only by the commands that use them."""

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

_KEYS = ("mongo", "jobs")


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
