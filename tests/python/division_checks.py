# SPDX-License-Identifier: MIT
"""A checked division in each kind of kernel, for the tests of the CPU and of CUDA.

The sizes fill no vector, tile or block, and what lies past them is loaded as zeros.
"""

import numpy as np
import pytest

import braze

ROWS, COLUMNS = 37, 67

# Each has the lines that make %y from the quotient %q, and the same in NumPy.
FUSED = {
    "pad": (
        """%fill: float32[] = constant [9]
        %y: float32[n + 2, 70] = pad %q, %fill starts=[1, 2]""",
        lambda q: np.pad(q, [(1, 1), (2, 1)], constant_values=9),
    ),
    "concat": ("%y: float32[n, 134] = concat %q, %q axis=1", lambda q: np.hstack([q, q])),
    "transpose": ("%y: float32[67, n] = transpose %q axes=[1, 0]", lambda q: q.T),
    "rows": ("%y: float32[n] = reduce %q combiner=add axes=[1]", lambda q: q.sum(1)),
    "columns": ("%y: float32[67] = reduce %q combiner=max axes=[0]", lambda q: q.max(0)),
    "scan": ("%y: float32[n, 67] = scan %q axis=1 combiner=add", lambda q: q.cumsum(1)),
    "epilogue": (
        """%i: int64[n, 67] = iota axis=1
        %j: int64[67, 67] = iota axis=1
        %left: float32[n, 67] = cast %i
        %right: float32[67, 67] = cast %j
        %product: float32[n, 67] = contract %left, %right
        %y: float32[n, 67] = add %product, %q""",
        lambda q: q + np.arange(COLUMNS).sum() * np.arange(COLUMNS),
    ),
}


def assert_only_a_zero_divisor_fails(name, device):
    lines, expected = FUSED[name]
    graph = f"""braze-graph 1
        input a: int32[n, 67]
        input b: int32[n, 67]
        %divisor: int32[n, 67] = check_divisor %b from "share"
        %whole: int32[n, 67] = div %a, %divisor
        %q: float32[n, 67] = cast %whole
        {lines}
        output y = %y
        """
    model = braze.load(graph.encode(), device=device)
    a, b = np.random.default_rng(0).integers(1, [[[99]], [[9]]], (2, ROWS, COLUMNS), np.int32)
    for place in [(0, 0), (-1, -1)]:
        bad = b.copy()
        bad[place] = 0
        with pytest.raises(braze.BadValueError, match=r"^node share: integer division by zero$"):
            model.run({"a": a, "b": bad})
        np.testing.assert_array_equal(model.run({"a": a, "b": b})[0], expected(a // b))
