"""Answering the added tool."""

from dataclasses import replace
from itertools import takewhile

import anyio

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine import notes
from mcp_gateway.engine.file_store import StoredFile, id_in
from mcp_gateway.proxy.delivery import links, mending, tool
from mcp_gateway.proxy.delivery.excerpts import check_number, position
from mcp_gateway.proxy.delivery.lifting import Group, Lifter
from mcp_gateway.proxy.delivery.payloads import with_masks_noted
from mcp_gateway.proxy.delivery.presenter import Presenter
from mcp_gateway.proxy.delivery.recipient import Recipient
from mcp_gateway.proxy.delivery.shelf import Arrival, Shelf


async def answer(arguments: Json, exchange: Exchange, recipient: Recipient) -> Json:
    """The tool's result. `exchange` leads to the servers. Raises InvalidParamsError."""
    wanted = tool.parse(arguments)
    recipient.agent = replace(recipient.agent, takes_text_resources=False)
    presenter = Presenter(recipient)
    if wanted.file == tool.IMAGES:
        blocks = await _unmarked_images(recipient, presenter)
    elif recipient.context.client.files.sender_of(wanted.file) is None:
        stored = await Shelf(recipient).find(id_in(wanted.file))
        blocks = await _excerpt(stored, wanted, presenter)
    else:
        blocks = await _linked(wanted, exchange, recipient, presenter)
    return with_masks_noted({"content": blocks}, presenter)


async def _unmarked_images(recipient: Recipient, presenter: Presenter) -> list[Json]:
    files, shelf = recipient.context.client.files, Shelf(recipient)
    # Only up to the first that is gone, so that the model can count back to the one it means.
    held = list(takewhile(files.get, reversed(files.unmarked_images)))
    if not held:
        raise InvalidParamsError("The gateway holds no image that came without a mark.")
    headings = [await presenter.heading_with_mark(await shelf.find(each)) for each in held]
    return [text_block("The images that came without a mark, the latest first:"), *headings]


async def _linked(
    wanted: tool.Wanted, exchange: Exchange, recipient: Recipient, presenter: Presenter
) -> list[Json]:
    contents = await links.follow(wanted.file, exchange, recipient)
    lifter = Lifter(recipient)

    def lift() -> list[Group]:
        return [lifter.group(mending.mended(block)) for block in contents]

    groups = await anyio.to_thread.run_sync(lift)
    arrivals = [each for group in groups for each in group if isinstance(each, Arrival)]
    if not (arrivals and (wanted.search or wanted.page or wanted.picture or wanted.part > 1)):
        return [block for blocks in await presenter.present(groups) for block in blocks]
    largest = max(arrivals, key=lambda each: len(each.file.data))
    return await _excerpt(await Shelf(recipient).convert_once(largest), wanted, presenter)


async def _excerpt(stored: StoredFile, wanted: tool.Wanted, presenter: Presenter) -> list[Json]:
    document, excerpts, part = stored.document, presenter.excerpts, wanted.part or 1
    if wanted.search:
        if document.problem:
            raise InvalidParamsError(notes.quote(document.heading))
        return await excerpts.matches(stored, wanted.search, part)
    if wanted.page:
        return await excerpts.page(stored, wanted.page, text_only=wanted.text_only)
    if wanted.picture:
        return await excerpts.picture(stored, wanted.picture)
    if part == 1:
        return await presenter.opening(stored)
    check_number(document, "part", part, len(document.parts))
    heading = notes.quote(f"{document.heading} {position(document, part)}")
    return [text_block(heading), *await excerpts.part(stored, part)]
