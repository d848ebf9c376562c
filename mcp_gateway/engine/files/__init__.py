"""The file rules: a file's real type, a safe name for it, and a URI to show. No I/O."""
