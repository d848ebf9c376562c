"""An example server that misbehaves as real ones do."""

FAKE_TOKEN = "fake-demo-token-0123"
