# SPDX-License-Identifier: MIT
"""Includes and calls point one way, in the order of the folders in docs/architecture.md."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from helpers import BUILD, ROOT, execute, output_of

FOLDERS = re.findall(r"^\| `(\S+/)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
SOURCES = [
    source.relative_to(ROOT)
    for top in ("userspace", "firmware-stubs", "kernel")
    for source in (ROOT / top).rglob("*.[ch]")
]
TOOLS = Path("userspace/api/compiler/tools.h")


def rank(path):
    return FOLDERS.index(max((f for f in FOLDERS if path.is_relative_to(f)), key=len))


def object_of(source):
    return BUILD / "obj" / source.with_suffix(".o")


@pytest.fixture(scope="module")
def includes():
    pairs = [
        (source, Path("" if (ROOT / name).exists() else "userspace", name))
        for source in SOURCES
        for name in re.findall(r'^#include "(.+/.+)"', (ROOT / source).read_text(), re.M)
    ]
    assert len(pairs) > 500
    return pairs


@pytest.fixture(scope="module")
def calls():
    """Each is a source, a function or variable that it needs, and the source that defines that."""
    built = {str(object_of(s)): s for s in SOURCES if s.suffix == ".c" and object_of(s).exists()}
    listing = output_of(execute("nm", "--extern-only", "--portability", "-A", *built))
    symbols = re.findall(r"^(.+): (\S+) (\w)", listing, re.M)
    homes = {name: built[path] for path, name, kind in symbols if kind not in "Uwv"}
    found = [
        (built[path], name, homes[name])
        for path, name, kind in symbols
        if kind == "U" and name in homes
    ]
    assert len(found) > 2000
    return found


def test_includes_point_one_way(includes):
    assert [pair for pair in includes if rank(pair[1]) > rank(pair[0])] == []


def test_calls_point_one_way(calls):
    assert [call for call in calls if rank(call[2]) > rank(call[0])] == []


def test_no_files_of_the_runtime_call_each_other(calls):
    callees = defaultdict(set)
    for caller, _, callee in calls:
        if caller.is_relative_to("userspace/runtime") or caller.is_relative_to("userspace/api"):
            callees[caller].add(callee)
    assert len(list(graphlib.TopologicalSorter(callees).static_order())) > 30


def test_the_runtime_needs_nothing_of_the_compiler(includes, calls):
    def in_runtime(path):
        return path.is_relative_to("userspace/runtime") or path.parent == Path("userspace/api")

    needs = includes + [(caller, callee) for caller, _, callee in calls]
    assert [pair for pair in needs if in_runtime(pair[0]) and "compiler" in pair[1].parts] == []


def test_the_firmware_needs_only_the_uapi_and_base(includes):
    needed = {header.parent for source, header in includes if source.parts[0] == "firmware-stubs"}
    outside = {str(folder) for folder in needed if folder.parts[0] != "firmware-stubs"}
    assert outside == {"uapi", "userspace/base"}


def test_the_extension_uses_only_the_public_interface(includes, calls):
    own = Path("userspace/python")
    assert {header.parent for source, header in includes if source.parent == own} == {own}
    names = {name for caller, name, callee in calls if caller.parent == own != callee.parent}
    assert {name.split("_")[0] for name in names} == {"braze"}


def test_the_command_uses_the_public_interface_and_the_compilers_tools(includes, calls):
    allowed = (Path("userspace/cli"), Path("userspace/base"))
    headers = {header for source, header in includes if source.parent == allowed[0]}
    assert {header for header in headers if header.parent not in allowed} == {TOOLS}
    names = {n for by, n, to in calls if by.parent == allowed[0] and to.parent not in allowed}
    assert [name for name in names if not name.startswith(("braze_", "bz_tool_"))] == []


def test_the_provider_uses_only_the_public_interface(includes, calls):
    allowed = {Path("userspace/provider"), Path("userspace/base")}
    own = Path("userspace/provider")
    assert {header.parent for source, header in includes if source.parent == own} == allowed
    names = {name for by, name, to in calls if by.parent == own and to.parent not in allowed}
    assert [name for name in names if not name.startswith("braze_")] == []
