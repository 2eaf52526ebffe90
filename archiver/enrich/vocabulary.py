"""The words in a text, without links, mentions, numbers and the stop words of its language."""

import unicodedata
from functools import cache
from itertools import count

import regex

from archiver.links import ADDRESS, DOMAIN

# Chinese and Japanese have no spaces, so there a word is a run of one script.
_TOKEN = regex.compile(
    f"{ADDRESS} | {DOMAIN}"
    + r""" | [@＠][A-Za-z0-9_]+(?:[.@-][A-Za-z0-9_]+)*
      | ( (?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[\d\#*]\ufe0f?\u20e3)\X
        | \p{Han}+ | \p{Hiragana}[\p{Hiragana}ー]* | \p{Katakana}[\p{Katakana}ー]*
        | LETTER+(?:['-]LETTER+)* )
      | [.!?,;:。、！？]""".replace("LETTER", r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\ufe0f]]"),
    regex.VERBOSE | regex.VERSION1,
)
# Japanese particles, numbers and single letters.
_NO_WORD = regex.compile(r"\p{Hiragana}{1,2}|[\d_'-]+|[a-z]")
_LONGEST_CACHED = 20  # characters; a longer piece seldom comes again
_MOST_CACHED = 300_000  # pieces, in all languages together

# stopwords-iso's English list has "world", "fire" and "research" in it. These are only the function words.
_ENGLISH = """
    a an the this that these those some any each every both all no other another such own same more most much many
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves who whom whose which what when where why how here there
    am is are was were be been being have has had having do does did doing will would shall should can could may might
    must cannot i'm i've i'll i'd we're we've we'll we'd you're you've you'll you'd he's he'll he'd she's she'll she'd
    it's it'll they're they've they'll they'd that's there's here's what's who's let's isn't aren't wasn't weren't
    haven't hasn't hadn't don't doesn't didn't won't wouldn't shouldn't can't couldn't ain't im dont cant
    and or but nor so yet if then than because as while although though whether not only just also too very now again
    once of to in on at by for with from into onto about over under above below between through during before after
    against among up down out off until since without within
"""
_EVERYWHERE = frozenset({"rt", "via"})


def words_in(pieces: list[str], lang: str | None) -> list[str]:
    """The words in each piece, each followed by a space. A piece is the text between two spaces."""
    return list(map(_vocabulary(lang).__getitem__, pieces))


class _Vocabulary(dict[str, str]):
    """A cache of each piece's words in one language, which works out a piece when it is first asked for."""

    def __init__(self, lang: str | None) -> None:
        self._stop = _stop_words(lang or "en")

    def __missing__(self, piece: str) -> str:
        tokens = _TOKEN.findall(unicodedata.normalize("NFC", piece).lower().replace("’", "'"))
        words = "".join([" " if word in self._stop or _NO_WORD.fullmatch(word) else f"{word} " for word in tokens])
        if len(piece) <= _LONGEST_CACHED:
            if next(_cached_pieces) % _MOST_CACHED == 0:
                _vocabulary.cache_clear()
            self[piece] = words
        return words


_vocabulary = cache(_Vocabulary)
_cached_pieces = count(1)


@cache
def _stop_words(lang: str) -> frozenset[str]:
    import stopwordsiso

    lang = lang.partition("-")[0]
    has_list = lang != "en" and stopwordsiso.has_lang(lang)
    return _EVERYWHERE.union(stopwordsiso.stopwords(lang) if has_list else _ENGLISH.split())
