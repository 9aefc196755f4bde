"""Eight float32 numbers in one value, for kernels: one AVX register, or two of NEON's.

LLVM vectorises only an innermost loop, which sends a filter's partial sums through memory. With lanes they stay in
registers. Lanes have `+`, `-` and `*`. An index counts the elements of a C-contiguous array of any shape, and, as with
Numba's own indexing, it is checked only under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="lanes")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_lanes = _LanesType()
_instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def whole_lanes(count: int, multiple: int = LANES) -> int:
    """`count`, rounded up to a multiple."""
    return -(-count // multiple) * multiple


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda left, right: _lanes if left == right == _lanes else None)
    lower_builtin(function, _LanesType, _LanesType)(
        lambda _context, builder, _signature, arguments: getattr(builder, instruction)(*arguments, flags=["contract"])
    )


for _function, _name in [
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
]:
    _define_operator(_function, _name)


def _holds(array: Any, *elements: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype in elements


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    """Of `count` elements, where the first two arguments are an array and an index."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        for index in arguments[1], builder.add(arguments[1], arguments[1].type(count - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    address = builder.gep(array.data, [arguments[1]], inbounds=True)
    element = context.get_data_type(signature.args[0].dtype)
    return builder.bitcast(address, ir.VectorType(element, count).as_pointer()) if count > 1 else address


def _repeat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


@_instruction
def zeros(_typing: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR(None)


@_instruction
def load(_typing: Any, array: Any, index: Any) -> Any:
    """Eight elements of a float32 or int8 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments, LANES), align=1)
        return values if array.dtype == types.float32 else builder.sitofp(values, _VECTOR)

    return (_lanes(array, types.intp), generate) if _holds(array, types.float32, types.int8) else None


@_instruction
def splat(_typing: Any, array: Any, index: Any) -> Any:
    """One element of a float32 array, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, arguments, 1)))

    return (_lanes(array, types.intp), generate) if _holds(array, types.float32) else None


@_instruction
def store(_typing: Any, array: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, LANES), align=1)

    return (types.void(array, types.intp, _lanes), generate) if _holds(array, types.float32) else None


@_instruction
def sqrt(_typing: Any, values: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.sqrt.v{LANES}f32"), arguments)

    return _lanes(_lanes), generate


@_instruction
def choose(_typing: Any, values: Any, limits: Any, if_within: Any, if_over: Any) -> Any:
    """`if_within` in the lanes where values <= limits, and `if_over` in the others."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *arguments[:2]), *arguments[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate
