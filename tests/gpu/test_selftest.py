# SPDX-License-Identifier: MIT
"""`braze selftest` reaches every kind of fast form."""

import re

from helpers import cli, output_of


def test_every_form_passes():
    report = output_of(cli("selftest"))
    passed = re.findall(r"(\w+)(?:; it)? passed its check", report)
    assert {"gemv1", "gemv3", "mma64", "mma128", "flash", "split", "scan"} <= {*passed}
    assert report.endswith("tests passed.\n")


def test_it_needs_a_gpu():
    assert "selftest needs --device cuda" in cli("selftest", "--device=cpu").stderr
