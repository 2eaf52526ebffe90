"""X's search syntax as a filter's tree."""

import re
from collections.abc import Callable
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from archiver.errors import UsageError, unknown
from archiver.formats.dialects.values import as_language, folded
from archiver.query.filter import patterns
from archiver.query.filter.tree import Compare, HasItems, IsNull, Node, Not, Pattern, Words, all_of, either, equals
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
    OPERATOR.2: /[A-Za-z_]+:(?!\/\/)(["“][^"”]*["”]|[^\s()"“]+)/
    PHRASE: /["“][^"”]*["”]/
    WORD: /[^\s()"“]+/
    %ignore /\s+/
"""
LONGEST, DEEPEST = 10_000, 30

_SIGILS = {"#": "hashtags", "＃": "hashtags", "$": "cashtags", "@": "mentions"}
_IS: dict[str, Node] = {
    "retweet": equals("kind", "retweet"),
    "reply": either(equals("kind", "reply"), all_of(equals("kind", "quote"), Not(IsNull("reply_to_id")))),
    "quote": equals("kind", "quote"),
    "original": equals("kind", "original"),
    "verified": equals("author_verified", True),
}
_HAS: dict[str, Node] = {
    "media": HasItems("media"),
    "links": HasItems("urls"),
    "geo": either(Not(IsNull("longitude")), Not(IsNull("place"))),
    **{name: HasItems(name) for name in ("hashtags", "cashtags", "mentions")},
}


def parse(text: str, tz: str, source: Callable[[str], Node]) -> Node:
    """`source` gives the filter for a value of `source:`."""
    if len(text) > LONGEST:
        raise UsageError(f"The search is longer than {LONGEST:,} characters.")

    def convert(node: Tree[Token] | Token, depth: int) -> Node:
        if depth > DEEPEST:
            raise UsageError(f"The search is nested more than {DEEPEST} levels deep.")
        if isinstance(node, Tree):
            terms = [convert(child, depth + 1) for child in node.children]
            return either(*terms) if node.data == "any" else all_of(*terms) if node.data == "all" else Not(terms[0])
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
    if token[0] in _SIGILS and len(token) > 1 and (token[0] != "$" or token[1].isalpha()):
        return equals(_SIGILS[token[0]], folded(token[1:]))
    if re.fullmatch(r"[a-z_]+:", token):
        raise UsageError(f'{token} needs its value straight after the colon. To search for the text, write "{token}".')
    if token.startswith(("http://", "https://")):
        return either(Pattern("urls", patterns.literal(token)), _words(token))
    return _words(token)


def _operator(token: Token, tz: str, source: Callable[[str], Node]) -> Node:
    name, _, value = token.partition(":")
    value = value[1:-1] if value[0] in '"“' else value
    handle = value.removeprefix("@")
    operators: dict[str, Callable[[], Node]] = {
        "from": lambda: _author(handle),
        "to": lambda: _account("reply_to_author", handle),
        "retweets_of": lambda: _account("retweet_of_author", handle),
        "lang": lambda: _language(value),
        "url": lambda: Pattern("urls", patterns.literal(value)),
        "id": lambda: equals("_id", value),
        "conversation_id": lambda: equals("conversation_id", value),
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
    }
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
    return either(equals("_author", name.lower()), *([equals("author_id", name)] if could_be_id else []))


def _account(field: str, handle: str) -> Node:
    return either(Pattern(field, patterns.whole(handle)), equals(f"_{field}_id", handle))


def _at_least(field: str, value: str) -> Node:
    if not re.fullmatch(r"[0-9]{1,18}", value):
        raise UsageError(f"{value!r} is not a whole number.")
    return Compare(field, ">=", int(value))


def _words(phrase: str) -> Node:
    if not phrase.strip():
        raise UsageError("These quotation marks hold nothing.")
    return Words((phrase,))
