# SPDX-License-Identifier: MIT
"""The Debian packages, as an operator meets them: see operator.sh."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from helpers import BUILD, ROOT

HERE = Path(__file__).parent


def test_installing_serving_and_removing(tmp_path):
    for package in Path(os.environ["BRAZE_DIST"]).glob("*.deb"):
        shutil.copy(package, tmp_path)
    for source in ("tests/vm/e2e/support/common.sh", "packaging/Containerfile", "examples/embed.c"):
        shutil.copy(ROOT / source, tmp_path)
    for folder in ("client-root", "tests/stand-in"):
        shutil.copytree(BUILD / folder, tmp_path / Path(folder).name)
    for program in ("encoder.bzp", "product.bzp"):
        shutil.copy(BUILD / "tests/e2e" / program, tmp_path)
    shutil.copy(HERE / "operator.sh", tmp_path / "script")
    shutil.copytree(
        BUILD / "deb/braze", tmp_path / "source", ignore=shutil.ignore_patterns("build", "debian")
    )
    stage = f"DESTDIR={tmp_path}/stage"
    subprocess.run(["make", "-C", ROOT, f"BUILD={BUILD}", "install", stage], check=True)

    subprocess.run([HERE / "guest.sh", tmp_path], check=True)
    report = (tmp_path / "output").read_text()
    print(report)
    assert report.endswith(f"1..{len(re.findall('^ok ', report, re.M))}\n")
