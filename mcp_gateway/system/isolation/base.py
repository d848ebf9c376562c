"""Defines what each system's sandbox offers."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import ClassVar

from mcp_gateway.system.isolation.view import Access
from mcp_gateway.system.processes import Program


class Sandbox(ExitStack, ABC):
    """The sandbox of one process: add files, reserve the port, wrap the program and start it."""

    # A command that does nothing, with which to find out whether sandboxes work.
    trial: ClassVar[Sequence[str]]
    # Whether the machine's other processes can reach the port too.
    is_port_shared: ClassVar[bool]

    def __init__(self, access: Access) -> None:
        super().__init__()
        self._access = access

    @abstractmethod
    def add_file(self, name: str, data: bytes) -> str:
        """Give the program a file to read. Returns its path there."""

    @abstractmethod
    def reserve_port(self) -> int:
        """Return the one port of 127.0.0.1 to which the program will be able to connect."""

    @abstractmethod
    def wrap(self, program: Program) -> Program:
        """Return what to start in the place of `program`. Raises IsolationError."""

    @abstractmethod
    async def receive_listener(self) -> socket.socket | None:
        """Return the listener on that port once the program runs, or None if it died first."""

    @abstractmethod
    def hint(self, stderr: str) -> str:
        """Say what to do about a trial that failed with these words."""
