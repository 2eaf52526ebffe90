import errno
import json
import socket
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from archiver.collecting import collect, publishing
from archiver.errors import ArchiveError, UsageError
from archiver.raw.segment import SegmentWriter
from tests.support.collectors import stored
from tests.support.commands import run
from tests.support.invented import ids, lines, tweet
from tests.support.servers import until

PARTITIONS = 4  # of each topic in the mock


@pytest.fixture
def cluster(monkeypatch):
    """A producer that holds librdkafka's mock cluster, on loopback."""
    holder = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = holder.list_topics(timeout=30).brokers.values()
    Path("kafka.properties").write_text(
        f"bootstrap.servers={broker.host}:{broker.port}\nsession.timeout.ms=4000\nheartbeat.interval.ms=200\n"
    )
    monkeypatch.setenv("KAFKA_CONFIG", "kafka.properties")
    return holder


@pytest.fixture
def no_broker():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def contents(cluster, topic, count):
    (broker,) = cluster.list_topics(timeout=30).brokers.values()
    with closing(Consumer({"bootstrap.servers": f"{broker.host}:{broker.port}", "group.id": "test"})) as consumer:
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
        return sorted(until(lambda: consumer.poll(0.1)).value() for _ in range(count))


@pytest.mark.heavy  # the mock cluster takes three seconds for each joining of a group
def test_offsets_move_only_past_what_is_on_disk(archive, cluster, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    sent = [json.dumps(tweet(number), indent=number % 2 or None).encode() for number in range(30)]
    for value in (None, *sent):
        cluster.produce("tweets", value)
    cluster.flush()
    with monkeypatch.context() as full, pytest.raises(ArchiveError, match="No space left"):
        full.setattr(SegmentWriter, "sync", fail)
        collect(archive, "kafka", "tweets")
    assert collect(archive, "kafka", "tweets", max_posts=10).posts == 10
    run(archive, "collect", "kafka", "tweets", "--max-posts", 20)
    assert sorted(stored(archive)) == sorted(sent)
    assert len(ids(archive)) == 30


def test_each_stored_message_is_published(archive, cluster):
    text = lines(*map(tweet, range(20)), b"")
    done = run(archive, "collect", "stdin", "--publish", "out", "--json", input=text.decode())
    assert json.loads(done.stdout)["published"] == 20
    assert contents(cluster, "out", 20) == sorted(text.split(b"\n")[:20])


def test_what_kafka_missed_is_published_by_the_next_run(archive, cluster, x, no_broker, monkeypatch):
    x.add(150)
    with monkeypatch.context() as hasty, pytest.raises(ArchiveError, match="the next run with --publish out sends"):
        hasty.setattr(publishing, "DELIVERY_SECONDS", 0.3)
        collect(archive, "search", "rain", publish="out", brokers=no_broker)
    assert len(ids(archive)) == 150
    assert collect(archive, "search", "rain", publish="out").published == 3
    assert contents(cluster, "out", 3) == sorted(x.sent)
    assert collect(archive, "search", "rain", publish="out").published == 1


def test_brokers_out_of_reach_fail_the_run(archive, no_broker):
    message = run(archive, "collect", "kafka", "tweets", "--brokers", no_broker, "--duration", 1.5, status=1).stderr
    assert message.splitlines()[-1].startswith(f"Kafka could not be reached at {no_broker}")


def test_wrong_settings_are_named(archive, no_broker, monkeypatch):
    for options, said in (({}, "--brokers"), ({"brokers": no_broker, "publish": "tweets"}, "never end")):
        with pytest.raises(UsageError, match=said):
            collect(archive, "kafka", "tweets", **options)
    Path("bad.properties").write_text("sasl.pasword=dummy\n")
    monkeypatch.setenv("KAFKA_CONFIG", "bad.properties")
    with pytest.raises(UsageError, match=r"sasl\.pasword"):
        collect(archive, "kafka", "tweets", brokers=no_broker)
