"""Serves many clients at once over HTTP. Only `serve` and `revoke` import it."""
