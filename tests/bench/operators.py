# SPDX-License-Identifier: MIT
"""Time each operator alone beside ONNX Runtime, at a usual size and at ten times that.

    operators.py              every case of operator_cases.py
    operators.py TopK Conv    those that hold these words

Both use one thread, and the time is the processor's. One compilation serves both sizes. It ends
with the cases that take over five times the peer's time, or that grow twice as much as the peer's
and as their input, and with the operators that have no case.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import braze
from harness import QUIET
from operator_cases import CASES, INPUTS, NUMBERS

SCALES = (1, 10)
SLOWEST = 5
LEAST_SECONDS = 0.02


def tensor(name: str, scale: int) -> np.ndarray:
    dtype, shape, low, high = INPUTS[name]
    sizes = [int(s[:-1] or 1) * scale if s.endswith("n") else int(s) for s in shape.split()]
    values = np.random.default_rng(list(name.encode())).uniform(low, high, sizes)
    return (values if dtype == "float32" else np.floor(values)).astype(dtype)


def model_of(case: str) -> tuple[bytes, list[str]]:
    body = case if re.search(r"\by\d? = ", case) else f"y = {case}"
    words = dict.fromkeys(re.findall(r"\b\w+\b(?!=)", re.sub(r'".*?"', "", body)))
    outputs = ", ".join(word for word in words if re.fullmatch(r"y\d?", word))
    # ONNX Runtime lacks many operators in the later opsets.
    opset = 23 if re.match("Attention|RMSNorm|Rotary", case) else 21
    imports = f'["" : {opset}, "com.microsoft" : 1]'
    text = f"<ir_version: 11, opset_import: {imports}> g () => ({outputs})"
    model = onnx.parser.parse_model(f"{text} {{ {body.replace('ms.', 'com.microsoft.')} }}")
    fed = [word for word in words if word in INPUTS and word.islower()]
    for name in fed:
        dtype, shape, *_ = INPUTS[name]
        sizes = [f"size_{s}" if s.endswith("n") else int(s) for s in shape.split()]
        element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, sizes))
    for name in sorted(words.keys() & (INPUTS.keys() | NUMBERS.keys()) - set(fed)):
        value = NUMBERS[name] if name in NUMBERS else tensor(name, 1)
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model.SerializeToString(), fed


def seconds(run: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < LEAST_SECONDS:
        began = time.process_time()
        run()
        times.append(time.process_time() - began)
    return min(times)


def measure(case: str) -> tuple[list[float], list[float]]:
    import onnxruntime

    source, names = model_of(case)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    ours = braze.load(source, "cpu", threads=1).run
    theirs = partial(onnxruntime.InferenceSession(source, options).run, None)
    feeds = [{name: tensor(name, scale) for name in names} for scale in SCALES]
    return [seconds(partial(ours, f)) for f in feeds], [seconds(partial(theirs, f)) for f in feeds]


def operators_without(cases: list[str]) -> list[str]:
    command = Path(braze.__file__).parents[2] / "bin/braze"
    rows = subprocess.check_output([command, "operators"], text=True).splitlines()[2:]
    known = ", ".join(row.split("|")[2].strip() for row in rows).replace("com.microsoft", "ms")
    used = set(re.findall(r"[\w.]+(?=[<(])", " ".join(cases)))
    return [name for name in known.split(", ") if name not in used]


def main() -> None:
    os.environ.update(QUIET)
    words, timed, slow = sys.argv[1:], [], []
    print(f"{'microseconds':44}{'braze':>9}{'ORT':>9}{'braze, 10x':>12}{'ORT, 10x':>10}")
    for case in (case for case in CASES if not words or any(word in case for word in words)):
        try:
            ours, theirs = np.array(measure(case)) * 1e6
        except Exception as error:  # ONNX Runtime's errors share no base class.
            print(f"{case[:43]:44}{type(error).__name__}: {str(error)[:150]}")
            continue
        timed.append(case)
        line = f"{case[:43]:44}{ours[0]:9.0f}{theirs[0]:9.0f}{ours[1]:12.0f}{theirs[1]:10.0f}"
        print(line, flush=True)
        grows = ours[1] / ours[0] > 2 * max(SCALES[1], theirs[1] / theirs[0])
        slow += [line] * bool(grows or (ours > SLOWEST * theirs).any())
    print(f"\n{len(slow)} of {len(timed)} are slow, or grow too fast:", *slow, sep="\n")
    if not words:
        print("\nNot timed:", *operators_without(timed))


if __name__ == "__main__":
    main()
