"""Provides a state machine whose transitions are one table."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import Generic, TypeVar

import anyio

S = TypeVar("S", bound=Enum)


class StateMachine(Generic[S]):
    """A state that tasks can wait on. It starts as the table's first."""

    def __init__(self, transitions: Mapping[S, Collection[S]]) -> None:
        self._transitions = transitions
        self._moved = anyio.Event()
        self.now = next(iter(transitions))

    def move(self, state: S) -> None:
        """Enter a state that the table allows, and wake the tasks that wait."""
        if state not in self._transitions[self.now]:
            raise AssertionError(f"there is no way from {self.now} to {state}")
        self.now = state
        self._moved.set()
        self._moved = anyio.Event()

    async def wait_while(self, *states: S) -> None:
        """Wait until the state is none of these."""
        while self.now in states:
            await self._moved.wait()
