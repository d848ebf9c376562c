"""The layers between a front and a link. Each is an `Upstream` that wraps the next."""
