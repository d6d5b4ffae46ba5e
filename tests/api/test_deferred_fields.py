"""Without `fields`, fit_rolling and fit_ewm compute all but the slope when it is first read."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fitline import ConstantInputWarning, fit_ewm, fit_rolling
from fitline._engine import callbacks

ROW_COUNT = 300


def make_arguments():
    generator = np.random.default_rng(0)
    x, y, weights = generator.random((3, ROW_COUNT))
    return {
        "x": x,
        "y": np.ma.array(y, mask=generator.random(ROW_COUNT) < 0.05),
        "weights": weights,
        "on": np.arange(ROW_COUNT),
        "by": generator.integers(3, size=ROW_COUNT),
    }


def call_with(function, arguments, names, **options):
    optional = {name: arguments[name] for name in names}
    return function(arguments["x"], arguments["y"], 20, min_count=3, **optional, **options)


@pytest.mark.parametrize("function", [fit_rolling, fit_ewm])
@pytest.mark.parametrize("names", [[], ["weights"], ["on"], ["by"], ["weights", "on", "by"]])
def test_overwriting_the_input_changes_no_field(function, names):
    arguments = make_arguments()
    expected = call_with(function, arguments, names).to_dict()
    fits = call_with(function, arguments, names)
    for values in arguments.values():
        values[...] = 1
    np.testing.assert_equal(fits.to_dict(), expected)
    eager = call_with(function, make_arguments(), names, fields=list(expected))
    for name, values in expected.items():
        np.testing.assert_allclose(values, getattr(eager, name), rtol=1e-11, err_msg=name)


@pytest.mark.parametrize("function", [fit_rolling, fit_ewm])
def test_a_pickle_has_every_field_and_no_input(function):
    fits = call_with(function, make_arguments(), [])
    restored = pickle.loads(pickle.dumps(fits))
    np.testing.assert_equal(restored.to_dict(), fits.to_dict())
    np.testing.assert_equal(restored.predict(2.0), fits.predict(2.0))


@pytest.mark.parametrize("function", [fit_rolling, fit_ewm])
def test_all_fields_take_two_further_passes(function, monkeypatch):
    passes, compute_deferred = [], callbacks.compute_deferred

    def count_pass(*arguments):
        passes.append(arguments[0])
        return compute_deferred(*arguments)

    monkeypatch.setattr(callbacks, "compute_deferred", count_pass)
    fits = call_with(function, make_arguments(), [])
    assert np.isfinite(fits.slope[-1])
    assert passes == []
    fits.to_dict()
    fits.predict(2.0)
    assert len(passes) == 2


def test_threads_read_the_same_arrays():
    x, y = np.random.default_rng(0).random((2, 50_000))
    fits = fit_rolling(x, y, 20)
    names = ["intercept", "stderr", "x_mean", "pvalue"] * 4
    with ThreadPoolExecutor(8) as pool:
        arrays = list(pool.map(lambda name: getattr(fits, name), names))
    for name, values in zip(names, arrays, strict=True):
        assert values is getattr(fits, name)
        assert not values.flags.writeable


def test_the_call_warns_and_reading_does_not():
    with pytest.warns(ConstantInputWarning):
        fits = fit_rolling([0, 1, 1, 1, 2], [3, 1, 4, 6, 5], 3)
    with warnings.catch_warnings(action="error"):
        assert np.isnan(fits.stderr).tolist() == [True, True, False, True, False]
