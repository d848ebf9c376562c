"""The parsers. Each kind of job has a module of its name, with `read` and `draw`."""
