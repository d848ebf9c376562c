"""From a bearer token to a person, checking each token's signature only once a minute."""

import time
from operator import itemgetter

from cachetools import FIFOCache

from mcp_gateway.config.schema import Settings
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.logs import log
from mcp_gateway.hosting.auth.issuer import LEEWAY_SECONDS, InvalidTokenError, Issuer
from mcp_gateway.hosting.auth.keys import IssuerKeys
from mcp_gateway.hosting.auth.resource import Resource
from mcp_gateway.hosting.http.wire import TRY_LATER, HTTPError

# So that a key which the issuer withdraws stops working.
_TRUSTED_SECONDS = 60
_TOKEN_CHARACTERS = 8 << 20


class SignIn:
    """One version of [auth]."""

    def __init__(
        self, settings: Settings, background: Background, earlier: "SignIn | None"
    ) -> None:
        assert settings.auth is not None
        self.settings = settings.auth
        if earlier is not None and earlier.settings.issuer == self.settings.issuer:
            keys = earlier.issuer.keys  # A reload must not need the issuer to be up.
        else:
            keys = IssuerKeys(self.settings.issuer, background)
        keys.renew()  # A wrong setting is logged now, and the first person does not wait.
        self.issuer: Issuer = Issuer(self.settings, keys)
        self.resource = Resource(self.settings, settings.serve)
        # By the token's digest: who holds it, until when that is taken on trust, and its length.
        self._checked: FIFOCache[bytes, tuple[Caller, float, int]] = FIFOCache(
            _TOKEN_CHARACTERS, getsizeof=itemgetter(2)
        )

    def recall(self, digest: bytes) -> Caller | None:
        checked = self._checked.get(digest)
        if checked is None or checked[1] <= time.time():
            return None
        return checked[0]

    async def check(self, token: str, digest: bytes, route: str) -> Caller:
        if not token:
            missing = "Sign in, and send the token as Authorization: Bearer TOKEN."
            raise HTTPError(401, missing, headers=self.resource.challenge(route))
        try:
            claims = await self.issuer.claims(token, self.settings.audiences)
            caller = self.issuer.caller(claims)
        except InvalidTokenError as error:
            log.debug("%s", error)
            challenge = self.resource.challenge(route, str(error))
            raise HTTPError(401, str(error), headers=challenge) from None
        except UnavailableError:  # A 401 would have the client throw a good token away.
            down = "The gateway cannot check your token now: it cannot get the issuer's keys."
            raise HTTPError(503, down, code=UnavailableError.code, headers=TRY_LATER) from None
        until = min(int(claims["exp"]) + LEEWAY_SECONDS, time.time() + _TRUSTED_SECONDS)
        self._checked[digest] = caller, until, len(token)
        return caller

    def would_accept(self, caller: Caller) -> bool:
        """Whether a token that earlier settings accepted still stands for the same person."""
        given = caller.claims["aud"]
        audiences = given if isinstance(given, list) else [given]
        try:
            is_same = self.issuer.caller(caller.claims).name == caller.name
        except InvalidTokenError:
            return False
        return is_same and any(each in self.settings.audiences for each in audiences)
