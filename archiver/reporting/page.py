"""A page as one string of HTML, with its styles, its scripts and the data that is ready.

Each view has its panels in static/views/NAME.html, and the script that draws them in static/views/NAME.js.
"""

import base64
import hashlib
import html
from functools import cache
from pathlib import Path
from string import Template

from archiver.post import Json
from archiver.query.rows import to_json

_STATIC = Path(__file__).with_name("static")
_SHARED_SCRIPTS = ("elements.js", "addresses.js", "panels.js", "controls.js", "post.js")
_CHARTS = ("vendor/chart.umd.min.js", "charts.js")
_GRAPHS = ("vendor/d3.min.js", "graph.js")
_FURTHER_SCRIPTS = {
    "overview": _CHARTS,
    "posts": ("results.js",),
    "post": _CHARTS,
    "account": (*_CHARTS, "results.js"),
    "compare": _CHARTS,
    "network": _GRAPHS,
    "coordination": _GRAPHS,
    "coding": (),
}
_STYLES = ("style.css", "post.css", "views.css")


def page(name: str, heading: str, title: str, state: Json) -> str:
    """The HTML of the view with this name.

    The page's script is given `state`, in which `view` is the filter and `data` has the panels that are ready. The
    state of a live page also has `server`, and the script then fetches the other panels.
    """
    is_live = "server" in state
    return Template(_static("page.html")).substitute(
        name=name,
        heading=html.escape(heading),
        title=html.escape(f"{title} · {heading}"),
        policy=policy(is_live),
        style=_style(),
        controls=_static("controls.html") if is_live else "",
        main=_static(f"views/{name}.html"),
        script=_script(name),
        state=to_json({"page": name, **state}).replace("<", "\\u003c"),  # so that no post can end the element
    )


def sign_in(*, was_wrong: bool) -> str:
    """The page that asks for the server's token."""
    message = "That is not the token." if was_wrong else "This dashboard needs the token that it was started with."
    return Template(_static("sign-in.html")).substitute(style=_style(), message=message)


@cache
def policy(is_live: bool) -> str:
    """The Content-Security-Policy: the browser runs only our scripts and styles, and loads nothing from elsewhere."""
    reach = "'self'" if is_live else "'none'"
    scripts = " ".join(_digest(_script(name)) for name in (_FURTHER_SCRIPTS if is_live else ["overview"]))
    pictures = "data: 'self'" if is_live else "data:"
    return (
        f"default-src 'none'; script-src {scripts}; style-src {_digest(_style())}; img-src {pictures}; "
        f"media-src {reach}; base-uri 'none'; connect-src {reach}; form-action {reach}"
    )


@cache
def _static(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


@cache
def _script(name: str) -> str:
    return "\n".join(map(_static, (*_SHARED_SCRIPTS, *_FURTHER_SCRIPTS[name], f"views/{name}.js")))


@cache
def _style() -> str:
    return "\n".join(map(_static, _STYLES))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
