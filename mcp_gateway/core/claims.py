"""Reading a token's claims by the names that settings give them."""

from mcp_gateway.core.messages import Json, field


def claim(claims: Json, name: str) -> object:
    """Auth0's names are URLs, with dots in them. Keycloak's claims are nested."""
    if name in claims:
        return claims[name]
    *path, last = name.split(".")
    return field(claims, *path).get(last)


def is_left_out(claims: Json, name: str) -> bool:
    """An issuer may say that a claim's values are elsewhere, as Entra does above 200 groups."""
    return claim(claims, name) is None or name in field(claims, "_claim_names")
