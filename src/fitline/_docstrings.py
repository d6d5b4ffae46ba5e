"""Entries that several docstrings share are written once, and copied into the others on import.

A docstring refers to entries by their names, and by the public name whose docstring defines them:

    workers, weights
        As in `fitline.fit`.

An editor reads the source, and shows that sentence. `help()` and the site show the entries in full.
Any text after the sentence is appended to each entry.
"""

import inspect
import re
import sys
from collections.abc import Iterable
from functools import partial, reduce
from types import LazyImportType
from typing import Any

_ENTRY = re.compile(r"^(\w+).*(?:\n    .*)+", re.MULTILINE)
_REFERENCE = re.compile(r"^(\w.*)\n    As in `fitline\.([\w.]+)`\.(.*(?:\n    .*)*)", re.MULTILINE)


def _parse_entries(source: str) -> dict[str, str]:
    """Return the entries of the docstring of the public name `source`, keyed by first word."""
    owner = reduce(getattr, source.split("."), sys.modules["fitline"])
    return {entry[1]: entry[0] for entry in _ENTRY.finditer(inspect.cleandoc(owner.__doc__ or ""))}


def _expand_reference(entry_cache: dict[str, dict[str, str]], reference: re.Match[str]) -> str:
    names, source, suffix = reference.groups()
    if source not in entry_cache:
        entry_cache[source] = _parse_entries(source)
    suffix = suffix and "\n   " + suffix
    return "\n".join(entry_cache[source][name] + suffix for name in names.split(", "))


def expand_docstrings(public_objects: Iterable[Any]) -> None:
    """Expand the references in the docstrings of these functions, classes and their methods."""
    expand_reference = partial(_expand_reference, {})
    for item in public_objects:
        if isinstance(item, LazyImportType):  # globals() does not resolve lazy imports.
            item = item.resolve()
        for owner in (item, *vars(item).values()) if isinstance(item, type) else (item,):
            docstring = owner.__doc__ or ""  # python -OO strips docstrings.
            if callable(owner) and "As in `" in docstring:
                owner.__doc__ = _REFERENCE.sub(expand_reference, inspect.cleandoc(docstring))
