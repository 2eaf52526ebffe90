"""Fetching mongod from conda-forge into the user's cache, once."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from archiver.durable import locked
from archiver.errors import ArchiveError
from archiver.progress import Progress

SERIES = "8.0"
WAY_OUT = "To use a MongoDB of your own instead, give --mongo URI or set ARCHIVE_MONGO_URI."


def mongod(progress: Progress) -> Path:
    """The path of mongod, which is downloaded if it is not in the cache."""
    prefix = _prefix()
    if not is_installed():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with locked(prefix.parent, on_wait=lambda: progress.say("Another command is fetching MongoDB.")):
            if not is_installed():
                _fetch(prefix, progress)
                (prefix / "installed").touch()
    return prefix / "bin" / "mongod"


def is_installed() -> bool:
    return (_prefix() / "installed").exists() and (_prefix() / "bin" / "mongod").exists()


def cache_folder() -> Path:
    import platformdirs

    folder = os.environ.get("ARCHIVE_CACHE_DIR") or platformdirs.user_cache_dir("tweet-archive")
    return Path(folder).expanduser().absolute()


def _prefix() -> Path:
    return cache_folder() / f"mongodb-{SERIES}"


def _fetch(prefix: Path, progress: Progress) -> None:
    progress.say(
        f"Fetching MongoDB {SERIES} from conda-forge, once: about 110 MB to download and 470 MB in {prefix}. "
        "Its licence is the Server Side Public License (SSPL-1.0), which allows running it for your own use."
    )
    progress.start("Fetching MongoDB", None)
    shutil.rmtree(prefix, ignore_errors=True)
    # rattler gets a process of its own: it needs much memory, and an event loop, which a notebook already has in use.
    done = subprocess.run([sys.executable, "-P", "-m", __name__, str(prefix)], capture_output=True, text=True)
    shutil.rmtree(prefix.with_name("downloads"), ignore_errors=True)
    if done.returncode:
        cause = " ".join((done.stdout or done.stderr).split())[-300:]
        if "No candidates" in cause or "Cannot solve" in cause:
            raise ArchiveError(f"conda-forge has no MongoDB {SERIES} for {platform.platform()}. {WAY_OUT}")
        raise ArchiveError(f"MongoDB could not be downloaded ({cause}). Check the network and try again. {WAY_OUT}")


async def _install(prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.with_name("downloads")
    packages = await solve(
        [os.environ.get("ARCHIVE_CONDA_CHANNEL", "conda-forge")],
        [f"mongodb {SERIES}.*"],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(packages, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    import asyncio

    try:
        asyncio.run(_install(Path(sys.argv[1])))
    except Exception as error:
        print(error, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an orderly exit
