# SPDX-License-Identifier: MIT
"""The benchmark's encoder, ResNet and decoder, in each format, against ONNX Runtime on the CPU."""

import pytest

from gpu_cases import CASES, FULL, MAX_ERRORS, TOY, relative_error
from gpu_contenders import reference, with_braze

# Further layers repeat the same kernels, and would only make the reference slower.
SHALLOW = FULL._replace(decoder=FULL.decoder._replace(layers=4), batch=8)


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_when_launched_captured_and_replayed(gpu, name):
    case = CASES[name](SHALLOW if gpu.is_real else TOY)
    (expected,), entry = reference(case), with_braze(case)
    for _ in range(3):
        (got,) = map(entry.to_numpy, entry.launch())
        assert (got.dtype, got.shape) == (case.dtype, expected.shape)
        assert relative_error(got, expected) <= MAX_ERRORS[case.dtype]
