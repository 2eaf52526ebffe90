"""What a flat record gives: its layout, its cells and its id."""

import io
import json
from datetime import datetime
from decimal import Decimal

import pytest

from archiver.formats import reading
from archiver.formats.dialects.values import Context, Unreadable
from archiver.formats.tables import layouts, rows
from archiver.post import Sighting
from tests.support.invented import lines, tweet
from tests.support.reading import assert_has, items, posts_in
from tests.support.tables import as_csv, id_of, row, time_of

MANY = range(1, 151)
OF_LAYOUTS_ONLY = {
    "platform", "collected", "entities", "point", "linked_id", "linked_author", "linked_author_id", "alt_texts", "poll",
    "retweet_of_likes", "retweet_of_retweets", "timezone",
}  # fmt: skip
ROUNDINGS = {
    "exponent": lambda key: f"{float(key):.5E}",
    "exponent with a comma": lambda key: f"{float(key):.5E}".replace(".", ","),
    "six digits": lambda key: str(round(int(key), -13)),
    "fifteen digits": lambda key: key[:15] + "0000",
    "JavaScript": lambda key: str(int(Decimal(repr(float(key))))),
    "a float in full": lambda key: str(int(float(key))),
    "a float with its point": lambda key: f"{float(key):.1f}",
}


def posts_of(*table, delimiter=","):
    return posts_in(as_csv(table, delimiter).rstrip())


def link(number, by="ann"):
    return f"https://twitter.com/{by}/status/{id_of(number)}"


def test_every_layout_names_only_fields_that_are_read():
    for name, layout in layouts.layouts().items():
        for columns in (layout.columns, *layout.embedded.values()):
            assert columns.keys() <= rows.MAPPABLE | OF_LAYOUTS_ONLY, name


def test_every_layout_is_known_by_its_own_columns():
    for name, layout in layouts.layouts().items():
        for columns in layout.recognised_by:
            assert layouts.match(tuple(columns), layouts.Choices()).name == name


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_usual_names_are_known_in_any_spelling(delimiter):
    cells = {"Tweet ID": id_of(1), "Full-Text": "a &amp; #B", "screenName": "@Ann", "Like Count": "1,204", "LANG": "in"}
    (post,) = posts_of(cells, delimiter=delimiter)
    assert_has(
        post, _id=id_of(1), text="a & #B", hashtags=["b"], author="Ann", likes=1204, lang="id", created_at=time_of(1)
    )


@pytest.mark.parametrize("nothing", ["", "NA", "None", "null", "NaN", "nan", "#N/A"])
def test_words_for_nothing_are_unknown(nothing):
    (post,) = posts_of(
        row(1, screen_name=nothing, in_reply_to_screen_name=nothing, retweeted_status_id=nothing, likes=nothing)
    )
    assert_has(post, author=None, reply_to_author=None, kind="original", likes=None)


def test_a_column_that_could_be_two_things_is_not_read():
    assert posts_of(row(1, user_name="Ann", name="Bo", user="Cy"))[0]["author"] is None


def test_display_names_under_username_are_no_handles():
    found = posts_of(row(1, username="Ann"), row(2, username="Bo Lund"), row(3, username="Cy ★"))
    assert [post["author"] for post in found] == [None] * 3


@pytest.mark.parametrize("written", ["x{}", "'{}", '="{}"', "ID:{}", " {} ", "{}.0"])
def test_an_id_that_was_shielded_from_a_spreadsheet(written):
    assert posts_of(row(1, id=written.format(id_of(1))))[0]["_id"] == id_of(1)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    "write", [as_csv, lambda table: lines(*table), lambda table: json.dumps({"tweets": table}).encode()]
)
def test_a_rounded_id_is_taken_from_the_link_or_refused(rounding, write):
    damaged = [row(number, id=ROUNDINGS[rounding](id_of(number)), likes=1) for number in MANY]
    refused = items(write(damaged))
    assert refused
    assert all(type(item) is Unreadable and "rounded" in item.reason for item in refused)
    linked = [each | {"url": link(number)} for number, each in zip(MANY, damaged, strict=True)]
    assert [item.id for item in items(write(linked))] == list(map(id_of, MANY))


def test_a_link_that_was_built_from_a_rounded_id_proves_nothing():
    padded = [id_of(number)[:15] + "0000" for number in MANY]
    table = [row(n, id=key, url=f"https://x.com/ann/status/{key}") for n, key in zip(MANY, padded, strict=True)]
    assert not [item for item in items(as_csv(table)) if type(item) is Sighting]


def test_a_real_id_may_end_in_zeros():
    real = id_of(7)[:15] + "0000"
    assert real in [post["_id"] for post in posts_of(*map(row, MANY), row(7, id=real))]


def test_a_link_to_another_post_gives_neither_id_nor_author():
    assert_has(posts_of(row(5, url=link(1)))[0], _id=id_of(5), author=None)
    assert type(items(as_csv([row(5, id="1.3E+18", url=link(1))]))[0]) is Unreadable


def test_rounded_ids_of_other_posts_are_unknown_but_show_the_kind():
    table = [row(number, in_reply_to_status_id=id_of(number - 1)[:15] + "0000") for number in MANY]
    assert {(post["kind"], post["reply_to_id"]) for post in posts_of(*table)} == {("reply", None)}


@pytest.mark.parametrize("other", ["0", "17", "40671", "175928847299117063", "109348572034857203"])
def test_a_row_number_or_another_sites_id_is_refused(other):
    (item,) = items(as_csv([row(1, id=other)]))
    assert type(item) is Unreadable


@pytest.mark.parametrize("separator", [",", ".", " ", "\u00a0", "'"])
def test_an_id_in_groups_of_three_digits(separator):
    grouped = f"{int(id_of(1)):,}".replace(",", separator)
    assert_has(posts_of(row(1, id=grouped, user_id=grouped))[0], _id=id_of(1), author_id=id_of(1))


def test_a_row_of_totals_is_no_post_even_in_a_known_layout():
    table = [row(number, isRetweet="f", isDeleted="f", device="Heron") for number in (1, 2)]
    *found, total = items(as_csv([*table, {"id": 2 * int(id_of(1)), "device": "Total"}]))
    assert ([s.dialect for s in found], type(total)) == (["trump-archive"] * 2, Unreadable)


def test_a_like_with_a_new_field_is_still_not_collected():
    (post,) = posts_in({"like": {"tweetId": id_of(1), "fullText": "by another", "likedAt": "2026-01-01"}})
    assert_has(post, collected=False, text="by another")


def test_the_posts_id_is_preferred_to_a_row_number():
    assert posts_of(row(1, id="1", tweet_id=id_of(1)))[0]["_id"] == id_of(1)


@pytest.mark.parametrize(
    "written",
    ["2020-09-13 15:27", "13/09/2020 13:27:01", "9/13/2020 1:27 PM", "13.09.20", "44087.56", "Sep 13, 2020 · 1:27 PM UTC", "1600003621"],
)  # fmt: skip
def test_the_id_settles_the_time(written):
    assert posts_of(row(1, created_at=written))[0]["created_at"] == time_of(1)


@pytest.mark.parametrize(
    ("post_id", "written", "day"),
    [
        ("3124382438", "04/08/2009 10:00", "2009-08-04"),
        ("3124382438", "08/04/2009 10:00", "2009-08-04"),
        ("1268383050", "02/03/09 10:00", "2009-03-02"),
        ("1173006135", "02/03/09 10:00", "2009-02-03"),
        ("29477940725", "2.11.2010 10:00", "2010-11-02"),
        ("3124382438", "01/02/2009 10:00", None),
    ],
)
def test_an_id_that_holds_no_time_still_settles_day_and_month(post_id, written, day):
    (post,) = posts_of(row(1, id=post_id, created_at=written))
    assert post["created_at"] == (day and datetime.fromisoformat(f"{day} 10:00"))


def test_the_neighbours_settle_day_and_month_of_an_accounts_date():
    ambiguous, telling = row(1, user_created="04/08/2009"), row(2, user_created="24/08/2009")
    assert posts_of(ambiguous)[0]["author_created_at"] is None
    assert posts_of(ambiguous, telling)[0]["author_created_at"] == datetime(2009, 8, 4)


def test_text_that_python_printed_as_bytes():
    assert posts_of(row(1, text=str("café\n#x".encode())))[0]["text"] == "café\n#x"


def test_a_prefix_makes_a_retweet():
    (post,) = posts_of(row(1, text="RT @Bo: " + "word " * 26 + "w…", favorite_count=0, retweet_count=4))
    assert_has(post, kind="retweet", retweet_of_author="Bo", likes=None, retweet_of_retweets=4, text_cut=True)


def test_what_write_table_writes_in_r():
    content = f'"id"\t"text"\t"likes"\n"1"\t"{id_of(1)}"\t"a\tb \\"c\\" d"\t3\n'
    assert_has(posts_in(content.encode())[0], _id=id_of(1), text='a\tb "c" d', likes=3)


def test_a_table_that_the_first_release_stored_is_read_by_its_layout():
    """Its frames' layouts have the columns in lower case, and nothing that was added since."""
    table = {
        "delimiter": ",",
        "columns": ["id", "text", "isretweet", "isdeleted", "device"],
        "skip": 0,
        "spaced": False,
    }
    ((_, (s,)),) = reading.read(f"{id_of(1)},RT @Bo: hi,t,f,Heron\n".encode(), {"table": table}, Context())
    assert (s.dialect, s.retweet_of_author, s.client) == ("trump-archive", "Bo", "Heron")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_a_carriage_return_in_a_cell_ends_no_row(line_end):
    """pandas quotes such a cell only if its own line end has a carriage return."""
    quote = "" if line_end == "\n" else '"'
    table = ["id,bio,likes,text", *(f"{id_of(n)},{quote}a\rb{quote},3,{quote}c\r\rd{quote}" for n in (1, 2))]
    found = items(line_end.join(table).encode())
    assert [(s.author_bio, s.counts[0], s.text) for s in found] == [("a\rb", 3, "c\r\rd")] * 2


def test_unescaped_quotes_of_getoldtweets():
    header = "username;date;retweets;favorites;text;geo;mentions;hashtags;id;permalink"
    (post,) = posts_in(f'{header}\nann;2020-09-13 15:27;1;2;"a "b"; c";;;;"{id_of(1)}";{link(1)}'.encode())
    assert_has(post, text='a "b"; c', author="ann", likes=2, created_at=time_of(1))


@pytest.mark.parametrize("dotted", [False, True])
def test_what_pandas_made_of_v1_is_read_as_v1(dotted):
    import pandas as pd

    entities = {"hashtags": [{"text": "Listed"}]}
    tweets = [tweet(1, "None", entities=entities), tweet(2, "RT @x: hi", retweeted_status=tweet(3, "hi", by="other"))]
    frame = pd.json_normalize(tweets) if dotted else pd.DataFrame(tweets)
    assert posts_in(frame.to_csv().encode()) == posts_in(*tweets)


def test_a_table_that_pandas_saved_twice_keeps_a_retweets_whole_text():
    """Reading it back makes floats of the columns that have gaps, such as the original's id and the flags."""
    import pandas as pd

    original = tweet(3, "the whole text", by="other", favorite_count=9)
    tweets = [tweet(1, possibly_sensitive=1), tweet(2, "RT @other: the who…", retweeted_status=original)]
    again = pd.read_csv(io.StringIO(pd.json_normalize(tweets).to_csv()))
    first, second = posts_in(again.to_csv().encode())
    assert first["sensitive"] is True
    assert_has(second, kind="retweet", text="the whole text", retweet_of_id=None, retweet_of_author="other")
    assert_has(second, text_cut=False, retweet_of_likes=9)


def test_snscrapes_link_gives_the_id_that_a_table_rounded():
    cells = {"id": "1.3E+18", "url": link(1), "date": str(time_of(1)), "content": "hi", "retweetCount": 1}
    (post,) = posts_of(cells | {"user": repr({"username": "ann", "description": "a bio"})})
    assert_has(post, _id=id_of(1), dialect="snscrape", author_bio="a bio")


def test_the_nulls_that_a_database_adds_to_a_link_do_not_hide_it():
    links = [{"url": "https://t.co/a", "expanded_url": "https://example.org/", "media_key": None}]
    (post,) = posts_in({"data": row(1, edit_history_tweet_ids=[id_of(1)], entities={"urls": links})})
    assert post["urls"] == ["https://example.org/"]


def test_a_handle_that_looks_like_a_flag_stays_a_handle():
    (post,) = posts_of(row(1, id_str=id_of(1), **{"user.screen_name": "True", "user.verified": "True"}))
    assert_has(post, author="True", author_verified=True)


def test_v2_that_pandas_flattened_into_json_keeps_its_author_and_counts():
    flat = row(1, author_id="7") | {"author.id": "7", "author.username": "ann", "public_metrics.like_count": 3}
    assert_has(posts_in(flat)[0], dialect="v2", author="ann", likes=3)


def test_a_flat_record_around_a_whole_post_gives_that_post():
    whole = tweet(1, "whole")
    assert posts_in({"id": whole["id_str"], "text": "who…", "raw": whole}) == posts_in(whole)


def test_posts_inside_a_flat_post_are_embedded():
    outer, inner = posts_in(row(2, likes=1, quoted=row(1, likes=2), tags=[{"text": "no post"}]))
    assert (outer["collected"], inner["collected"]) == (True, False)


def test_a_table_of_accounts_is_no_table_of_posts():
    accounts = [{"id": id_of(n), "created_at": str(time_of(n)), "screen_name": "ann", "tweets": 40 * n} for n in MANY]
    assert {type(item) for item in items(as_csv(accounts))} == {Unreadable}


def test_a_scripts_table_of_bluesky_posts():
    uri = "at://did:plc:invented/app.bsky.feed.post/3kb"
    (post,) = posts_of({"uri": uri, "handle": "ann.example", "created_at": "2025-01-02T03:04:05Z", "text": "&amp;"})
    assert_has(post, _id=uri, platform="bluesky", author="ann.example", text="&amp;")


def test_a_private_message_is_no_post():
    assert type(items(lines(row(1, senderId="7", recipientId="8")))[0]) is Unreadable
