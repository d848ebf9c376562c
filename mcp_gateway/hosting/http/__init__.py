"""Serves HTTP+SSE and Streamable HTTP to many clients at once."""
