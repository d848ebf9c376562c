"""The [status] table. docs/status.md says what it does."""

from mcp_gateway.core.table import Table


class StatusSettings(Table):
    """Whether `run` keeps the counts that `status` shows."""

    record: bool = True
