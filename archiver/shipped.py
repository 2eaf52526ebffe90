"""Where the data folders that ship with the program are."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["loaders", "queries", "indexes"]) -> Path:
    """The folder inside the installed package or, in a checkout, beside it."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
