"""Implements `mcp_gateway.providers`."""
