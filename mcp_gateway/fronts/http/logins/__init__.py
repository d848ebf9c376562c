"""The pages under /logins, on which a person logs in to a server, or out of it.

Anyone may be sent a link, so a link proves nothing. The browser first signs in at the company's
issuer, and a login is begun, finished and stored for that person alone.
"""
