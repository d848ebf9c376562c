"""Shows a tool's result to a person, and saves its files."""

from itertools import count, starmap
from pathlib import Path, PurePath

from mcp_gateway.cli import terminal
from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import Json, field, map_strings, objects
from mcp_gateway.engine.documents.file import File, file_in, is_file
from mcp_gateway.engine.files.names import MAX_NAME_BYTES
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.system.folders import storable_name

_MAX_STRING_LENGTH = 200


def files_in(result: Json, redactor: Redactor) -> list[tuple[File, Json]]:
    """List a result's binary files, each with its block's resource. An image has none."""
    blocks = filter(_is_binary, objects(result.get("content")))
    pairs = ((file_in(block, redactor), field(block, "resource")) for block in blocks)
    return [(file, resource) for file, resource in pairs if file is not None]


def show(result: Json, files: list[tuple[File, Json]]) -> None:
    """Print a result's text, a table of its files, and its structured content in brief."""
    for block in objects(result.get("content")):
        text = block.get("text", field(block, "resource").get("text"))
        if isinstance(text, str):
            terminal.show(text)
        elif not _is_binary(block):
            terminal.show(encode(block).decode())
    if files:
        terminal.show_table(("File", "Type", "Bytes", "URI"), starmap(_row, files))
    if "structuredContent" in result:
        brief = map_strings(result["structuredContent"], _abridge)
        terminal.show(f"structuredContent: {encode(brief).decode()}", "dim")


def save(file: File, folder: Path) -> Path:
    """Write a file under its name, numbered if that is taken."""
    folder.mkdir(parents=True, exist_ok=True)
    name = PurePath(storable_name(file.name))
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


def _is_binary(block: Json) -> bool:
    if block.get("type") == "resource":
        return isinstance(field(block, "resource").get("blob"), str)
    return is_file(block) and isinstance(block.get("data"), str)


def _row(file: File, resource: Json) -> tuple[str, ...]:
    name = field(resource, "_meta").get("filename") or "-"
    return name, file.media_type, f"{len(file.data):,}", resource.get("uri") or "-"


def _abridge(text: str) -> str:
    return text if len(text) <= _MAX_STRING_LENGTH else f"{text[:40]}... ({len(text):,} characters)"
