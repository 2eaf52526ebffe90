"""X's search syntax as a MongoDB filter on posts."""

import re
from collections.abc import Callable
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from archiver.errors import UsageError, unknown
from archiver.formats.dialects.values import as_language, folded
from archiver.post import Json
from archiver.query import patterns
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
_SOME: Json = {"$exists": True}
_IS: dict[str, Json] = {
    "retweet": {"kind": "retweet"},
    "reply": {"$or": [{"kind": "reply"}, {"kind": "quote", "reply_to_id": {"$ne": None}}]},
    "quote": {"kind": "quote"},
    "original": {"kind": "original"},
    "verified": {"author_verified": True},
}
_HAS: dict[str, Json] = {
    "media": {"media.0": _SOME},
    "links": {"urls.0": _SOME},
    "geo": {"$or": [{"longitude": {"$ne": None}}, {"place": {"$ne": None}}]},
    **{name: {f"{name}.0": _SOME} for name in ("hashtags", "cashtags", "mentions")},
}


def parse(text: str, tz: str, source: Callable[[str], Json]) -> Json:
    """`source` gives the filter for a value of `source:`."""
    if len(text) > LONGEST:
        raise UsageError(f"The search is longer than {LONGEST:,} characters.")

    def convert(node: Tree[Token] | Token, depth: int) -> Json:
        if depth > DEEPEST:
            raise UsageError(f"The search is nested more than {DEEPEST} levels deep.")
        if isinstance(node, Tree):
            joiner = {"any": "$or", "all": "$and", "none": "$nor"}[node.data]
            terms = [convert(child, depth + 1) for child in node.children]
            if joiner == "$or":
                texts = patterns.either([term["text"]["$regex"] for term in terms if "text" in term])
                terms = [term for term in terms if "text" not in term] + [{"text": _pattern(each)} for each in texts]
            return {joiner: terms}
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


def _term(token: Token) -> Json:
    if token.type == "PHRASE":
        return _words(token[1:-1])
    if token[0] in _SIGILS and len(token) > 1 and (token[0] != "$" or token[1].isalpha()):
        return {_SIGILS[token[0]]: folded(token[1:])}
    if re.fullmatch(r"[a-z_]+:", token):
        raise UsageError(f'{token} needs its value straight after the colon. To search for the text, write "{token}".')
    if token.startswith(("http://", "https://")):
        return {"$or": [{"urls": _pattern(patterns.literal(token))}, _words(token)]}
    return _words(token)


def _operator(token: Token, tz: str, source: Callable[[str], Json]) -> Json:
    name, _, value = token.partition(":")
    value = value[1:-1] if value[0] in '"“' else value
    handle = value.removeprefix("@")
    operators: dict[str, Callable[[], Json]] = {
        "from": lambda: _author(handle),
        "to": lambda: _account("reply_to_author", handle),
        "retweets_of": lambda: _account("retweet_of_author", handle),
        "lang": lambda: _language(value),
        "url": lambda: {"urls": _pattern(patterns.literal(value))},
        "id": lambda: {"_id": value},
        "conversation_id": lambda: {"conversation_id": value},
        "platform": lambda: _choice(name, value, {each: {"platform": each} for each in ("x", "bluesky", "mastodon")}),
        "is": lambda: _choice(name, value, _IS),
        "has": lambda: _choice(name, value, _HAS),
        "since": lambda: {"created_at": {"$gte": instant(value, tz)}},
        "until": lambda: {"created_at": {"$lt": instant(value, tz)}},
        "min_faves": lambda: {"likes": _at_least(value)},
        "min_retweets": lambda: {"retweets": _at_least(value)},
        "min_replies": lambda: {"replies": _at_least(value)},
        "source": lambda: source(value),
    }
    if name.lower() not in operators:
        raise UsageError(f'{unknown("operator", name, operators)} To search for the text, write "{token}".')
    return operators[name.lower()]()


def _choice(operator: str, value: str, choices: dict[str, Json]) -> Json:
    if value.lower() not in choices:
        raise unknown(f"{operator}: value", value, choices)
    return choices[value.lower()]


def _language(code: str) -> Json:
    if re.fullmatch(r"[A-Za-z]{4,}", code):
        raise UsageError("lang: takes a code, such as en or ja. `archive query languages` lists those held.")
    return {"lang": as_language(code) or None}


def _author(name: str) -> Json:
    could_be_id = name.isdigit() or ":" in name
    return {"$or": [{"_author": name.lower()}, {"author_id": name}]} if could_be_id else {"_author": name.lower()}


def _account(field: str, handle: str) -> Json:
    return {"$or": [{field: _pattern(patterns.whole(handle))}, {f"_{field}_id": handle}]}


def _at_least(value: str) -> Json:
    if not re.fullmatch(r"[0-9]{1,18}", value):
        raise UsageError(f"{value!r} is not a whole number.")
    return {"$gte": int(value)}


def _words(phrase: str) -> Json:
    if not phrase.strip():
        raise UsageError("These quotation marks hold nothing.")
    return {"text": _pattern(patterns.words(phrase))}


def _pattern(pattern: str) -> Json:
    return {"$regex": pattern, "$options": "i"}
