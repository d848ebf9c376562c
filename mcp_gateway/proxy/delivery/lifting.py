"""Taking the files out of well-formed blocks, whatever shape they are in."""

from dataclasses import replace
from itertools import accumulate
from urllib.parse import quote

from mcp_gateway.core.messages import Json, field, replaced, text_block
from mcp_gateway.engine.cleaning.cleaner import Cleaner
from mcp_gateway.engine.documents.file import File, file_in, is_file
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.files import blobs, spelling
from mcp_gateway.engine.notes import FILE_MARK, NOTE_START, file_mark
from mcp_gateway.engine.secrets.masks import OPENING
from mcp_gateway.proxy.delivery import encoded, mending, tool
from mcp_gateway.proxy.delivery.plain import is_note, text_limit
from mcp_gateway.proxy.delivery.recipient import Recipient
from mcp_gateway.proxy.delivery.shelf import Arrival, Shelf

# What stands for one block: blocks that are ready, and files to present.
Group = list[Json | Arrival]

_BROKEN = f"{NOTE_START}withheld a file: it holds one of the user's credentials.]"
# In UTF-8, UTF-16 and UTF-32 of either byte order.
_MASKS = [gap.join(OPENING).encode() for gap in ("", "\0", "\0\0\0")]
# Short blocks beside a long one, such as a status line, stay in sight up to this many characters.
_STAYS_IN_SIGHT = 1000
# A web page may hold hundreds of icons. The rest are converted only when they are asked for.
_MOST_SHOWN = 20


class Lifter:
    """Finds the files of one result. Its calls block."""

    def __init__(self, recipient: Recipient) -> None:
        self._recipient = recipient
        self._context = recipient.context
        self._report = recipient.call.report
        self._shelf = Shelf(recipient)
        self._text_resources = Size()
        self._lifted: set[str] = set()

    def group(self, block: Json) -> Group:
        resource = field(block, "resource")
        if block["type"] == "text":
            text, lifted = self._from_text(block["text"])
            return [{**block, "text": text}, *lifted]
        if not is_file(block) or str(resource.get("uri")).startswith("ui://"):
            return [block]  # An agent shows an app's page to the user, and needs it exactly.
        if block["type"] == "resource" and "blob" not in resource:
            text, lifted = self._from_text(resource["text"], resource["uri"])
            return [self._text_resource(replaced(block, ("resource", "text"), text)), *lifted]
        arrival = self._arrival(block)
        inner = encoded.encoded_again(arrival.file.data)
        if inner is None:
            return [arrival]
        return self._cleaned(inner, f"file:///{quote(arrival.file.name)}", arrival.file.media_type)

    def paged(self, groups: list[Group]) -> list[Group]:
        """If the text blocks together would overflow the agent, they become one file."""
        texts = {
            at: group[0]["text"]
            for at, group in enumerate(groups)
            if isinstance(group[0], dict) and group[0]["type"] == "text" and not is_note(group[0])
        }
        limit = text_limit(self._recipient.settings, self._recipient.agent)
        if sum(len(text.encode()) for text in texts.values()) <= limit:
            return groups
        long = {at: text for at, text in texts.items() if len(text) > _STAYS_IN_SIGHT}
        if long and sum(map(len, texts.values())) - sum(map(len, long.values())) <= _STAYS_IN_SIGHT:
            texts = long
        file = File("result.txt", "text/plain; charset=utf-8", "\n".join(texts.values()).encode())
        rest = [group[1:] if at in texts else group for at, group in enumerate(groups)]
        rest[min(texts)].insert(0, Arrival(file, True, self._is_masked(file), is_overflow=True))
        return rest

    def _from_text(self, text: str, uri: str = "") -> tuple[str, Group]:
        """The text with a mark in place of each file, and the files. `uri` is the text's own."""
        lifted: Group = []
        whole = mending.file_read_as_text(text)
        if whole is not None:
            return self._lift(whole, uri, "", lifted), lifted
        narrow = mending.from_utf16(text)
        if narrow is not None:  # Only now can the guard's rules read it.
            block, *notes = self._guarded(text_block(narrow))
            text = block["text"]
            lifted += notes
        pieces, done = [], 0
        spellings: dict[int, spelling.Rounds] = {}
        for found in encoded.files_in(text):
            pieces.append(text[done : found.start])
            done = found.end
            if found.data is None:
                self._report.files_withheld += 1
                pieces.append(self._mask_for(text[found.start : found.end]))
                lifted.append(text_block(_BROKEN))
                continue
            is_whole = found.end - found.start == len(text.strip())
            location = uri if is_whole else f"file:///{quote(found.name)}"
            spellings[len(pieces)] = found.rounds
            pieces.append(self._lift(found.data, location, found.media_type, lifted))
        marked = "".join([*pieces, text[done:]])
        starts = [0, *accumulate(map(len, pieces))]
        for at, rounds in spellings.items():
            if mark := FILE_MARK.match(marked, starts[at]):
                neighbours = spelling.neighbours(marked, *mark.span())
                indented = spelling.with_indent(rounds, marked, mark.start())
                self._shelf.note_spelling(mark[1], neighbours, indented)
        return mending.readable(marked), lifted

    def _lift(self, data: bytes, uri: str, media_type: str, lifted: Group) -> str:
        """Adds the file to `lifted`, and returns what takes its place in the text."""
        first, *notes = self._cleaned(data, uri, media_type)
        if not isinstance(first, Arrival):
            lifted.append(first)
            return self._mask_for(blobs.encode(data))
        file_id = self._context.client.files.id_of(first.file)
        if file_id in self._lifted:
            return file_mark(file_id)
        self._lifted.add(file_id)
        if len(self._lifted) <= _MOST_SHOWN:
            lifted += [first, *notes]
        else:
            self._shelf.set_aside(first, file_id)
        if len(self._lifted) == _MOST_SHOWN + 1:
            usage = tool.usage(self._recipient.tool_name, file_id)
            more = f"shows no more of the files that are marked in the text. To read one, {usage}"
            lifted.append(text_block(f"{NOTE_START}{more}.]"))
        return file_mark(file_id)

    def _mask_for(self, withheld: str) -> str:
        """Make a mask that nothing restores, so that the text cannot be written back without it."""
        return self._context.client.tags.mask(withheld.encode())

    def _cleaned(self, data: bytes, uri: str, media_type: str) -> Group:
        """What the guard would have made of it as a blob: the file or a note, then any notes."""
        resource = {"uri": uri, "mimeType": media_type, "blob": blobs.encode(data)}
        first: Json | Arrival
        first, *notes = self._guarded({"type": "resource", "resource": resource})
        if is_file(first):
            first = replace(self._arrival(first), block={})
        return [first, *notes]

    def _guarded(self, block: Json) -> list[Json]:
        cleaner = Cleaner(self._context.of(self._recipient.server).rules)
        response = {"result": {"content": [block]}}
        # Its masks go back to the place that the call names.
        params = field(self._report.request or {}, "params")
        if "uri" in params:
            params = {"name": "resources/read", "arguments": {"uri": params["uri"]}}
        request = {"method": "tools/call", "params": params}
        clean = cleaner.to_agent(response, request, self._report, is_all=False)
        return list(clean["result"]["content"])

    def _text_resource(self, block: Json) -> Json | Arrival:
        size = self._text_resources + Size.of(block["resource"]["text"])
        if self._recipient.agent.takes_text_resources and size.fits(self._recipient.part_room):
            self._text_resources = size
            return block
        return replace(self._arrival(block), is_text=True)

    def _arrival(self, block: Json) -> Arrival:
        file = file_in(block, self._context.redactor)
        assert file is not None
        return Arrival(file, is_masked=self._is_masked(file), block=block)

    def _is_masked(self, file: File) -> bool:
        """With nothing masked in the whole result, a placeholder is only the word."""
        return bool(self._report.redactions) and any(mask in file.data for mask in _MASKS)
