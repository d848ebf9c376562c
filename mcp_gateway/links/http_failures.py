"""Why an HTTP request failed, in words that quote no URL and no library's message."""

import socket
import ssl
from collections.abc import Iterator

import httpx2
import socksio

from mcp_gateway.system import failures


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__


def describe(error: Exception) -> str:
    """The rest of a sentence that starts with the server's name."""
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"has a TLS certificate that is not trusted: {cause.verify_message}. "
                "For a private CA, set ca_file or SSL_CERT_FILE."
            )
        if isinstance(cause, ssl.SSLError) and cause.reason:
            return f"failed the TLS handshake ({cause.reason})."
        if isinstance(cause, socket.gaierror):
            return "cannot be reached: its host name is not known."
        if type(cause).__module__ == "builtins" and isinstance(cause, OSError) and cause.errno:
            return f"cannot be reached: {failures.describe(cause)}."
    if isinstance(error, httpx2.TimeoutException):
        return "cannot be reached: connecting timed out."
    if isinstance(error, httpx2.ProxyError):
        return "cannot be reached: the proxy refused."
    if isinstance(error, socksio.ProtocolError):
        return "cannot be reached: the proxy does not speak SOCKS 5."
    if isinstance(error, httpx2.DecodingError):
        return "sent a body that cannot be decompressed."
    return f"broke off the connection ({type(error).__name__})."
