# SPDX-License-Identifier: MIT
"""Matmuls: mm, bmm and their forms with a bias."""

from braze.errors import UnsupportedError
from braze.torch.graph import Operand, Value
from braze.torch.lower_elementwise import scaled
from braze.torch.operators import Call, lowers


@lowers("mm", "bmm")
def _product(_: Call, x: Value, y: Value) -> Value:
    return x @ y


@lowers("addmm")
def _add_product(
    call: Call, bias: Value, x: Value, y: Value, beta: Operand, alpha: Operand
) -> Value:
    if not bias.dtype == x.dtype == y.dtype:
        raise UnsupportedError("its operands differ in type")
    bias, x, y = map(call.for_product, (bias, x, y))
    product = scaled(x @ y, alpha)
    # A beta of zero ignores even a NaN in the bias.
    return product if beta == 0 else product + scaled(bias, beta)
