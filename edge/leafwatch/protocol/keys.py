"""Signing keys, as PEM files.

A station reads its public keys at every start, and seldom has a signature to check. So it holds them as text, and
`cryptography`, which takes 8 MB, is imported only where it is used.
"""

import base64
import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from leafwatch.core.files import write_new
from leafwatch.core.settings import SettingsError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

PRIVATE_NAME, PUBLIC_NAME = "signing.key", "signing.pub"

# With no white space. DER gives every Ed25519 key the same 12 bytes before its own 32.
_PUBLIC_PEM = re.compile(rb"-----BEGINPUBLICKEY-----MCowBQYDK2VwAyEA([A-Za-z0-9+/]{43}=)-----ENDPUBLICKEY-----")


def make_keys(folder: Path) -> tuple[Path, Path]:
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    private, public = folder / PRIVATE_NAME, folder / PUBLIC_NAME
    for path in (private, public):
        if path.exists() or path.is_symlink():
            raise SettingsError(f"{path} exists, and a key is never overwritten; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    key = Ed25519PrivateKey.generate()
    write_new(private, key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()), 0o600)
    write_new(public, key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))
    return private, public


def read_private_key(path: Path) -> "Ed25519PrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    try:
        if isinstance(key := pem.load_pem_private_key(_read(path), None), Ed25519PrivateKey):
            return key
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise SettingsError(f"{path}: not a private signing key; give the {PRIVATE_NAME} that `leafwatch keygen` wrote")


def read_public_key(path: Path) -> str:
    """Its `key_text`."""
    if match := _PUBLIC_PEM.search(b"".join(_read(path).split())):
        return base64.b64decode(match[1]).hex()
    raise SettingsError(f"{path}: not a public signing key; give the {PUBLIC_NAME} that `leafwatch keygen` wrote")


def key_text(key: "Ed25519PublicKey") -> str:
    """The key's 32 bytes in hexadecimal, as a message carries it."""
    return key.public_bytes_raw().hex()


def is_signed_by(text: str, signature: bytes, content: bytes) -> bool:
    """By the key that has this `key_text`."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(text)).verify(signature, content)
    except InvalidSignature:
        return False
    return True


def key_id(text: str) -> str:
    """A short name for the key that has this `key_text`."""
    return hashlib.sha256(bytes.fromhex(text)).hexdigest()[:16]


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(10_000)
    except OSError as error:
        raise SettingsError(f"key {path}: {error.strerror}") from None
