# SPDX-License-Identifier: MIT
"""What the docs say of the tree is true: where links lead, and which way includes point."""

import re

import pytest

from helpers import ROOT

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


def test_includes_point_one_way():
    folders = re.findall(r"^\| `(\S+/)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)

    def rank(path):
        holders = [folder for folder in folders if path.is_relative_to(ROOT / folder)]
        return folders.index(max(holders, key=len))

    includes = [
        (source, ROOT / ("" if (ROOT / name).exists() else "userspace") / name)
        for top in ("userspace", "firmware-stubs", "kernel")
        for source in (ROOT / top).rglob("*.[ch]")
        for name in re.findall(r'^#include "(.+/.+)"', source.read_text(), re.M)
    ]
    assert len(includes) > 500
    assert [pair for pair in includes if rank(pair[1]) > rank(pair[0])] == []
