"""Decides which authorities are trusted: by the server, and by the proxy on its behalf."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# Node adds its file to its own list. Each of the others replaces the system's.
_NODE = "NODE_EXTRA_CA_CERTS"
VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", _NODE)

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_USUAL_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)


def bundles(env: Mapping[str, str], own: bytes) -> dict[str, bytes]:
    """Build each variable's file: what the server would trust outside, and the proxy's `own`."""
    files = {name: env.get(name) for name in VARIABLES}
    if own:
        usual = files["SSL_CERT_FILE"] or _system_file()
        files |= {name: usual for name in VARIABLES if not files[name] and name != _NODE}
    read = {file: own + _certificates(file) for file in set(files.values())}
    return {name: read[file] for name, file in files.items() if read[file]}


def upstream_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """Make a TLS context that trusts what the server would have. This is slow."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    for file in {env.get("SSL_CERT_FILE") or _system_file(), *map(env.get, VARIABLES)}:
        with suppress(OSError):  # As clients do. Less is trusted for it.
            if file:
                context.load_verify_locations(file)
    if env.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=env["SSL_CERT_DIR"])
    return context


def _system_file() -> str | None:
    files = (ssl.get_default_verify_paths().cafile, *_USUAL_FILES)
    return next((each for each in files if each and Path(each).is_file()), None)


def _certificates(file: str | None) -> bytes:
    """Read only the certificates from a file, which may also hold a private key."""
    try:
        found = _CERTIFICATE.findall(Path(file).read_bytes()) if file else []
    except OSError:
        return b""
    return b"".join(each + b"\n" for each in found)
