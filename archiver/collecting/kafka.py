"""Messages from Kafka topics, as a member of a consumer group."""

from contextlib import closing, suppress
from functools import cache

from archiver.collecting.brokers import Brokers, topic_name
from archiver.collecting.run import Run
from archiver.environment import Environment
from archiver.errors import ArchiveError, UsageError

# isort: split
from confluent_kafka import Consumer, KafkaError, KafkaException, Message  # `brokers` has said if it is missing

_BATCH = 5000
_BATCH_SECONDS = 0.25
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


class KafkaCollector:
    max_posts = 0

    def __init__(self, env: Environment, *topics: str, group: str = "") -> None:
        if not topics:
            raise UsageError("Name a topic, as in: archive collect kafka tweets --brokers localhost:9092")
        self._topics, self._group, self._brokers = sorted(set(map(topic_name, topics))), group, Brokers(env)

    def collect(self, run: Run) -> None:
        """The group's offsets are the cursor. By default the group is this archive's own, so it gets every message."""
        brokers, say_once = self._brokers, cache(run.progress.say)
        defaults = {"group.id": f"tweet-archive-{run.raw.id()[:8]}", "auto.offset.reset": "earliest"}
        fixed = {"enable.auto.commit": False, "enable.auto.offset.store": True}
        fixed_group = {"group.id": self._group} if self._group else {}
        consumer = brokers.client(Consumer, defaults, fixed | fixed_group)
        with closing(consumer), run.recorder({"topics": self._topics}) as recorder:
            consumer.subscribe(self._topics)
            has_joined = False
            while not run.ended:
                batch = consumer.consume(min(_BATCH, run.left), _BATCH_SECONDS)
                has_joined = has_joined or bool(batch or consumer.assignment())
                errors = list(filter(None, map(Message.error, batch)))
                if len(batch) > len(errors):
                    values = [value for message in batch if not message.error() and (value := message.value())]
                    recorder.add(values)
                    recorder.flush()
                    run.count(len(values))
                    with suppress(KafkaException):  # the next commit covers these too; at worst they come again
                        consumer.commit(asynchronous=False)
                for error in errors:
                    if error.fatal() or error.code() in _REFUSALS:
                        raise ArchiveError(f"Kafka refused us: {brokers.explain(error)}. Check the user's rights.")
                    say_once(f"Kafka says: {brokers.explain(error)}. Waiting.")
                brokers.check()
                if brokers.trouble and brokers.trouble.code() == KafkaError._ALL_BROKERS_DOWN:
                    say_once(f"No connection to Kafka at {brokers.addresses}. Waiting for it.")
        if brokers.trouble and not has_joined and not run.stop.is_set():
            raise ArchiveError(f"Kafka could not be reached at {brokers.addresses}. Check the address and the network.")
