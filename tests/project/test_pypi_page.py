"""The page on PyPI works outside the repository."""

import re
import tomllib
from pathlib import Path

import fitline

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PAGE = (ROOT / PROJECT["readme"]).read_text(encoding="utf-8")


def find_relative_links(markdown):
    """Return the inline, reference-style and HTML link targets that are not https URLs."""
    pattern = r"""(?m)(?:\]\(|^\[.+\]: +|(?:href|src)=["'])([^\s)"']+)"""
    return [url for url in re.findall(pattern, markdown) if not url.startswith("https://")]


def test_the_package_description_has_no_relative_link():
    """README.md has such links, so it shows that the search works, and must not be the page."""
    assert "docs/speed.png" in find_relative_links((ROOT / "README.md").read_text(encoding="utf-8"))
    assert find_relative_links(PAGE) == []


def test_the_functions_that_it_names_exist():
    table = "".join(line for line in PAGE.splitlines() if line.startswith("|"))
    names = set(re.findall(r"`(\w+)`", table))
    assert "linregress" in names
    assert names <= set(fitline.__all__)


def test_it_states_the_required_python_and_every_user_extra():
    assert f"Python {PROJECT['requires-python'].removeprefix('>=')} or later" in PAGE
    extras = set(PROJECT["optional-dependencies"]) - {"test", "test-core", "docs", "bench"}
    assert extras <= set(re.findall(r"`(\w+)`", PAGE))
