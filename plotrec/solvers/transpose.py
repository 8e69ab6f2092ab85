"""A SIMD gather-and-transpose, which the compiler does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 8


@intrinsic
def transpose_tile(_typing: Any, source: Any, rows: Any, first: Any, column: Any, out: Any, at: Any) -> Any:
    """Copy `source[rows[first:first + 8], column:column + 8].T` to `out[column:column + 8, at:at + 8]`.

    Both matrices are C-contiguous float32. Nothing is bounds-checked.
    """
    signature = types.void(source, rows, types.intp, types.intp, out, types.intp)

    def generate(context: Any, builder: Any, typed: Any, arguments: Any) -> None:
        source_at, rows_at, out_at = (_addresser(context, builder, typed.args[n], arguments[n]) for n in (0, 1, 4))
        first, column, at = (arguments[n] for n in (2, 3, 5))
        vector = ir.VectorType(ir.FloatType(), TILE).as_pointer()
        steps = [context.get_constant(types.intp, step) for step in range(TILE)]

        lanes = []
        for step in steps:
            row = builder.sext(builder.load(rows_at(builder.add(first, step))), first.type)
            lanes.append(builder.load(builder.bitcast(source_at(row, column), vector), align=4))
        for distance in (1, 2, 4):
            lanes = [_swap_blocks(builder, lanes, lane, distance) for lane in range(TILE)]
        for step, lane in zip(steps, lanes, strict=True):
            builder.store(lane, builder.bitcast(out_at(builder.add(column, step), at), vector), align=4)

    return signature, generate


def _addresser(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    array = context.make_array(kind)(context, builder, value)
    return lambda *index: cgutils.get_item_pointer(context, builder, kind, array, index)


def _swap_blocks(builder: Any, lanes: list[Any], lane: int, distance: int) -> Any:
    """One butterfly stage: exchange the bit `distance` between the row number and the column number."""
    mask = [(n & ~distance | lane & distance) + (TILE if n & distance else 0) for n in range(TILE)]
    order = ir.Constant(ir.VectorType(ir.IntType(32), TILE), mask)
    return builder.shuffle_vector(lanes[lane & ~distance], lanes[lane | distance], order)
