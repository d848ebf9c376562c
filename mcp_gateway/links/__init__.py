"""Connections to servers. A transport moves frames; a `Link` turns them into exchanges."""
