"""Defines what gateway.toml may hold, and turns it or a command line into a `Config`."""
