"""Pseudonymising lets through only what it knows to be safe."""

import json

import pytest

from tests.support.invented import post_id, save, tweet

NAMING = (
    "at://did:plc:janejanejane/app.bsky.feed.post/3k", "did:plc:janejanejane", "did:web:jane.example", "@jane.doe",
    "Twitter.COM/jane", "HTTPS://EXAMPLE.ORG/jane", "@doe@jane.example", "JANE@DOE.EXAMPLE", "jane.bsky.social",
    "WWW.JANE.EXAMPLE", "＠jane", "@Known.doe",
)  # fmt: skip


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    mention = {"user_mentions": [{"screen_name": "Known", "id_str": "31337"}]}
    first = tweet(1, f"see {' and '.join(NAMING)} {post_id(2)}", entities=mention, favorite_count=4)
    second = tweet(2, "@Known", user={"id_str": "31337", "screen_name": "Known", "followers_count": 987654})
    point = {"coordinates": {"coordinates": [1.25, 52.75]}}
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", first | point, second | point))
    return archive


def exported(archive, folder, query, **options):
    if not isinstance(query, str):
        query = save(folder / "mine.json", query)
    archive.export(query, folder / "out.jsonl", pseudonymise=True, **options)
    content = (folder / "out.jsonl").read_text()
    for telling in ("jane", "doe", "known", "31337", "17000000", "1.7e", "1.25", "52.75", "5275", "987654"):
        assert telling not in content.lower()
    return [json.loads(line) for line in content.splitlines()]


def test_no_form_of_address_or_handle_passes_in_the_text(held, tmp_path):
    first, second = exported(held, tmp_path, "posts")
    assert first["text"].count(" and ") == len(NAMING) - 1
    assert first["text"].endswith(f"@{second['author']} {second['id']}")


def test_an_account_has_one_pseudonym_for_its_id_and_its_handle(held, tmp_path):
    first, second = exported(held, tmp_path, "posts")
    assert {second["author_id"], *first["mentions"], second["text"][1:]} == {second["author"]}
    edge = exported(held, tmp_path, "network", params={"kind": "mention"})[0]
    assert (edge["target"], edge["target_label"]) == (second["author"],) * 2


@pytest.mark.parametrize(
    "value",
    [
        "$longitude", {"$toLong": "$_id"}, {"$toDouble": "$author_id"}, {"$multiply": ["$latitude", 100]},
        "$author_followers", {"$toString": "$longitude"}, {"$toUpper": "$author"}, "$$ROOT", ["$url"],
        {"$getField": "longitude"}, {"$let": {"vars": {"a": "$latitude"}, "in": "$$a"}}, {"inner": "$longitude"},
    ],
)  # fmt: skip
def test_a_column_is_judged_by_what_it_is_made_from(held, tmp_path, value):
    names = ["x", "likes", "lang", "text", "author"]
    for pipeline in (
        [{"$project": {"_id": 0, "kind": 1, **dict.fromkeys(names, value)}}],
        [{"$set": {"a": value}}, {"$group": {"_id": "$kind", **{name: {"$max": "$a"} for name in names}}}],
    ):
        assert {name for row in exported(held, tmp_path, pipeline) for name in row} in ({"kind"}, {"id"})


def test_what_is_made_from_safe_fields_and_counts_passes_under_any_name(held, tmp_path):
    sums = {"total": {"$sum": "$likes"}, "n": {"$sum": 1}, "people": {"$addToSet": "$author"}}
    pipeline = [
        {"$group": {"_id": {"who": "$author", "tongue": {"$toUpper": "$lang"}}, **sums}},
        {"$project": {"_id": 0, "who": "$_id.who", "tongue": "$_id.tongue", "total": 1, "many": {"$size": "$people"}}},
        {"$sort": {"total": -1}},
    ]
    author = exported(held, tmp_path, "posts")[0]["author"]
    assert exported(held, tmp_path, pipeline)[0] == {"total": 4, "who": author, "tongue": "EN", "many": 1}
