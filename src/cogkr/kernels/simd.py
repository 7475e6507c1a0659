"""Fixed-length float32 vectors for Numba kernels.

Numba's own vectoriser guards every short loop with alias checks and a scalar tail, which cost more than the work on
rows of 32 to 200 floats. These values stay in registers instead. LLVM maps them onto whatever the processor has.
They support `+ - * /` with each other and with scalars. Loads and stores check nothing.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
"""Floats in a vector from `load`: one cache line."""
WIDE = 32
"""Floats in a vector from `load_wide`."""

intrinsic: Any = extending.intrinsic  # its type hints keep the typing context, which callers do not pass
_F32, _I32 = ir.FloatType(), ir.IntType(32)
_FLAGS = ("contract", "nsz", "arcp")  # an instruction without flags would get the kernel's, which allow reordering


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_F32, kind.lanes))


def _operation(emit: Callable[..., Any], function: Any = None, arity: int = 1, scalar: bool = False) -> Any:
    """Teach Numba a function of vectors. `emit(builder, *values)` sees scalar arguments already broadcast."""
    function = function or (lambda *arguments: None)

    def result(*kinds: Any) -> Any:
        vector = next((kind for kind in kinds if isinstance(kind, Vector)), None)
        return types.float32 if vector and scalar else vector

    typers: dict[int, Any] = {1: lambda a: result(a), 2: lambda a, b: result(a, b), 3: lambda a, b, c: result(a, b, c)}
    type_callable(function)(lambda _: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = next(kind.lanes for kind in signature.args if isinstance(kind, Vector))
        vectors = [
            value if isinstance(kind, Vector) else _splat(builder, context.cast(builder, value, kind, types.f4), lanes)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    for scalars in range(2**arity - 1):
        lower_builtin(function, *(types.Number if scalars >> i & 1 else Vector for i in range(arity)))(lower)
    return function


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(_F32, lanes), None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_I32, lanes), None))


def _like(vector: Any, value: float, element: Any = _F32) -> Any:
    return ir.Constant(ir.VectorType(element, vector.type.count), [value] * vector.type.count)


def _emit_fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while vector.type.count > 1:
        half = vector.type.count // 2
        masks = (ir.Constant(ir.VectorType(_I32, half), list(range(start, start + half))) for start in (0, half))
        vector = combine(builder, *(builder.shuffle_vector(vector, vector, mask) for mask in masks))
    return builder.extract_element(vector, _I32(0))


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _emit_exp(builder: Any, x: Any) -> Any:
    """2^n times a polynomial in the remainder, to float32's precision. Arguments are clamped to [-80, 80]."""
    x = _emit_maximum(builder, x, _like(x, -80.0))
    x = builder.select(builder.fcmp_ordered(">", x, _like(x, 80.0)), _like(x, 80.0), x)
    # Adding 1.5 * 2^23 rounds to an integer, and leaves that integer in the low bits.
    shifted = builder.fadd(builder.fmul(x, _like(x, 1 / math.log(2))), _like(x, 12582912.0), flags=_FLAGS)
    whole = builder.fsub(shifted, _like(x, 12582912.0), flags=_FLAGS)
    rest = builder.fsub(x, builder.fmul(whole, _like(x, math.log(2)), flags=_FLAGS), flags=_FLAGS)
    value = _like(x, 1 / math.factorial(6))
    for power in range(5, -1, -1):
        value = builder.fadd(builder.fmul(value, rest, flags=_FLAGS), _like(x, 1 / math.factorial(power)), flags=_FLAGS)
    bits = builder.shl(builder.bitcast(shifted, ir.VectorType(_I32, x.type.count)), _like(x, 23, _I32))
    return builder.fmul(value, builder.bitcast(builder.add(bits, _like(x, 127 << 23, _I32)), x.type))


def _emit_sigmoid(builder: Any, x: Any) -> Any:
    return builder.fdiv(_like(x, 1.0), builder.fadd(_like(x, 1.0), _emit_exp(builder, builder.fneg(x))))


def _emit_sqrt(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{x.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(x.type, [x.type]), name), [x])


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _operation(_arithmetic(_instruction), getattr(operator, _prefix + _name), arity=2)

total = _operation(partial(_emit_fold, combine=_arithmetic("fadd")), scalar=True)
largest = _operation(partial(_emit_fold, combine=_emit_maximum), scalar=True)
maximum = _operation(_emit_maximum, arity=2)
exp = _operation(_emit_exp)
sqrt = _operation(_emit_sqrt)
sigmoid = _operation(_emit_sigmoid)
if_positive = _operation(lambda b, x, yes, no: b.select(b.fcmp_ordered(">", x, _like(x, 0.0)), yes, no), arity=3)
"""`if_positive(x, yes, no)` picks lane by lane."""


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `array[row, column]`, from the first three arguments. The column may be left out."""
    kind = signature.args[0]
    indices = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)[: len(values) - 1]]
    array = context.make_array(kind)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, kind, array, [*indices, context.get_constant(types.intp, 0)][:2])


def _is_matrix(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.VectorType(_F32, signature.return_type.lanes)
    return builder.load(builder.bitcast(_pointer(context, builder, signature, values), kind.as_pointer()), align=4)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    return (Vector(LANES)(array, row, column), _emit_load) if _is_matrix(array) else None


@intrinsic
def load_wide(_: Any, array: Any, row: Any) -> Any:
    """A whole row of a matrix that is `WIDE` floats wide."""
    return (Vector(WIDE)(array, row), _emit_load) if _is_matrix(array) else None


def _zeros(lanes: int) -> Any:
    return intrinsic(lambda _: (Vector(lanes)(), lambda *_: ir.Constant(ir.VectorType(_F32, lanes), None)))


def _storer(add: bool) -> Any:
    @intrinsic
    def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            value = values[3]
            address = builder.bitcast(_pointer(context, builder, signature, values), value.type.as_pointer())
            if add:
                value = builder.fadd(builder.load(address, align=4), value, flags=_FLAGS)
            builder.store(value, address, align=4)

        return (types.void(array, row, column, vector), emit) if _is_matrix(array) else None

    return store


zeros, zeros_wide = _zeros(LANES), _zeros(WIDE)
store, add_to = _storer(add=False), _storer(add=True)


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start fetching the cache line of `array[row, column]`. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_pointer(context, builder, signature, values), cgutils.voidptr_t)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, row, column), emit
