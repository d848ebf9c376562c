"""The secrets that the gateway holds for one sandboxed process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from mcp_gateway.config.sandbox import SandboxSettings
from mcp_gateway.core.destinations import Destination
from mcp_gateway.sandbox.echoes import Echoes
from mcp_gateway.sandbox.stand_ins import HeldCredential, credentials_of

if TYPE_CHECKING:
    from mcp_gateway.sandbox.authority import Authority


class SandboxSecrets:
    """New at each start. With `needs_login`, the proxy serves only who knows `login`."""

    def __init__(
        self, sandbox: SandboxSettings, env: Mapping[str, str], *, needs_login: bool
    ) -> None:
        self.credentials = credentials_of(sandbox, env)
        self.echoes = Echoes(self.credentials)
        self.login = f"sandbox:{os.urandom(16).hex()}" if needs_login else None
        self.authority: Authority | None = None
        if self.credentials:  # Loading cryptography takes as long as the rest of the sandbox.
            from mcp_gateway.sandbox import authority

            self.authority = authority.Authority()

    def for_host(self, destination: Destination) -> list[HeldCredential]:
        return [each for each in self.credentials if destination.is_among(each.hosts)]
