"""MCP tool results and users' files as messages for a model provider. See docs/providers.md."""

from mcp_gateway.providers.converter import Converter
from mcp_gateway.providers.formats import Provider
from mcp_gateway.providers.messages import file_block, tool_messages, user_message
from mcp_gateway.providers.storage import storable

__all__ = ["Converter", "Provider", "file_block", "storable", "tool_messages", "user_message"]
