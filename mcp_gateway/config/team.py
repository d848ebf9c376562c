"""Defines who may use a hosted gateway, and for what."""

from msgspec import field

from mcp_gateway.core.table import Table


class AuthSettings(Table):
    """[auth]: the issuer whose tokens let people in."""

    issuer: str
    audience: str | tuple[str, ...]
    scopes: tuple[str, ...] = ()
    person_claim: str = "sub"
    # The gateway's own client at the issuer, with which it signs a browser in.
    client_id: str | None = None
    client_secret: str | None = None

    @property
    def audiences(self) -> tuple[str, ...]:
        """`audience`, always as a tuple."""
        return (self.audience,) if isinstance(self.audience, str) else self.audience


class RoleSettings(Table):
    """[roles.NAME]: who holds a role, and which tools it allows."""

    # A person holds the role if every claim has its value, or one of its values.
    claims: dict[str, str | bool | tuple[str, ...]] = field(default_factory=dict)
    clients: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    calls_per_minute: int | None = None
