"""Files inside a file: attachments, an archive's entries and embedded objects."""

from collections.abc import Callable
from dataclasses import dataclass

from mcp_gateway.engine.documents.jobs import Block, UnreadableFileError
from mcp_gateway.engine.files.identify import identify
from mcp_gateway.engine.files.names import default_name


@dataclass(frozen=True, slots=True)
class Member:
    """One of them, which is unpacked only if it is asked for."""

    path: str
    # None if only unpacking would tell.
    size: int | None
    # Gives its bytes. Where unpacking swells them, it stops at the number that it is given.
    read: Callable[[int], bytes]
    media_type: str = ""

    @classmethod
    def of(cls, path: str, data: bytes, media_type: str = "") -> "Member":
        path = path or default_name(identify(data, None))
        return cls(path, len(data), lambda _most: data, media_type)

    @classmethod
    def broken(cls, reason: str) -> "Member":
        def read(_most: int) -> bytes:
            raise UnreadableFileError(reason)

        return cls("[one or more that cannot be read]", None, read)


def mark(number: int) -> str:
    """What stands in the text where a member is embedded."""
    return f"[attached file {number}]"


def listing(members: list[Member], *, has_heading: bool) -> list[Block]:
    blocks = [Block(label="## Attached files")] if members and has_heading else []
    for number, member in enumerate(members, 1):
        size = "" if member.size is None else f" ({member.size:,} bytes)"
        name = " ".join(member.path.split())
        blocks.append(Block(name + size, f"{number}. ", is_list_item=True, member=number))
    return blocks
