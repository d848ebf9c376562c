"""Decides the real type of a file, a safe name for it, and a URI to show. No I/O."""
