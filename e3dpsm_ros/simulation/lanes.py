"""What a kernel needs to run both on lanes of pixels, for a CPU, and on one pixel, for a GPU.

Such a kernel branches only on `anywhere`, and chooses with `where`. Numba does not vectorise the
renderer by itself, as it cannot tell that textures and results do not overlap.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from e3dpsm_ros.simulation.lane_type import INDEX, LANES, Lanes, element_of, intrinsic


def _conversion(dtype: Any) -> Any:
    @intrinsic
    def convert(typing: Any, value: Any) -> Any:
        target = Lanes(dtype) if isinstance(value, Lanes) else dtype
        return target(target), lambda context, builder, signature, values: values[0]

    return convert


to_float, to_int, to_bits = map(_conversion, (types.float32, types.int32, types.uint32))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if mask else otherwise`, lane by lane."""
    kind = typing.unify_types(chosen, otherwise)
    if isinstance(mask, Lanes) and not isinstance(kind, Lanes):
        kind = Lanes(types.float32 if isinstance(kind, types.Float) else types.int32)
    return kind(mask, kind, kind), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def anywhere(typing: Any, mask: Any) -> Any:
    """Whether any lane is true."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = ir.IntType(LANES if isinstance(mask, Lanes) else 1)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], flags), flags(0))

    return types.boolean(mask), emit


@intrinsic
def first(typing: Any, value: Any, mask: Any) -> Any:
    """The value of the first lane in which `mask` is true. There must be one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not isinstance(value, Lanes):
            return values[0]
        lane = builder.cttz(builder.bitcast(values[1], ir.IntType(LANES)), cgutils.true_bit)
        return builder.extract_element(values[0], lane)

    return element_of(value)(value, mask), emit


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = builder.gep(_data(context, builder, signature.args[0], values[0]), [values[1]])
    row = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(start, row.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]` of a contiguous array, with no check of its bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def gather(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]` of a contiguous array, with no check of its bounds."""
    kind = Lanes(array.dtype) if isinstance(index, Lanes) else array.dtype

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = _data(context, builder, array, values[0])
        if not isinstance(index, Lanes):
            return builder.load(builder.gep(data, [values[1]]))
        row = context.get_value_type(kind)(None)
        for lane in map(INDEX, range(LANES)):
            place = builder.gep(data, [builder.extract_element(values[1], lane)])
            row = builder.insert_element(row, builder.load(place), lane)
        return row

    return kind(array, index), emit


@intrinsic
def counting(typing: Any, start: Any) -> Any:
    """The lanes `start`, `start + 1` and so on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.add(values[0], values[0].type(list(range(LANES))))

    return Lanes(types.int32)(Lanes(types.int32)), emit
