"""Parts: the named, typed pieces of data that a model is made of.

A subclass that sets `kind` can be saved in a model file. Its fields are numbers, text, tuples, arrays and other parts.
Its validators run whenever it is built, so nothing from a file reaches a kernel unchecked. A released kind stays
readable, and a model that holds it keeps its accuracy, though not its every bit: tests/frozen is the judge.
"""

import hashlib
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainValidator

from leafwatch.core.arrays import Array

KINDS: dict[str, type["Part"]] = {}


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls) and KINDS.setdefault(cls.kind, cls) is not cls:
            raise TypeError(f"two parts are named {cls.kind}")


def fingerprint(*parts: Part | None) -> str:
    """A hash of all that the parts hold."""
    digest = hashlib.sha256()

    def add(value: object) -> None:
        if isinstance(value, Part):
            value = (value.kind, *(getattr(value, name) for name in type(value).model_fields))
        if isinstance(value, tuple):
            for item in value:
                add(item)
        else:
            digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())

    add(parts)
    return digest.hexdigest()


def require(condition: object, fault: str) -> None:
    """For validators: refuse the part unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def array_of(dtype: type[np.generic], dimensions: int) -> PlainValidator:
    """A field that holds a finite array. It is copied to one layout, since Numba compiles anew for each."""

    def check(given: object) -> Array:
        if not isinstance(given, np.ndarray) or given.ndim != dimensions:
            raise ValueError(f"expected an array of {dimensions} dimensions")
        with np.errstate(all="ignore"):
            array = np.array(given, dtype=dtype, order="C")
        require(np.isfinite(array).all(), "holds a number that is not finite")
        require(array.dtype.kind == "f" or np.array_equal(array, given), f"does not fit {array.dtype}")
        return array

    return PlainValidator(check)


Vector = Annotated[Array, array_of(np.float32, 1)]
Matrix = Annotated[Array, array_of(np.float32, 2)]
Indices = Annotated[Array, array_of(np.int32, 1)]
