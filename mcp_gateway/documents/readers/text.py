"""Text files."""

import base64
import re

import chardet

from mcp_gateway.documents.jobs import Block, Extract, Image, Job, Unreadable, View
from mcp_gateway.documents.readers.pictures import Pictures
from mcp_gateway.rules.files import media_types
from mcp_gateway.rules.files.identify import looks_like_text, marked_encoding

# SVG, HTML and Markdown files embed pictures like this. A short one costs little and stays.
_EMBEDDED_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/=]++|\r?\n|&#1[03];)++)"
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
    remarks = []
    encoding = marked_encoding(job.data) or media_types.charset(job.media_type)
    if encoding is None:
        era, whole = chardet.EncodingEra.MODERN_WEB, len(job.data) + 1
        guess = chardet.detect(job.data, encoding_era=era, max_bytes=whole, prefer_superset=True)
        # chardet takes a log with colour codes for binary.
        if guess["encoding"] is None and not looks_like_text(job.data):
            raise Unreadable("it declares no charset, and its bytes fit none")
        encoding = guess["encoding"] or "utf-8"
        if encoding != "utf-8" and not job.data.isascii():
            remarks.append(f"charset guessed: {encoding}")
    try:
        text = job.data.decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError:
        raise Unreadable(f"its charset, {encoding}, is unknown") from None
    if "\ufffd" in text:
        remarks.append(f"\ufffd marks bytes that are not {encoding}")
    return text, remarks
