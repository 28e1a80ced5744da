"""A float32 matrix product for AVX2 whose right factor is laid out once, in panels of 16 columns.

MKL lays it out anew in every call, which is much of the work when the left factor has few rows.
"""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from mmt_plugin.compiling import compiled
from mmt_plugin.modules.kernels.loops import Array, Loop

ROWS, COLUMNS = 6, 16  # a tile of the result, which fills 12 of the 16 vector registers
BLOCK = 16 * ROWS  # rows of the left factor that stay in the cache while the panels go by


class Panels:
    """`inputs @ matrix + bias`. matrix: in x out, where out is at least `COLUMNS`."""

    def __init__(self, matrix: Tensor, bias: Tensor | None) -> None:
        self._width = matrix.shape[1]
        # torch's memory starts at a cache line, and NumPy's need not.
        self.panels = matrix.new_empty(-(-self._width // COLUMNS), len(matrix) + 1, COLUMNS).numpy()
        by_columns = not matrix.is_contiguous()
        first_row = matrix.new_zeros(self._width) if bias is None else bias
        _lay_out(matrix.t() if by_columns else matrix, by_columns, first_row, self.panels)

    def __call__(self, inputs: Tensor) -> Tensor:
        """inputs: rows x in, float32."""
        rows, size = inputs.shape
        if size + 1 != self.panels.shape[1]:
            raise ValueError(f"rows of {size} values can't be multiplied by {self.panels.shape[1] - 1} rows")
        results = inputs.new_empty(rows, self._width)
        _multiply(inputs, self.panels, results, torch.get_num_threads())
        return results


@Loop
def _lay_out(matrix: Array, by_columns: bool, bias: Array, panels: Array) -> None:
    """A panel's first row is the bias. The last panel may overlap the one before it."""
    for panel in numba.prange(len(panels)):
        start = min(panel * COLUMNS, len(bias) - COLUMNS)
        for i in range(panels.shape[1]):
            for j in range(COLUMNS):
                column = np.uint64(start + j)
                panels[panel, i, j] = (
                    bias[column] if not i else matrix[column, i - 1] if by_columns else matrix[i - 1, column]
                )


@Loop
def _multiply(inputs: Array, panels: Array, results: Array, threads: int) -> None:
    for thread in numba.prange(threads):
        first, last = thread * len(panels) // threads, (thread + 1) * len(panels) // threads
        multiply_into(results, inputs, panels[first:last], first)


@compiled
def multiply_into(results: Array, inputs: Array, panels: Array, first: int = 0) -> None:
    """The product on one thread. first: the number of the first panel, if they are only some."""
    for block in range(0, len(inputs), BLOCK):
        for number in range(len(panels)):
            panel, column = panels[number], min((first + number) * COLUMNS, results.shape[1] - COLUMNS)
            for row in range(block, min(block + BLOCK, len(inputs)), ROWS):
                _tile(inputs, panel, results, row, column)  # type: ignore[call-arg]


@intrinsic
def _tile(typing: Any, inputs: Any, panel: Any, results: Any, row: Any, column: Any) -> Any:
    """results[row:, column:][:ROWS, :COLUMNS] = panel[0] + inputs[row:][:ROWS] @ panel[1:].

    This is written in LLVM's vectors, since Numba would not keep the sums in registers. Rows past the end
    repeat the last one.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        left, right, out = (
            context.make_array(signature.args[i])(context, code, arguments[i]) for i in range(3)
        )
        (count, size), (_, width) = (cgutils.unpack_tuple(code, array.shape) for array in (left, out))
        vector, whole = ir.VectorType(ir.FloatType(), COLUMNS), count.type
        everywhere = ir.VectorType(ir.IntType(32), COLUMNS)(None)

        def at(array: Any, row: Any, length: Any, column: Any) -> Any:
            return code.gep(array.data, [code.add(code.mul(row, length), column)])

        def panel_row(i: Any) -> Any:
            return code.load(
                code.bitcast(at(right, i, whole(COLUMNS), whole(0)), vector.as_pointer()), align=4
            )

        rows = [code.add(arguments[3], whole(i)) for i in range(ROWS)]
        rows = [code.select(code.icmp_signed("<", i, count), i, code.sub(count, whole(1))) for i in rows]
        sums = [cgutils.alloca_once_value(code, panel_row(whole(0))) for _ in rows]
        with cgutils.for_range(code, size) as loop:
            weights = panel_row(code.add(loop.index, whole(1)))
            for i, total in zip(rows, sums, strict=True):
                value = code.insert_element(vector(None), code.load(at(left, i, size, loop.index)), whole(0))
                product = code.fmul(
                    code.shuffle_vector(value, value, everywhere), weights, flags=["contract"]
                )
                code.store(code.fadd(code.load(total), product, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            target = code.bitcast(at(out, i, width, arguments[4]), vector.as_pointer())
            code.store(code.load(total), target, align=4)

    return numba.void(inputs, panel, results, numba.int64, numba.int64), generate
