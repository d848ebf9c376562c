"""Names what can keep a call from going on as it is."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from mcp_gateway.engine.write_back.readings import Sighting
from mcp_gateway.engine.write_back.uses import Use


class Reason(Enum):
    """Why a mask or a placeholder cannot go on. `wording` spells each out."""

    ELSEWHERE = auto()  # The only one that the user's yes overcomes.
    NOT_IN_USE = auto()
    IN_STORED_PROSE = auto()
    NOT_HELD = auto()
    RESERVED = auto()
    REPLACED = auto()
    INEXACT = auto()
    AMBIGUOUS = auto()
    REQUOTED = auto()
    ENCODED = auto()
    DAMAGED = auto()
    MATCHES_INSIDE = auto()
    TOO_MANY = auto()
    OVERWRITES = auto()
    FOLLOWS_REFUSAL = auto()


class Obstacle(NamedTuple):
    """A mask, a placeholder or an edit's old text that would do harm as it is."""

    reason: Reason
    use: Use
    # Where its value was shown, or the value that a placeholder would replace.
    shown: Sequence[Sighting] = ()

    @property
    def is_prose(self) -> bool:
        """Whether it only speaks of a value, so that nothing is lost without the tag."""
        is_remark = self.use.file is None and self.use.argument.is_prose
        return is_remark and self.reason is not Reason.IN_STORED_PROSE
