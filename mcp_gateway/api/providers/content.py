"""Turns MCP content blocks into one provider's parts. Every block gives at least one, in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import json

from mcp_gateway.api.library import redactor_for
from mcp_gateway.api.providers.converter import Convert
from mcp_gateway.api.providers.formats import AUDIO_FORMATS, ProviderFormat
from mcp_gateway.api.providers.storage import storable
from mcp_gateway.core.messages import Json, field, map_strings
from mcp_gateway.engine.documents.file import File, file_in
from mcp_gateway.engine.documents.kinds import kind_of
from mcp_gateway.engine.files import media_types

_MAX_UNKNOWN_LENGTH = 2000
_PLAIN = "text/plain; charset=utf-8"


@dataclass(frozen=True, slots=True)
class Media:
    """A part that is not text, and so cannot go everywhere that text can."""

    name: str
    part: Json


@dataclass(frozen=True, slots=True)
class Content:
    """Turns MCP content blocks into one provider's parts."""

    form: ProviderFormat
    convert: Convert
    # Few models take audio, and the others refuse the whole request.
    with_audio: bool

    def items(self, blocks: list[Json]) -> list[str | Media]:
        items = (item for block in blocks for item in self._block(block))
        # Anthropic refuses a text block that is blank.
        return [item for item in items if isinstance(item, Media) or item.strip()]

    def parts(self, items: list[str | Media]) -> list[Json]:
        return [item.part if isinstance(item, Media) else self.form.text(item) for item in items]

    def _block(self, block: Json) -> Iterator[str | Media]:
        try:
            file = file_in(block, redactor_for((), patterns=True))
        except ValueError:
            yield "[A file cannot be shown: its base64 is invalid.]"
            return
        if file is not None:
            if "text" in field(block, "resource") and kind_of(file.media_type, b"") != "text":
                file = replace(file, media_type=_PLAIN)  # Markup that was sent as text stays so.
            yield from self._file(file)
        elif block.get("type") == "text" and isinstance(block.get("text"), str):
            yield block["text"]
        else:  # A link, or a kind of block that is newer than this code.
            yield json.encode(map_strings(block, _abridged), order="sorted").decode()

    def _file(self, file: File) -> Iterator[str | Media]:
        form = self.form
        if file.may_go_natively and form.pdf and file.essence == media_types.PDF:
            yield Media(file.name, form.pdf(file))
        elif (
            file.may_go_natively
            and form.audio
            and self.with_audio
            and file.essence in AUDIO_FORMATS
        ):
            yield f"{file.title}."
            yield Media(file.name, form.audio(file))
        else:
            yield from self._converted(file)

    def _converted(self, file: File) -> Iterator[str | Media]:
        blocks = list(map(storable, self.convert(file.name, file.media_type, file.data)))
        is_text = media_types.is_text(file.media_type) and all("text" in each for each in blocks)
        if self.form.text_file and is_text and blocks:
            text = "\n\n".join(block["text"] for block in blocks)
            yield Media(file.name, self.form.text_file(file.name, text))
            return
        for block in blocks:
            if block["type"] == "text":
                yield block["text"]
            elif self.form.image:
                yield Media(file.name, self.form.image(block["mimeType"], block["data"]))
            else:
                yield f"[An image from {file.name} is left out: this model takes only text.]"


def _abridged(text: str) -> str:
    # It may well be base64.
    return text if len(text) <= _MAX_UNKNOWN_LENGTH else f"[{len(text):,} characters left out]"
