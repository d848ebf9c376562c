"""Finds out whose browser this is, by OpenID Connect's code flow at the issuer of [auth]."""

import base64
import hashlib
import secrets
import time
from contextlib import suppress
from typing import Generic, TypeVar
from urllib.parse import quote_plus

import anyio
import httpx2
import msgspec
from msgspec import Struct, field
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mcp_gateway.config.hosting import is_safe_url
from mcp_gateway.config.schema import AuthSettings
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.framing import Bounds, object_in
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json
from mcp_gateway.hosting.auth.issuer import InvalidTokenError, Issuer
from mcp_gateway.hosting.keys import DerivedKeys
from mcp_gateway.hosting.logins import html
from mcp_gateway.hosting.logins.html import LoginPageError
from mcp_gateway.links.http_client import read_frame, tls_context

T = TypeVar("T", bound=Struct)

CALLBACK = "/logins/callback"
_TIMEOUT_SECONDS = 15
_BOUNDS = Bounds(message_bytes=1 << 20)
# The claim that is the person may come with only one of these, as Entra's oid does.
_MORE_SCOPES = ("profile", "email")
_NAMING_CLAIMS = ("email", "preferred_username", "name")
_ADVICE = "Open the link from your agent again."
# As long as the SDK gives a person to finish a login.
_COOKIE_SECONDS = 30 * 60


class Cookie(Generic[T]):
    """A cookie that holds one struct. It is encrypted, so any replica can trust it."""

    def __init__(self, name: str, kind: type[T], keys: DerivedKeys, base: str) -> None:
        self._is_secure = base.startswith("https://")
        # With this prefix, no other host of the domain can plant one.
        self._name = f"__Host-{name}" if self._is_secure else name
        self._kind = kind
        self._keys = keys

    def read(self, request: Request) -> T | None:
        """Return the cookie's value, or None if it is absent, forged or expired."""
        with suppress(ValueError):
            sealed = bytes.fromhex(request.cookies.get(self._name, ""))
            expires, value = msgspec.json.decode(self._keys.open(self._name, sealed) or b"")
            if time.time() < expires:
                return msgspec.convert(value, self._kind)
        return None

    def write(self, response: Response, value: T) -> None:
        plain = msgspec.json.encode([time.time() + _COOKIE_SECONDS, value])
        self._set(response, self._keys.seal(self._name, plain).hex(), _COOKIE_SECONDS)

    def clear(self, response: Response) -> None:
        self._set(response, "", 0)

    def _set(self, response: Response, text: str, seconds: int) -> None:
        response.set_cookie(
            self._name, text, seconds, secure=self._is_secure, httponly=True, samesite="lax"
        )


class BrowserUser(Struct, frozen=True):
    """A browser that has signed in."""

    # As in `Caller`.
    name: str
    shown_as: str
    browser: str = field(default_factory=secrets.token_urlsafe)


class _SignInAttempt(Struct, frozen=True):
    """A sign-in that is under way."""

    return_to: str
    state: str = field(default_factory=secrets.token_urlsafe)
    nonce: str = field(default_factory=secrets.token_urlsafe)
    verifier: str = field(default_factory=secrets.token_urlsafe)


class BrowserSignIn:
    """The gateway as a client of the issuer. It keeps none of the tokens that it is given."""

    def __init__(
        self, issuer: Issuer, settings: AuthSettings, keys: DerivedKeys, base: str
    ) -> None:
        self._issuer = issuer
        self._client_id = settings.client_id or ""
        self._client_secret = settings.client_secret
        self._base = base
        keys = keys.of(settings.issuer, settings.person_claim)
        self.user_cookie = Cookie("mcp-gateway-visitor", BrowserUser, keys, base)
        self._attempt_cookie = Cookie("mcp-gateway-sign-in", _SignInAttempt, keys, base)

    async def begin(self, return_to: str) -> Response:
        """Redirect to the issuer. `return_to` is a path under the gateway's public URL."""
        metadata, attempt = await self._issuer.keys.metadata(), _SignInAttempt(return_to)
        offered = metadata.get("scopes_supported") or _MORE_SCOPES
        digest = hashlib.sha256(attempt.verifier.encode()).digest()
        query = {
            "response_type": "code",
            "client_id": self._client_id,
            "redirect_uri": self._base + CALLBACK,
            "scope": " ".join(["openid", *(each for each in _MORE_SCOPES if each in offered)]),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        url = httpx2.URL(_endpoint(metadata, "authorization_endpoint")).copy_merge_params(query)
        response = RedirectResponse(str(url), 303, html.HEADERS)
        self._attempt_cookie.write(response, attempt)
        return response

    async def finish(self, request: Request) -> Response:
        """Handle the issuer's callback: set the user's cookie, and redirect to where they began."""
        attempt, query = self._attempt_cookie.read(request), request.query_params
        if attempt is None or query.get("state") != attempt.state:
            raise LoginPageError(
                400, "This sign-in has expired, or began in another browser", _ADVICE
            )
        if not query.get("code"):
            said = query.get("error", "no code")[:100]
            advice = f"The issuer said: {said}. {_ADVICE}"
            raise LoginPageError(403, "You were not signed in", advice)
        response = RedirectResponse(self._base + attempt.return_to, 303, html.HEADERS)
        id_token = await self._redeem(query["code"], attempt)
        self.user_cookie.write(response, await self._user_in(id_token, attempt))
        self._attempt_cookie.clear(response)
        return response

    async def _user_in(self, id_token: str, attempt: _SignInAttempt) -> BrowserUser:
        try:
            claims = await self._issuer.claims(id_token, [self._client_id])
            if claims.get("nonce") != attempt.nonce:
                raise InvalidTokenError("belongs to another sign-in")
            caller = self._issuer.caller(claims)
        except InvalidTokenError as error:
            log.warning("a browser's ID token was refused: %s", error)
            raise LoginPageError(403, "The issuer's ID token was refused", str(error)) from None
        names = [*(claims.get(each) for each in _NAMING_CLAIMS), caller.person]
        return BrowserUser(caller.name, str(next(filter(None, names)))[:200])

    async def _redeem(self, code: str, attempt: _SignInAttempt) -> str:
        """Exchange an authorization code for an ID token."""
        metadata, basic = await self._issuer.keys.metadata(), None
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._base + CALLBACK,
            "code_verifier": attempt.verifier,
        }
        methods = metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if self._client_secret is None:
            form["client_id"] = self._client_id
        elif "client_secret_basic" in methods:
            basic = quote_plus(self._client_id), quote_plus(self._client_secret)
        else:
            form |= {"client_id": self._client_id, "client_secret": self._client_secret}
        answer = await _post(_endpoint(metadata, "token_endpoint"), form, basic)
        if not isinstance(answer.get("id_token"), str):
            said = str(answer.get("error", "nothing"))[:100]
            log.warning("auth.issuer gave auth.client_id no ID token; it said: %s", said)
            advice = f"{_ADVICE} If this stays, auth.client_id or auth.client_secret is wrong."
            raise LoginPageError(502, "The issuer did not confirm your sign-in", advice)
        return str(answer["id_token"])


def _endpoint(metadata: Json, name: str) -> str:
    url = str(metadata.get(name))
    if not is_safe_url(url):
        raise UnavailableError(f"The metadata of auth.issuer has no {name} with https://.")
    return url


async def _post(url: str, form: dict[str, str], basic: tuple[str, str] | None) -> Json:
    try:
        with anyio.fail_after(_TIMEOUT_SECONDS):
            async with (
                httpx2.AsyncClient(auth=basic, verify=tls_context(), timeout=None) as client,
                client.stream("POST", url, data=form) as response,
            ):
                frame = await read_frame(response, _BOUNDS)
    except (TimeoutError, httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise UnavailableError(f"auth.issuer cannot be reached ({type(error).__name__}).") from None
    return object_in(frame)
