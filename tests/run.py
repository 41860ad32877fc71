# SPDX-License-Identifier: MIT
"""Run cmocka programs, commands that print TAP, and pytest, and sum up the results.

The totals also go to BRAZE_BUILD/test-totals, as three numbers.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = ("passed", "failed", "skipped")
CMOCKA_MARKS = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
PROGRAM_TIME_LIMIT = 600
RESULT_LINE = re.compile(r"^\[ *(OK|FAILED|SKIPPED) *\] (?!.*test\(s\))|::\S.* [A-Z]{5,7}\b")


class Settings:
    progress = False
    time_limit = 0  # With zero, a cmocka program has PROGRAM_TIME_LIMIT and pytest has no limit.


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES)


def capture(command: list[str], label: str = "") -> subprocess.CompletedProcess[str]:
    """With --progress, each test's result is printed as it comes, after `label`."""
    lines = []
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if Settings.progress and RESULT_LINE.search(line):
                print(f"  {label}{line}", end="", flush=True)
    return subprocess.CompletedProcess(command, process.returncode, "".join(lines))


def bounded(seconds: int) -> list[str]:
    """Returns a prefix that ends a command after `seconds`, even one that ignores SIGTERM."""
    return ["timeout", "--verbose", "--kill-after=10", str(seconds)]


def show(name: str, counts: Counter[str], output: str) -> None:
    reasons = "".join(dict.fromkeys(re.findall(r"^SKIPPED .*\n", output, re.M)))
    print(f"{output if counts['failed'] else reasons}{name}: {summary(counts)}", flush=True)


def run_cmocka(program: str) -> Counter[str]:
    words = shlex.split(program)
    limit = bounded(Settings.time_limit or PROGRAM_TIME_LIMIT)
    done = capture([*limit, *words], f"{Path(words[-1]).name} ")
    # cmocka names failed and skipped tests twice, hence the set.
    results = set(
        re.findall(r"^\[ *(OK|FAILED|SKIPPED) *\] (?!.*test\(s\))(.*)$", done.stdout, re.M)
    )
    counts = Counter(CMOCKA_MARKS[mark] for mark, _ in results)
    if not counts["failed"] and (done.returncode or not results):
        counts["failed"] = 1  # a crash, or a sanitizer's report at exit
    show(program, counts, done.stdout)
    return counts


def run_tap(command: str) -> Counter[str]:
    """vm/tap reads the command's output, and leaves one plain line for each result."""
    done = capture([str(Path(__file__).parent / "vm/tap"), command])
    marks = re.findall(r"^(not )?ok ", done.stdout, re.M)
    counts = Counter("failed" if mark else "passed" for mark in marks)
    show(command.split()[0], counts, done.stdout)
    return counts


def run_pytest(
    scratch: str, folder: str, python: str = sys.executable, **environment: str
) -> Counter[str]:
    report = Path(tempfile.mkdtemp(dir=scratch), "report.xml")
    settings = [f"{name}={value}" for name, value in environment.items()]
    # timeout would take pytest out of the terminal's process group, where Ctrl-C reaches it.
    limit = bounded(Settings.time_limit) if Settings.time_limit else []
    options = ["-v" if Settings.progress else "-q", f"--junitxml={report}"]
    done = capture([*limit, "env", *settings, python, "-m", "pytest", *options, folder])
    counts: Counter[str] = Counter()
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                counts["failed"] += 1
            else:
                counts["skipped" if "skipped" in tags else "passed"] += 1
    if done.returncode and not counts["failed"]:
        counts["failed"] = 1
    show(folder, counts, done.stdout)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="a cmocka program")
    parser.add_argument(
        "--tap", action="append", default=[], metavar="COMMAND", help="a shell command"
    )
    parser.add_argument(
        "--python-tests", nargs="*", default=["tests"], metavar="PATH", help="each has a process"
    )
    parser.add_argument("--progress", action="store_true", help="print each test's result")
    parser.add_argument(
        "--time-limit", type=int, default=0, metavar="SECONDS", help="for each program and PATH"
    )
    parser.add_argument("--stand-in", metavar="FOLDER", help="run tests/gpu on these libraries")
    parser.add_argument("--torch", metavar="PYTHON", help="run tests/torch with this interpreter")
    arguments = parser.parse_args()
    Settings.progress, Settings.time_limit = arguments.progress, arguments.time_limit

    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(
            BRAZE_CACHE_DIR=f"{scratch}/cache",
            BRAZE_VERIFY="1",
            CMOCKA_MESSAGE_OUTPUT="STDOUT",
            ASAN_OPTIONS="detect_leaks=1:allocator_may_return_null=1",
            UBSAN_OPTIONS="print_stacktrace=1",
        )
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            # The longest start first.
            suites = [pool.submit(run_tap, command) for command in arguments.tap]
            suites += [pool.submit(run_pytest, scratch, path) for path in arguments.python_tests]
            if arguments.torch:
                suites.append(pool.submit(run_pytest, scratch, "tests/torch", arguments.torch))
            suites += [pool.submit(run_cmocka, program) for program in arguments.programs]
            if libraries := arguments.stand_in:
                suites.append(
                    pool.submit(run_pytest, scratch, "tests/gpu", LD_LIBRARY_PATH=libraries)
                )
            totals = sum((suite.result() for suite in suites), Counter[str]())
    numbers = " ".join(str(totals[outcome]) for outcome in OUTCOMES)
    Path(os.environ.get("BRAZE_BUILD", "build"), "test-totals").write_text(f"{numbers}\n")
    print(summary(totals))
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
