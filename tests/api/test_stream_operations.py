"""Random sequences of points, chunks, merges, drops and pickles, against exact arithmetic."""

import pickle

import numpy as np
import pytest

from fitline import Accumulator, GroupAccumulator
from oracle import ExactFit, check_ewm

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
KEY_FORMATS = [int, "key {:03}".format, lambda number: (number % 2, f"{number:03}")]


def pickle_roundtrip(accumulator):
    return pickle.loads(pickle.dumps(accumulator))


def run_operations(seed, *, keyed, timed=False, **options):
    """Yield the accumulator, and the rows (x, y, weight, time) that each key should have."""
    rng, format_key = np.random.default_rng(seed), KEY_FORMATS[seed % 3]
    accumulator_type = GroupAccumulator if keyed else Accumulator
    accumulator, expected_rows = accumulator_type(**options), {}
    can_merge = timed or "halflife" not in options
    for step in range(60):
        count = rng.choice([0, 1, 3, 3, 25])
        keys = [format_key(k) for k in rng.integers(step // 10, step // 10 + 5, count).tolist()]
        x = rng.integers(0, 999, count) + 2**60 if seed % 5 == 0 else rng.normal(1e9, 1, count)
        y = rng.normal(size=count) * 10.0 ** (seed % 12 * 9)
        y[rng.random(count) < 0.1] = np.nan
        weights = rng.uniform(0, 3, count).round() if rng.random() < 0.3 else None
        times = 2**60 + step * 3 + rng.integers(-20, 20, count)  # Some rows are late.
        columns = {"x": x, "y": y, "weights": weights, "on": times if timed else None}
        columns = {name: values for name, values in columns.items() if values is not None}

        target = accumulator_type(**options) if can_merge and rng.random() < 0.3 else accumulator
        if rng.random() < 0.5:
            for row, key in enumerate(keys):
                point = {name: values.tolist()[row] for name, values in columns.items()}
                target.update(**point, **({"by": key} if keyed else {}))
        elif not keyed:
            target.update(**columns)
        elif seed % 3 == 2:
            target.update(**columns, by=([key[0] for key in keys], [key[1] for key in keys]))
        else:
            target.update(**columns, by=keys if step % 2 else np.array(keys))
        if target is not accumulator:
            accumulator.merge(pickle_roundtrip(target) if step % 2 else target)
        row_weights = np.ones(count) if weights is None else weights
        for key, *row in zip(keys, x.tolist(), y, row_weights, times.tolist(), strict=True):
            expected_rows.setdefault(key if keyed else None, []).append(row)

        if rng.random() < 0.1:
            accumulator = pickle_roundtrip(accumulator)
        if keyed and rng.random() < 0.1:
            dropped = [format_key(step // 10 + 1), format_key(999)]
            accumulator.drop(dropped)
            expected_rows = {k: rows for k, rows in expected_rows.items() if k not in dropped}
        if step % 30 == 29:
            yield accumulator, expected_rows


def iterate_fits(accumulator, expected_rows):
    """Yield (fits, index, rows) for each way of reading each key."""
    if isinstance(accumulator, Accumulator):
        yield accumulator.fit(), (), expected_rows[None]
        return
    for key, rows in expected_rows.items():
        yield accumulator.fit_group(key), (), rows
    keys, fits = accumulator.fit()
    keys = list(zip(*keys, strict=True)) if isinstance(keys, tuple) else keys.tolist()
    assert keys == sorted(expected_rows)
    for index, key in enumerate(keys):
        yield fits, index, expected_rows[key]


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_random_operations(seed, keyed):
    through_origin = seed % 4 == 3
    for state in run_operations(seed, keyed=keyed, through_origin=through_origin):
        for fits, index, rows in iterate_fits(*state):
            x, y, weights, _ = zip(*rows, strict=True)
            exact = ExactFit(x, y, weights, through_origin)
            exact.check(fits, index)
            assert fits.nobs[index] == exact.n


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(("seed", "halflife"), list(enumerate([0.07, 1, 7.3, 1e6, 0.5, 30])))
def test_random_operations_with_a_halflife(seed, halflife, timed, keyed):
    options = {"halflife": halflife, "through_origin": seed == 2}
    for state in run_operations(seed, keyed=keyed, timed=timed, **options):
        for fits, index, rows in iterate_fits(*state):
            x, y, weights, times = map(np.array, zip(*rows, strict=True))
            times = times if timed else np.arange(len(rows))
            check_ewm(
                fits, index, x, y, (times.max() - times).tolist(), halflife, weights, seed == 2
            )
            assert fits.nobs[index] == np.count_nonzero(weights[~np.isnan(y)])
