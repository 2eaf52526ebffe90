"""The embedded server's two users: the owner, which this program is, and the one whose URI people are given.

MongoDB can grant an action on one collection or on all, but not on all except ours. So people may insert and update
everywhere, while our collections have a validator that only the owner may bypass; and they may delete and drop only
in the collections that they have made, each of which is granted by name.
"""

import secrets
from typing import TYPE_CHECKING

from archiver.post import Json

if TYPE_CHECKING:
    from pymongo import MongoClient

DATABASE = "tweet_archive"
OWNER, PERSON = "tweet-archive-owner", "archive"

_ROLE = "tweet-archive-person"
_SYSTEM_DATABASES = ("admin", "config", "local")
_ANYWHERE = [
    "find", "insert", "update", "createCollection", "createIndex", "listCollections", "listIndexes", "collStats",
    "dbStats", "killCursors",
]  # fmt: skip
_IN_THEIR_OWN = ["remove", "dropCollection", "dropIndex", "collMod"]
_UNAUTHORIZED, _USER_EXISTS, _ROLE_EXISTS = 13, 51003, 51002

# It refuses every document. Its title is what a refused user reads.
VALIDATOR: Json = {
    "$jsonSchema": {
        "title": "This collection is loaded from raw/, so it cannot be edited. Use a collection of your own.",
        "not": {},
    }
}


def new_password() -> str:
    return secrets.token_urlsafe(24)


def uri(settings: Json, user: str = OWNER) -> str:
    password = settings["owner_password" if user == OWNER else "password"]
    return f"mongodb://{user}:{password}@127.0.0.1:{settings['port']}/{DATABASE}?authSource=admin"


def create_users(settings: Json) -> None:
    """Make both users. It is safe to run again after a crash.

    A server that version 0.1.0 made has one user with all rights. That user makes the owner, and then loses them.
    """
    from pymongo import MongoClient

    owner = {"pwd": settings["owner_password"], "roles": ["root"], "mechanisms": ["SCRAM-SHA-256"]}
    client: MongoClient[Json]
    with MongoClient(uri(settings, PERSON) if settings.get("has_user") else f"127.0.0.1:{settings['port']}") as client:
        _command(client, "createUser", OWNER, owner, (_UNAUTHORIZED, _USER_EXISTS))
    with MongoClient(uri(settings)) as client:
        _command(client, "createRole", _ROLE, {"privileges": _privileges([]), "roles": []}, (_ROLE_EXISTS,))
        person = {**owner, "pwd": settings["password"], "roles": [_ROLE]}
        if not _command(client, "createUser", PERSON, person, (_USER_EXISTS,)):
            _command(client, "updateUser", PERSON, {"roles": [_ROLE]})


def peoples_own(client: "MongoClient[Json]", ours: set[str]) -> list[Json]:
    """The collections and databases that people have made, as MongoDB's resources."""
    names = set(client[DATABASE].list_collection_names()) - ours
    databases = set(client.list_database_names()) - {DATABASE, *_SYSTEM_DATABASES}
    collections = [{"db": DATABASE, "collection": name} for name in sorted(names) if not name.startswith("system.")]
    return collections + [{"db": name, "collection": ""} for name in sorted(databases)]


def grant(client: "MongoClient[Json]", resources: list[Json]) -> None:
    _command(client, "updateRole", _ROLE, {"privileges": _privileges(resources)})


def _privileges(own: list[Json]) -> list[Json]:
    return [
        {"resource": {"db": "", "collection": ""}, "actions": _ANYWHERE},
        {"resource": {"db": DATABASE, "collection": "system.views"}, "actions": ["find"]},
        *({"resource": resource, "actions": _IN_THEIR_OWN} for resource in own),
    ]


def _command(client: "MongoClient[Json]", name: str, subject: str, options: Json, done: tuple[int, ...] = ()) -> bool:
    """Run an admin command. It returns False if that fails with a code in `done`, which means that it ran before."""
    from pymongo.errors import OperationFailure

    try:
        client.admin.command(name, subject, writeConcern={"j": True}, **options)
    except OperationFailure as error:
        if error.code not in done:
            raise
        return False
    return True
