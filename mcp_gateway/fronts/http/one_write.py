"""Sending a response's head with its body. uvicorn's two writes would wake the client twice."""

import asyncio
from typing import Any


class OneWrite:
    """The transport for one response that is to have a body, as the answer to a POST is."""

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is not None:
            self._transport.writelines((self._head, data))
            self._head = None
        elif data.startswith(b"HTTP/1.1 200 ") and b"\r\ncontent-length: " in data:
            self._head = data  # Its length is known, so the body is ready. A stream has none.
        else:
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
