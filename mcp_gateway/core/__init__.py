"""What every other folder stands on: the exchange, the call, JSON and framing, errors, limits."""
