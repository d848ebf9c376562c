"""Writing to a reader that is behind."""

import os

import anyio
import pytest

from mcp_gateway.system.pipes import open_stream
from tests.support.agents import PATIENCE

PIECES = [bytes([letter]) * 700_000 for letter in b"abcde"]


@pytest.fixture
async def ends():
    reader, writer = map(open_stream, os.pipe())
    yield reader, writer
    writer.close()
    reader.close()


async def test_a_message_in_pieces_ends_before_the_next_even_if_its_sender_is_cancelled(ends):
    reader, writer = ends
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(writer.send, iter(PIECES))
            received = await reader.receive()
            tasks.cancel_scope.cancel()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(writer.send, b"next")
            while not received.endswith(b"next"):
                received += await reader.receive()
    assert received == b"".join(PIECES) + b"next"


async def test_a_reader_that_leaves_between_pieces_is_an_error_for_the_sender(ends):
    reader, writer = ends

    async def leave():
        await reader.receive()
        reader.close()

    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(leave)
            with pytest.raises(OSError):
                await writer.send(iter(PIECES))
