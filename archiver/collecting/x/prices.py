"""What X charges, in US dollars. The authors and other posts that come with a post are charged too."""

from archiver.collecting.run import Run
from archiver.formats.dialects.values import as_object
from archiver.post import Json

DEFAULT_MAX_POSTS, DEFAULT_MAX_COST = 1000, 5.0

_POST, _USER = 0.005, 0.010
# Under a limit, a post brings at most its author, and the two posts that it answers and quotes, with their authors.
MAX_POST_COST = 3 * (_POST + _USER)


def charge(run: Run, body: Json, *, posts: int = 0, users: int = 0) -> None:
    """Add an answer's posts and its price to the run's totals."""
    includes, totals = as_object(body.get("includes")), run.collected
    asked_for = posts * _POST + users * _USER
    included = _USER * len(includes.get("users") or ())
    included += _POST * len(includes.get("tweets") or includes.get("posts") or ())
    totals.cost = round((totals.cost or 0) + asked_for, 3)
    totals.cost_at_most = round((totals.cost_at_most or 0) + asked_for + included, 3)
    run.count(posts)
