# SPDX-License-Identifier: MIT
"""Long sums on a GPU."""

import pytest

from sum_checks import SumChecks


@pytest.mark.parametrize("device", ["cuda"])
class TestOnCuda(SumChecks):
    pass
