"""Signs the certificates that one sandboxed server trusts, with a key that stays in memory."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from mcp_gateway.core.destinations import Destination

# Apple's libraries refuse a certificate that lasts longer than 825 days.
_LIFETIME = timedelta(days=800)
_CLOCK_SLACK = timedelta(days=1)
# A wildcard lets the server ask for any number of names.
_MAX_CACHED_HOSTS = 64


class CertificateAuthority:
    """Signs a certificate for each host whose requests the proxy has to read."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"mcp-gateway sandbox {os.urandom(4).hex()}")
        signs_certificates = x509.KeyUsage(
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        )
        own = (
            self._certificate_for(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        self.certificate = self._sign(own)
        self.context_for = lru_cache(_MAX_CACHED_HOSTS)(self._new_context)

    def _new_context(self, destination: Destination) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        host: x509.GeneralName = x509.DNSName(destination.host)
        if destination.is_address:
            host = x509.IPAddress(ip_address(destination.host))
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        certificate = (
            self._certificate_for(_name("mcp-gateway proxy"), key)
            .add_extension(x509.SubjectAlternativeName([host]), critical=False)
            .add_extension(issuer, critical=False)
            .add_extension(purpose, critical=False)
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        with _as_path(self._sign(certificate)) as chain, _as_path(secret) as key_file:
            context.load_cert_chain(chain, key_file)
        return context

    def _certificate_for(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey
    ) -> x509.CertificateBuilder:
        now, public = datetime.now(UTC), key.public_key()
        return x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=public,
            serial_number=x509.random_serial_number(),
            not_valid_before=now - _CLOCK_SLACK,
            not_valid_after=now + _LIFETIME,
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)

    def _sign(self, certificate: x509.CertificateBuilder) -> bytes:
        return certificate.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


@contextmanager
def _as_path(data: bytes) -> Iterator[str]:
    """Offer data under a path, which `ssl` needs, through a pipe and never the disk."""
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(data)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
