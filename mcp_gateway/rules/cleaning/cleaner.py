"""Both directions of one conversation: what a server sends, and what an agent hands back."""

from mcp_gateway.core import shapes
from mcp_gateway.core.call import Report
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import Refused
from mcp_gateway.core.messages import LISTEN, Json, field, replaced, strings
from mcp_gateway.rules.cleaning.rules import Rules
from mcp_gateway.rules.cleaning.walk import Walk
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER

MASKED_NOTE = (
    f"[The gateway replaced credentials in this result with {PLACEHOLDER}. "
    "The source still holds the real values: do not write the placeholder back.]"
)
_WRITE_BACK_REFUSAL = (
    f"The gateway did not send this call. Its arguments hold {PLACEHOLDER} where a credential was "
    "masked in something you read, so it could overwrite the real value. Change only the lines "
    "that hold no placeholder, or ask the user to make this change."
)


class Cleaner:
    """Applies `rules`, which may be replaced, to the messages between one agent and one server."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        # The agent's spelling of each URI that it has subscribed to.
        self._subscribed: dict[str, str] = {}

    def to_server(self, request: Json) -> Json:
        """The request with its handles restored. Raises Refused if it would write a mask back."""
        masks = self.rules.masks
        if request["method"] == "tools/call" and masks:
            arguments = field(request, "params", "arguments")
            # As JSON too, where a key stands beside its value.
            if any(map(masks.recognises, [*strings(arguments), encode(arguments).decode()])):
                raise Refused(_WRITE_BACK_REFUSAL)
        if request["method"] == "resources/subscribe":
            self._subscribed |= self._asked_for(request)
        elif request["method"] == "resources/unsubscribe":
            for uri in self._asked_for(request):
                self._subscribed.pop(uri, None)
        return shapes.map_request_uris(request, self._restore)

    def to_agent(
        self, message: Json, request: Json | None = None, report: Report | None = None
    ) -> Json:
        """A server's message, cleaned. `request` is the agent's, if the message belongs to one."""
        method = request["method"] if request else None
        answers = None if "method" in message else method
        if request and method in ("resources/read", LISTEN):
            asked = self._asked_for(request)
        else:
            asked = {} if answers else self._subscribed
        walk = Walk(self.rules, report or Report(), asked)
        clean = walk.fields(message, shapes.message_shape(message, answers), 1)
        path = shapes.payload_path(message, answers) if walk.masked else None
        if path is None or not (payload := field(clean, *path)):
            return clean
        # Nobody writes an error back, but people do quote one.
        if self.rules.masks is not None and not payload.get("isError"):
            for masked, original in walk.masked:
                self.rules.masks.remember(masked, original)
        return replaced(clean, path, shapes.with_note(payload, MASKED_NOTE))

    def _restore(self, text: str) -> str:
        return self.rules.handles.restore(self.rules.server, text)

    def _asked_for(self, request: Json) -> dict[str, str]:
        asked: dict[str, str] = {}

        def note(uri: str) -> str:
            if self.rules.redactor.text(uri) == uri:
                asked[self._restore(uri)] = uri
            return uri

        shapes.map_request_uris(request, note)
        return asked
