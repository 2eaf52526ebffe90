"""X's search syntax as a filter's tree."""

import re
from collections.abc import Callable
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from archiver.errors import UsageError, unknown
from archiver.formats.dialects.values import as_language, folded
from archiver.query.filter import checks, patterns
from archiver.query.filter.tree import (
    SEARCHED,
    Compare,
    HasItems,
    IsNull,
    Named,
    Node,
    Not,
    Pattern,
    Words,
    all_of,
    either,
    equals,
)
from archiver.query.lookup import handle_in, id_in
from archiver.query.times import instant

_GRAMMAR = r"""
    ?any: all (_OR all)*
    ?all: term (_AND? term)*
    ?term: _NOT term -> none
         | "(" any ")"
         | OPERATOR | PHRASE | WORD
    _OR.3: /OR(?![^\s("“])/
    _AND.3: /AND(?![^\s("“])/
    _NOT.3: /-(?=[^\s)])|NOT(?=\s+[^\s)]|[("“])/
    OPERATOR.2: /[A-Za-z_]+:(?!\/\/)(([^\s()"“]+=)?["“][^"”]*["”]|[^\s()"“]+)/
    PHRASE: /["“][^"”]*["”]/
    WORD: /[^\s()"“]+/
    %ignore /\s+/
"""
LONGEST, DEEPEST = 10_000, 30

# Other languages' quotation marks, and the dash that a word processor makes of a minus. A phrase is left as it is.
_TYPOGRAPHY = re.compile(
    r"""["“][^"”]*["”]|(?P<quoted>„[^"“”]*["“”]|«[^"“”»]*»|»[^"“”«]*«|”[^"“”]*”)|(?<![^\s(])(?P<minus>[–—−])(?=[^\s)])"""
)
# X's website has `filter:`, and its API has these.
_FOR_A_FILTER = {
    "retweets": "is:retweet", "nativeretweets": "is:retweet", "replies": "is:reply", "quote": "is:quote",
    "verified": "is:verified", "images": "has:media", "native_video": "has:videos",
    **{name: f"has:{name}" for name in ("links", "media", "videos", "hashtags", "mentions")},
}  # fmt: skip
_SIGILS = {"#": "hashtags", "＃": "hashtags", "$": "cashtags", "@": "mentions"}
_IS: dict[str, Node] = {
    "retweet": equals("kind", "retweet"),
    "reply": either(equals("kind", "reply"), all_of(equals("kind", "quote"), Not(IsNull("reply_to_id")))),
    "quote": equals("kind", "quote"),
    "original": equals("kind", "original"),
    "verified": equals("author_verified", True),
    "embedded": equals("collected", False),
    "edit": Not(IsNull("edit_of_id")),
}
_HAS: dict[str, Node] = {
    "media": HasItems("media"),
    "links": HasItems("urls"),
    "geo": either(Not(IsNull("longitude")), Not(IsNull("place"))),
    **{name: HasItems(name) for name in ("hashtags", "cashtags", "mentions", "videos", "poll")},
    "alt_text": HasItems("alt_texts"),
    **{name: Not(IsNull(name)) for name in ("community_note", "article")},
}
_TAKE_ONE_VALUE = ("from", "to", "retweets_of", "lang", "id", "conversation_id", "platform", "is", "has", "in")
_PUNCTUATION = ".,;:!?…，、。"  # which may follow a tag or a mention in a sentence that is pasted
_SEPARATOR = re.compile("[,;|，、]")
_ID = re.compile(r"[0-9]{8,20}")  # a shorter number is far more likely a year or an amount than a post of 2006


def parse(text: str, tz: str, source: Callable[[str], Node]) -> Node:
    """`source` gives the filter for a value of `source:`."""
    if len(text) > LONGEST:
        raise UsageError(f"The search is longer than {LONGEST:,} characters.")
    text = _TYPOGRAPHY.sub(_as_typed_plainly, text)

    def convert(node: Tree[Token] | Token, depth: int) -> Node:
        if depth > DEEPEST:
            raise UsageError(f"The search is nested more than {DEEPEST} levels deep.")
        if isinstance(node, Tree):
            terms = [convert(child, depth + 1) for child in node.children]
            if node.data == "all":
                return checks.possible(all_of(*terms))
            return either(*terms) if node.data == "any" else Not(terms[0])
        try:
            return _operator(node, tz, source) if node.type == "OPERATOR" else _term(node)
        except UsageError as error:
            raise _at(text, node.start_pos or 0, str(error)) from None

    try:
        return convert(_parser().parse(text), 0)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is None:
            raise _at(text, error.pos_in_stream or 0, "This quotation mark is never closed.") from None
        if token.type != "$END":
            raise _at(text, token.start_pos, f'{token} is out of place. To search for it, write "{token}".') from None
        lack = "A closing parenthesis" if text.count("(") > text.count(")") else "A search term"
        raise _at(text, len(text), f"{lack} is missing.") from None


def _as_typed_plainly(found: re.Match[str]) -> str:
    return f'"{found[0][1:-1]}"' if found["quoted"] else "-" if found["minus"] else found[0]


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="any", parser="lalr", lexer="basic")


def _at(text: str, place: int, message: str) -> UsageError:
    start = max(0, place - 60)
    shown = re.sub(r"\s", " ", text[start : place + 40])
    return UsageError(f"{message}\n  {shown}\n  {' ' * (place - start)}^")


def _term(token: Token) -> Node:
    if token.type == "PHRASE":
        return _words(token[1:-1])
    sigil, name = token[0], token[1:].rstrip(_PUNCTUATION)
    if sigil in _SIGILS and name and (sigil != "$" or name[0].isalpha()):
        _refuse_list(sigil, name)
        return equals(_SIGILS[sigil], folded(name))
    if re.fullmatch(r"[a-z_]+:", token):
        raise UsageError(f'{token} needs its value straight after the colon. To search for the text, write "{token}".')
    if _ID.fullmatch(token):
        return either(equals("_id", str(token)), _words(token))
    if token.startswith(("http://", "https://", "at://")) or id_in(token) != token:
        return _link(str(token))
    return _words(token)


def _link(link: str) -> Node:
    """The test for a link in a search: the post that it leads to, if any, and the posts that share it."""
    return either(_post("id", link), _shares(link), _words(link))


def _shares(part_of_link: str) -> Node:
    return either(*(Pattern(field, patterns.literal(part_of_link)) for field in ("urls", "destinations")))


def _refuse_list(operator: str, value: str) -> None:
    if _SEPARATOR.search(value) and "/" not in value:
        terms = " OR ".join(operator + each.removeprefix(operator) for each in _SEPARATOR.split(value) if each)
        raise UsageError(f"{operator} takes one value, with no comma or the like. Write ({terms}).")


def _operator(token: Token, tz: str, source: Callable[[str], Node]) -> Node:
    name, _, value = token.partition(":")
    if value[-1] in '"”' and (quoted := re.fullmatch('([^"“]*)["“](.*).', value, re.DOTALL)):
        value = quoted[1] + quoted[2]
    elif name.lower() in _TAKE_ONE_VALUE:
        _refuse_list(f"{name}:", value)
    if name.lower() in _TAKE_ONE_VALUE and not value.strip("@ "):
        raise UsageError(f"{name}: needs a value.")
    operators: dict[str, Callable[[], Node]] = {
        "from": lambda: _author(handle_in(value)),
        "to": lambda: _account("to", "reply_to_author", handle_in(value)),
        "retweets_of": lambda: _account("retweets_of", "retweet_of_author", handle_in(value)),
        "bio": lambda: _words(value, ("author_bio",)),
        "lang": lambda: _language(value),
        "url": lambda: _shares(value),
        "id": lambda: _post("id", value),
        "conversation_id": lambda: _post("conversation_id", value),
        "platform": lambda: _choice(
            name, value, {each: equals("platform", each) for each in ("x", "bluesky", "mastodon")}
        ),
        "is": lambda: _choice(name, value, _IS),
        "has": lambda: _choice(name, value, _HAS),
        "since": lambda: Compare("created_at", ">=", instant(value, tz)),
        "until": lambda: Compare("created_at", "<", instant(value, tz)),
        "min_faves": lambda: _at_least("likes", value),
        "min_retweets": lambda: _at_least("retweets", value),
        "min_replies": lambda: _at_least("replies", value),
        "source": lambda: source(value),
        "in": lambda: Named("in", value, equals("datasets", value)),
        "label": lambda: Named("label", value, equals("labels", value)),
    }
    if name.lower() == "filter" and value.lower() in _FOR_A_FILTER:
        raise UsageError(f"There is no operator 'filter'. Write {_FOR_A_FILTER[value.lower()]}.")
    if name.lower() not in operators:
        raise UsageError(f'{unknown("operator", name, operators)} To search for the text, write "{token}".')
    return operators[name.lower()]()


def _choice(operator: str, value: str, choices: dict[str, Node]) -> Node:
    if value.lower() not in choices:
        raise unknown(f"{operator}: value", value, choices)
    return choices[value.lower()]


def _language(code: str) -> Node:
    if re.fullmatch(r"[A-Za-z]{4,}", code):
        raise UsageError("lang: takes a code, such as en or ja. `archive query languages` lists those held.")
    return equals("lang", as_language(code) or None)


def _author(name: str) -> Node:
    could_be_id = name.isdigit() or ":" in name
    by_id = [equals("author_id", name)] if could_be_id else []
    return Named("from", name, either(equals("_author", name.lower()), *by_id))


def _account(operator: str, field: str, name: str) -> Node:
    return Named(operator, name, either(Pattern(field, patterns.whole(name)), equals(f"_{field}_id", name)))


def _post(operator: str, id_or_link: str) -> Node:
    post_id = id_in(id_or_link)
    return Named(operator, post_id, equals("_id" if operator == "id" else operator, post_id))


def _at_least(field: str, value: str) -> Node:
    if not re.fullmatch(r"[0-9]{1,18}", value):
        raise UsageError(f"{value!r} is not a whole number.")
    return Compare(field, ">=", int(value))


def _words(phrase: str, fields: tuple[str, ...] = SEARCHED) -> Node:
    if not phrase.strip():
        raise UsageError("These quotation marks hold nothing.")
    return Words((str(phrase),), fields)
