"""Both directions of one conversation: what a server sends, and what an agent hands back."""

import json

from mcp_gateway.core import shapes
from mcp_gateway.core.call import Report
from mcp_gateway.core.eras import GREETINGS
from mcp_gateway.core.messages import LISTEN, Json, field, replaced
from mcp_gateway.engine.cleaning.rules import Rules
from mcp_gateway.engine.cleaning.walk import Walk
from mcp_gateway.engine.secrets.masks import PLACEHOLDER
from mcp_gateway.engine.write_back.memory import MaskMemory
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.engine.write_back.recording import record_result

MASKED_NOTE = (
    f"[The gateway replaced credentials that it recognised with {PLACEHOLDER} masks; it may have "
    "missed others. The source still holds the real values. To keep one when you write it back, "
    "copy its mask exactly, with any tag. Never write a mask with a tool that does not go through "
    "the gateway, such as a built-in one: it would overwrite the real value.]"
)
# These describe a server. They hold examples rather than credentials, and they are pinned.
_DEFINITIONS = (None, *GREETINGS, "tools/list", "prompts/list")


class Cleaner:
    """Applies `rules`, which may be replaced, to the messages between one agent and one server."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        # The agent's spelling of each URI that it has subscribed to.
        self._subscribed: dict[str, str] = {}

    def to_server(self, request: Json, attached: tuple[str, ...] = ()) -> Json:
        """Turn a request's handles, and what was marked as a quotation, back into what they were.

        `attached` are files that the gateway put into it, and that the model never spelt.
        """
        if request["method"] == "resources/subscribe":
            self._subscribed |= self._asked_for(request)
        elif request["method"] == "resources/unsubscribe":
            for uri in self._asked_for(request):
                self._subscribed.pop(uri, None)
        return shapes.map_request_uris(
            request, lambda text: text if text.endswith(attached) else self._restore(text)
        )

    def to_agent(
        self,
        message: Json,
        request: Json | None = None,
        report: Report | None = None,
        *,
        is_all: bool = True,
    ) -> Json:
        """Clean a server's message, which belongs to the agent's `request` if there is one.

        Without `is_all`, the message has only a part of that request's result.
        """
        method = request["method"] if request else None
        answers = None if "method" in message else method
        if request and method in ("resources/read", LISTEN):
            asked = self._asked_for(request)
        else:
            asked = {} if answers else self._subscribed
        rules, path = self.rules, shapes.payload_path(message, answers)
        is_definition = "result" in message and "method" not in message and answers in _DEFINITIONS
        redactor = rules.for_definitions if is_definition else rules.for_results
        shape, report = shapes.message_shape(message, answers), report or Report()
        walk, known = Walk(rules, redactor, report, asked), redactor.found_count
        clean = walk.fields(message, shape, 1)
        # What was just found may have stood bare further up.
        if redactor.found_count != known and redactor.holds_found_value(_as_bytes(clean)):
            walk = Walk(rules, redactor, Report(), asked)
            clean = walk.fields(message, shape, 1)
        if path is None or not (payload := field(clean, *path)):
            return clean
        if rules.masks is not None and _is_worth_recording(payload, walk, rules.masks):
            subject = clean if "method" in clean or request is None else request
            server = ServerPlace(rules.server, rules.is_local)
            record_result(rules.masks, server, subject, payload, walk.masked, is_all=is_all)
        if not walk.has_masked:
            return clean
        return replaced(clean, path, shapes.with_note(payload, MASKED_NOTE))

    def _restore(self, text: str) -> str:
        if self.rules.quotations:
            text = self.rules.quotations.unquote(text)
        return self.rules.handles.restore(self.rules.server, text)

    def _asked_for(self, request: Json) -> dict[str, str]:
        asked: dict[str, str] = {}

        def note(uri: str) -> str:
            if self.rules.redactor.text(uri) == uri:
                asked[self._restore(uri)] = uri
            return uri

        shapes.map_request_uris(request, note)
        return asked


def _is_worth_recording(payload: Json, walk: Walk, memory: MaskMemory) -> bool:
    """A result with no mask may show that a value is gone, and a task's result may have some."""
    return bool(walk.masked) or memory.knows_places or "task" in payload or "taskId" in payload


def _as_bytes(message: Json) -> bytes:
    """The library is given Python objects, which need not be JSON to the letter."""
    text = json.dumps(message, ensure_ascii=False, default=str, skipkeys=True)
    return text.encode(errors="surrogatepass")
