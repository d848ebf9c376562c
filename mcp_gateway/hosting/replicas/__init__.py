"""Shares state between replicas through Valkey or Redis. Only a gateway with `serve.store` uses it.

`valkey` is the connection, `store` one client's part of it, and `client` what is kept there.
`journal` has the client's credentials.
"""
