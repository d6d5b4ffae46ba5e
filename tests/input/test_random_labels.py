"""Seeded pairs of indexes, for each pair of arguments: only equal indexes are accepted."""

import itertools

import numpy as np
import pytest

import fitline
from fitline import Accumulator, GroupAccumulator, detrend, fit, fit_ewm, fit_groups, fit_rolling

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.single_variant

ROW_COUNT = 12
REMEDY_PATTERN = "pair by label.*pair by position"
rng = np.random.default_rng(0)
VALUES = {
    "x": rng.normal(size=ROW_COUNT),
    "y": rng.normal(size=ROW_COUNT),
    "weights": rng.uniform(1, 2, ROW_COUNT),
    "replicates": rng.integers(1, 4, ROW_COUNT),
    "by": np.arange(ROW_COUNT) % 2,
    "second_key": np.arange(ROW_COUNT) // 6,
    "on": np.arange(ROW_COUNT),
    "fitted_y": rng.normal(size=ROW_COUNT),
}


def fit_accumulator(x, y, weights):
    accumulator = Accumulator()
    accumulator.update(x, y, weights=weights)
    return accumulator.fit().slope


def fit_group_accumulator(x, y, weights, by, on):
    accumulator = GroupAccumulator(halflife=3)
    accumulator.update(x, y, by, weights=weights, on=on)
    return accumulator.fit()[1].slope


def create_data_array(y):
    """Keep the index of a Series as the coordinate. Any other y has no coordinate."""
    return pytest.importorskip("xarray").DataArray(y, dims="t")


def fit_weighted_line():
    return fit(VALUES["x"], VALUES["x"] + VALUES["y"] / 10, weights=VALUES["weights"])


CALLS = {
    "fit": lambda x, y, weights: fit(x, y, weights=weights).slope,
    "fit_groups": lambda x, y, weights, by, second_key: (
        fit_groups(x, y, (by, second_key), weights=weights)[1].slope
    ),
    "fit_rolling": lambda x, y, weights, by, on: (
        fit_rolling(x, y, 7, weights=weights, by=by, on=on).slope
    ),
    "fit_ewm": lambda x, y, weights, by, on: fit_ewm(x, y, 3, weights=weights, by=by, on=on).slope,
    "detrend": lambda x, y, weights, by: detrend(x, y, weights=weights, by=by),
    "update": fit_accumulator,
    "update by key": fit_group_accumulator,
    "xarray.fit": lambda x, y, weights: (
        fitline.xarray.fit(x, create_data_array(y), dim="t", weights=weights, fields="slope").slope
    ),
    "a Dataset": lambda x, y: (
        fitline.xarray.fit(
            x, create_data_array(y).to_dataset(name="v"), dim="t", fields="slope"
        ).v_slope
    ),
    "xarray.fit_rolling": lambda x, y, on: (
        fitline.xarray.fit_rolling(x, create_data_array(y), 7, dim="t", on=on, fields="slope").slope
    ),
    "residuals": lambda x, y: fit_weighted_line().residuals(x, y),
    "prediction_band": lambda x, weights: fit_weighted_line().prediction_band(x, weights=weights),
    "inverse_predict": lambda y, replicates, weights: fit_weighted_line().inverse_predict(
        y, replicates=replicates, weights=weights
    ),
    "windows.predict": lambda x, fitted_y: fit_rolling(None, fitted_y, 3).predict(x),
    "windows.residuals": lambda y, by: fit_rolling(VALUES["x"], VALUES["y"], 3, by=by).residuals(
        VALUES["x"], y
    ),
}


def draw_long_index(rng):
    """Return an index of a common type, with more labels than ROW_COUNT."""
    size = 2 * ROW_COUNT
    return [
        pd.RangeIndex(size),
        pd.Index(rng.permutation(size) * 0.5),
        pd.bdate_range("2024-01-01", periods=size),
        pd.date_range("2024-03-30", periods=size, freq="6h", tz="Europe/Paris"),
        pd.period_range("2020-01", periods=size, freq="M"),
        pd.Index([f"row {k}" for k in range(size)]),
        pd.CategoricalIndex([f"row {k}" for k in range(size)]),
        pd.MultiIndex.from_product([range(6), range(4)], names=["i", "j"]),
    ][rng.integers(8)]


def draw_indexes(rng, change):
    full_index = draw_long_index(rng)
    left = full_index[:ROW_COUNT]
    if change == "copied":
        return left, full_index[np.arange(ROW_COUNT)].copy(deep=True)
    if change == "shifted":
        return left, full_index[(start := rng.integers(1, ROW_COUNT)) : start + ROW_COUNT]
    if change == "one deleted":
        first, second = rng.choice(ROW_COUNT, 2, replace=False)
        return full_index[: ROW_COUNT + 1].delete(first), full_index[: ROW_COUNT + 1].delete(second)
    if change == "permuted":
        return left, left[np.roll(np.arange(ROW_COUNT), rng.integers(1, ROW_COUNT))]
    square = pd.MultiIndex.from_product([range(4), range(4)], names=["i", "j"])
    swapped = square.swaplevel().sort_values()  # Only the names of the levels differ.
    return square[:ROW_COUNT], swapped[:ROW_COUNT]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "change", ["copied", "shifted", "one deleted", "permuted", "swapped levels"]
)
def test_each_pair_of_arguments(name, change):
    if "xarray" in name or "Dataset" in name:
        pytest.importorskip("xarray")
    call, rng = CALLS[name], np.random.default_rng(len(name) * len(change))
    arguments = call.__code__.co_varnames[: call.__code__.co_argcount]
    unlabelled = {argument: VALUES[argument] for argument in arguments}
    for pair in [*itertools.permutations(arguments, 2)] * 2:
        indexes = dict(zip(pair, draw_indexes(rng, change), strict=True))
        labelled = unlabelled | {
            argument: pd.Series(VALUES[argument], index) for argument, index in indexes.items()
        }
        if change == "copied":
            np.testing.assert_array_equal(call(**labelled), call(**unlabelled))
        else:
            with pytest.raises(ValueError, match=REMEDY_PATTERN):
                call(**labelled)
