"""Runs beside an embedded server, and stops it when it is idle or its files are gone."""

import os
import signal
import sys
import time
from pathlib import Path

from archiver.durable import locked
from archiver.mongo.server import Server, uri
from archiver.post import Json

_NAME = "tweet-archive watchdog"


def watch(server: Server, pid: int, idle_seconds: float) -> None:
    settings = server.settings()
    data = server.folder / settings["data"]
    while _exists(pid):
        time.sleep(0.2)
        try:
            if not data.exists():
                raise FileNotFoundError
            if not server.is_running():
                return
            if not server.keep.exists() and time.time() - server.used.stat().st_mtime > idle_seconds:
                with locked(server.turn):
                    if _has_clients(settings):
                        server.used.touch()
                    elif not server.keep.exists() and time.time() - server.used.stat().st_mtime > idle_seconds:
                        server.halt()
        except FileNotFoundError:
            os.kill(pid, signal.SIGKILL)
            return


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _has_clients(settings: Json) -> bool:
    """Whether a command, a notebook, mongosh or Compass is connected."""
    from pymongo import MongoClient
    from pymongo.errors import PyMongoError

    others = {"clientMetadata": {"$exists": True}, "appName": {"$ne": _NAME}}
    client: MongoClient[Json]
    try:
        with MongoClient(uri(settings), appname=_NAME, serverSelectionTimeoutMS=5000) as client:
            return any(
                client.admin.aggregate(
                    [{"$currentOp": {"allUsers": True, "idleConnections": True}}, {"$match": others}]
                )
            )
    except PyMongoError:
        return False


if __name__ == "__main__":
    watch(Server(Path(sys.argv[1])), int(sys.argv[2]), float(os.environ.get("ARCHIVE_IDLE_SECONDS", "120")))
