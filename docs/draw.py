"""Redraw the plots of the README and the docs from their examples.

Each image is the current figure after the examples that precede it on its page.

Usage: python docs/draw.py
"""

import contextlib
import doctest
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
IMAGE_LINK = re.compile(r"!\[.*\]\((pictures/.*|docs/plot\.png)\)")


def draw_page(page):
    parts = IMAGE_LINK.split(page.read_text(encoding="utf-8"))
    namespace = {}
    for text, image_path in zip(parts[::2], parts[1::2], strict=False):
        for block in re.findall(r"(?s)```pycon\n(.*?)```", text):
            exec(doctest.script_from_examples(block), namespace)
        plt.savefig(page.parent / image_path, dpi=110)
        plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"figure.figsize": (7, 3.6), "figure.constrained_layout.use": True})
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
            draw_page(page)
