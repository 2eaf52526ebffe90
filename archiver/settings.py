"""archive.toml."""

import tomllib
from pathlib import Path

from archiver.errors import UsageError
from archiver.post import Json

NAME = "archive.toml"
TEMPLATE = """\
# Settings and jobs for this archive.

# To use a MongoDB of your own instead of the embedded one (ARCHIVE_MONGO_URI keeps a password out of this file):
# mongo = "mongodb://localhost:27017/tweet_archive"
"""


def read(folder: Path) -> Json:
    path = folder / NAME
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    if not isinstance(settings.get("mongo", ""), str):
        raise UsageError(f"{path}: mongo must be a URI in quotation marks.")
    return settings
