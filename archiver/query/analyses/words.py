"""A text as a set of words, and how alike two such sets are. Each function gives an expression in SQL."""

from archiver.mirror.sql import literal

_LINK = r"https?://[!-~]*|www\.[!-~]+|[a-z0-9.-]+\.[a-z]{2,}/[!-~]*"
_MENTION = r"[@＠]\w+(?:[.@-]\w+)*"
# Combining marks belong to their word, except the three that only choose how an emoji is drawn.
_NO_WORD = rf"{_LINK}|{_MENTION}|[\x{{FE0E}}\x{{FE0F}}\x{{20E3}}]|[^\pL\pN\pM ]"
# These scripts are written without spaces, so each character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


def words_of(text: str) -> str:
    """The hashes of its distinct words, in lower case and without links, mentions, punctuation or emoji."""
    plain = f"regexp_replace(lower({text}), {literal(_NO_WORD)}, ' ', 'g')"
    spaced = rf"regexp_replace({plain}, {literal(_UNSPACED)}, ' \0 ', 'g')"
    return f"list_distinct([hash(word) FOR word IN string_split({spaced}, ' ') IF word <> ''])"


def are_similar(first: str, second: str, similarity: float) -> str:
    """Whether the words in both are at least that share of the words in either: their Jaccard similarity."""
    either = f"list_unique(list_concat({first}, {second}))"
    return f"(len({first}) + len({second}) - {either}) / {either} >= {literal(similarity)}"


def signature_of(words: str) -> str:
    """A signature of 64 bits, in which each word flips one bit."""
    return f"list_bit_xor([1::UBIGINT << (word % 64) FOR word IN {words}])"


def may_be_similar(first: str, second: str, similarity: float) -> str:
    """A quick test of two rows' `signature` and `size`, which every similar pair passes.

    Two signatures differ in no more bits than there are words in only one of the texts.
    """
    differing = literal((1 - similarity) / (1 + similarity) + 1e-9)
    return f"bit_count(xor({first}.signature, {second}.signature)) <= {differing} * ({first}.size + {second}.size)"
