# SPDX-License-Identifier: MIT
"""The docs' links lead somewhere, and the first pages' examples run."""

import re
import sys

import pytest

from helpers import ROOT, cli, execute, output_of

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("tests/*/README.md"),
    ROOT / "LICENSES/README.md",
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("name", ["README.md", "docs/start.md"])
def test_the_first_pages_run_as_they_stand(name):
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.S)
    done = execute(sys.executable, "-c", program)
    assert done.stdout.splitlines() == re.findall(r"^print.*  # (.*)", program, re.M), done.stderr


def test_the_readmes_commands_run_as_they_stand(monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = re.findall(r"^    braze (.*)", (ROOT / "README.md").read_text(), re.M)
    assert lines
    for line in lines:
        assert "float32[" in output_of(cli(*line.split()))
