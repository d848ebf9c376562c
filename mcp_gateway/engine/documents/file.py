"""Takes the file out of a content block."""

from dataclasses import dataclass
from urllib.parse import quote

from mcp_gateway.core.messages import Json, field
from mcp_gateway.engine.files import blobs, media_types, names
from mcp_gateway.engine.files.identify import identify
from mcp_gateway.engine.secrets.redactor import Redactor

# A PDF larger than this, in base64, leaves too little of a provider's 32 MB request.
_MAX_NATIVE_BYTES = 20_000_000


@dataclass(frozen=True, slots=True)
class File:
    """A file's bytes, with a safe name and a true type."""

    name: str
    media_type: str
    data: bytes
    # The same bytes in base64, or the text of a text resource, as the block has them.
    source: str = ""

    @property
    def essence(self) -> str:
        return media_types.essence(self.media_type)

    @property
    def base64_length(self) -> int:
        return (len(self.data) + 2) // 3 * 4

    @property
    def title(self) -> str:
        return f"{self.name} ({self.media_type}, {len(self.data):,} bytes)"

    @property
    def may_go_natively(self) -> bool:
        """Whether it is free of what makes a provider refuse the request, and every later one."""
        if self.essence == media_types.PDF and (
            b"/Encrypt" in self.data or b"%%EOF" not in self.data or b"%PDF-" not in self.data[:99]
        ):
            return False
        return 0 < len(self.data) <= _MAX_NATIVE_BYTES


def is_file(block: Json) -> bool:
    """Tell whether a block is of a type that holds a file."""
    return block.get("type") in ("image", "audio", "resource")


def file_in(block: Json, redactor: Redactor) -> File | None:
    """Return the block's file, typed and named even if it was never cleaned. Raises ValueError."""
    is_resource = block.get("type") == "resource"
    holder = field(block, "resource") if is_resource else block
    source = holder.get("blob" if is_resource else "data")
    declared = holder.get("mimeType")
    is_text = source is None and is_resource
    if is_text:
        source = holder.get("text")
    if not (is_file(block) and isinstance(source, str)):
        return None
    given = field(holder, "_meta").get("filename")
    uri = f"file:///{quote(given)}" if isinstance(given, str) else str(holder.get("uri", ""))
    location = names.locate(uri, redactor)
    if is_text:
        data, media_type = source.encode(), identify(b"", declared, location.extension)
        essence = media_types.essence(media_type)
        if not media_types.is_text(essence):
            essence = "text/plain"
        media_type = f"{essence}; charset=utf-8"
    else:
        data, source = blobs.decode(source)
        media_type = identify(data, declared, location.extension)
    name = names.file_name(location.segment, media_type, redactor)
    return File(name or names.default_name(media_type), media_type, data, source)
