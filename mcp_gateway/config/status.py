"""The [status] table. docs/status.md says what it does."""

from dataclasses import dataclass

from mcp_gateway.core.table import Table


@dataclass(frozen=True, kw_only=True)
class StatusSettings(Table):
    """Whether `run` keeps the counts that `status` shows."""

    record: bool = True
