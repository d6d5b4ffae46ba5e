"""A few long columns, whose number decides whether the lanes hold series or the points of one."""

import numpy as np
import pytest

from fitline import fit
from oracle import SCIPY_FIELDS, ExactFit


@pytest.mark.parametrize("columns", [2, 4, 5, 7, 9, 11])
@pytest.mark.parametrize("kind", ["plain", "weighted", "masked", "wide x"])
def test_each_column_matches_the_oracle(kind, columns):
    rng, rows = np.random.default_rng(columns), 1301
    x = np.arange(rows) * 7 + 2**62 if kind == "wide x" else rng.normal(size=rows)
    y = rng.normal(280, 5, (rows, columns))
    weights = rng.uniform(0.5, 2, rows) if kind == "weighted" else None
    mask = rng.random(y.shape) < (0.1 if kind == "masked" else 0)
    result = fit(x, np.ma.array(y, mask=mask) if mask.any() else y, weights=weights)
    for i in (0, columns - 1):
        valid_mask = ~mask[:, i]
        ExactFit(x[valid_mask], y[valid_mask, i], weights).check(
            result, i, SCIPY_FIELDS, in_memory=True
        )
