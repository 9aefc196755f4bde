"""The farm's own certificate authority, and its broker's certificate."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

# A station with no time server can boot years in the past, where a new certificate would be "not yet valid".
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
_LIFE = timedelta(days=30 * 365)


class Certificates(NamedTuple):
    authority: bytes
    broker: bytes
    broker_key: bytes


def issue(hosts: Sequence[str]) -> Certificates:
    """The authority's key is thrown away, so nobody can ever sign another certificate with it."""
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer = x509.Name.from_rfc4514_string("CN=Leafwatch farm authority")

    def sign(name: x509.Name, public: ec.EllipticCurvePublicKey, *extensions: tuple[x509.ExtensionType, bool]) -> bytes:
        builder = x509.CertificateBuilder(
            issuer, name, public, x509.random_serial_number(), _VALID_FROM, datetime.now(UTC) + _LIFE
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
        )
        for extension, critical in (*extensions, *((one, False) for one in identifiers)):
            builder = builder.add_extension(extension, critical)
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    return Certificates(
        authority=sign(
            issuer, authority_key.public_key(), (x509.BasicConstraints(True, 0), True), (signs_certificates, True)
        ),
        broker=sign(
            x509.Name.from_rfc4514_string("CN=Leafwatch broker"),
            key.public_key(),
            (x509.SubjectAlternativeName([_name(host) for host in hosts]), False),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
        ),
        broker_key=key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    )


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
