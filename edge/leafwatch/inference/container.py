"""The model file's format: parts to bytes and back.

    8 bytes    signature
    4 bytes    format version, little-endian
    32 bytes   SHA-256 of the content
    the rest   the content, zlib-compressed: a line of JSON, then the arrays' bytes

In the JSON a part is an object with `kind`, and an array is an object with `array` (its type), `shape` and `offset`.
"""

import hashlib
import json
import math
import struct
import zlib
from typing import Any

import numpy as np
from pydantic import ValidationError

from leafwatch.core.errors import ModelError, ModelTooNew
from leafwatch.core.limits import MAX_MODEL_BYTES
from leafwatch.core.parts import KINDS, Part
from leafwatch.inference.migrations import MIGRATIONS

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_JSON_BYTES = 2**20

_SIGNATURE = b"\x89LWM\r\n\x1a\n"
_HEADER = struct.Struct("<8sI32s")
_ARRAY_TYPES = {"|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<i8", "<f2", "<f4", "<f8"}
_UPGRADE = "Upgrade Leafwatch to use it"


def pack(part: Part) -> bytes:
    arrays = bytearray()

    def describe(value: object) -> Any:
        if isinstance(value, Part) and type(value) in KINDS.values():
            fields = type(value).model_fields.items()
            return {"kind": value.kind} | {name: getattr(value, name) for name, field in fields if not field.exclude}
        if isinstance(value, np.ndarray):
            arrays.extend(value.tobytes())
            return {"array": value.dtype.str, "shape": value.shape, "offset": len(arrays) - value.nbytes}
        raise TypeError(f"a model cannot hold a {type(value).__name__}")

    content = json.dumps(part, default=describe, allow_nan=False).encode() + b"\n" + arrays
    packed = _HEADER.pack(_SIGNATURE, FORMAT_VERSION, hashlib.sha256(content).digest()) + zlib.compress(content, 9)
    if len(content) > MAX_UNPACKED_BYTES or len(packed) > MAX_MODEL_BYTES:
        raise ModelError("the model would be too large for a station; train on fewer photos or with another method")
    return packed


def unpack(packed: bytes) -> tuple[Any, str]:
    """What the file holds, and the hexadecimal hash of its content."""
    content, digest, version = _checked_content(packed)
    text, _, arrays = content.partition(b"\n")
    if len(text) > MAX_JSON_BYTES:
        raise ModelError("damaged: its description is too long")
    unclaimed = len(arrays)

    def build(value: Any) -> Any:
        nonlocal unclaimed
        if not isinstance(value, dict):
            return [build(item) for item in value] if isinstance(value, list) else value
        fields = {name: build(field) for name, field in value.items()}
        if "kind" in fields:
            return _build_part(fields.pop("kind"), fields)
        if "array" not in fields:
            return fields
        if fields["array"] not in _ARRAY_TYPES or not all(type(side) is int and side >= 0 for side in fields["shape"]):
            raise ValueError("an array has a wrong type or shape")
        array = np.frombuffer(arrays, fields["array"], math.prod(fields["shape"]), fields["offset"])
        unclaimed -= array.nbytes  # parts copy their arrays, so overlapping ones would get round the size limit
        if unclaimed < 0:
            raise ValueError("its arrays overlap")
        return array.reshape(fields["shape"])

    try:
        description = json.loads(text)
        for older in range(version, FORMAT_VERSION):
            MIGRATIONS[older](description)
        return build(description), digest.hex()
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError) as error:
        raise ModelError(f"damaged: {error}") from error


def _checked_content(packed: bytes) -> tuple[bytes, bytes, int]:
    if len(packed) > MAX_MODEL_BYTES:
        raise ModelError(f"over the limit of {MAX_MODEL_BYTES // 2**20} MB for a model")
    if not packed or not _SIGNATURE.startswith(packed[:8]):
        raise ModelError("not a Leafwatch model" if packed else "the file is empty")
    if len(packed) < _HEADER.size:
        raise ModelError("truncated; copy it again")
    _, version, digest = _HEADER.unpack_from(packed)
    if version != FORMAT_VERSION and version not in MIGRATIONS:
        raise ModelTooNew(f"it has format {version}, and this Leafwatch reads format {FORMAT_VERSION}. {_UPGRADE}")
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(packed[_HEADER.size :], MAX_UNPACKED_BYTES + 1)
    except zlib.error as error:
        raise ModelError("damaged: it does not unpack; copy it again") from error
    if len(content) > MAX_UNPACKED_BYTES:
        raise ModelError(f"unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**20} MB")
    if not stream.eof:
        raise ModelError("truncated; copy it again")
    if stream.unused_data or hashlib.sha256(content).digest() != digest:
        raise ModelError("damaged: its checksum does not match; copy it again")
    return content, digest, version


def _build_part(kind: str, fields: dict[str, Any]) -> Part:
    if kind not in KINDS:
        raise ModelTooNew(f"it has a part, {kind!r:.60}, that needs a newer Leafwatch. {_UPGRADE}")
    try:
        return KINDS[kind](**fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join([kind, *map(str, first["loc"])])
        raise ModelError(f"damaged: {place:.100}: {first['msg'].removeprefix('Value error, ')}") from error
