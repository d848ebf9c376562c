"""The files in which agents list their MCP servers: reading, editing and translating them.

`formats` says how the agents differ, `document` edits a file without disturbing the rest, and
`entries` reads one server's entry. `installation`, `translation` and `inventory` build on those.
"""
