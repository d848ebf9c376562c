"""Web pages."""

import base64
import hashlib
from urllib.parse import unquote

from mcp_gateway.engine.documents.jobs import Block, Extract, Image, Job, View
from mcp_gateway.engine.documents.readers import markup
from mcp_gateway.engine.documents.readers.pictures import Pictures
from mcp_gateway.engine.files import media_types


def read(job: Job) -> Extract:
    return _read(job, {})


def draw(job: Job, view: View) -> Image:
    from mcp_gateway.engine.documents.readers.image import redraw

    embedded: dict[View, str] = {}
    _read(job, embedded)
    return redraw(base64.b64decode(unquote(embedded[view])), job.limits)


def _read(job: Job, embedded: dict[View, str]) -> Extract:
    source, misfit = markup.decode(job.data, media_types.charset(job.media_type), job.encoding)
    pictures = Pictures()

    def picture(address: str, description: str) -> str:
        kind, _, digits = address.partition(";base64,")
        if not (digits and kind.startswith("data:image/")) or "svg" in kind:
            return markup.described(address, description)
        view = View(place=hashlib.sha256(digits.encode()).hexdigest()[:16])
        embedded[view] = digits
        return pictures.mark(view, description)

    page = markup.Page(source, picture)
    remarks = ["hidden text is left out"] if page.has_hidden_text else []
    title = [Block(page.title, "Title: ")] if page.title else []
    return Extract(
        title + page.blocks, remarks, pictures=pictures.views, unshown=[source], misfit=misfit
    )
