"""Reads a token's claims by the names that settings give them."""

from mcp_gateway.core.messages import Json, field


def claim(claims: Json, name: str) -> object:
    """Look a claim up by its whole name (Auth0's have dots), else as a dotted path (Keycloak's)."""
    if name in claims:
        return claims[name]
    *path, last = name.split(".")
    return field(claims, *path).get(last)


def is_left_out(claims: Json, name: str) -> bool:
    """Say whether a claim is absent or given elsewhere, as Entra's is above 200 groups."""
    return claim(claims, name) is None or name in field(claims, "_claim_names")
