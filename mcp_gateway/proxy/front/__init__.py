"""Takes an agent's messages off a transport, and turns them into calls."""
