"""The machine code of `lanes`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from leafwatch.kernels import lanes
from leafwatch.kernels.lanes import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_Generate = Callable[..., Any]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="lanes")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_lanes = _LanesType()


def _instruction(function: Callable[..., Any], typer: Callable[..., Any]) -> Callable[[_Generate], _Generate]:
    """`typer` gives the signature for the arguments' types, or None; the decorated function generates the code."""
    type_callable(function)(lambda _context: typer)
    return lower_builtin(function, types.VarArg(types.Any))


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
    (operator.truediv, "fdiv"),
]:
    _define_operator(_function, _name)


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


def _indexed(result: Any, array: Any, elements: tuple[Any, ...], *rest: Any) -> Any:
    fits = isinstance(array, types.Array) and array.layout == "C" and array.dtype in elements
    return result(array, types.intp, *rest) if fits else None


@_instruction(lanes.zeros, lambda: _lanes())
def _zeros(*_: Any) -> Any:
    return _VECTOR(None)


@_instruction(lanes.load, lambda array, index: _indexed(_lanes, array, (types.float32, types.int8)))
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values = builder.load(_address(context, builder, signature, arguments, LANES), align=1)
    return values if signature.args[0].dtype == types.float32 else builder.sitofp(values, _VECTOR)


@_instruction(lanes.splat, lambda array, index: _indexed(_lanes, array, (types.float32,)))
def _splat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _repeat(builder, builder.load(_address(context, builder, signature, arguments, 1)))


@_instruction(lanes.store, lambda array, index, values: _indexed(types.void, array, (types.float32,), _lanes))
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments, LANES), align=1)
    return context.get_dummy_value()


@_instruction(lanes.sqrt, lambda values: _lanes(_lanes))
def _sqrt(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.sqrt.v{LANES}f32"), arguments)


@_instruction(lanes.choose, lambda values, limits, if_within, if_over: _lanes(_lanes, _lanes, _lanes, _lanes))
def _choose(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<=", *arguments[:2]), *arguments[2:])
