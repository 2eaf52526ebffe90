"""The dashboard's page, whole in one string: its styles, its scripts and the data at hand."""

import base64
import hashlib
import html
from functools import cache
from pathlib import Path
from string import Template

from archiver.post import Json
from archiver.query.rows import to_json

_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("vendor/chart.umd.min.js", "elements.js", "search.js", "charts.js", "posts.js", "dashboard.js")


def page(title: str, view: Json, data: Json, *, is_live: bool = False, error: str | None = None) -> str:
    """`view` is the filter, and `data` the panels that are ready. A live page fetches the others."""
    state = {"live": is_live, "view": view, "data": data, "error": error}
    return Template(_static("page.html")).substitute(
        title=html.escape(title),
        policy=policy(is_live),
        style=_static("style.css"),
        script=_script(),
        state=to_json(state).replace("<", "\\u003c"),  # so that no post can end the element
    )


def sign_in(*, was_wrong: bool) -> str:
    """The page that asks for the server's token."""
    message = "That is not the token." if was_wrong else "This dashboard needs the token that it was started with."
    return Template(_static("sign-in.html")).substitute(style=_static("style.css"), message=message)


@cache
def policy(is_live: bool) -> str:
    """The browser runs only our own script and style, and loads nothing from anywhere else."""
    reach = "'self'" if is_live else "'none'"
    return (
        f"default-src 'none'; script-src {_digest(_script())}; style-src {_digest(_static('style.css'))}; "
        f"img-src data:; base-uri 'none'; connect-src {reach}; form-action {reach}"
    )


@cache
def _static(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    return "\n".join(map(_static, _SCRIPTS))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
