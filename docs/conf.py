"""The settings of the site, which `bash .ci/site` builds with Sphinx."""

import inspect
import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes

import fitline

project, release = "fitline", fitline.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["_templates"]
default_role = "literal"  # Backticks in a docstring then mean what they do in Markdown.
myst_heading_anchors = 3
smartquotes = False

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the types in words.
numpydoc_show_class_members = False  # The template lists them.
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"fitline {release}"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = False

# The pages link to each other as Markdown does. These names become links only on the site.
TARGETS = {name: f"fitline.{name}" for name in fitline.__all__}
for name, member in vars(fitline.LineFit).items():
    if inspect.isfunction(member) and not name.startswith("_"):
        TARGETS[name] = TARGETS[f"LineFit.{name}"] = f"fitline.LineFit.{name}"
del TARGETS["plot"]  # It is also the name of an extra.


def read_readme(app, page, source):
    """Open the site with the README, whose links start in the parent directory."""
    if page == "index":
        readme = Path(app.srcdir).parent / "README.md"
        app.env.note_dependency(readme)
        contents = source[0][source[0].index("```{toctree}") :]
        source[0] = readme.read_text(encoding="utf-8").replace("](docs/", "](") + "\n" + contents


def link_names(app, tree):
    """Link each public name in backticks to its reference, and each docs/NAME.md to its page."""
    for term in list(tree.findall(lambda node: isinstance(node, nodes.term | nodes.classifier))):
        name = term.astext()
        if name in TARGETS and name[0].isupper():  # The type of a result or a warning is a class.
            term[:] = [nodes.literal(text=name)]
    for literal in list(tree.findall(nodes.literal)):
        if not isinstance(literal.parent, nodes.paragraph | nodes.term | nodes.classifier):
            continue
        text = literal.astext()
        if page := re.fullmatch(r"docs/([\w-]+)\.md", text):
            link = addnodes.pending_xref(
                "", nodes.inline(text=text), refdomain="std", reftype="doc", refexplicit=False
            )
            link["reftarget"] = f"/{page[1]}"
        elif text in TARGETS or re.fullmatch(
            r"fitline\.(\w+\.)?(?!polars$|xarray$)[^\W_]\w*", text
        ):
            link = addnodes.pending_xref("", literal.deepcopy(), refdomain="py", reftype="obj")
            link["reftarget"] = TARGETS.get(text, text)
        else:
            continue
        link["refwarn"], link["refdoc"] = True, app.env.docname
        literal.parent.replace(literal, link)


def setup(app):
    app.connect("source-read", read_readme)
    app.connect("doctree-read", link_names)
