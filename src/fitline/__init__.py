"""The line of best fit: fast, and accurate to 1 ulp.

`linregress` replaces SciPy's function of that name. `fit` adds weights, dates and intervals, and
returns a `LineFit`. `fit_table` and `fit_groups` fit each group, `fit_rolling` and `fit_ewm` each
window, and `Accumulator` and `GroupAccumulator` a stream. The modules `fitline.xarray` and
`fitline.polars` work inside those libraries.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ._api.accumulator import Accumulator
from ._api.detrend import detrend
from ._api.ewm import fit_ewm
from ._api.fit import fit
from ._api.group_accumulator import GroupAccumulator
from ._api.groups import fit_groups
from ._api.linregress import linregress
from ._api.rolling import fit_rolling
from ._api.standardize import standardize
from ._api.table import fit_table
from ._docstrings import expand_docstrings as _expand_docstrings
from ._engine.callbacks import register_callbacks as _register_callbacks
from ._engine.warnings import ConstantInputWarning, SmallSampleWarning
from ._result.linefit import LineFit, _restore_line_fit  # noqa: F401 (pickles name it)
from ._result.linregress_result import LinregressResult

__version__ = "0.4.0"

__all__ = [
    "Accumulator",
    "ConstantInputWarning",
    "GroupAccumulator",
    "LineFit",
    "LinregressResult",
    "SmallSampleWarning",
    "detrend",
    "fit",
    "fit_ewm",
    "fit_groups",
    "fit_rolling",
    "fit_table",
    "linregress",
    "standardize",
]
_register_callbacks()
_expand_docstrings(globals()[name] for name in __all__)

if TYPE_CHECKING:
    from . import polars as polars
    from . import xarray as xarray
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("polars", "xarray"):  # imported only when used
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
