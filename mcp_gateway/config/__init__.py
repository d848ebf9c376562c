"""Settings: what gateway.toml may hold, and how it or a command line becomes a `Config`."""
