# SPDX-License-Identifier: MIT
"""A failed check in CUDA code fails its run alone, and idle threads fail nothing."""

import pytest

from division_checks import FUSED, assert_only_a_zero_divisor_fails


@pytest.mark.parametrize("name", FUSED)
def test_division_inside_other_kernels(name):
    assert_only_a_zero_divisor_fails(name, "cuda")
