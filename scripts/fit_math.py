#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Fit the polynomials of compiler/codegen/nest/math.c and print them, highest power first.

Each is a weighted minimax fit by Lawson's iteration. Coefficients are rounded to float32 one at a
time from the lowest power, and the rest are fitted again to absorb that rounding.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]


def minimax(basis: Array, target: Array) -> Array:
    emphasis = np.ones(len(target))
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis *= np.abs(basis @ solution - target) + 1e-30
        emphasis /= emphasis.sum()
    return np.asarray(solution, np.float64)


def fit(name: str, f: Function, weight: Function, span: tuple[float, float], terms: int) -> None:
    """Minimise max |weight(x) * (p(x) - f(x))|, where weight makes that a relative error."""
    low, high = span
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)) / 2
    basis = np.vander(x, terms, increasing=True) * weight(x)[:, None]
    rest = f(x) * weight(x)
    coefficients = []
    for power in range(terms):
        coefficients.append(float(np.float32(minimax(basis[:, power:], rest)[0])))
        rest = rest - coefficients[-1] * basis[:, power]
    print(f"/* {name}: {np.abs(rest).max() * 2**24:.2f} ulp */")
    print(", ".join(f"{c:.9g}" for c in reversed(coefficients)))


def erf(x: Array) -> Array:
    return np.array([math.erf(v) for v in x])


def erfc(x: Array) -> Array:
    return np.array([math.erfc(v) for v in x])


def main() -> None:
    half_ln2, root2 = math.log(2) / 2 + 1e-4, math.sqrt(2)
    fit(
        "(exp(r) - 1 - r) / r^2",
        lambda r: (np.expm1(r) - r) / r**2,
        lambda r: r**2 / np.exp(r),
        (-half_ln2, half_ln2),
        5,
    )
    fit(
        "(log(1 + f) - f) / f^2",
        lambda f: (np.log1p(f) - f) / f**2,
        lambda f: f**2 / np.abs(np.log1p(f)),
        (1 / root2 - 1, root2 - 1),
        9,
    )
    fit(
        "(erf(x) - x) / x, in x^2",
        lambda s: erf(np.sqrt(s)) / np.sqrt(s) - 1,
        lambda s: np.sqrt(s) / erf(np.sqrt(s)),
        (0, 1),
        7,
    )
    fit(
        "erfc(x)^(1/8), in x - 1",
        lambda t: erfc(t + 1) ** (1 / 8),
        lambda t: 8 * erfc(t + 1) ** (7 / 8) / erf(t + 1),
        (0, 3),
        8,
    )


if __name__ == "__main__":
    main()
