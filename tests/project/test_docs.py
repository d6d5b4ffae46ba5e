"""Each page runs on its own, prints what it shows, and is reached from the README."""

import re
import shlex
from pathlib import Path

import pytest

from examples import run_examples

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "PYPI.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if ">>>" in text])
def test_page(page, tmp_path):
    blocks = re.findall(r"(?s)```pycon\n(.*?)```", PAGES[page])
    assert "".join(blocks).count(">>>") == PAGES[page].count(">>>")
    run_examples("\n".join(blocks), page, tmp_path)


def test_a_page_with_a_missing_import_fails(tmp_path):
    with pytest.raises(AssertionError, match="name 'fit' is not defined"):
        run_examples(">>> line = fit([0, 1], [2, 3])", "missing import", tmp_path)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\((.*?)\)", PAGES["README.md"], re.M))
    only_for_the_site = {"docs/index.md", "docs/changelog.md"}
    assert listed == {page for page in PAGES if page.startswith("docs/")} - only_for_the_site


def test_first_command(python):
    command, printed = re.search(r"&& (python -c .*)\n# (.*)", PAGES["README.md"]).groups()
    assert python(shlex.split(command)[2]) == printed
