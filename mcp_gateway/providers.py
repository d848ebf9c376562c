"""Turns MCP tool results and users' files into messages for a model provider."""

from mcp_gateway.api.providers.converter import Converter
from mcp_gateway.api.providers.formats import Provider
from mcp_gateway.api.providers.messages import file_block, tool_messages, user_message
from mcp_gateway.api.providers.storage import storable

__all__ = ["Converter", "Provider", "file_block", "storable", "tool_messages", "user_message"]
