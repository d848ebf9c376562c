"""What one conversion may cost. Each field is also a key of the [files] table."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ConversionLimits:
    # Agents commonly give up on a call after 60 s, and a file may need two jobs.
    convert_seconds: float = 25
    convert_memory_bytes: int = 2_000_000_000
    # Above a 108-megapixel photograph.
    pixels: int = 120_000_000
    unpacked_bytes: int = 200_000_000
