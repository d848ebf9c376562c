"""Lets each person reach a server with a login of their own (`login = "per-person"`).

Such a server answers nothing to a stranger, not even a handshake. So until the person has logged
in, the gateway answers in its place, with one tool, and every call gives the link to the login.
"""
