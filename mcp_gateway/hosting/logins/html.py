"""Builds plain pages, with no script. Whatever goes into one is escaped here."""

from html import escape

from starlette.responses import HTMLResponse, Response

HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
    ),
    # With no-referrer, a browser would post the page's own forms with no origin either.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_START = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width"><meta name="color-scheme" '
    'content="light dark"><style>body{font:1.1rem/1.5 system-ui;max-width:36rem;margin:4rem auto;'
    "padding:0 1rem;overflow-wrap:anywhere}button{font:inherit}</style>"
)


class LoginPageError(Exception):
    """Ends a request with a page that says what went wrong, and what to do."""

    def __init__(self, status: int, title: str, advice: str) -> None:
        super().__init__(title)
        self.response = page(title, paragraph(advice), status=status)


def page(title: str, *parts: str, status: int = 200) -> Response:
    """Build a page from a title and the results of `paragraph`, `link` and `button`."""
    body = f"{_START}<title>{escape(title)}</title><h1>{escape(title)}</h1>{''.join(parts)}"
    return HTMLResponse(body.encode(errors="replace"), status, HEADERS)


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def link(url: str, text: str) -> str:
    return f'<p><a href="{escape(url)}">{escape(text)}</a></p>'


def button(url: str, text: str) -> str:
    return f'<form method="post" action="{escape(url)}"><p><button>{escape(text)}</button></form>'
