# SPDX-License-Identifier: MIT
"""Run a Python program with braze in the place of ONNX Runtime."""

import argparse
import os
import runpy
import sys

from braze.ort import install


def main() -> None:
    parser = argparse.ArgumentParser("python -m braze.ort", description=__doc__)
    parser.add_argument("--device", help="run on this device, whatever the program asks for")
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    parser.add_argument("command", nargs=argparse.PARSER, metavar="SCRIPT")
    given = parser.parse_args()
    sys.argv = given.command
    if not given.is_module and not os.path.exists(sys.argv[0]):
        parser.error(f"{sys.argv[0]}: no such file")
    install(given.device)
    if given.is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
