"""The errors that we raise on purpose. Each message names the cause and the next step."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ArchiveError(Exception):
    """The work could not be done."""

    exit_status = 1


class UsageError(ArchiveError):
    """The request itself is wrong: an unknown name, a bad value."""

    exit_status = 2


class DamageError(ArchiveError):
    """Bytes in raw/ are not what was written."""


def plural(count: int, noun: str) -> str:
    """Such as "1 post" or "1,500 posts"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among the valid ones: it gives the nearest, and lists them if they are few."""
    by_lower = {choice.lower(): choice for choice in sorted(valid)}
    message = f"There is no {what} {name!r}."
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1) or [
        choice for choice in by_lower if len(name) > 2 and name.lower() in choice
    ]
    if nearest:
        message += f" Did you mean {by_lower[nearest[0]]}?"
    if 0 < len(by_lower) <= 50:
        message += f" Choose from: {', '.join(by_lower.values())}."
    return UsageError(message)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Import an optional library inside this. If it is missing, the error gives the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ArchiveError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In the tweet-archive checkout, run: pip install ".[{extra}]"'
        ) from error
