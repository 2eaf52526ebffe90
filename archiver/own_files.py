"""What an archive holds beside raw/ that cannot be worked out again. Backups copy it, and recoveries put it back."""

import re
import tomllib
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import orjson

from archiver import settings

PSEUDONYM_KEY, SLACK_SENT = "state/pseudonym.key", "state/slack-sent.txt"
PATTERNS = (
    settings.NAME, "queries/[!.]*.json", "queries/[!.]*.sql", PSEUDONYM_KEY, SLACK_SENT, "state/jobs/[!.]*.json",
)  # fmt: skip

# In a URI's login or its options, unless it is only a ${NAME} that stands for one.
_PASSWORD = re.compile(rb"""(://[^\s/:@]*:)(?!\$\{\w+\}@)[^\s"']+(?=@)|(password=)(?!\$\{)[^\s"'&]+""", re.IGNORECASE)
_MONGO_SETTING = re.compile(rb"""^(?=[ \t]*["']?mongo["']?[ \t]*=)""", re.MULTILINE)


def is_one(name: str) -> bool:
    """`name` is relative to the archive's folder."""
    return any(fnmatchcase(name, pattern) and name.count("/") == pattern.count("/") for pattern in PATTERNS)


def found_in(folder: Path) -> list[str]:
    paths = (path for pattern in PATTERNS for path in sorted(folder.glob(pattern)) if path.is_file())
    return [path.relative_to(folder).as_posix() for path in paths]


def is_sound(name: str, content: bytes) -> bool:
    """False for a file that is empty, zeroed or no longer parses."""
    if not content.strip() or b"\0" in content:
        return False
    with suppress(ValueError):
        text = content.decode("utf-8-sig")
        if name.endswith(".json"):
            orjson.loads(text)
        elif name.endswith(".toml"):
            tomllib.loads(text)
        elif name.endswith(".sql"):
            return _is_sql(text)
        return True
    return False


def without_passwords(toml: bytes) -> bytes:
    """A job reads `${PASSWORD}` from the environment, so the copy can be used as it is."""
    return _PASSWORD.sub(lambda match: (match[1] or match[2]) + b"${PASSWORD}", toml)


def without_database(toml: bytes) -> bytes:
    """A recovered archive must not take the database of the one that it was recovered from."""
    return _MONGO_SETTING.sub(b"# ", toml)


def _is_sql(text: str) -> bool:
    import duckdb

    with suppress(duckdb.Error):
        return bool(duckdb.extract_statements(text))
    return False
