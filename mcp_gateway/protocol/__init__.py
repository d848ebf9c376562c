"""What the gateway knows of MCP. Messages stay plain JSON; nothing here does I/O."""
