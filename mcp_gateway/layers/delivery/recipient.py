"""What delivery needs of the gateway, the client and the connection."""

from dataclasses import dataclass

import anyio

from mcp_gateway.config.schema import Settings
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.rules.secrets.write_back import MaskMemory
from mcp_gateway.state.files import Store


@dataclass(frozen=True, slots=True)
class Recipient:
    settings: Settings
    # Shared by every client.
    workers: anyio.CapacityLimiter
    store: Store
    is_local: bool
    masks: MaskMemory
    redactor: Redactor
