"""Reshaping a tool's result, a prompt or a resource's contents for an agent."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import anyio

from mcp_gateway.core import shapes
from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import (
    Json,
    field,
    map_strings,
    objects,
    strings,
    text_block,
    without,
)
from mcp_gateway.engine.cleaning.cleaner import MASKED_NOTE
from mcp_gateway.engine.documents import structured
from mcp_gateway.engine.documents.file import is_file
from mcp_gateway.engine.secrets.masks import OPENING
from mcp_gateway.proxy.delivery import mending, stand_ins
from mcp_gateway.proxy.delivery.encoded import may_hold_file
from mcp_gateway.proxy.delivery.lifting import Group, Lifter
from mcp_gateway.proxy.delivery.links import with_links_explained
from mcp_gateway.proxy.delivery.plain import NOTES_KEY, has_notes_key, is_note
from mcp_gateway.proxy.delivery.presenter import Presenter
from mcp_gateway.proxy.delivery.recipient import Recipient

T = TypeVar("T")

# In characters: above it, reshaping takes long enough to be worth a thread.
_LARGE = 50_000


async def reshaped(payload: Json, recipient: Recipient, *, is_for_an_app: bool = False) -> Json:
    """With `is_for_an_app`, the structured content is a page's data, and stays as it is."""
    stand_ins.record(payload, recipient.call.report.request, recipient.context.client.nuls)
    is_read = "contents" in payload and "content" not in payload
    presenter = Presenter(recipient, with_images=recipient.agent.takes_read_images or not is_read)
    reshaper = _Reshaper(payload, recipient, presenter)
    if is_read:
        recipient.agent = replace(recipient.agent, takes_text_resources=True)
        new = await reshaper.contents()
    elif "messages" in payload and "content" not in payload:
        new = await reshaper.prompt()
    else:
        new = await reshaper.tool_result(is_for_an_app)
    return with_masks_noted(new, presenter)


def with_masks_noted(payload: Json, presenter: Presenter) -> Json:
    """Tell the model of the masks in its files, unless the guard has."""
    if presenter.excerpts.has_shown_masks and MASKED_NOTE not in strings(payload):
        return shapes.with_note(payload, MASKED_NOTE)
    return payload


class _Reshaper:
    """Takes one payload's blocks through mending, lifting and presenting, and puts them back."""

    def __init__(self, payload: Json, recipient: Recipient, presenter: Presenter) -> None:
        self._payload = payload
        self._recipient = recipient
        self._presenter = presenter
        self._is_large = sum(map(len, strings(payload))) > _LARGE

    async def tool_result(self, is_for_an_app: bool) -> Json:
        result, agent = self._payload, self._recipient.agent
        blocks = list(map(mending.mended, mending.blocks_of(result.get("content"))))
        if not isinstance(result.get("content"), list) and self._has_masks():
            blocks.append(text_block(MASKED_NOTE))  # The guard had no list to put it in.
        data = result.get("structuredContent")
        if data is None or is_for_an_app:
            return {**result, "content": await self._joined(blocks)}
        readable = await self._run(lambda: map_strings(data, mending.readable))
        mended = {"content": blocks, "structuredContent": readable}
        flat = await self._run(lambda: structured.flattened(mended))
        has_files = any(is_file(each) and "text" not in field(each, "resource") for each in blocks)
        own = [block for block in blocks if not is_note(block)]
        # An agent gives its model only the text of an error.
        is_only_source = bool(result.get("isError")) or not own
        is_read = agent.prefers_structured or is_only_source
        if not (is_read or has_files or may_hold_file(encode(data).decode())):
            return _with_notes({**result, "content": await self._joined(blocks)})
        shown = await self._joined(flat)
        if shown != flat or has_files or readable != data:
            return {**without(result, "structuredContent"), "content": shown}
        if not agent.prefers_structured:
            return _with_notes({**result, "content": flat if is_only_source else blocks})
        if structured.hides(data, own) or (result.get("isError") and flat != blocks):
            return {**without(result, "structuredContent"), "content": flat}
        return _with_notes({**result, "content": blocks})

    async def prompt(self) -> Json:
        turns = objects(self._payload["messages"])
        shown = await self._shown([mending.mended(turn.get("content", "")) for turn in turns])
        new = [
            {**turn, "content": block}
            for turn, blocks in zip(turns, shown, strict=True)
            for block in blocks
        ]
        return {**self._payload, "messages": new}

    async def contents(self) -> Json:
        originals = objects(self._payload["contents"])
        blocks = [mending.mended({"type": "resource", "resource": each}) for each in originals]
        contents: list[Json] = []
        for original, new in zip(originals, await self._shown(blocks), strict=True):
            if any(each.get("data") == original.get("blob", False) for each in new):
                contents.append(original)  # An image that needs no change.
            else:
                contents += (_as_contents(original, block) for block in new)
        return {**self._payload, "contents": contents}

    def _has_masks(self) -> bool:
        is_masked = bool(self._recipient.call.report.redactions)
        return is_masked and any(OPENING in text for text in strings(self._payload))

    async def _joined(self, blocks: list[Json]) -> list[Json]:
        shown = await self._shown(with_links_explained(blocks, self._recipient), is_paged=True)
        joined = [block for group in shown for block in group]
        # The guard's note comes again with each lifted file that was masked. The last one stays.
        note = text_block(MASKED_NOTE)
        if joined.count(note) > 1:
            return [*(block for block in joined if block != note), note]
        return joined

    async def _shown(self, blocks: list[Json], *, is_paged: bool = False) -> list[list[Json]]:
        """What stands for each block."""
        lifter = Lifter(self._recipient)

        def lift() -> list[Group]:
            groups = list(map(lifter.group, blocks))
            return lifter.paged(groups) if is_paged else groups

        return await self._presenter.present(await self._run(lift))

    async def _run(self, job: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(job) if self._is_large else job()


def _with_notes(result: Json) -> Json:
    """With the gateway's notes, and only those, also where an agent that drops text will look."""
    data, blocks = result["structuredContent"], result["content"]
    notes = [block["text"] for block in blocks if is_note(block)]
    if not (notes or has_notes_key(data)):
        return result
    if not isinstance(data, dict) or f"quoted {NOTES_KEY}" in data:
        return {**without(result, "structuredContent"), "content": structured.flattened(result)}
    data = {f"quoted {key}" if key == NOTES_KEY else key: value for key, value in data.items()}
    return {**result, "structuredContent": {NOTES_KEY: notes, **data} if notes else data}


def _as_contents(original: Json, block: Json) -> Json:
    uri = original.get("uri", "")
    if block["type"] == "resource":
        return field(block, "resource")
    if block["type"] == "image":
        return {"uri": uri, "mimeType": block["mimeType"], "blob": block["data"]}
    return {"uri": uri, "mimeType": "text/plain", "text": block.get("text", "")}
