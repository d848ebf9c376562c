"""Named states, with one table for the ways between them."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import Generic, TypeVar

import anyio

S = TypeVar("S", bound=Enum)


class States(Generic[S]):
    """Where something stands. It starts in the table's first state, and tasks can wait on it."""

    def __init__(self, transitions: Mapping[S, Collection[S]]) -> None:
        self._transitions = transitions
        self._moved = anyio.Event()
        self.now = next(iter(transitions))

    def move(self, state: S) -> None:
        if state not in self._transitions[self.now]:
            raise AssertionError(f"there is no way from {self.now} to {state}")
        self.now = state
        self._moved.set()
        self._moved = anyio.Event()

    async def wait_while(self, *states: S) -> None:
        while self.now in states:
            await self._moved.wait()
