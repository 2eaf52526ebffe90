"""academictwitteR saves each page of API v2 as two files: data_N.json has its posts, users_N.json its `includes`."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from archiver.raw.sources import PAIRED_NAME, Source, page_of

DATA, INCLUDES = "data", "includes"

_INCLUDES_START = re.compile(rb'\W*"(?:users|tweets|places|media|polls)"\s*:')


def role(name: str, head: bytes) -> str | None:
    """What a file that starts so, as UTF-8, is to a pair; None if it is no part of one."""
    match = PAIRED_NAME.fullmatch(name)
    if match and match["part"] == "users":
        return INCLUDES if _INCLUDES_START.match(head) else None
    return DATA if match and b'"author_id"' in head else None


def companions(path: Path) -> list[Path]:
    match = PAIRED_NAME.fullmatch(path.name)
    if not match or match["part"] != "data":
        return []
    other = path.with_name(path.name.replace("data", "users", 1))
    return [other] if other.is_file() else []


@dataclass
class Pairs:
    """The files wait here until each one's other half is known."""

    waiting: list[Source] = field(default_factory=list)
    includes: dict[str, list[str]] = field(default_factory=dict)  # their segments, by page

    def add(self, source: Source, role: str) -> None:
        self.waiting.append(source)
        if role == INCLUDES:
            self.includes[page_of(source)] = list(source.segments)

    def finish(self) -> list[Source]:
        """Both files of a page get its `includes` as their notes, as a takeout's posts get their long texts."""
        for source in self.waiting:
            if segments := self.includes.get(page_of(source)):
                source.context["notes"] = segments
        return self.waiting
