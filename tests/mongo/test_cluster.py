"""A real cluster on loopback: a config server, two shards and mongos."""

import json
import os
import signal
import socket
import subprocess
import time

import pytest
from pymongo import MongoClient

from archiver import Archive
from archiver.importing import inputs, storing
from archiver.mongo.install import mongod
from archiver.progress import LOGGED
from benchmarks.tweets import Stream
from tests.support.commands import outcome, run, start, wait_until
from tests.support.invented import save

pytestmark = pytest.mark.heavy

STREAM = list(Stream(20_000))
DELETIONS = [{"delete": {"status": {"id_str": each["id_str"]}}} for each in STREAM[3::500]]


class Cluster:
    def __init__(self, folder):
        self.folder, self.running, self.ports = folder, {}, {}
        for name in ("config", "one", "two"):
            self.start(name)
            with MongoClient("127.0.0.1", self.ports[name], directConnection=True) as client:
                members = [{"_id": 0, "host": f"127.0.0.1:{self.ports[name]}"}]
                client.admin.command(
                    "replSetInitiate", {"_id": name, "configsvr": name == "config", "members": members}
                )
        self.start("router")
        self.uri = f"mongodb://127.0.0.1:{self.ports['router']}"
        with MongoClient(self.uri, serverSelectionTimeoutMS=120_000) as client:
            for name in ("one", "two"):
                client.admin.command("addShard", f"{name}/127.0.0.1:{self.ports[name]}")

    def start(self, name):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = self.ports.setdefault(name, probe.getsockname()[1])
        (self.folder / name).mkdir(exist_ok=True)
        if name == "router":
            command = [mongod(LOGGED).with_name("mongos"), f"--configdb=config/127.0.0.1:{self.ports['config']}"]
        else:
            role = "--configsvr" if name == "config" else "--shardsvr"
            command = [
                mongod(LOGGED),
                role,
                f"--replSet={name}",
                f"--dbpath={self.folder / name}",
                "--wiredTigerCacheSizeGB=1",
            ]
        self.running[name] = subprocess.Popen(
            [*command, f"--port={port}", "--bind_ip=127.0.0.1", "--nounixsocket"], stdout=subprocess.DEVNULL
        )

    def kill(self, name):
        self.running[name].kill()
        self.running[name].wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for name in cluster.running:
        cluster.kill(name)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in")
    return save(folder / "a", *STREAM[:12_000], *DELETIONS), save(folder / "b", *STREAM[10_000:], b"junk")


@pytest.fixture
def single(archive, paths):
    archive.import_files(*paths)
    return archive


def test_every_command_gives_what_a_single_server_gives(cluster, single, paths, tmp_path):
    with Archive(tmp_path / "sharded", f"{cluster.uri}/commands") as sharded:
        sharded.import_files(*paths)
        assert outcome(sharded) == outcome(single)
        pipelines = [name for name, path in sharded.queries().items() if path.suffix == ".json"]
        for name in (*pipelines, "accounts"):  # which stands for all SQL: that reads only the mirror
            params = {"id": STREAM[0]["id_str"]} if name == "thread" else None
            one, other = (sorted(map(str, each.query(name, params, until="2024-03-07"))) for each in (sharded, single))
            assert one == other, name
        for each in (sharded, single):
            each.erase([STREAM[0]["id_str"]])
            each.rebuild()
        assert outcome(sharded) == outcome(single)
        for name in ("tweets", "all_posts"):
            shards = list(sharded.database()[name].aggregate([{"$collStats": {"count": {}}}]))
            assert [shard["count"] > 8000 for shard in shards] == [True, True]
        assert sharded.database()["posts"].count_documents({}) == sharded.status()["posts"]
        key = next(iter(sharded.query("top-posts")))["id"]
        for arguments in (
            ["sources"],
            ["rejects"],
            ["show", key, "--raw"],
            ["show", key, "--history"],
            ["query", "ids", "--explain"],
        ):
            assert run(sharded, *arguments).stdout


def test_followers_divide_the_work_and_outlive_a_dead_loader_and_shard(cluster, single, paths, tmp_path):
    with Archive(tmp_path / "sharded", f"{cluster.uri}/followers") as sharded:
        sharded.create()
        sharded.load()
        followers = [start(sharded, "load", "--follow", "--json", stdout=subprocess.PIPE) for _ in range(3)]
        time.sleep(3)
        storing.store(sharded.stores, inputs.gather(paths, sharded.folder), {}, lambda _: None)
        wait_until(lambda: sharded.database()["tweets"].count_documents({}))
        os.killpg(followers[0].pid, signal.SIGKILL)
        cluster.kill("two")
        time.sleep(2)
        cluster.start("two")
        wait_until(lambda: sharded.database().metadata().get("loaded") == sharded.raw.stamp(), seconds=180)
        for follower in followers[1:]:
            follower.terminate()
        said = [follower.communicate() for follower in followers]
        assert [follower.returncode for follower in followers[1:]] == [0, 0], said
        records = [json.loads(out)["records"] for out, _ in said[1:]]
        assert 0 < max(records) < 22_041
        assert outcome(sharded) == outcome(single)
