"""What each known agent can pass on to its model. docs/delivery.md repeats this table."""

from dataclasses import dataclass
from typing import Literal

from mcp_gateway.config.files import Deliver
from mcp_gateway.rules.files.media_types import PDF


@dataclass(frozen=True, slots=True)
class Agent:
    """Every agent takes text, and PNG, JPEG, GIF and WebP in image blocks."""

    evidence: Literal["measured", "source", "reported", "assumed"]
    # The other types that it takes as they are.
    native: tuple[str, ...] = ()
    takes_text_resources: bool = True
    # Whether an image that it reads with resources/read is given to the model as one.
    takes_read_images: bool = True


AGENTS = {
    "claude-code": Agent("measured"),
    "codex-mcp-client": Agent("measured", takes_read_images=False),
    "opencode": Agent("measured", native=(PDF,)),
    "gemini-cli-mcp-client": Agent("source", native=(PDF, "audio/mpeg", "audio/wav")),
    "claude-ai": Agent("reported"),
}
_ANY_AGENT = Agent("assumed", takes_text_resources=False, takes_read_images=False)


def agent_for(deliver: Deliver, client_name: object) -> Agent | None:
    """Whom to convert for, or None to pass files on as they are."""
    if deliver == "auto":
        return AGENTS.get(client_name) if isinstance(client_name, str) else None
    return _ANY_AGENT if deliver == "text" else None
