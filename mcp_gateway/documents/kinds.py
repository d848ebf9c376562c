"""Which reader a file goes to. A kind is the name of a module in `readers/`."""

import re

from mcp_gateway.rules.files import media_types
from mcp_gateway.rules.files.identify import looks_like_text

_EXTENSIONS = {
    "pdf": "pdf",
    "office": "docx docm dotx xlsx xlsm xltx pptx pptm potx ppsx odt ods odp",
}
_BY_EXTENSION = {
    extension: kind for kind, listed in _EXTENSIONS.items() for extension in listed.split()
}
_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table)\b", re.IGNORECASE)


def kind_of(media_type: str, data: bytes) -> str | None:
    """None for a type that no reader takes."""
    essence = media_types.essence(media_type)
    kind = _BY_EXTENSION.get(next(iter(media_types.extensions(essence)), ""))
    if kind:
        return kind
    if media_types.is_text(essence):
        return "text"
    if essence.startswith("image/"):
        return "image"
    if looks_like_text(data) and not essence.startswith(("audio/", "video/")):
        return "text"
    return None
