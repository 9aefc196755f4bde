"""Eight float32 numbers in one value, for kernels: one AVX register, or two of NEON's.

LLVM vectorises only an innermost loop, which sends a filter's partial sums through memory. With lanes they stay in
registers. Lanes have `+`, `-`, `*` and `/`. An index counts the elements of a C-contiguous array of any shape, and, as
with Numba's own indexing, it is checked only under NUMBA_BOUNDSCHECK=1.

These functions exist only within kernels; `instructions.py` has their machine code.
"""

from typing import Any

from leafwatch.core.arrays import Array

LANES = 8


def whole_lanes(count: int, multiple: int = LANES) -> int:
    """`count`, rounded up to a multiple."""
    return -(-count // multiple) * multiple


def zeros() -> Any:
    """Zero in every lane."""


def load(array: Array, index: Any) -> Any:
    """Eight elements of a float32 or int8 array."""


def splat(array: Array, index: Any) -> Any:
    """One element of a float32 array, in every lane."""


def store(array: Array, index: Any, values: Any) -> None:
    """Into eight elements of a float32 array."""


def sqrt(values: Any) -> Any:
    """Of each lane."""


def choose(values: Any, limits: Any, if_within: Any, if_over: Any) -> Any:
    """`if_within` in the lanes where values <= limits, and `if_over` in the others."""
