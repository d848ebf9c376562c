"""What the gateway remembers, and where."""
