"""Following one link to the page that it leads to, and reading that page's title."""

import codecs
import html
import re
from contextlib import suppress
from urllib.parse import urlsplit

from archiver.fetching.client import Answer, Failure, Gone, NoAnswer, Redirect, Refused, Transient, host_of
from archiver.fetching.schedule import MOST_REDIRECTS, Request, Steps
from archiver.raw.media import LINK, Fetched

_PAGE_BYTES = 1 << 20  # within which a title is looked for
_LONGEST_TITLE = 500

_POST_ON_X = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/(?:#!/)?[\w/]+/status(?:es)?/\d", re.IGNORECASE)
_LOGIN_OR_CONSENT = re.compile(
    r"https?://(?:(?:consent|guce|login|accounts)\.|[^?#]*/(?:log_?in|sign_?in|authwall|consent)(?:\.php)?/?(?:[?#]|$))",
    re.IGNORECASE,
)
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
# What is passed over may hold a title that is not the page's. Each runs to the end if it is not closed.
_TITLE = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|svg)\b.*?(?:</\1|\Z)|<title\b[^>]*(?:>(?P<title>.*?)(?:</title|\Z)|\Z)",
    re.IGNORECASE | re.DOTALL,
)


def is_post_on_x(address: str) -> bool:
    """Every quote has such a link, and X shows them only to those who log in."""
    return bool(_POST_ON_X.match(address))


def steps(address: str, post: str) -> Steps:
    """Where a short link leads is worth keeping even if the page there is gone, or its site is."""
    first = url = f"http://{address}" if _is_bare(address) else address
    title, failure, is_passing = "", "", False
    for _ in range(MOST_REDIRECTS + 1):
        try:
            title = "" if is_post_on_x(url) else (yield Request(url, _title))
        except Redirect as redirect:
            if not (failure := _why_not_followed(url, redirect.to)):
                url = redirect.to
                continue
        except Failure as error:
            if isinstance(error, Refused) or (url == first and not isinstance(error, Gone)):
                raise
            failure, is_passing = str(error), isinstance(error, Transient) and not isinstance(error, NoAnswer)
        break
    else:
        url, failure = first, f"it redirects more than {MOST_REDIRECTS} times"
    destination = address if url == first else url
    found = Fetched(kind=LINK, address=address, post=post, destination=destination, title=title)
    found.failure, found.is_passing = failure, is_passing
    return found, None


def _is_bare(address: str) -> bool:
    """Whether it is written without a scheme, as in example.org/page."""
    return bool(re.match(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?]|$)", address))


def _why_not_followed(url: str, to: str) -> str:
    """Why this redirect does not lead to what was shared. Taken as a destination, it would join unrelated links."""
    if _LOGIN_OR_CONSENT.match(to):
        return "it asks for a login or for consent"
    with suppress(ValueError):
        is_same_site = host_of(url).removeprefix("www.") == host_of(to).removeprefix("www.")
        if is_same_site and _is_front_page(to) and not _is_front_page(url):
            return "it redirects to the site's front page"
    return ""


def _is_front_page(url: str) -> bool:
    parts = urlsplit(url)
    return not parts.query and bool(re.fullmatch(r"/?(?:index\.\w+)?", parts.path))


def _title(answer: Answer) -> str:
    if answer.content_type and "html" not in answer.content_type.lower():
        return ""
    return title_in(answer.start(_PAGE_BYTES), answer.content_type)


def title_in(page: bytes, content_type: str) -> str:
    found = (match["title"] for match in _TITLE.finditer(_decoded(page, content_type)))
    title = html.unescape(next((title for title in found if title is not None), "")[: 10 * _LONGEST_TITLE])
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", title).split())[:_LONGEST_TITLE]


def _decoded(page: bytes, content_type: str) -> str:
    """In the encoding that the header or the page names. Like a browser, this reads Latin-1 as Windows does."""
    if page.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return page.decode("utf-16", "replace")
    if named := _CHARSET.search(content_type) or _CHARSET.search(page[:4096].decode("latin-1")):
        with suppress(LookupError, UnicodeError):
            encoding = codecs.lookup(named[1]).name
            return page.decode("cp1252" if encoding in ("iso8859-1", "ascii") else encoding, "replace")
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(page)  # which allows for a character cut at the end
    except UnicodeError:
        return page.decode("cp1252", "replace")
