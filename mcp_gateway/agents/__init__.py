"""Reads, edits and translates the files in which agents list their MCP servers.

`formats` says how the agents differ, `settings_file` edits a file without disturbing the rest, and
`entries` reads one server's entry. `installation`, `translation` and `inventory` build on those.
"""
