"""Implements the `mcp-gateway` command."""
