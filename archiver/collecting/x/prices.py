"""What X charges, in US dollars. Its price list exempts nothing that comes along with a post."""

from archiver.collecting.run import Run
from archiver.formats.dialects.values import as_object
from archiver.post import Json

DEFAULT_MAX_POSTS, DEFAULT_MAX_COST = 1000, 5.0

_POST, _USER = 0.005, 0.010
# Under a limit, a post brings at most its author, and the two posts that it answers and quotes, with their authors.
DEAREST_POST = 3 * (_POST + _USER)


def charge(run: Run, body: Json, *, posts: int = 0, users: int = 0) -> None:
    """Count what an answer held."""
    includes, account = as_object(body.get("includes")), run.collected
    asked_for = posts * _POST + users * _USER
    included = _USER * len(includes.get("users") or ())
    included += _POST * len(includes.get("tweets") or includes.get("posts") or ())
    account.cost = round((account.cost or 0) + asked_for, 3)
    account.cost_at_most = round((account.cost_at_most or 0) + asked_for + included, 3)
    run.count(posts)
