"""What to ask X to include, under either of its vocabularies: `tweet.fields` or `post.fields`."""

import re

from archiver.errors import unknown
from archiver.formats.dialects.values import as_object, objects
from archiver.post import Json

# Fields that only a post's owner may read are left out: asking for one spoils the whole answer.
_POST = (
    "article article_title attachments card_uri community_id context_annotations conversation_id created_at "
    "display_text_range edit_controls entities geo id lang media_metadata paid_partnership possibly_sensitive "
    "public_metrics reply_settings source text withheld"
)
_EXPANSIONS = (
    "article.cover_media article.media_entities attachments.media_keys attachments.poll_ids author_id "
    "entities.mentions.username geo.place_id in_reply_to_user_id"
)
# These bring the profile of everyone mentioned, and every version of a post, so no limit on cost could be kept.
_UNBOUNDED = ("entities.mentions.username", "edit_history_tweet_ids", "edit_history_post_ids")
_USER = (
    "created_at description entities id is_identity_verified location name parody profile_banner_url "
    "profile_image_url protected public_metrics subscription_type url username verified verified_type withheld"
)
_OTHERS = {
    "media.fields": "alt_text duration_ms height media_key preview_image_url public_metrics type url variants width",
    "poll.fields": "duration_minutes end_datetime id options voting_status",
    "place.fields": "contained_within country country_code full_name geo id name place_type",
}
_VOCABULARIES = {
    "tweet": {
        "tweet.fields": f"{_POST} author_id edit_history_tweet_ids in_reply_to_user_id note_tweet referenced_tweets",
        "expansions": f"{_EXPANSIONS} edit_history_tweet_ids referenced_tweets.id referenced_tweets.id.author_id "
        "referenced_tweets.id.attachments.media_keys",
        "user.fields": f"{_USER} affiliation",
        **_OTHERS,
    },
    "post": {
        "post.fields": f"{_POST} note_post",
        "expansions": f"{_EXPANSIONS} edit_history_post_ids referenced_posts",
        "user.fields": _USER,
        **_OTHERS,
    },
}
_OWN_NAMES = {
    "tweet": re.compile(r"tweet\.fields|note_tweet|referenced_tweets"),
    "post": re.compile(r"post\.fields|note_post|referenced_posts"),
}
_REFUSED_VALUE = re.compile(r"`([\w.]+)` query parameter value \[.*?\] is not one of \[(.*?)\]")


class Fields:
    """Starts with one vocabulary, and adapts to what X refuses. A refused request is free."""

    def __init__(self, vocabulary: str) -> None:
        if vocabulary not in _VOCABULARIES:
            raise unknown("X_API_VOCABULARY", vocabulary, _VOCABULARIES)
        self._untried = [vocabulary, *(_VOCABULARIES.keys() - {vocabulary})]
        self._switch()

    def parameters(self, has_cost_limit: bool) -> dict[str, str]:
        asked = dict(self._asked)
        if has_cost_limit:
            asked["expansions"] = [name for name in asked["expansions"] if name not in _UNBOUNDED]
        return {name: ",".join(values) for name, values in asked.items() if values}

    def adapt(self, problem: Json) -> bool:
        """Whether the problem was with the fields, and there is something else to try."""
        said = complaint(problem)
        if not any(name in said for name in self._asked):
            return False
        before = dict(self._asked)
        if not any(_OWN_NAMES[other].search(said) for other in self._untried):
            for name, allowed in _REFUSED_VALUE.findall(said):
                valid = re.split(r",\s*", allowed)
                self._asked[name] = [value for value in self._asked.get(name, ()) if value in valid]
        if self._asked == before and self._untried:
            self._switch()
        return self._asked != before

    def _switch(self) -> None:
        self._asked = {name: values.split() for name, values in _VOCABULARIES[self._untried.pop(0)].items()}


def complaint(problem: Json) -> str:
    """All that X says of what is wrong. The words may be in the problem itself, or in each of its `errors`."""
    parts: list[object] = []
    for each in (problem, *objects(problem.get("errors"))):
        parts += [each.get("message"), each.get("detail"), each.get("parameter"), *as_object(each.get("parameters"))]
    return " ".join(part for part in parts if type(part) is str)
