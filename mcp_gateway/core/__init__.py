"""Defines what all else stands on: the exchange, the call, JSON and framing, errors, limits."""
