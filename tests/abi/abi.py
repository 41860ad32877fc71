# SPDX-License-Identifier: MIT
"""Print what programs built against braze rely on. `make update-abi` keeps it in abi.txt.

That is each library's symbols with their versions and types, and the layouts and constants of the
public and uapi headers.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from helpers import BUILD, ROOT

HEADERS = sorted([*ROOT.glob("uapi/*.h"), *ROOT.glob("userspace/include/braze/*.h")])
OURS = r"(?:drm_)?braze_\w+"
NOT_NUMBERS = {
    "BRAZE_VERSION",
    "BRAZE_OPTIONS_INIT",
    "BRAZE_REQUEST_INIT",
    "BRAZE_SHAPES_SUFFIX",
    "BRAZE_PRESENT_SUFFIX",
}

PRELUDE = r"""
#include <stddef.h>
#include <stdio.h>
#define NUMBER(name) printf("%s = %lld\n", #name, (long long)(name));
#define STRUCT(name) printf("struct %s: %zu bytes\n", #name, sizeof(struct name));
#define FIELD(name, field, text) printf("%s.%s: %zu bytes at %zu, %s\n", #name, #field, \
    sizeof(((struct name *)0)->field), offsetof(struct name, field), text);
"""


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def statements(header):
    text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
    for name in re.findall(r"^#define ((?:DRM_|BRAZE_)\w+) +\S", text, re.M):
        if name not in NOT_NUMBERS:
            yield f"NUMBER({name})"
    for body in re.findall(rf"^enum {OURS} {{(.*?)^}};", text, re.M | re.S):
        yield from (f"NUMBER({name})" for name in re.findall(r"^\t(\w+)", body, re.M))
    for name, body in re.findall(rf"^struct ({OURS}) {{(.*?)^}};", text, re.M | re.S):
        yield f"STRUCT({name})"
        for member in (" ".join(part.split()) for part in body.split(";")[:-1]):
            for field in re.findall(r"\(\*(\w+)\)", member) or re.findall(
                r"(\w+)(?:\[\w+\])?(?:,|$)", member
            ):
                yield f'FIELD({name}, {field}, "{member}")'


def describe():
    includes = [f'#include "{header}"' for header in HEADERS]
    body = [line for header in HEADERS for line in statements(header)]
    with tempfile.TemporaryDirectory() as folder:
        source, program, types = (Path(folder, name) for name in ("abi.c", "abi", "types"))
        source.write_text("\n".join([PRELUDE, *includes, "int main(void) {", *body, "}"]))
        flags = [f"-I{ROOT}", f"-I{ROOT}/userspace/include", "-aux-info", types]
        flags += run(os.environ.get("PKG_CONFIG", "pkg-config"), "--cflags", "libdrm").split()
        run("gcc", *flags, source, "-o", program)
        lines = run(program).splitlines()
        lines += sorted(re.findall(rf"\*/ extern (.*\b{OURS} \(.*);", types.read_text()))
    for library in ("libbraze", "libbraze-rt"):
        path = BUILD / f"lib/{library}.so"
        soname = re.search(r"soname: \[(.*)\]", run("readelf", "-d", path))[1]
        symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", path).split()
        lines += [f"{soname}: {symbol}" for symbol in sorted(symbols) if "@" in symbol]
    return lines


if __name__ == "__main__":
    print("\n".join(describe()))
