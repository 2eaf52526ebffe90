"""Posts for the dashboard, and a server for them."""

import json
import queue
import re
import threading
from contextlib import contextmanager

import requests

from archiver import Archive
from archiver.progress import Progress
from archiver.web.server import serve
from tests.support.invented import delete, retweet, tweet, user

HOSTILE = '=1+1 </script><img src=x onerror="window.hit=1"><script>window.hit=1</script><!-- $title ${x} \x1b[2J'


def on(day, hour=12):
    return {"created_at": f"Fri Mar {day:02} {hour:02}:00:00 +0000 2024"}


def tagged(*tags):
    return {"entities": {"hashtags": [{"text": tag} for tag in tags]}}


def harbour():
    """16 posts and a deleted one, from 1 to 20 March 2024."""
    storm = tweet(1, "Terrible #storm", by="ana", favorite_count=1, retweet_count=0, **tagged("storm"), **on(1))
    later = {**storm, "favorite_count": 9, "retweet_count": 4}
    return [
        {**storm, "timestamp_ms": "1709294400000"},
        retweet(2, later, timestamp_ms="1709380800000", **on(2)),
        tweet(3, "Lovely #pier", by="ana", **tagged("pier"), **on(2, 23)),
        tweet(4, "Quelle #storm", by="luc", lang="fr", **tagged("storm"), **on(3)),
        tweet(5, "a secret regret", **on(4)),
        delete(5),
        *(tweet(number, "ferry timetable", by="port", **on(10)) for number in range(10, 21)),
        tweet(30, HOSTILE, user={**user("<b>eve</b>"), "name": HOSTILE}, **tagged("<i>x</i>"), **on(20)),
    ]


@contextmanager
def serving(archive, **options):
    """Yields the server's address."""
    said, stop, progress = queue.Queue(), threading.Event(), Progress()
    progress.say = said.put
    with Archive(archive.folder, archive.external_uri, progress) as own:
        thread = threading.Thread(target=serve, args=(own, stop), kwargs={"port": 0, **options})
        thread.start()
        try:
            yield re.search(r"http://\S+(?=/)", said.get(timeout=60))[0]
        finally:
            stop.set()
            thread.join()


def get(url, path, status=200, **params):
    response = requests.get(url + path, params, timeout=60)
    assert response.status_code == status, response.text
    return response


def state_of(page):
    return json.loads(re.search(r'<script id="state" type="application/json">(.*?)</script>', page)[1])
