"""Reads Jupyter notebooks: each cell's source, and then what it put out."""

import base64
import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from mcp_gateway.engine.documents.jobs import Block, Extract, Job, View
from mcp_gateway.engine.documents.readers import html, text
from mcp_gateway.engine.documents.readers.shared.formatting import Pictures
from mcp_gateway.engine.documents.readers.shared.members import MemberFile, member_placeholder
from mcp_gateway.engine.documents.wording import counted
from mcp_gateway.engine.files.names import default_name

Json = dict[str, Any]

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SVG, _PDF = "image/svg+xml", "application/pdf"
# Version 3 of the format names the types so.
_OLD_TYPES = {"png": "image/png", "jpeg": "image/jpeg", "svg": _SVG, "pdf": _PDF}
_OLD_TYPES |= {"html": "text/html", "latex": "text/latex", "text": "text/plain"}
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_INLINE_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,([A-Za-z0-9+/=]+)")
# Such as <Figure size 640x480 with 1 Axes>, which only names what another type shows.
_OBJECT_NAME = re.compile(r"<[^\n]*>")


def read(job: Job) -> Extract:
    notebook = _parse(job)
    return notebook.extract if notebook else text.read(job)


def picture(job: Job, view: View) -> bytes:
    notebook = _parse(job)
    if notebook is None:
        return text.picture(job, view)
    return base64.b64decode(notebook.images[int(view.place)])


def members(job: Job) -> Iterator[MemberFile]:
    """Yield the outputs that are PDF or SVG."""
    notebook = _parse(job) if b"svg" in job.data or b"pdf" in job.data else None
    for media_type, content in notebook.files if notebook else ():
        data = base64.b64decode(content) if media_type == _PDF else content.encode()
        yield MemberFile.of(default_name(media_type), data, media_type)


def _parse(job: Job) -> "_Notebook | None":
    """Parse a notebook. One that is cut off, or is other JSON, is better shown as it is."""
    try:
        return _Notebook(json.loads(job.data))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


class _Notebook:
    """The blocks and the pictures of one notebook."""

    def __init__(self, root: Json) -> None:
        # The base64 of each picture.
        self.images: list[str] = []
        # The type and the content of each member.
        self.files: list[tuple[str, str]] = []
        self._pictures = Pictures()
        cells = [cell for sheet in root.get("worksheets", [root]) for cell in sheet["cells"]]
        language = str(root.get("metadata", {}).get("language_info", {}).get("name", ""))
        self._language = language if language.isalnum() else ""
        blocks = [each for number, cell in enumerate(cells, 1) for each in self._cell(cell, number)]
        # As JSON, so that a value stays beside the key that gives it away.
        unshown = [json.dumps(root, ensure_ascii=False), *_strings(root)]
        remarks = [counted(len(cells), "cell")]
        self.extract = Extract(blocks, remarks, pictures=self._pictures.views, unshown=unshown)

    def _cell(self, cell: Json, number: int) -> Iterator[Block]:
        source, kind = _joined(cell.get("source") or cell.get("input", "")), cell["cell_type"]
        if kind == "code":
            count = cell.get("execution_count", cell.get("prompt_number"))
            state = f"run {count}" if isinstance(count, int) else "not run"
            yield Block(label=f"## Cell {number} (code, {state})")
            yield _fenced(source, "", self._language)
        else:
            yield Block(label=f"## Cell {number} ({'raw' if kind == 'raw' else 'text'})")
            yield Block(_INLINE_PICTURE.sub(lambda found: self._placeholder(found[1]), source))
        for name, bundle in cell.get("attachments", {}).items():
            yield Block(name, "Attachment: ")
            yield from self._bundle(bundle)
        for stream, outputs in groupby(cell.get("outputs", []), key=_stream):
            if stream:  # It is stored in pieces, which may end inside a credential.
                label = "Output on stderr:\n" if stream == "stderr" else "Output:\n"
                yield _fenced("".join(_joined(each["text"]) for each in outputs), label)
            else:
                yield from (block for each in outputs for block in self._output(each))

    def _output(self, output: Json) -> Iterator[Block]:
        if "ename" in output:
            lines = output.get("traceback") or [f"{output['ename']}: {output.get('evalue', '')}"]
            yield _fenced("\n".join(lines), "Error:\n")
        else:
            old = {name: output[key] for key, name in _OLD_TYPES.items() if key in output}
            yield from self._bundle(output.get("data", old))

    def _bundle(self, data: Json) -> Iterator[Block]:
        """Show the best of the forms that one output has."""
        plain, page = (_joined(data.get(each, "")) for each in ("text/plain", "text/html"))
        is_named_only = not plain or _OBJECT_NAME.fullmatch(plain.strip())
        if image := next((data[each] for each in _PICTURES if each in data), None):
            yield Block(self._placeholder(_joined(image)), "Output: ")
        elif written := data.get("text/markdown") or data.get("text/latex"):
            yield Block(_joined(written), "Output:\n")
        elif (is_named_only or "<table" in page) and (blocks := html.WebPage(page).blocks):
            yield from (Block(label="Output:"), *blocks)
        elif "application/json" in data:
            yield _fenced(json.dumps(data["application/json"], ensure_ascii=False), "Output:\n")
        else:
            if plain:
                yield _fenced(plain, "Output:\n")
            if is_named_only and (others := sorted(data.keys() - {"text/plain", _SVG, _PDF})):
                yield Block(f"[drawing or widget left out: {', '.join(others)}]")
        for media_type in (each for each in (_SVG, _PDF) if each in data):
            self.files.append((media_type, _joined(data[media_type])))
            label = "The same drawing: " if image else "Output, a drawing: "
            yield Block(member_placeholder(len(self.files)), label)

    def _placeholder(self, digits: str) -> str:
        self.images.append(digits)
        return self._pictures.placeholder(str(len(self.images) - 1))


def _stream(output: Json) -> str:
    """Name the stream that an output was printed to, if it was."""
    is_printed = output["output_type"] == "stream"
    return str(output.get("name", output.get("stream", "stdout"))) if is_printed else ""


def _joined(value: str | list[str]) -> str:
    return "".join(value).encode(errors="replace").decode()


def _fenced(source: str, label: str, language: str = "") -> Block:
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`{3,}", source))])
    return Block(f"{_COLOURS.sub('', source).rstrip()}\n{fence}", f"{label}{fence}{language}\n")


def _strings(value: object) -> Iterator[str]:
    """Yield the texts in some JSON, where no escape disguises what they hold."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from () if key in _PICTURES else _strings(each)
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
    elif isinstance(value, str):
        yield value
