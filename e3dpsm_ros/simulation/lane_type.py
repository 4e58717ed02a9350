"""A Numba type for a row of pixels in SIMD registers, and its arithmetic.

Lanes take binary operators, `~`, `min`, `max`, `abs`, `math.sqrt` and `math.log`, also mixed with
numbers. Integers have 32 bits, are compared as signed, and shift zeros in.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, overload, register_model

LANES = 16
INDEX = ir.IntType(32)
intrinsic: Any = numba.extending.intrinsic


class Lanes(types.Type):
    """LANES values of `dtype`, which is float32, int32, uint32 or boolean."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")

    def unify(self, context: Any, other: Any) -> Any:
        return _common(self, other)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return numba.core.typeconv.Conversion.safe if _common(self, other) == self else None


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def element_of(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Lanes) else types.unliteral(kind)


def _common(*kinds: Any) -> Lanes | None:
    """What mixed operands become: float lanes if any is a float, or else the first lanes."""
    lanes = next((kind for kind in kinds if isinstance(kind, Lanes)), None)
    elements = [element_of(kind) for kind in kinds]
    if lanes is None or not all(isinstance(e, types.Number | types.Boolean) for e in elements):
        return None
    return Lanes(types.float32) if any(isinstance(e, types.Float) for e in elements) else lanes


@lower_cast(types.Number, Lanes)
@lower_cast(types.IntegerLiteral, Lanes)
@lower_cast(types.Boolean, Lanes)
def _spread(context: Any, builder: Any, source: Any, target: Lanes, value: Any) -> Any:
    value = context.cast(builder, value, source, target.dtype)
    row = builder.insert_element(context.get_value_type(target)(None), value, INDEX(0))
    return builder.shuffle_vector(row, row, ir.VectorType(INDEX, LANES)(None))


@lower_cast(Lanes, Lanes)
def _convert(context: Any, builder: Any, source: Lanes, target: Lanes, value: Any) -> Any:
    """Integers pass as signed to and from floats."""
    if types.float32 not in (source.dtype, target.dtype):
        return value
    convert = builder.sitofp if target.dtype == types.float32 else builder.fptosi
    return convert(value, context.get_value_type(target))


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Let `function` take lanes; `emit(builder, dtype, *values)` writes its instructions."""

    class Template(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            common = _common(*kinds)
            return common and (result or common)(*[common] * len(kinds))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, signature.args[0].dtype, *values)

    infer_global(function)(Template)
    lower_builtin(function, Lanes, types.VarArg(Lanes))(lower)


def _instruction(floats: str, integers: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, *values: Any) -> Any:
        if dtype == types.float32:
            return getattr(builder, floats)(*values, flags=("contract",))
        return getattr(builder, integers)(*values)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if dtype == types.float32 else builder.icmp_signed
        return compare(symbol, left, right)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, *values: Any) -> Any:
        beats = _comparison(symbol)
        return reduce(lambda a, b: builder.select(beats(builder, dtype, a, b), a, b), values)

    return emit


def _float_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, value: Any) -> Any:
        kind, full_name = ir.FunctionType(value.type, [value.type]), f"llvm.{name}.v{LANES}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, full_name), [value]
        )

    return emit


for _name, _floats, _integers in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
):
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), _instruction(_floats, _integers))
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), _comparison(_symbol), Lanes(types.boolean))
_define(operator.invert, _instruction("", "not_"))
_define(min, _extreme("<"))
_define(max, _extreme(">"))
_define(abs, _float_function("fabs"))
_define(math.sqrt, _float_function("sqrt"))


@intrinsic
def _reinterpreted(typing: Any, value: Any) -> Any:
    kind = Lanes(types.int32 if value.dtype == types.float32 else types.float32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(kind))

    return kind(value), emit


@overload(math.log, jit_options={"forceinline": True})
def _log(value: Any) -> Any:
    """LLVM would call the C library once for each lane. This is as exact, for normal floats."""

    def log(value: Any) -> Any:
        bits = _reinterpreted(value)
        exponent = ((bits + 0x004AFB0D) >> 23) - 127  # leaves a factor within sqrt(2) of 1
        factor = _reinterpreted(bits - (exponent << 23))
        ratio = (factor - 1) / (factor + 1)
        square = ratio * ratio
        series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
        return exponent * np.log(2) + ratio * series

    return log if isinstance(value, Lanes) else None
