"""A table with keys of many types. A test file that imports this skips without pandas."""

import numpy as np
import pytest

from fitline import fit_groups
from samples import WIDE, make_noisy_line

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")  # polars reads these types of pandas through it.
ROW_COUNT = 120
X_VALUES, Y_VALUES = make_noisy_line(ROW_COUNT)
CODES = np.arange(ROW_COUNT) % 4
KEYS = {
    "text": pd.array(["b", "a", None, "c"], "string"),
    "zoned": pd.to_datetime(
        ["2024-11-03 05:30", "2024-11-03 06:30", None, "2020-01-01 00:00"], utc=True
    ).tz_convert("America/New_York"),
    "category": pd.Categorical(
        ["low", "high", None, "mid"], ["low", "mid", "high", "unused"], True
    ),
    "wide": pd.array([WIDE[1], WIDE[1] + 1, None, 0], "Int64"),
}
TABLE = pd.DataFrame(
    {name: keys[CODES] for name, keys in KEYS.items()}
    | {"x": X_VALUES, "y": Y_VALUES, "z": -Y_VALUES}
)
TABLE.index = np.arange(ROW_COUNT) * 2
SLOPE_BY_ROW = fit_groups(X_VALUES, Y_VALUES, CODES)[1].slope[CODES]
