"""Showing a tool's result to a person, and saving its files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePath

from mcp_gateway.cli import terminal
from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import Json, field, map_strings, objects
from mcp_gateway.engine.files import blobs
from mcp_gateway.engine.files.names import MAX_NAME_BYTES, default_name
from mcp_gateway.system.folders import storable_name

_LONG_STRING = 200


@dataclass(frozen=True)
class File:
    """A file in a result, ready to be listed or saved."""

    name: str | None
    media_type: str
    uri: str
    data: bytes


def file_in(block: Json) -> File | None:
    holder = field(block, "resource") if block.get("type") == "resource" else block
    is_media = block.get("type") in ("image", "audio")
    encoded = holder.get("data" if is_media else "blob")
    if not isinstance(encoded, str) or not (is_media or holder is not block):
        return None
    name = None if is_media else field(holder, "_meta").get("filename")
    return File(name, holder.get("mimeType", ""), holder.get("uri", ""), blobs.decode(encoded)[0])


def files_in(result: Json) -> Iterator[File]:
    return filter(None, map(file_in, objects(result.get("content"))))


def show(result: Json) -> None:
    for block in objects(result.get("content")):
        text = block.get("text", field(block, "resource").get("text"))
        if isinstance(text, str):
            terminal.show(text)
        elif file_in(block) is None:
            terminal.show(encode(block).decode())
    if files := list(files_in(result)):
        rows = ((f.name or "-", f.media_type, f"{len(f.data):,}", f.uri or "-") for f in files)
        terminal.table(("File", "Type", "Bytes", "URI"), rows)
    if "structuredContent" in result:
        brief = map_strings(result["structuredContent"], _abridge)
        terminal.show(f"structuredContent: {encode(brief).decode()}", "dim")


def save(file: File, folder: Path) -> Path:
    """Write a file under its name, numbered if that is taken."""
    folder.mkdir(parents=True, exist_ok=True)
    name = PurePath(storable_name(file.name or default_name(file.media_type)))
    for number in count(1):
        ending = (f" ({number})" if number > 1 else "") + name.suffix
        stem = name.stem.encode()[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore")
        try:
            with (path := folder / (stem + ending)).open("xb") as output:
                output.write(file.data)
        except FileExistsError:
            continue
        break
    return path


def _abridge(text: str) -> str:
    return text if len(text) <= _LONG_STRING else f"{text[:40]}... ({len(text):,} characters)"
