"""Credentials and addresses, from the environment or a .env file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from dotenv import dotenv_values

from archiver.errors import UsageError

Environment = Mapping[str, str]


def environment(folder: Path) -> Environment:
    """Each variable from the process's environment, else from ./.env, else from .env in the archive's folder."""
    found = {name: value for path in (folder / ".env", Path(".env")) if path.is_file() for name, value in pairs(path)}
    return found | {name: value.strip() for name, value in os.environ.items() if value.strip()}


def pairs(path: Path) -> list[tuple[str, str]]:
    """A file's NAME=VALUE lines."""
    try:
        values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not in UTF-8. Save it again with that encoding.") from None
    return [(name, value.strip()) for name, value in values.items() if value]


def secret(env: Environment, name: str) -> str:
    """A credential, or "". One that cannot go in an HTTP header is refused here, since a library's error quotes it."""
    value = env.get(name, "").removeprefix("Bearer ")
    if not (value.isascii() and value.isprintable()) or " " in value:
        raise UsageError(f"{name} has a space, a line break or an unusual character in it. Copy it again.")
    return value


def without(secrets: Iterable[str], text: str) -> str:
    """What a server said, fit to show: short, on one line, and with no credential that it may have echoed."""
    for value in filter(None, secrets):
        text = text.replace(value, "[hidden]")
    return " ".join(text.split())[:400].rstrip(".")


def address(url: str, what: str, scheme: str = "https") -> str:
    """A service's URL without a final slash. A bare host gets `scheme`, whose plain form is allowed too."""
    url = url.strip() if "://" in url else f"{scheme}://{url.strip()}"
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in (scheme, scheme[:-1]) and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    # The address is stored with the messages, so it must have no place for a secret.
    if not is_sound or any(mark in url for mark in "@?# "):
        raise UsageError(f"{what} must be an address such as {scheme}://example.org, with no login and no query.")
    return url.rstrip("/")
