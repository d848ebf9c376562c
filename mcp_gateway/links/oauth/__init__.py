"""Signs in to remote servers with OAuth, and keeps their logins.

`stored` and `auth` are light. The other modules import the SDK, which takes seconds, so a server
that has no login never loads them.
"""
