"""What reading from Kafka and publishing to it share: the settings, and noticing that it is out of reach."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from archiver.environment import Environment, pairs, without
from archiver.errors import ArchiveError, UsageError, needs_extra
from archiver.post import Json

with needs_extra("kafka"):
    from confluent_kafka import KafkaError, KafkaException

Client = TypeVar("Client")

_LOG = logging.getLogger("archiver.kafka")
_LOG.addHandler(logging.NullHandler())  # or librdkafka prints a line for each try to connect


class Brokers:
    """`trouble` is the latest failure that the client reported."""

    def __init__(self, env: Environment) -> None:
        self._settings: Json = {}
        if name := env.get("KAFKA_CONFIG"):
            if not (path := Path(name).expanduser()).is_file():
                raise UsageError(f"KAFKA_CONFIG names {name}, which is not a file.")
            self._settings = dict(pairs(path))
        self.addresses = env.get("KAFKA_BROKERS") or self._settings.get("bootstrap.servers")
        if not self.addresses:
            raise UsageError("Name Kafka's brokers with --brokers or KAFKA_BROKERS, as in localhost:9092.")
        self.trouble: KafkaError | None = None

    def client(self, kind: Callable[[Json], Client], defaults: Json, fixed: Json) -> Client:
        """The user's settings override `defaults`, but not `fixed`, which keep messages from being lost."""
        ours = {"bootstrap.servers": self.addresses, "error_cb": self._note, "logger": _LOG}
        try:
            return kind(defaults | self._settings | fixed | ours)
        except KafkaException as error:
            raise UsageError(f"The settings in KAFKA_CONFIG cannot be used: {self.explain(error.args[0])}.") from None

    def explain(self, error: KafkaError) -> str:
        secrets = [value for name, value in self._settings.items() if re.search("password|secret|jaas|key", name)]
        return without(secrets, error.str())

    def check(self) -> None:
        """Raise if the latest failure is one that waiting will not mend."""
        if self.trouble and (self.trouble.fatal() or self.trouble.code() == KafkaError._AUTHENTICATION):
            raise ArchiveError(f"Kafka refused us: {self.explain(self.trouble)}. Check the settings in KAFKA_CONFIG.")

    def _note(self, error: KafkaError) -> None:
        if not self.trouble or self.trouble.code() != KafkaError._AUTHENTICATION:
            self.trouble = error


def topic_name(given: str) -> str:
    if not re.fullmatch(r"[\w-][\w.-]{0,248}", given, re.ASCII):
        raise UsageError(f"{given!r} is not a Kafka topic's name, which has only letters, digits, '.', '_' and '-'.")
    return given
