"""Numba kernels, and a cache of their machine code that survives upgrades and power cuts.

Numba's own cache runs stale code when a helper in another file changes, fails for ever on an empty file and crashes on
a zeroed one. Here each compiled signature is one file, sealed with a checksum over its bytes and over all the code and
constants that went into it. A file with a broken seal is compiled again and replaced.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, overload

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from leafwatch.core.files import write_atomically

Function = TypeVar("Function", bound=Callable[..., Any])

# Lets sums vectorise and multiplications fuse, while NaN and infinity keep their meaning.
REORDER = {"reassoc", "contract", "nsz", "arcp"}

_SEAL_BYTES = hashlib.sha256().digest_size
_log = logging.getLogger(__name__)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on first use. It releases the GIL, and divides by zero as numpy does. Options are Numba's."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        # Left unset, `fastmath` would be inherited from whichever caller happens to be compiled first.
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", "fastmath": False, **options})(function)
        dispatcher._cache = _SealedCache(dispatcher)
        return dispatcher

    return compile_lazily(function) if function else compile_lazily


def cache_folder() -> Path:
    """Under `NUMBA_CACHE_DIR`, or else the user's cache folder; never inside the installed package."""
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(root) / "leafwatch-kernels"


class _SealedCache(caching.NullCache):
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except (OSError, RuntimeError):  # RuntimeError: a user with no home
            return None
        seal, payload = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal != self._seal(payload):
            return None
        # Machine code needs only the runtime. Numba's cache loads the whole compiler here, and SciPy with it.
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold for this process only
            return
        payload = serialize.dumps(cres._reduce())
        try:
            path = self._path(sig, cres.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, self._seal(payload) + payload)
        except (OSError, RuntimeError) as error:
            _warn_once(getattr(error, "strerror", None) or str(error))

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._dispatcher.py_func
        versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        target = (str(signature), codegen.magic_tuple(), numba.config.BOUNDSCHECK, versions)
        digest = hashlib.sha256(repr(target).encode()).hexdigest()[:16]
        return cache_folder() / f"{function.__module__}.{function.__name__}-{digest}.bin"

    def _seal(self, payload: bytes) -> bytes:
        return hashlib.sha256(repr(list(_ingredients(self._dispatcher, set()))).encode() + payload).digest()


@cache
def _warn_once(cause: str) -> None:
    _log.warning(
        "Kernels cannot be cached (%s), so every start is slow. Set NUMBA_CACHE_DIR to a writable folder.", cause
    )


def _ingredients(value: Any, seen: set[Any]) -> Iterator[object]:
    """All that Numba freezes into machine code when a kernel names `value`, alike in every process."""
    if is_jitted(value):
        yield from _ingredients(value.targetoptions, seen)
        yield from _ingredients(value.locals, seen)
        yield from _ingredients(value.py_func, seen)
    elif isinstance(value, FunctionType):
        if value not in seen:
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _named(value.__globals__, value, {value.__module__})
            yield from _ingredients((value.__code__, value.__defaults__, cells, list(named)), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple | list):
        yield len(value)
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, dict):
        yield from _ingredients(sorted(value.items()), seen)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | slice | type | np.dtype | numba.types.Type | None):
        yield repr(value)
    elif hasattr(value, "_defn"):  # an intrinsic, whose module may also define the operators of its types
        yield _source_digest(value._defn.__code__.co_filename), value._defn.__name__


@cache
def _source_digest(filename: str) -> str:
    return hashlib.sha256(Path(filename).read_bytes()).hexdigest()


def _named(namespace: dict[str, Any], function: FunctionType, entered: set[str]) -> Iterator[object]:
    """The values that the function names, also as attributes of its own package's modules."""
    package = function.__module__.partition(".")[0]
    for name in _names(function.__code__):
        value = namespace.get(name)
        if not isinstance(value, ModuleType):
            if not isinstance(value, FunctionType) or value.__module__.partition(".")[0] == package:
                yield value
        elif value.__name__.partition(".")[0] == package and value.__name__ not in entered:
            yield from _named(vars(value), function, entered | {value.__name__})


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
