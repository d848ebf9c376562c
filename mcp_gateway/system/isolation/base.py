"""What each system's sandbox offers."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import ClassVar, Self

from mcp_gateway.system.isolation.view import Access
from mcp_gateway.system.processes import Program


class Sandbox(ABC):
    """The sandbox of one process: add files, open the door, then wrap the program and start it."""

    # A command that does nothing, with which to find out whether sandboxes work.
    trial: ClassVar[Sequence[str]]
    # Whether the machine's other processes can reach the door too.
    shares_its_door: ClassVar[bool]

    def __init__(self, access: Access) -> None:
        self._access = access
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @abstractmethod
    def add_file(self, name: str, data: bytes) -> str:
        """Give the program a file to read. Returns its path there."""

    @abstractmethod
    def open_door(self) -> int:
        """Returns the port of 127.0.0.1 to which the program can connect."""

    @abstractmethod
    def wrap(self, program: Program) -> Program:
        """What to start in the place of `program`. Raises IsolationError."""

    @abstractmethod
    async def door(self) -> socket.socket | None:
        """Once the program is started, the listener on that port; None if it died too soon."""

    @abstractmethod
    def mend(self, complaint: str) -> str:
        """What to tell a user whose trial failed with these words."""
