"""Each public name has a docstring that matches its signature, with an example that runs."""

import inspect
import pydoc
import re
from functools import reduce
from pathlib import Path

import pytest

import fitline
from examples import run_examples
from fitline._result.fields import PUBLIC

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
REFERENCE_NAMES = re.findall(r"^ +fitline\.([\w.]+)$", REFERENCE, re.M)
MEMBERS = [
    f"{owner.__name__}.{name}"
    for owner in (fitline.LineFit, fitline.Accumulator, fitline.GroupAccumulator)
    for name in vars(owner)
    if not name.startswith("_")
]
NAMES = [*REFERENCE_NAMES, *MEMBERS, *(f"LineFit.{name}" for name in PUBLIC)]


def resolve_name(name):
    if name.startswith(("polars.", "xarray.")):
        pytest.importorskip(name.partition(".")[0])
    return reduce(getattr, name.split("."), fitline)


def parse_sections(item):
    """Return the unindented lines of each section, which are the headings of its entries."""
    parts = re.split(r"\n(.+)\n-{3,}\n", inspect.cleandoc(item.__doc__))
    headings = (re.findall(r"^\S.*", body, re.M) for body in parts[2::2])
    return dict(zip(parts[1::2], headings, strict=True))


@pytest.mark.parametrize("prefix", ["", "polars.", "xarray."])
def test_the_reference_lists_every_public_name(prefix):
    module = pytest.importorskip(f"fitline.{prefix}".rstrip("."), exc_type=ImportError)
    listed = [name for name in REFERENCE_NAMES if name.rpartition(".")[0] == prefix.rstrip(".")]
    assert sorted(listed) == sorted(prefix + name for name in module.__all__)


@pytest.mark.parametrize("name", NAMES)
def test_the_example_runs(name, tmp_path):
    run_examples(resolve_name(name).__doc__, name, tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_agrees_with_the_signature(name):
    item = resolve_name(name)
    sections = parse_sections(item)
    if not callable(item) or name.endswith("Warning"):
        assert "Parameters" not in sections
        return
    signature = inspect.signature(item)
    parameters = {
        key: parameter for key, parameter in signature.parameters.items() if key != "self"
    }
    headings = [
        heading.split(" : ")
        for heading in sections.get("Parameters", sections.get("Attributes", []))
    ]
    types = {key: type_text for keys, type_text in headings for key in keys.split(", ")}
    assert list(types) == list(parameters)
    for key, type_text in types.items():
        default = parameters[key].default
        documented_default = re.search(r", (optional|default .*)$|$", type_text)[1]
        expected = "optional" if default is None else f"default {default!r}"
        assert documented_default == (None if default is inspect.Parameter.empty else expected), key
    if "Parameters" in sections:
        assert sections["Raises"]
    if not isinstance(item, type):
        assert ("Returns" in sections) == (signature.return_annotation is not None)
    if "nan_policy" in parameters and not isinstance(item, type):
        assert "ConstantInputWarning" in sections["Warns"]


@pytest.mark.parametrize("name", NAMES)
def test_help_has_no_unexpanded_reference(name):
    text = pydoc.render_doc(resolve_name(name))
    assert "Examples" in text
    assert "As in `" not in text


def test_a_referenced_entry_is_copied_with_its_suffix():
    text = inspect.cleandoc(fitline.fit_groups.__doc__)
    for entry in ("workers", "TypeError"):
        source_entry = re.search(
            rf"^{entry}.*(\n    .*)+", inspect.cleandoc(fitline.fit.__doc__), re.M
        )[0]
        assert source_entry in text
    assert f"{source_entry}\n    Also if the keys cannot be sorted.\n" in text


def test_fitline_imports_without_docstrings(python, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    assert python("import fitline; print(fitline.fit_groups.__doc__)") == "None"
