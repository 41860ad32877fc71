# SPDX-License-Identifier: MIT
"""Long sums on each of this machine's instruction sets."""

import pytest

from helpers import CPUS
from sum_checks import SumChecks


@pytest.mark.parametrize("device", CPUS)
class TestOnEachProcessor(SumChecks):
    pass
