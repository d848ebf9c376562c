"""Builds whole messages. With the same converter, the same input always gives the same output."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

from mcp_gateway.api.providers.content import Content, Media
from mcp_gateway.api.providers.converter import Convert, Converter
from mcp_gateway.api.providers.formats import FORMATS, Provider
from mcp_gateway.api.providers.storage import storable, storable_text
from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine.documents import structured
from mcp_gateway.engine.files import blobs, media_types

_NO_OUTPUT = "[The tool returned nothing.]"
_FAILED = "[The tool reported an error.]"
_default_converter = cache(Converter)


def tool_messages(
    provider: Provider,
    results: Iterable[tuple[str, Mapping[str, Any]]],
    *,
    convert: Convert | None = None,
    audio: bool = False,
) -> list[dict[str, Any]]:
    """Build the messages to append to a conversation after one batch of tool calls.

    `results` pairs the provider's id of each call with the JSON of its `tools/call` result.
    """
    if isinstance(results, Mapping):
        raise TypeError("results must be (call id, result) pairs, in the order of the calls")
    content = _content(provider, convert, audio)
    answers: list[Json] = []
    # The parts that cannot go inside their answers.
    later: list[Json] = []
    for call_id, given in results:
        result = storable(given)
        if not isinstance(result.get("content"), list) and "structuredContent" not in result:
            raise ValueError("a tools/call result needs content or structuredContent")
        items = content.items(structured.flattened(result)) or [_NO_OUTPUT]
        is_error = result.get("isError") is True
        if provider == "anthropic":
            items = [*_set_aside(items, call_id, content, later)] if is_error else items
            answer = {"type": "tool_result", "tool_use_id": call_id}
            answers.append(answer | {"content": content.parts(items), "is_error": is_error})
            continue
        items = [_FAILED, *items] if is_error else items
        if provider == "openai-responses":
            output = content.parts(items)
            answers.append({"type": "function_call_output", "call_id": call_id, "output": output})
        else:
            text = "\n\n".join(_set_aside(items, call_id, content, later))
            answers.append({"role": "tool", "tool_call_id": call_id, "content": text})
    if provider == "anthropic":
        answers, later = [], answers + later
    return [*answers, {"role": "user", "content": later}] if later else answers


def user_message(
    provider: Provider,
    content: Iterable[str | Mapping[str, Any]],
    *,
    convert: Convert | None = None,
    audio: bool = False,
) -> dict[str, Any]:
    """Build a user's message from strings and MCP content blocks such as `file_block` makes."""
    # Responses takes audio in a tool's output, but not in a message.
    writer = _content(provider, convert, audio and provider != "openai-responses")
    given = [content] if isinstance(content, str | Mapping) else content
    items = writer.items([storable(text_block(e) if isinstance(e, str) else e) for e in given])
    if not items:
        raise ValueError("a user's message cannot be empty")
    if provider == "compatible-text":  # Some such servers take no list of parts.
        return {"role": "user", "content": "\n\n".join(map(str, items))}
    return {"role": "user", "content": writer.parts(items)}


def file_block(
    data: bytes, name: str | None = None, media_type: str | None = None
) -> dict[str, Any]:
    """Wrap a file from the user as the MCP block that a tool would return. It can be stored."""
    resource = {
        "uri": f"file:///{quote(storable_text(name or ''))}",
        "mimeType": storable_text(media_type or media_types.OCTET_STREAM),
        "blob": blobs.encode(data),
    }
    return {"type": "resource", "resource": resource}


def _content(provider: Provider, convert: Convert | None, audio: bool) -> Content:
    if provider not in FORMATS:
        raise ValueError(f"provider must be one of: {', '.join(FORMATS)}")
    return Content(FORMATS[provider], convert or _default_converter(), audio)


def _set_aside(
    items: list[str | Media], call_id: str, content: Content, later: list[Json]
) -> list[str]:
    """Return the items as text. What is not text is added to `later`, and leaves a label behind."""
    texts = []
    for item in items:
        if isinstance(item, Media):
            label = f"Attachment {len(later) // 2 + 1}, {item.name}"
            later += content.parts([f"{label}, from tool call {call_id}:", item])
            item = f"[{label}, follows the tool results.]"
        texts.append(item)
    return texts
