"""Producing each stored message to a Kafka topic, at least once.

Messages are read back from raw/, so Kafka being down never holds up collection. Each segment that is not yet wholly
published to a topic has a marker file in state/, which counts the frames that Kafka has acknowledged.
"""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

from archiver.collecting.brokers import Brokers, topic_name
from archiver.collecting.run import Run
from archiver.durable import abandoned, sync
from archiver.environment import Environment
from archiver.errors import ArchiveError, DamageError
from archiver.raw.recorder import messages_in
from archiver.raw.segment import outline, read_frame
from archiver.raw.sources import COLLECTED

# isort: split
from confluent_kafka import KafkaError, KafkaException, Message, Producer  # `brokers` has said if it is missing

DELIVERY_SECONDS = 15.0

_POLL_SECONDS = 0.25


class Publisher:
    """While it is entered, a thread publishes all that is pending for the topic, including what earlier runs left."""

    def __init__(self, env: Environment, topic: str, run: Run) -> None:
        self._topic, self._run, self._brokers = topic_name(topic), run, Brokers(env)
        self._folder = run.state / "unpublished" / topic
        defaults = {"compression.type": "zstd", "message.max.bytes": 16 << 20}
        fixed = {"enable.idempotence": True, "acks": "all", "message.timeout.ms": int(DELIVERY_SECONDS * 1000)}
        self._producer = self._brokers.client(Producer, defaults, fixed)
        self._done = threading.Event()
        self._failure: str | None = "it was interrupted"
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._done.set()
        self._thread.join()
        if self._failure and not failure:
            raise ArchiveError(
                f"Not all messages reached {self._topic} at {self._brokers.addresses}: {self._failure}. They are in "
                f"raw/, and the next run with --publish {self._topic} sends them."
            )

    def add_pending(self, segment: str) -> None:
        (self._folder / Path(segment).name).touch()
        for folder in (self._folder, *self._folder.parents[:3]):
            sync(folder)

    def _follow(self) -> None:
        is_last, has_said = False, False
        while not is_last:
            is_last, failures = self._done.wait(_POLL_SECONDS), []
            for marker in sorted(self._folder.iterdir()):
                try:
                    self._publish(marker)
                except KafkaException as error:
                    failures.append(self._brokers.explain(error.args[0]))
                    if error.args[0].code() != KafkaError.MSG_SIZE_TOO_LARGE:
                        is_last = self._done.is_set()  # another try would only make the user wait as long again
                        break
                except (DamageError, OSError) as error:
                    failures.append(f"raw/{COLLECTED}/{marker.name}: {error}")
            if failures and not has_said and not is_last:
                self._run.progress.say(f"Publishing is held up ({failures[0]}). Collection goes on.")
            has_said = bool(failures)
        self._failure = failures[0] if failures else None

    def _publish(self, marker: Path) -> None:
        with abandoned(marker) as free:  # if not, another run is publishing it
            if not free:
                return
            with self._run.raw.open(f"{COLLECTED}/{marker.name}") as file:
                found = outline(file)
                # The count is not synced: if it is lost, frames are only sent again.
                sent = int(text) if (text := marker.read_bytes()).isdigit() else 0
                for frame in found.frames:
                    if frame.number >= sent:
                        self._deliver(messages_in(read_frame(file, frame), frame.note))
                        marker.write_text(str(frame.number + 1))
            if found.seal:
                marker.unlink()

    def _deliver(self, messages: list[bytes]) -> None:
        errors: list[KafkaError] = []

        def report(error: KafkaError | None, _: Message) -> None:
            if error:
                errors.append(error)

        for message in (messages := [message for message in messages if message.strip()]):
            while not errors:
                with suppress(BufferError):
                    self._producer.produce(self._topic, message, on_delivery=report)
                    break
                self._producer.poll(_POLL_SECONDS)
        self._producer.flush()
        if errors:
            raise KafkaException(errors[0])
        self._run.collected.published += len(messages)
