"""The docs' Python examples run page by page, their links lead somewhere, and none is left out."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *DOCS, ROOT / "benchmarks" / "README.md"]

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
LOCAL_LINK = re.compile(r"\]\(([^)#:]*)(?:#([^)]+))?\)")
FIRST_CELL_LINK = re.compile(r"^\| \[[^]]+\]\((docs/[^)#]+)\)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


def prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    titles = HEADING.findall(prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link that stays within the repository."""
    return [
        ((page.parent / path).resolve() if path else page, anchor)
        for path, anchor in LOCAL_LINK.findall(prose(page))
    ]


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for example in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(compile(example, page.name, "exec"), names)


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_lists_every_page_once():
    assert sorted(ROOT / path for path in FIRST_CELL_LINK.findall(prose(README))) == DOCS


def test_every_picture_is_used():
    linked = {target for page in PAGES for target, _ in links(page)}
    assert set((ROOT / "docs" / "images").iterdir()) <= linked
