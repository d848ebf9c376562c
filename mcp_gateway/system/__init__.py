"""Holds what differs between Linux, macOS and Windows."""
