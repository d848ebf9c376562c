"""The photographs of iPhones. They need the heic extra."""

from mcp_gateway.engine.documents.readers.image import draw as draw
from mcp_gateway.engine.documents.readers.image import read as read


def warm_up() -> None:
    import pi_heif

    pi_heif.register_heif_opener(decode_threads=1)
