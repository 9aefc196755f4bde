"""Releases, and the rules by which a station trusts a signed order. Nothing here touches a disk, a network or a clock.

A signed order is a line of JSON, a newline, and the Base64 Ed25519 signature of that line.
"""

import base64
import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import ConfigDict, Field, model_validator

from leafwatch.core.errors import LeafwatchError
from leafwatch.core.limits import MAX_MODEL_BYTES
from leafwatch.protocol.keys import is_signed_by
from leafwatch.protocol.message import Message, MessageError, MessagePart
from leafwatch.protocol.topics import StationId

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

CHUNK_BYTES = 32 * 2**10

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
ModelId = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]


class ReleaseRefused(LeafwatchError):
    """The message says why."""


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def split_chunks(packed: bytes) -> list[bytes]:
    return [packed[start : start + CHUNK_BYTES] for start in range(0, len(packed), CHUNK_BYTES)]


class ModelFile(MessagePart):
    sha256: Sha256
    size: int = Field(ge=1)
    chunks: tuple[Sha256, ...] = Field(description=f"The hash of each {CHUNK_BYTES} bytes")

    @classmethod
    def of(cls, packed: bytes) -> Self:
        return cls(sha256=sha256(packed), size=len(packed), chunks=tuple(map(sha256, split_chunks(packed))))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.size > MAX_MODEL_BYTES:
            raise ValueError(f"the model is over the limit of {MAX_MODEL_BYTES // 2**20} MB")
        if len(self.chunks) != -(-self.size // CHUNK_BYTES):
            raise ValueError("its chunks do not add up to its size")
        return self

    def has_chunk(self, number: int, content: bytes) -> bool:
        return len(content) <= CHUNK_BYTES and sha256(content) == self.chunks[number]

    def verify(self, packed: bytes) -> None:
        if len(packed) != self.size or sha256(packed) != self.sha256:
            raise ReleaseRefused("the model does not match the signed hash and size")


class SignedOrder(Message):
    """What releases and changes of settings share. Each kind counts its own numbers."""

    model_config = ConfigDict(extra="forbid")  # an unknown key could be a condition that must not be ignored
    purpose: ClassVar[bytes]  # signed with the text, so that one kind never passes for another

    number: int = Field(ge=1, lt=2**53, description="Higher than that of any earlier one to these stations")
    stations: tuple[StationId, ...] = Field(min_length=1)

    def sign(self, key: "Ed25519PrivateKey") -> bytes:
        return self.sign_text(self.encode(), key)

    @classmethod
    def sign_text(cls, text: bytes, key: "Ed25519PrivateKey") -> bytes:
        return text + b"\n" + base64.b64encode(key.sign(cls.purpose + text))

    @classmethod
    def read_unverified(cls, signed: bytes) -> Self | None:
        """What a message claims, for those who only pass it on."""
        try:
            return cls.decode(signed.rpartition(b"\n")[0])
        except MessageError:
            return None

    @classmethod
    def verify(cls, signed: bytes, keys: Sequence[str]) -> Self:
        if not keys:
            raise ReleaseRefused("this station trusts no key; set trusted_keys under [updates]")
        if len(signed) > cls.max_bytes:
            raise ReleaseRefused(f"oversized: {len(signed)} bytes, where the limit is {cls.max_bytes}")
        text, _, encoded = signed.rpartition(b"\n")
        try:
            signature = base64.b64decode(encoded, validate=True)
        except ValueError:
            signature = b""
        if not text or not signature:
            raise ReleaseRefused("it is not signed")
        is_trusted = any(is_signed_by(key, signature, cls.purpose + text) for key in keys)
        if base64.b64encode(signature) != encoded or not is_trusted:
            raise ReleaseRefused("its signature is not from a key that this station trusts")
        try:
            return cls.decode(text)
        except MessageError as error:
            raise ReleaseRefused(f"it is signed, but cannot be used: {error}") from None

    @classmethod
    def admit(cls, signed: bytes, keys: Sequence[str], station: str, highest: int) -> Self:
        """The order, if this station may act on it. `highest` is the number of the last one that it admitted."""
        order = cls.verify(signed, keys)
        if station not in order.stations:
            raise ReleaseRefused("it is meant for another station")
        if order.number <= highest:
            raise ReleaseRefused(
                f"its number, {order.number}, is not newer than {highest}, which this station has seen"
            )
        return order


class Release(SignedOrder):
    """An order to run a model."""

    max_bytes: ClassVar[int] = 100_000
    purpose: ClassVar[bytes] = b"leafwatch release\0"

    model: ModelId
    file: ModelFile | None = Field(default=None, description="Null in a rollback, which names a model that is kept")
    force: bool = Field(default=False, description="Switch even if the model is for another crop or answers little")
    trial: bool = Field(default=False, description="Report on the model, and do not switch")


sign_text, read_unverified, verify, admit = Release.sign_text, Release.read_unverified, Release.verify, Release.admit


def fingerprint(signed: bytes) -> str:
    """Names a message in reports, even one that was refused unread."""
    return sha256(signed)[:16]
