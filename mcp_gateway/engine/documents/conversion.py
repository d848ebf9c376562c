"""Converts one file or one of its members, and finds out whether it holds a secret.

These calls block, and never raise because of what a file holds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote

from msgspec import structs

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.engine.documents.document import HOLDS_SECRET, UNCHECKED, Document
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.images import Images
from mcp_gateway.engine.documents.jobs import (
    Extract,
    RejectedFileError,
    Unpacked,
    UnreadableFileError,
    UnsupportedFileError,
)
from mcp_gateway.engine.documents.kinds import kind_of
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.masking import Masking
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.documents.running import Check, run, with_deadline
from mcp_gateway.engine.documents.tables import grids
from mcp_gateway.engine.files import charsets, media_types, names
from mcp_gateway.engine.files.identify import identify
from mcp_gateway.engine.secrets.redactor import Redactor

_SOURCE = "source"
_MISFIT = "some of its bytes are not {}, and show as \ufffd or not at all"
# Each takes seconds, and an agent gives up on a call after a minute.
_MAX_IMAGES_WITH_OCR = 2
_MAX_MEMBERS_AHEAD = 500
# Of `convert_seconds`. The file itself is ready by then, and the agent is waiting for it.
_SHARE_FOR_MEMBERS = 0.4


@dataclass(frozen=True, slots=True)
class Conversion:
    """Converts files for one client."""

    redactor: Redactor
    limits: ConversionLimits
    check: Check = lambda: None
    # Told what is going on, before each step that is known to be slow.
    progress: Callable[[str], object] = lambda _message: None

    @property
    def images(self) -> Images:
        return Images(self.redactor, self.limits, self.check, self.progress)

    def has_text(self, file: File) -> bool:
        """Tell whether reading a file could give any text to search."""
        try:
            return kind_of(file.media_type, file.data) != "image" or self.images.uses_ocr
        except UnreadableFileError:
            return False

    def read(
        self,
        file: File,
        room: Size,
        file_id: str = "",
        *,
        as_text: bool = False,
        depth: int = 0,
        encoding: str = "",
    ) -> Document:
        """Convert a file.

        `file_id` is what its members' ids start with. `as_text` leaves markup as it is. A text file
        is read in `encoding`, whatever it declares.
        """
        if self.images.uses_ocr and file_id:  # With no id, nobody can ask for the next part.
            room = replace(room, images=min(room.images, _MAX_IMAGES_WITH_OCR))
        document = Document(file, room=room, depth=depth, encoding=encoding)
        # The guard has searched only the bytes of the outermost file.
        document.holds_secret = depth > 0 and self._has_secret(file.data)
        try:
            document.kind = "text" if as_text else kind_of(file.media_type, file.data)
            if document.kind != "text" and not file.data:
                raise UnsupportedFileError("it is empty")
            self._extract_into(document, file_id)
            if document.is_text_file:
                self._check_encoding(document)
        except UnsupportedFileError as error:
            return replace(document, problem=self.redactor.redact(str(error)))
        except UnreadableFileError as error:
            problem = self.redactor.redact(str(error))
            is_rejected = isinstance(error, RejectedFileError)
            return Document(file, problem=problem, unchecked=UNCHECKED, is_rejected=is_rejected)
        self.images.check_first(document)
        if document.members and not document.withheld:
            self._check_members(document)
        if document.kind in ("html", "notebook") and file_id and not document.withheld:
            document.has_source = True
            document.remarks.append(f'as Markdown (its source is the file "{file_id}.{_SOURCE}")')
        return document

    def member(
        self,
        document: Document,
        key: str,
        room: Size,
        file_id: str = "",
        ahead: dict[int, Unpacked] | None = None,
    ) -> Document:
        """Convert the file inside a document whose id, `file_id`, ends in a dot and `key`.

        `ahead` keeps the next members for later calls, since each job reads an archive from its
        start. Raises InvalidParamsError if there is none, or it cannot be unpacked.
        """
        file = document.file
        if key == _SOURCE and document.has_source:
            return self.read(
                file, room, as_text=True, depth=document.depth, encoding=document.encoding
            )
        if not (key.isdecimal() and len(key) < 10 and 1 <= int(key) <= document.members):
            message = f"{file.name} holds no such file. It holds {document.members}."
            raise InvalidParamsError(message)
        job = structs.replace(document.job("unpack", self.limits), member=int(key))
        if ahead is None:
            ahead = {}
        else:
            job.ahead = _MAX_MEMBERS_AHEAD
        try:
            if job.member not in ahead:
                ahead.update(enumerate(run(job, self.check).unpacked, job.member))
        except UnreadableFileError as error:
            reason = self.redactor.redact(str(error))
            message = f"File {key} in {file.name} cannot be opened: {reason}."
            raise InvalidParamsError(message) from None
        unpacked = ahead.pop(job.member)
        if unpacked.is_excerpt and document.withheld:
            reason = HOLDS_SECRET if document.holds_secret else UNCHECKED
            raise InvalidParamsError(
                f"The tracked changes of {file.name} are withheld: {reason}, "
                "and a change may show a part of a credential."
            )
        return self.read(self._file_from(unpacked), room, file_id, depth=document.depth + 1)

    def _extract_into(self, document: Document, file_id: str) -> None:
        """Have a worker read the file, then mask its text and cut that into parts."""
        label = document.encoding or media_types.charset(document.file.media_type) or ""
        masking = self._new_masking(self._check_within(self.limits.convert_seconds), label)
        outcome = run(document.job("read", self.limits), self.check)
        if document.kind != "text":  # Its parts have all of it.
            document.searched.add([*outcome.batches, *outcome.unshown])
        blocks = masking.blocks(outcome.batches, is_typeset=document.kind != "text")
        document.parts = document.cut(grids.collect(blocks, document.grids), file_id)
        masking.search(outcome.unshown)
        extract = outcome.extract or Extract()
        document.remarks = list(map(self.redactor.redact, extract.remarks))
        document.pages, document.pictures = extract.pages, extract.pictures
        document.is_native_image = extract.is_native_image and not document.holds_secret
        document.scans = frozenset(extract.scans)
        document.members = outcome.members
        document.secret_count = masking.count
        document.holds_secret |= masking.count > 0
        document.masked_pages = frozenset(masking.pages - {0})
        if extract.misfit:
            document.is_misencoded = True
            document.remarks.append(self.redactor.redact(_MISFIT.format(extract.misfit)))
        if extract.unchecked:
            document.unchecked = f"{UNCHECKED}, because {extract.unchecked}"
        excess = UnreadableFileError.over("extracted_bytes", self.limits, "it holds too much text")
        if outcome.is_incomplete:
            document.unchecked = f"{UNCHECKED}, because {excess}"
        if outcome.is_cut:
            for grid in document.grids[-1:]:
                grid.is_cut = True
            document.remarks.append(f"its end is left out, because {excess}")
            # The last page that was begun may hold a secret further down.
            document.pages = max([1, *document.parts[-1].pages]) - 1

    def _check_encoding(self, document: Document) -> None:
        """Refuse an encoding that garbles a secret: no mask would cover it, yet it can be undone.

        Such an encoding finds fewer secrets than the file's own does, or than UTF-8. Also record
        whether the bytes hold a known value in another encoding.
        """
        is_in_bytes = self._has_encoded_value(document.file.data)
        document.holds_secret |= is_in_bytes
        for encoding in ("", "utf-8") if document.encoding else ():
            other = Document(document.file, kind=document.kind, room=document.room)
            other.encoding = encoding
            self._extract_into(other, "")
            if other.unchecked:
                raise UnreadableFileError(other.unchecked)
            if document.secret_count < max(other.secret_count, is_in_bytes):
                raise UnreadableFileError(f"{HOLDS_SECRET}, which that encoding would uncover")

    def _new_masking(self, check: Check, label: str = "") -> Masking:
        """Make a masking that also knows what a wrong encoding leaves of each known value."""
        misread = charsets.misreadings(self.redactor.values, label)
        return Masking(self.redactor.fork(*misread) if misread else self.redactor, check)

    def _check_members(self, document: Document) -> None:
        """Search the files inside it, which the original holds too. This job may fail alone."""
        seconds = self.limits.convert_seconds * _SHARE_FOR_MEMBERS
        check = self._check_within(seconds)
        masking = self._new_masking(check)
        try:
            outcome = run(document.job("audit", self.limits), check)
            document.searched.add([*outcome.batches, *outcome.unshown])
            masking.count += any(map(self._has_secret, outcome.unshown))
            for _ in masking.blocks(outcome.batches):
                if masking.count:
                    break
        except UnreadableFileError as error:
            reason = self.redactor.redact(str(error))
            document.unchecked = f"a file in {UNCHECKED}, because {reason}"
        document.holds_secret = masking.count > 0

    def _has_secret(self, data: bytes) -> bool:
        """Search raw bytes. They are no text, so nothing is recognised by where it stands."""
        self.check()
        return bool(self.redactor.not_finding().find_spans(data)) or self._has_encoded_value(data)

    def _has_encoded_value(self, data: bytes) -> bool:
        return any(form in data for form in charsets.encoded_forms(self.redactor.values))

    def _check_within(self, seconds: float) -> Check:
        return with_deadline(self.check, seconds, lambda: UnreadableFileError.too_slow(self.limits))

    def _file_from(self, member: Unpacked) -> File:
        """Type and name a member by the rules for a file that a server sends."""
        plain = self.redactor.tagging(None)
        location = names.locate(f"file:///{quote(plain.redact(member.path))}", plain)
        is_safe = plain.redact(member.media_type) == member.media_type
        media_type = identify(member.data, member.media_type if is_safe else "", location.extension)
        name = names.file_name(location.segment, media_type, plain)
        return File(name or names.default_name(media_type), media_type, member.data)
