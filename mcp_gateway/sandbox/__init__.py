r"""Runs a server in a sandbox, whose only way out is a proxy that holds its real credentials.

    server - proxy - tunnel ---------------------- a listed host
                   \ relay, which swaps stand-ins - a credential's host

A stand-in is a random value of a credential's shape, which the server gets in its place. The
`proxy` decides where a connection may go, `egress` dials, and the `relay` forwards the requests
that have to be read. `system.isolation` confines the process.
"""
