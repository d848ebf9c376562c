"""Turns what `repairs` shows in place of NUL and binary data back exactly, or refuses."""

import re
from contextlib import suppress

from mcp_gateway.core import lazy
from mcp_gateway.core.errors import RefusedError
from mcp_gateway.core.messages import Json, field, replaced, strings
from mcp_gateway.engine.files.spelling import DecodedBase64, decode_whole
from mcp_gateway.engine.notes import NOT_SENT
from mcp_gateway.engine.nuls import SYMBOL, Nuls
from mcp_gateway.engine.presenting.repairs import LEFT_OUT, has_substitutes
from mcp_gateway.engine.write_back.arguments import Argument, Arguments
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.engine.write_back.scopes import scope_of

# Only a file's path tells it from others here.
_ANY_SERVER = ServerPlace("")
_NOTE = lazy.regex(rf"\[[\d,]++ {re.escape(LEFT_OUT)}")


def record_nuls(payload: Json, request: Json | None, nuls: Nuls) -> None:
    """Record the NULs of a payload that is about to be repaired, and its literal symbols."""
    texts = [each for each in strings(payload) if "\0" in each or SYMBOL in each]
    if not texts:
        return
    scope = scope_of(_ANY_SERVER, request) if request else None
    paths = [each.path for each in scope.files.values()] if scope else []
    if scope and not (scope.extent or scope.writes):
        nuls.forget(paths)
    for text in texts:
        nuls.record(text, paths)


def restore_nuls(request: Json, nuls: Nuls) -> Json:
    """Put NUL back into a tool call.

    Raises RefusedError if it would write a substitute to a file.
    """
    arguments = field(request, "params", "arguments")
    if not any(
        has_substitutes(each) or _base64_with_substitutes(each) for each in strings(arguments)
    ):
        return request

    def undo(text: str, argument: Argument) -> str:
        if whole := _base64_with_substitutes(text):
            return whole.encode(_restore_in_text(whole.text, argument, nuls))
        return _restore_in_text(text, argument, nuls) if has_substitutes(text) else text

    call = Arguments(_ANY_SERVER, str(request["params"].get("name")), arguments)
    return replaced(request, ("params", "arguments"), call.map(undo))


def _base64_with_substitutes(text: str) -> DecodedBase64 | None:
    """Decode a text that is all base64, if what it spells has substitutes."""
    if " " not in text and (whole := decode_whole(text)):
        with suppress(UnicodeDecodeError):
            return whole if has_substitutes(whole.data.decode()) else None
    return None


def _restore_in_text(text: str, argument: Argument, nuls: Nuls) -> str:
    if argument.is_prose or argument.is_key:
        return text
    if argument.is_content and _NOTE.search(text):
        raise RefusedError(
            f"{NOT_SENT}. It holds a note that stands for binary data, which would be lost. "
            "Edit only the text round it."
        )
    path = argument.file.path if argument.file and argument.is_content else None
    restored = nuls.restore(text, path) if SYMBOL in text else text
    if restored is None:
        raise RefusedError(
            f"{NOT_SENT}. It holds {SYMBOL}, which the gateway shows in place of NUL, and it "
            "cannot tell which is meant here. If it came from a file, read that again and keep the "
            "text beside it. If you mean the symbol, in a file with no NUL, repeat the call."
        )
    return restored
