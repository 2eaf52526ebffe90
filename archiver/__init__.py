"""A lossless archive of raw tweet JSON, with query tooling."""

from typing import TYPE_CHECKING, Any

from archiver.errors import ArchiveError

if TYPE_CHECKING:
    from archiver.archive import Archive

__all__ = ["Archive", "ArchiveError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `archive --help` and worker processes do not pay for it.
    if name == "Archive":
        from archiver.archive import Archive

        return Archive
    raise AttributeError(f"module 'archiver' has no attribute {name!r}")
