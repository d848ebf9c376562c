"""Names the protocol's two eras, and reads a server's era from its answer to the probe.

In the handshake era (2024-11-05 to 2025-11-25) a conversation opens with `initialize`, and the
server may send requests of its own. In the stateless era (2026-07-28) every request carries what
the handshake used to. A client finds out which a server speaks with the probe, `server/discover`.
"""

from enum import Enum, auto

from mcp_gateway.core import messages
from mcp_gateway.core.messages import Json, field

PROBE = "server/discover"
# The request with which a conversation opens, in each era.
OPENING_METHODS = ("initialize", PROBE)

# Only a stateless server sends these.
_STATELESS_ERRORS = (messages.HEADER_MISMATCH, messages.MISSING_CAPABILITY)


class Era(Enum):
    """The era in which a request is written."""

    HANDSHAKE = auto()
    STATELESS = auto()


class ProbeOutcome(Enum):
    """What a server's answer to the probe shows."""

    ACCEPTED = auto()  # It serves the stateless version that the gateway knows.
    OBJECTED = auto()  # It is stateless, but wants another version, or more than it was sent.
    HANDSHAKE_ONLY = auto()


def read_probe(response: Json) -> ProbeOutcome:
    """Classify a server's response to `server/discover`."""
    code = messages.error_code(response)
    if code in _STATELESS_ERRORS:
        return ProbeOutcome.OBJECTED
    if code == messages.UNSUPPORTED_VERSION:
        offered = field(response, "error", "data").get("supported")
    else:
        offered = field(response, "result").get("supportedVersions")
    if not isinstance(offered, list) or all(v in messages.HANDSHAKE_VERSIONS for v in offered):
        return ProbeOutcome.HANDSHAKE_ONLY
    if "result" in response and messages.STATELESS_VERSION in offered:
        return ProbeOutcome.ACCEPTED
    return ProbeOutcome.OBJECTED
