"""Masks and restores secrets, and names, converts and presents files. It has no event loop."""
