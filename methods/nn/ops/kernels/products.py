"""Matrix products, for use inside the compiled loops.

A BLAS first repacks its operands, which for a tall matrix and a narrow one costs about as much as multiplying them.
Here each entry is one chain of multiply-adds, so a row's result depends neither on its place nor on the vector width.

Numba's cache of `dense` holds a copy of this code, and notices only edits of its own file. After a change here,
delete `__pycache__`.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features

from .jit import F32, Array, loop

# The sums of a tile fill twelve vector registers.
_ROWS, _COLUMNS = 6, 32 if "+avx512f" in get_host_cpu_features() else 16
BLOCK = 16 * _ROWS
"""The rows that stay in cache together."""
_intrinsic: Any = numba.extending.intrinsic


@loop
def padded(rows: int, columns: int) -> Array:
    """Zeros, with room for whole tiles, as `multiply` needs of its right operand."""
    return np.zeros((rows, -(-columns // _COLUMNS) * _COLUMNS), F32)


@loop
def multiply(out: Array, left: Array, right: Array, transposed: bool) -> None:
    """out = left @ right or, if `transposed`, out += left.T @ right. Spare rows and columns are ignored."""
    (rows, width), spare = out.shape, np.zeros((_ROWS, _COLUMNS), F32)
    depth, down, on = (len(left), 1, left.shape[1]) if transposed else (len(right), left.shape[1], 1)
    for start in range(0, rows, BLOCK):
        for column in range(0, width, _COLUMNS):
            for row in range(start, min(start + BLOCK, rows), _ROWS):
                lines, operands = min(_ROWS, rows - row), (row * down, down, on, depth, column)
                if column + _COLUMNS <= width:
                    _tile(out, row * width + column, lines, transposed, left, right, operands)
                    continue
                _tile(spare, 0, lines, False, left, right, operands)
                for i in range(lines):
                    for j in range(width - column):
                        out[row + i, column + j] = spare[i, j] + (out[row + i, column + j] if transposed else F32(0))


@_intrinsic
def _tile(_: Any, out: Any, place: Any, lines: Any, adding: Any, left: Any, right: Any, operands: Any) -> Any:
    """Writes or adds `lines` rows of one tile, from `place` in `out`. left[i, k] lies at first + i * down + k * on.

    It is written in LLVM's own terms, since the vectoriser would not keep the sums in registers.
    """

    def emit(context: Any, code: Any, signature: Any, values: list[Any]) -> None:
        out, left, right = (context.make_array(signature.args[i])(context, code, values[i]) for i in (0, 4, 5))
        (place, lines, adding), (first, down, on, depth, column) = values[1:4], cgutils.unpack_tuple(code, values[6])
        whole, vector = place.type, ir.VectorType(ir.FloatType(), _COLUMNS)

        def row_of(array: Any, start: Any, line: Any) -> Any:
            offset = code.add(start, code.mul(line, code.extract_value(array.shape, 1)))
            return code.bitcast(code.gep(array.data, [offset]), vector.as_pointer())

        # A tile with fewer rows computes its first again in their place.
        rows = [code.select(code.icmp_signed("<", whole(i), lines), whole(i), whole(0)) for i in range(_ROWS)]
        sums = [cgutils.alloca_once_value(code, vector(None)) for _ in rows]
        with code.if_then(adding):
            for row, total in zip(rows, sums, strict=True):
                code.store(code.load(row_of(out, place, row), align=4), total)
        with cgutils.for_range(code, depth) as step:
            factors = code.load(row_of(right, column, step.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                offset = code.add(code.add(first, code.mul(row, down)), code.mul(step.index, on))
                one = code.insert_element(vector(None), code.load(code.gep(left.data, [offset])), whole(0))
                spread = code.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _COLUMNS)(None))
                product = code.fmul(spread, factors, flags=["contract"])
                code.store(code.fadd(product, code.load(total), flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            code.store(code.load(total), row_of(out, place, row), align=4)

    return types.void(out, types.intp, types.intp, types.boolean, left, right, operands), emit
