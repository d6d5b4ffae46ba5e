"""The compiled kernel, in the fastest variant that this machine can run."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from .cpu import list_variants

VARIANT = os.environ.get("FITLINE_SIMD") or list_variants()[0]
if VARIANT not in list_variants():
    raise ImportError(
        f"FITLINE_SIMD={VARIANT} cannot run on this machine. "
        f"Unset it, or choose from: {', '.join(list_variants())}."
    )

# Even a variant's initialisation uses its instructions, so only the chosen one is imported.
if TYPE_CHECKING:
    from . import baseline as kernel
else:
    kernel = import_module(f".{VARIANT}", __name__)

__all__ = ["VARIANT", "kernel", "list_variants"]
