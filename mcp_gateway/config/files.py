"""The [files] table."""

from dataclasses import dataclass

from mcp_gateway.config.table import Table


@dataclass(frozen=True, kw_only=True)
class FileSettings(Table):
    rewrite_uris: bool = True
