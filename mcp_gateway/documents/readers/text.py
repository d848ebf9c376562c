"""Text files."""

import base64
import re

import charset_normalizer

from mcp_gateway.documents.jobs import Block, Extract, Image, Job, Unreadable, View
from mcp_gateway.documents.readers.pictures import Pictures
from mcp_gateway.files import media_types
from mcp_gateway.files.identify import marked_encoding

# SVG, HTML and Markdown files embed pictures like this. A short one costs little and stays.
_EMBEDDED_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/=]++|\r?\n|&#1[03];){1,}+)"
    r"(?=[\"')])"
)


def read(job: Job) -> Extract:
    text, remarks = _decode(job)
    pictures = Pictures()
    text = _EMBEDDED_PICTURE.sub(lambda found: pictures.mark(View(place=str(found.start()))), text)
    return Extract([Block(text)], remarks, pictures=pictures.views)


def draw(job: Job, view: View) -> Image:
    from mcp_gateway.documents.readers.image import redraw

    found = _EMBEDDED_PICTURE.match(_decode(job)[0], int(view.place))
    assert found is not None
    return redraw(base64.b64decode(re.sub("&#1[03];", "", found[1])), job.limits)


def _decode(job: Job) -> tuple[str, list[str]]:
    declared = media_types.charset(job.media_type)
    if encoding := marked_encoding(job.data) or declared:
        try:
            text = job.data.decode(encoding, "replace").removeprefix("\ufeff")
        except LookupError:
            raise Unreadable(f"its charset, {declared}, is unknown") from None
        return text, [f"\ufffd marks bytes that are not {encoding}"] if "\ufffd" in text else []
    guess = charset_normalizer.from_bytes(job.data).best()
    if guess is None:
        raise Unreadable("it declares no charset, and its bytes fit none")
    is_certain = guess.encoding in ("ascii", "utf_8")
    return str(guess), [] if is_certain else [f"charset guessed: {guess.encoding}"]
