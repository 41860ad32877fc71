# SPDX-License-Identifier: MIT
"""Runs examples/provider/session.c."""

import re

from helpers import BUILD, execute


def as_matrices(feeds):
    return ["/".join(",".join(map(str, row)) for row in matrix) for matrix in feeds.values()]


def session_from_c(library, model, *inputs, options=()):
    """Return what the example prints, and what ONNX Runtime's log says that braze took or left."""
    done = execute(BUILD / "examples/session", "-v", *options, library, model, *inputs)
    assert done.returncode == 0, done.stderr
    return done.stdout, re.findall(r"\] (braze (?:takes|leaves) [^\x1b\n]*)", done.stderr)
