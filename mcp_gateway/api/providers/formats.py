"""Builds each provider's content parts, and says what it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine.documents.file import File

Provider = Literal["anthropic", "openai-responses", "openai-chat", "compatible", "compatible-text"]

AUDIO_FORMATS = {"audio/wav": "wav", "audio/mpeg": "mp3"}


@dataclass(frozen=True, slots=True)
class ProviderFormat:
    """How to write each kind of part. None if the provider refuses that kind."""

    text: Callable[[str], Json] = text_block
    # From a type and base64.
    image: Callable[[str, str], Json] | None = None
    pdf: Callable[[File], Json] | None = None
    audio: Callable[[File], Json] | None = None
    # From a name and text.
    text_file: Callable[[str, str], Json] | None = None


def _data_url(media_type: str, base64: str) -> str:
    return f"data:{media_type};base64,{base64}"


def _source(kind: str, media_type: str, data: str) -> Json:
    return {"type": kind, "media_type": media_type, "data": data}


def _document(name: str, source: Json) -> Json:
    return {"type": "document", "title": name, "source": source}


def _named_data(file: File) -> Json:
    return {"filename": file.name, "file_data": _data_url(file.media_type, file.source)}


def _image_url(media_type: str, base64: str) -> Json:
    return {"type": "image_url", "image_url": {"url": _data_url(media_type, base64)}}


def _input_image(media_type: str, base64: str) -> Json:
    return {"type": "input_image", "image_url": _data_url(media_type, base64), "detail": "auto"}


def _chat_audio(file: File) -> Json:
    audio = {"data": file.source, "format": AUDIO_FORMATS[file.essence]}
    return {"type": "input_audio", "input_audio": audio}


FORMATS: dict[Provider, ProviderFormat] = {
    "anthropic": ProviderFormat(
        image=lambda kind, data: {"type": "image", "source": _source("base64", kind, data)},
        pdf=lambda file: _document(file.name, _source("base64", file.media_type, file.source)),
        text_file=lambda name, text: _document(name, _source("text", "text/plain", text)),
    ),
    "openai-responses": ProviderFormat(
        text=lambda text: {"type": "input_text", "text": text},
        image=_input_image,
        pdf=lambda file: {"type": "input_file", **_named_data(file)},
        audio=lambda file: {
            "type": "input_audio",
            "audio_url": _data_url(file.media_type, file.source),
        },
    ),
    "openai-chat": ProviderFormat(
        image=_image_url,
        pdf=lambda file: {"type": "file", "file": _named_data(file)},
        audio=_chat_audio,
    ),
    "compatible": ProviderFormat(image=_image_url),
    "compatible-text": ProviderFormat(),
}
