"""Matrix products, for use inside the compiled loops.

A BLAS first repacks its operands, which for a tall matrix and a narrow one costs about as much as multiplying them.
Here each entry is one chain of multiply-adds, so a row's result depends neither on its place nor on the vector width.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features

from .jit import F32, Array, loop

# The sums of a tile fill twelve vector registers.
_ROWS, _COLUMNS = 6, 32 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 16
BLOCK = 16 * _ROWS
"""The rows that stay in cache together."""


@loop
def padded(rows: int, columns: int) -> Array:
    """Zeros, with room for whole tiles, as `multiply` needs of its right operand."""
    return np.zeros((rows, -(-columns // _COLUMNS) * _COLUMNS), F32)


@loop
def multiply(out: Array, left: Array, right: Array, transposed: bool) -> None:
    """out = left @ right or, if `transposed`, out += left.T @ right. Spare rows and columns are ignored."""
    width = left.shape[1]
    depth, down, on, kept = (len(left), 1, width, out.shape[1]) if transposed else (len(right), width, 1, 0)
    for start in range(0, len(out), BLOCK):
        for column in range(0, out.shape[1], _COLUMNS):
            for row in range(start, min(start + BLOCK, len(out)), _ROWS):
                _tile(out, left, right, row, column, depth, down, on, kept)


@numba.extending.intrinsic
def _tile(
    _: Any, out: Any, left: Any, right: Any, row: Any, column: Any, depth: Any, down: Any, on: Any, kept: Any
) -> Any:
    """One tile of the product. left[i, k] lies at i * down + k * on, and `out`'s first `kept` columns are added to.

    It is written in LLVM's own terms, since the vectoriser would not keep the sums in registers.
    """

    def emit(context: Any, code: Any, signature: Any, values: list[Any]) -> None:
        out, left, right = (context.make_array(signature.args[i])(context, code, values[i]) for i in range(3))
        row, column, depth, down, on, kept = values[3:]
        whole, small, vector = row.type, ir.IntType(32), ir.VectorType(ir.FloatType(), _COLUMNS)
        (rows, width), (_, stride) = (cgutils.unpack_tuple(code, each.shape) for each in (out, right))

        def llvm(name: str, result: Any, *arguments: Any) -> Any:
            kind = ir.FunctionType(result, [each.type for each in arguments])
            return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.{name}"), arguments)

        def at(array: Any, line: Any, step: Any, offset: Any) -> Any:
            return code.gep(array.data, [code.add(code.mul(line, step), offset)])

        def spread(value: Any) -> Any:
            one = code.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, small(0))
            return code.shuffle_vector(one, one, ir.VectorType(small, _COLUMNS)(None))

        def before(limit: Any) -> Any:
            lanes = ir.VectorType(small, _COLUMNS)(list(range(_COLUMNS)))
            return code.icmp_signed("<", lanes, spread(code.trunc(code.sub(limit, column), small)))

        # Past the last row, a tile computes that row again.
        lines = [llvm("smin.i64", whole, code.add(row, whole(i)), code.sub(rows, whole(1))) for i in range(_ROWS)]
        places = [code.bitcast(at(out, line, width, column), vector.as_pointer()) for line in lines]
        name = f"v{_COLUMNS}f32"
        starts = [llvm(f"masked.load.{name}.p0", vector, each, small(4), before(kept), vector(None)) for each in places]
        sums = [cgutils.alloca_once_value(code, start) for start in starts]
        with cgutils.for_range(code, depth) as step:
            factors = code.load(code.bitcast(at(right, step.index, stride, column), vector.as_pointer()), align=4)
            for line, total in zip(lines, sums, strict=True):
                factor = spread(code.load(at(left, line, down, code.mul(step.index, on))))
                code.store(llvm(f"fmuladd.{name}", vector, factor, factors, code.load(total)), total)
        for place, total in zip(places, sums, strict=True):
            llvm(f"masked.store.{name}.p0", ir.VoidType(), code.load(total), place, small(4), before(width))

    return types.void(out, left, right, *[types.intp] * 6), emit
