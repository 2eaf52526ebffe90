import ast
import csv
import io
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.formats.containers import frames, json_text, python_repr
from archiver.formats.containers.record import TOO_DEEP, TOO_LARGE
from tests.support.invented import WHEN_MS, lines, page, post_id, retweet, tweet, v2
from tests.support.reading import items, outcome

TEXT = 'é 東京 }{ "q" \\ ]\n,\'s 😀'
TWEETS = [retweet(number, tweet(900, TEXT)) if number % 3 else tweet(number, TEXT) for number in range(1, 41)]
EACH = [json.dumps(each, ensure_ascii=False) for each in TWEETS]


def extended(each):
    return {"_id": {"$oid": "5805829815a5b31227a095da"}, **each, "id": {"$numberLong": each["id_str"]}, "id_str": None}


FORMS = {
    "lines": "\n".join(EACH),
    "crlf": "\r\n".join(EACH),
    "cr": "\r".join(EACH),
    "cr cr lf and blanks": "\r\r\n\n  \n".join(EACH),
    "indented lines": "".join(f"  {each} \n" for each in EACH),
    "lines with commas": ",\n".join(EACH),
    "log prefixes": "".join(f"2023-09-08 04:16:00 INFO {each}\n" for each in EACH),
    "glued": "".join(EACH),
    "array on one line": json.dumps(TWEETS),
    "pretty array": json.dumps(TWEETS, indent=2),
    "array with no indent": json.dumps(TWEETS, indent=0),
    "glued arrays": json.dumps(TWEETS[:5]) + json.dumps(TWEETS[5:]),
    "pretty objects": "\n".join(json.dumps(each, indent="\t") for each in TWEETS),
    "javascript": f"var tweets = {json.dumps(TWEETS, indent=1)};\n",
    "lists by name": json.dumps(
        {"query": ['"a"'], "ann": TWEETS[:30], "n": 1, "none": [], "bob": TWEETS[30:], "meta": {"a": 1}}
    ),
    "callback": f"show({json.dumps(TWEETS)});",
    "module": f"export default {json.dumps(TWEETS)}",
    "beside an error": json.dumps(
        {"errors": [{"title": "a", "type": "https://api.x.com/2/problems/a"}], "got": TWEETS}
    ),
    "beside a user": "\n".join(
        json.dumps({"screen_name": "a", "followers_count": 1, "latest": each}) for each in TWEETS
    ),
    "strings": "\n".join(map(json.dumps, EACH)),
    "one string": json.dumps(json.dumps({each["id_str"]: {"tweet": each} for each in TWEETS})),
    "string in a wrapper": "\n".join(json.dumps({"offset": 1, "value": each}) for each in EACH),
    "dict reprs": "\n".join(map(repr, TWEETS)),
    "list repr": repr(TWEETS),
    "bytes reprs": "\n".join(repr(each.encode() + b"\r\n") for each in EACH),
    "str reprs": "\n".join(map(repr, EACH)),
    "extended json": "\n".join(json.dumps(extended(each)) for each in TWEETS),
    "search response": json.dumps({"search_metadata": {"count": 40}, "statuses": TWEETS}),
    "couchdb": '{"total_rows":40,"rows":[\r\n' + ",\r\n".join(f'{{"key":1,"doc":{each}}}' for each in EACH) + "\r\n]}",
    "id map": json.dumps({"id": {each["id_str"]: each for each in TWEETS}}),
    "elasticsearch": json.dumps(
        {"took": 1, "hits": {"total": 40, "hits": [{"_source": each} for each in TWEETS]}}, indent=1
    ),
}


@pytest.fixture(params=[4 << 20, 700], ids=["one frame", "many frames"])
def frame_size(request, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", request.param)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_posts(form, encoding, frame_size):
    content = FORMS[form].encode(encoding)
    assert outcome(content) == (list(range(1, 41)), [])
    assert {getattr(item, "text", TEXT) for item in items(content)} == {TEXT}


@pytest.mark.parametrize("form", ["couchdb", "id map", "search response", "elasticsearch", "lists by name"])
def test_a_wrapper_too_large_to_hold_is_read_item_by_item(form, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 1500)
    monkeypatch.setattr(json_text, "LARGEST_WRAPPER", 3000)
    monkeypatch.setattr(json_text, "_LONG_HEAD_START", 1000)
    content = FORMS[form].encode()
    assert max(len(data) for data, _ in frames.cut(io.BytesIO(content).read)) < 7000
    assert outcome(content) == (list(range(1, 41)), [])


def test_a_line_cut_at_any_byte_costs_no_neighbour_and_gives_no_embedded_post():
    victim = json.dumps(retweet(2, tweet(900, TEXT))).encode()
    for size in range(1, len(victim)):
        numbers, reasons = outcome(lines(tweet(1), victim[:size], tweet(3)))
        assert (numbers, len(reasons)) == ([1, 3], 1), victim[:size]


def test_a_record_glued_to_a_cut_one_is_kept():
    content = lines(tweet(1), json.dumps(tweet(2)).encode()[:30] + json.dumps(tweet(3)).encode())
    assert outcome(content) == ([1, 3], [json_text.CUT])


@pytest.mark.parametrize("form", ["array on one line", "pretty array", "glued", "pretty objects", "couchdb"])
def test_a_broken_element_costs_only_itself(form, frame_size):
    broken = FORMS[form].replace(f'"id_str": "{post_id(20)}"', '"id_str": oops').encode()
    numbers, reasons = outcome(broken)
    assert (numbers, len(reasons)) == ([number for number in range(1, 41) if number != 20], 1)


@pytest.mark.parametrize(
    "form", ["array on one line", "pretty array", "search response", "couchdb", "id map", "lists by name"]
)
def test_a_file_that_is_cut_gives_the_records_before_the_cut(form):
    numbers, reasons = outcome(FORMS[form][: FORMS[form].rindex(post_id(20))].encode())
    assert (numbers, len(reasons)) == (list(range(1, 20)), 1)


def test_a_cut_page_never_passes_its_includes_off_as_collected():
    content = json.dumps(page(v2(1), tweets=[v2(2), v2(3)]), indent=2).encode()
    assert outcome(content[:-40])[0] == [1]


def test_nan_tabs_and_nulls_cost_no_post():
    odd = json.dumps(tweet(2, score=float("nan"))).replace("hello", "a\tb\x01")
    assert outcome(f"[{json.dumps(tweet(1))},null,{odd}]".encode())[0] == [1, 2]


@pytest.mark.parametrize("depth", [101, 500, 100_000])
def test_deep_nesting_is_set_aside(depth):
    deep = json.dumps(tweet(2))[:-1] + ', "x":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    assert outcome(lines(tweet(1), deep.encode(), tweet(3))) == ([1, 3], [TOO_DEEP])


def test_nesting_up_to_the_limit_is_read():
    assert outcome(lines(tweet(1, x=json.loads("[" * 99 + "]" * 99)))) == ([1], [])


@pytest.mark.parametrize("pack", [lambda each: lines(*each), lambda each: json.dumps(each).encode()])
def test_an_oversized_record_is_set_aside_unparsed(pack, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 1000)
    monkeypatch.setattr(frames, "MAX_BYTES", 5000)
    assert outcome(pack([tweet(1), tweet(2, "x" * 20_000), tweet(3)])) == ([1, 3], [TOO_LARGE])


values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.text() | st.sampled_from(["None", "it's \"", "\\'"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=10,
)


@given(values, st.sampled_from([repr, ascii]))
def test_a_repr_reads_as_python_reads_it(value, show):
    assert json.loads(python_repr.to_json(show(value).encode())) == ast.literal_eval(show(value))


def test_python_2_reprs_are_read():
    assert json.loads(python_repr.to_json(rb"{u'id': 12L, u'text': u'caf\xe9 you'}")) == {"id": 12, "text": "café you"}


def table(delimiter=",", ending="\n", before="", between=""):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator=ending)
    out.write(before)
    writer.writerow(["Tweet_ID", "timestamp", "text"])
    for number in range(1, 41):
        writer.writerow([post_id(number), "2023-09-08 04:16:00 +0000", TEXT])
        out.write(between)
    return out.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"delimiter": ";", "before": "sep=;\n"},
        {"delimiter": "\t"},
        {"ending": "\r\n"},
        {"before": "My\u2028data,,\nquery,id,date\n\n"},
        {"between": ",,\n\n"},
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_same_posts(options, encoding, frame_size):
    content = table(**options).encode(encoding)
    assert outcome(content) == (list(range(1, 41)), [])
    assert {getattr(item, "text", TEXT) for item in items(content)} == {TEXT}


def test_a_stray_quote_swallows_no_other_row():
    rows = [f"{post_id(number)},2023-09-08,{text}" for number, text in enumerate(["a", '"open', "b", '"c"'], 1)]
    numbers, reasons = outcome("\n".join(["tweet_id,timestamp,text", *rows, f"{post_id(5)},2023"]).encode())
    assert (numbers, len(reasons)) == ([1, 3, 4], 2)


def test_an_id_in_exponent_form_is_never_a_key():
    numbers, reasons = outcome(b"tweet_id,timestamp,text\n1.7E+18,2023-09-08,a\n")
    assert numbers == []
    assert "rounded" in reasons[0]
    assert outcome(lines(tweet(1) | {"id": 1.7e18, "id_str": None}))[0] == []


def test_spaces_after_separators_are_dropped_only_if_the_header_has_them():
    assert [item.text for item in items(b'tweet_id, timestamp, text\n20, 2006-03-21, "a, b"\n')] == ["a, b"]
    assert [item.text for item in items(b"tweet_id,timestamp,text\n20,2006-03-21, a\n")] == [" a"]


def test_a_column_of_the_users_own_and_unquoted_tabs_cost_no_row():
    assert [
        item.text
        for item in items('tweet_id\ttimestamp\ttext\tRelevant? 备注\n20\t2006-03-21\t"so" it is\ty\n'.encode())
    ] == ['"so" it is']


@pytest.mark.parametrize("form", ["array on one line", "glued"])
@pytest.mark.parametrize("lost", [7, 30, 150])
def test_a_line_whose_start_is_missing_gives_the_whole_records(form, lost):
    assert outcome(FORMS[form][lost:].encode())[0] == list(range(2, 41))


def test_a_page_whose_start_is_missing_gives_nothing_from_its_includes():
    assert outcome(lines(json.dumps(page(v2(1), tweets=[v2(2), v2(3), v2(4)])).encode()[20:], tweet(5)))[0] == [5]


def test_nuls_before_the_first_line_are_no_encoding():
    assert outcome(b"\0" + lines(tweet(1))) == ([1], [])


def test_a_printed_datetime_is_read():
    assert [item.created_at for item in items(repr(tweet(1, created_at=datetime(2023, 9, 8, 4, 16))).encode())] == [
        WHEN_MS
    ]


@pytest.mark.parametrize(("limit", "set_aside"), [(100_000, 0), (3000, 1)])
def test_a_huge_page_stays_whole_up_to_the_limit_and_never_gives_its_includes_as_collected(
    monkeypatch, limit, set_aside
):
    for module, name, size in (
        (frames, "FRAME_BYTES", 1000),
        (json_text, "LARGEST_WRAPPER", 2000),
        (json_text, "MAX_BYTES", limit),
    ):
        monkeypatch.setattr(module, name, size)
    monkeypatch.setattr(json_text, "_LONG_HEAD_START", 500)
    numbers, reasons = outcome(json.dumps(page(*map(v2, range(99)), tweets=[v2(n) for n in range(100, 130)])).encode())
    assert (numbers, len(reasons)) == (list(range(99)), set_aside)
