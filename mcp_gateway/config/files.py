"""The [files] table. docs/delivery.md says what each key does."""

from dataclasses import dataclass
from typing import Literal

from mcp_gateway.config.table import Table
from mcp_gateway.documents.limits import ConversionLimits

Deliver = Literal["auto", "native", "text"]


@dataclass(frozen=True, kw_only=True)
class FileSettings(Table, ConversionLimits):
    deliver: Deliver = "auto"
    rewrite_uris: bool = True
    # The agents that were measured pass 37 KB whole.
    part_bytes: int = 30_000
    store_bytes: int = 250_000_000
    cache_bytes: int = 500_000_000
    workers: int = 2
