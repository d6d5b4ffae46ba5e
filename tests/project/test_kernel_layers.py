"""The kernel's files are included lowest layer first."""

import re
from pathlib import Path

KERNEL = Path(__file__).parents[2] / "src" / "fitline" / "_kernel"


def list_includes(path):
    """Return the files that `path` includes, at any depth and in order."""
    names = re.findall(r'^include "(.*)"', path.read_text(), re.M)
    return [file for name in names for file in list_includes(path.parent / name)] or [path]


def test_no_include_uses_a_later_one():
    earlier = ""
    for path in list_includes(KERNEL / "kernel.pxi"):
        code = re.sub(r'(?s)""".*?"""|#[^\n]*', "", path.read_text())
        functions = re.findall(r"^(?:cp?def|def) [^\n(=]*?(\w+)\(", code, re.M)
        types = re.findall(r"^(?:ctypedef struct|cdef class) (\w+)", code, re.M)
        forward_references = [f for f in functions if re.search(rf"(?<![.\w]){f}\(", earlier)]
        assert not forward_references + [t for t in types if re.search(rf"\b{t}\b", earlier)], path
        earlier += code
