# SPDX-License-Identifier: MIT
"""The `braze` command of a wheel, which becomes the native program beside this file."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    program = Path(__file__).with_name("braze")
    if not program.exists():
        sys.exit("braze: only a wheel has the command in its package; run build/bin/braze")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execv(program, ["braze", *sys.argv[1:]])


if __name__ == "__main__":
    main()
