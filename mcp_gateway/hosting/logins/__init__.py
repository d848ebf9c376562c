"""A server that each person reaches with a login of their own (`login = "per-person"`).

Such a server answers nothing to a stranger, not even a greeting. So until the person has logged in,
the gateway stands in for it, with one tool, and every call gives the link to the login.
"""
