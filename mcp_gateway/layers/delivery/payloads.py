"""Putting converted files back into a tool's result, a prompt or a resource's contents."""

from dataclasses import replace
from functools import partial

import anyio

from mcp_gateway.core import shapes
from mcp_gateway.core.messages import Json, field, objects, without
from mcp_gateway.documents import structured
from mcp_gateway.documents.file import is_file
from mcp_gateway.layers.delivery.agents import Agent
from mcp_gateway.layers.delivery.presenter import Presenter
from mcp_gateway.rules.cleaning.cleaner import MASKED_NOTE

_NOTE_START = "[The gateway "
_NOTES_KEY = "gatewayNotes"


def has_files(payload: Json) -> bool:
    return any(map(is_file, _blocks(payload)))


async def convert(payload: Json, agent: Agent, presenter: Presenter) -> Json:
    if "content" in payload:
        converted = await _tool_result(payload, agent, presenter)
    elif "messages" in payload:
        shown = await presenter.present(_blocks(payload), agent)
        turns = zip(objects(payload["messages"]), shown, strict=True)
        new = [{**turn, "content": block} for turn, blocks in turns for block in blocks]
        converted = {**payload, "messages": new}
    else:
        converted = await _contents(payload, agent, presenter)
    return with_masked_note(converted, presenter)


def with_masked_note(payload: Json, presenter: Presenter) -> Json:
    texts = (field(block, "resource") or block for block in _blocks(payload))
    if presenter.has_shown_masks and all(each.get("text") != MASKED_NOTE for each in texts):
        return shapes.with_note(payload, MASKED_NOTE)
    return payload


def with_notes_in_sight(payload: Json) -> Json:
    """The result with the gateway's notes also where an agent that drops text blocks will look."""
    data = payload.get("structuredContent")
    texts = (block.get("text") for block in objects(payload.get("content")))
    notes = [text for text in texts if isinstance(text, str) and text.startswith(_NOTE_START)]
    if data is None or not notes:
        return payload
    if isinstance(data, dict) and _NOTES_KEY not in data:
        return {**payload, "structuredContent": {_NOTES_KEY: notes, **data}}
    return {**without(payload, "structuredContent"), "content": structured.flattened(payload)}


def _blocks(payload: Json) -> list[Json]:
    if "content" in payload:
        return objects(payload["content"])
    if "messages" in payload:
        return [field(turn, "content") for turn in objects(payload["messages"])]
    return [{"type": "resource", "resource": each} for each in objects(payload.get("contents"))]


async def _tool_result(result: Json, agent: Agent, presenter: Presenter) -> Json:
    blocks = await anyio.to_thread.run_sync(structured.flattened, result)
    shown = [each for new in await presenter.present(blocks, agent) for each in new]
    if shown == blocks and all("text" in field(b, "resource") for b in filter(is_file, blocks)):
        return with_notes_in_sight(result)  # Short text resources are no reason to change it.
    return {**without(result, "structuredContent"), "content": shown}


async def _contents(result: Json, agent: Agent, presenter: Presenter) -> Json:
    blocks = _blocks(result)
    agent = replace(agent, takes_text_resources=True)
    shown = await presenter.present(blocks, agent, with_images=agent.takes_read_images)
    contents: list[Json] = []
    for block, new in zip(blocks, shown, strict=True):
        original = block["resource"]
        if any(each.get("data") == original.get("blob", False) for each in new):
            contents.append(original)  # An image that needs no change.
        else:
            contents += map(partial(_as_contents, original.get("uri")), new)
    return {**result, "contents": contents}


def _as_contents(uri: object, block: Json) -> Json:
    if block["type"] == "resource":
        return field(block, "resource")
    if block["type"] == "image":
        return {"uri": uri, "mimeType": block["mimeType"], "blob": block["data"]}
    return {"uri": uri, "mimeType": "text/plain", "text": block["text"]}
