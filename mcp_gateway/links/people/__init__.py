"""OAuth for servers with `login = "per-person"`: one login for each person and server.

`logins` keeps them, and `auth` puts one on a link's requests.
"""
