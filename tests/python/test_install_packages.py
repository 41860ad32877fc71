# SPDX-License-Identifier: MIT
"""scripts/install-packages waits for apt's locks. The real apt runs, under a root of its own."""

import fcntl
import hashlib
import os
import subprocess

import pytest

from helpers import ROOT

LISTS, ARCHIVES = "var/lib/apt/lists/lock", "var/cache/apt/archives/lock"
FRONTEND, DATABASE = "var/lib/dpkg/lock-frontend", "var/lib/dpkg/lock"
PACKAGES = ["ca-certificates", "cmake"]


@pytest.fixture
def start(tmp_path):
    """Starts the script on a system that lacks cmake, and whose dpkg only logs its arguments."""
    files = {
        "bin/cmake": "#!/bin/sh\nexit 1",
        "bin/sudo": '#!/bin/sh\nexec "$@"',
        "bin/dpkg": f'#!/bin/sh\necho "$@" >>{tmp_path}/dpkg.log',
        "apt.conf": f"""Dir "{tmp_path}"; Dir::Bin::dpkg "{tmp_path}/bin/dpkg";
            Dir::State::status "{tmp_path}/var/lib/dpkg/status"; APT::Sandbox::User "root";""",
        "etc/apt/sources.list": f"deb [trusted=yes] file:{tmp_path}/repository ./",
        "repository/Packages": "".join(
            f"Package: {name}\nVersion: 1\nArchitecture: all\nFilename: {name}.deb\n"
            f"Size: {len(name)}\nSHA256: {hashlib.sha256(name.encode()).hexdigest()}\n\n"
            for name in PACKAGES
        ),
        **{f"repository/{name}.deb": name for name in PACKAGES},
        **dict.fromkeys([LISTS, ARCHIVES, FRONTEND, DATABASE, "var/lib/dpkg/status"], ""),
        "var/log/apt/history.log": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    own = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "APT_CONFIG": f"{tmp_path}/apt.conf"}
    return lambda seconds: subprocess.Popen(
        [ROOT / "scripts/install-packages", "cmake"],
        env=os.environ | own | {"APT_LOCK_SECONDS": str(seconds)},
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("lock", [LISTS, ARCHIVES, FRONTEND, DATABASE])
def test_it_installs_once_the_lock_is_free(start, tmp_path, lock):
    with open(tmp_path / lock, "w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        script = start(60)
        assert any(f"Waiting for the lock {tmp_path / lock}" in line for line in script.stderr)
    script.communicate()
    assert script.returncode == 0
    assert "repository/cmake.deb" in (tmp_path / "dpkg.log").read_text()


def test_it_gives_up_at_the_deadline(start, tmp_path):
    with open(tmp_path / FRONTEND, "w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        script = start(0)
        assert "E: Could not get lock" in script.communicate()[1]
    assert script.returncode == 1


def test_other_errors_are_not_waited_for(start, tmp_path):
    (tmp_path / "repository/Packages").write_text("")
    script = start(60)
    errors = script.communicate()[1]
    assert (script.returncode, "Waiting" in errors) == (1, False)
    assert "Unable to locate package cmake" in errors
