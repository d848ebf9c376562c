"""Holds an example server that misbehaves as real ones do."""
