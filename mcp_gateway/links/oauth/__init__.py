"""OAuth for remote servers.

`stored` and `auth` are light. The other modules import the SDK, which takes seconds, so a server
that has no login never loads them.
"""
