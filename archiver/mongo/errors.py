"""The driver's errors, as sentences that say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pymongo.errors import ConfigurationError, ConnectionFailure, OperationFailure, PyMongoError

from archiver.errors import ArchiveError, UsageError

# MongoDB's codes.
DUPLICATE, EXISTS, UNAUTHORIZED = 11000, 48, 13
_BAD_LOGIN = 18
_OVERTAKEN = {26, 175, 237, 43}  # the collection was dropped or renamed under a cursor


class Unreachable(ArchiveError):
    """The server is down, or went down. Trying again later may work."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """The one place where the driver's errors become ours."""
    try:
        yield
    except ConnectionFailure as error:
        cause = re.split(r" \(configured timeouts|, Timeout:", str(error))[0]
        raise Unreachable(
            f"MongoDB is not answering ({cause}). Nothing in raw/ is affected: once it is up, run the command again."
        ) from error
    except ConfigurationError as error:
        raise UsageError(f"The MongoDB URI cannot be used: {error}") from error
    except OperationFailure as error:
        details = error.details or {}
        message = (details.get("writeErrors") or [details])[0].get("errmsg", str(error))[:500]
        if error.code == _BAD_LOGIN:
            raise ArchiveError("MongoDB refused the login. Check the URI's user, password and authSource.") from error
        if error.code == UNAUTHORIZED:
            raise ArchiveError("MongoDB does not allow this user to do that. Use one with the rights.") from error
        if error.code in _OVERTAKEN:
            raise ArchiveError("The database was rebuilt while this ran. Run it again.") from error
        if "MaxAllowedDensifyDocs" in message:
            raise UsageError(
                "That is over 500,000 empty periods. Give --since and --until, or a longer interval."
            ) from error
        raise ArchiveError(f"MongoDB refused: {message}") from error
    except PyMongoError as error:
        raise ArchiveError(f"MongoDB failed: {str(error)[:500]}") from error


@contextmanager
def tolerating(code: int) -> Iterator[None]:
    """Leave the block quietly if MongoDB refuses with this code."""
    try:
        yield
    except OperationFailure as error:
        if error.code != code:
            raise
