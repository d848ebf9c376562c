"""Answers `gateway_read_file`, and a request for a kept file's original."""

from dataclasses import replace
from itertools import takewhile

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine import notes
from mcp_gateway.engine.cleaning.cleaner import MASKED_NOTE
from mcp_gateway.engine.kept_files import StoredFile, id_in
from mcp_gateway.engine.presenting import encodings, links, read_tool, repairs
from mcp_gateway.engine.presenting.collecting import FileCollector
from mcp_gateway.engine.presenting.excerpts import check_number, position
from mcp_gateway.engine.presenting.presenter import Presenter, contents_of
from mcp_gateway.engine.presenting.read_tool import ReadRequest
from mcp_gateway.engine.presenting.recipient import Recipient
from mcp_gateway.engine.presenting.store import FileStore, IncomingFile


def answer(arguments: Json, recipient: Recipient) -> list[Json]:
    """Return the blocks that the tool's arguments ask for. Raises InvalidParamsError."""
    recipient = replace(recipient, agent=replace(recipient.agent, takes_text_resources=False))
    return _Reader(read_tool.parse(arguments), recipient).read()


def original(uri: str, recipient: Recipient) -> Json:
    """Return a file as its server sent it. Raises InvalidParamsError if that is withheld."""
    stored = FileStore(recipient).find(id_in(uri))
    if stored.document.withheld:
        raise InvalidParamsError(stored.document.withheld)
    return {**contents_of(stored), "uri": uri}


class _Reader:
    """Answers one call of the tool."""

    def __init__(self, wanted: ReadRequest, recipient: Recipient) -> None:
        self._wanted = wanted
        self._recipient = recipient
        self._files = recipient.state.memory.files
        self._store = FileStore(recipient)
        self._presenter = Presenter(recipient)
        self._needs_note = False

    def read(self) -> list[Json]:
        name = self._wanted.file
        if name == read_tool.IMAGES:
            blocks = self._list_unmarked_images()
        elif self._files.sender_of(name) is None:
            blocks = self._show(self._find(id_in(name)))
        else:
            blocks = self._read_link(name)
        has_masks = self._needs_note or self._presenter.excerpts.has_shown_masks
        return [*blocks, text_block(MASKED_NOTE)] if has_masks else blocks

    def _find(self, file_id: str) -> StoredFile:
        encoding = self._wanted.encoding
        return self._store.find(encodings.id_with(file_id, encoding) if encoding else file_id)

    def _list_unmarked_images(self) -> list[Json]:
        # Only up to the first that is gone, so that the model can count back to the one it means.
        held = list(takewhile(self._files.get, [*self._files.unmarked_images][::-1]))
        if not held:
            raise InvalidParamsError("The gateway holds no image that came without a mark.")
        headings = [self._presenter.short_heading(self._store.find(each)) for each in held]
        return [text_block("The images that came without a mark, the latest first:"), *headings]

    def _read_link(self, uri: str) -> list[Json]:
        """Show what a link leads to: all of it, or what is wanted of its largest file."""
        processed, blocks = links.follow(uri, self._recipient)
        collector = FileCollector(processed, self._recipient)
        groups = collector.collect(list(map(repairs.repair_block, blocks)))
        files = [each for group in groups for each in group if isinstance(each, IncomingFile)]
        if not files or self._wanted.is_for_the_start:
            self._needs_note = collector.has_masks
            return [block for group in self._presenter.present(groups) for block in group]
        (stored,) = self._store.convert_all([max(files, key=lambda each: len(each.file.data))])
        if self._files.get(stored.id) is not stored:
            self._store.save_original(stored, is_kept=self._store.keep(stored))
        return self._show(self._find(stored.id) if self._wanted.encoding else stored)

    def _show(self, stored: StoredFile) -> list[Json]:
        wanted, document, excerpts = self._wanted, stored.document, self._presenter.excerpts
        part = wanted.part or 1
        if wanted.search:
            if document.problem:
                raise InvalidParamsError(notes.quote(document.heading))
            return excerpts.matches(stored, wanted.search, part)
        if wanted.page:
            return excerpts.page(stored, wanted.page, text_only=wanted.text_only)
        if wanted.picture:
            return excerpts.picture(stored, wanted.picture)
        if part == 1:
            return self._presenter.introduce(stored)
        check_number(document, "part", part, len(document.parts))
        heading = notes.quote(f"{document.heading} {position(document, part)}")
        return [text_block(heading), *excerpts.part(stored, part)]
