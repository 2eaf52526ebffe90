"""QUT's coordination-network-toolkit, which is the peer of `coordination`. It runs in an environment of its own."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

REQUIREMENTS = ["coordination-network-toolkit==1.5.2", "setuptools<80"]

# Each of our kinds: its function there, and the table that it fills.
KINDS = {
    "retweet": ("compute_co_retweet_parallel", "co_retweet_network"),
    "link": ("compute_co_link_network", "co_link_network"),
    "text": ("compute_co_tweet_network", "co_tweet_network"),
    "reply": ("compute_co_reply_network", "co_reply_network"),
    "similar-text": ("compute_co_similar_tweet", "co_similar_tweet_network"),
}

# Its command drops a v1.1 file's first line, so this calls the function behind the command.
_LOAD = """
import sys
from coordination_network_toolkit import preprocess
database, path = sys.argv[1:]
if path.endswith(".csv"):
    preprocess.preprocess_csv_files(database, [path])
else:
    preprocess.preprocess_twitter_json_data(database, (line for line in open(path, encoding="utf-8") if '"user"' in line))
"""
_COMPUTE = """
import sys, time
from coordination_network_toolkit import compute_networks
database, function, window, min_weight, cores = sys.argv[1:]
options = {"similarity_threshold": 0.8} if "similar" in function else {}
start = time.perf_counter()
getattr(compute_networks, function)(database, int(window), min_edge_weight=int(min_weight), n_threads=int(cores), **options)
print(time.perf_counter() - start)
"""


def installed(home):
    """The Python of an environment that has the toolkit."""
    if not (home / "bin" / "compute_networks").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", *REQUIREMENTS], check=True)
    return home / "bin" / "python"


class Toolkit:
    def __init__(self, python, database, tweets):
        """Loads v1.1 JSON Lines or its own CSV, unless the database is there already."""
        self.python, self.database = python, database
        if not database.exists():
            self._run(_LOAD, database.with_suffix(".part"), tweets)
            database.with_suffix(".part").rename(database)

    def compute(self, kind, window=60, min_weight=2, cores=2):
        """The weight of each edge, and the seconds that it took, without starting Python. It works on a fresh copy."""
        function, table = KINDS[kind]
        copy = shutil.copy(self.database, self.database.with_suffix(".copy"))
        seconds = float(self._run(_COMPUTE, copy, function, window, min_weight, cores).split()[-1])
        with closing(sqlite3.connect(copy)) as connection:
            edges = connection.execute(f"SELECT user_1, user_2, weight FROM {table} WHERE user_1 <> user_2")
            return {(source, target): weight for source, target, weight in edges}, seconds

    def _run(self, program, *arguments):
        line = [self.python, "-c", program, *map(str, arguments)]
        return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
