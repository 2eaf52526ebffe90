"""Runs beside an embedded server, and stops it when it is idle or its files are gone.

Once users have been given a URI, it also grants them full rights to each collection that they make.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from archiver.durable import locked
from archiver.mongo import access
from archiver.mongo.server import Server
from archiver.post import Json

_NAME = "tweet-archive watchdog"
_POLL_SECONDS = 0.2


def watch(server: Server, pid: int, idle_seconds: float) -> None:
    settings = server.settings()
    granting = threading.Thread(target=_keep_granting, args=[settings], daemon=True)

    def is_due_to_stop() -> bool:
        return not server.keep_running.exists() and time.time() - server.last_used.stat().st_mtime > idle_seconds

    while _exists(pid):
        time.sleep(_POLL_SECONDS)
        if granting.ident is None and server.shared.exists():
            granting.start()
        try:
            if not _has_its_files(server, settings):
                raise FileNotFoundError
            if not server.is_running():
                return
            if is_due_to_stop():
                with locked(server.start_lock):
                    if _has_clients(settings):
                        server.last_used.touch()
                    elif is_due_to_stop():  # a command may have come while this waited for the lock
                        server.halt()
        except FileNotFoundError:
            os.kill(pid, signal.SIGKILL)  # without its files it cannot stop in order
            return


def _has_its_files(server: Server, settings: Json) -> bool:
    """Whether its data is still there, and the settings without which no command can reach it or stop it."""
    return bool(settings and server.settings()) and (server.folder / settings["data"]).exists()


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _keep_granting(settings: Json) -> None:
    from pymongo import MongoClient
    from pymongo.errors import PyMongoError

    from archiver.mongo.database import Database

    db = Database(access.uri(settings), client=MongoClient(access.uri(settings), appname=_NAME))
    granted = None
    while True:
        with suppress(PyMongoError):  # the server may be starting or stopping
            if (own := access.peoples_own(db.client, db.our_names())) != granted:
                access.grant(db.client, own)
                granted = own
        time.sleep(_POLL_SECONDS)


def _has_clients(settings: Json) -> bool:
    """Whether a command, a notebook, mongosh or Compass is connected."""
    from pymongo import MongoClient
    from pymongo.errors import ConnectionFailure, PyMongoError

    others = {"clientMetadata": {"$exists": True}, "appName": {"$ne": _NAME}}
    client: MongoClient[Json]
    try:
        with MongoClient(access.uri(settings), appname=_NAME, serverSelectionTimeoutMS=5000) as client:
            return any(
                client.admin.aggregate(
                    [{"$currentOp": {"allUsers": True, "idleConnections": True}}, {"$match": others}]
                )
            )
    except ConnectionFailure:
        return True  # a server that is too busy to answer is not idle
    except PyMongoError:
        return False


if __name__ == "__main__":
    watch(Server(Path(sys.argv[1])), int(sys.argv[2]), float(sys.argv[3]))
