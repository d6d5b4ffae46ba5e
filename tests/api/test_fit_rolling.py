"""The arguments and the result of fit_rolling."""

import pickle

import numpy as np
import pytest

from fitline import fit, fit_rolling
from samples import DAYS, X, Y, replace_items
from window_samples import REFERENCE_FITS, RX, RY


def test_small_example():
    assert REFERENCE_FITS.slope[[7, 11, 18, 19]].tolist() == [-0.8, -0.9, 0.3, 0.9]
    assert np.isnan(REFERENCE_FITS.slope[:4]).all()
    assert REFERENCE_FITS.nobs[:6].tolist() == [1, 2, 3, 4, 5, 5]
    np.testing.assert_equal(
        fit_rolling(X, Y, 3, min_count=2).slope, [np.nan, -2, 0.5, 2.5, 0.5, 1.5]
    )
    np.testing.assert_equal(fit_rolling(RX + 1.7e9, RY, 5).slope, REFERENCE_FITS.slope)
    assert REFERENCE_FITS[19].to_dict() == fit(RX[15:], RY[15:]).to_dict()
    np.testing.assert_equal(REFERENCE_FITS.predict(RX)[19], fit(RX[15:], RY[15:]).predict(19))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("window", [4, 300, "5D", "400D"])
def test_any_axis(axis, window):
    rng = np.random.default_rng(0)
    y = np.moveaxis(rng.normal(size=(3, 2, 701)), -1, axis).copy()
    shared = np.cumsum(rng.integers(1, 3, 701)).astype("M8[D]")
    per_series = np.cumsum(rng.integers(1, 3, y.shape), axis).astype("M8[D]")
    for x in (shared, per_series):
        fits = fit_rolling(x, y, window, axis=axis, min_count=2, x_unit="D")
        assert fits.shape == y.shape
        for index in np.ndindex(3, 2):
            dates = x if x is shared else np.moveaxis(x, axis, -1)[index]
            expected = fit_rolling(
                dates, np.moveaxis(y, axis, -1)[index], window, min_count=2, x_unit="D"
            )
            np.testing.assert_allclose(
                np.moveaxis(fits.slope, axis, -1)[index], expected.slope, rtol=3e-16
            )


def test_missing_values_count_against_min_count():
    y = replace_items(RY, 8, np.nan)
    for fits in (
        fit_rolling(RX, y, 5, nan_policy="omit"),
        fit_rolling(RX, np.ma.masked_invalid(y), 5),
    ):
        assert np.flatnonzero(np.isnan(fits.slope)).tolist() == [0, 1, 2, 3, 8, 9, 10, 11, 12]
    assert fit_rolling(RX, np.ma.masked_invalid(y), 5, min_count=4).nobs[8] == 4
    assert np.isnan(fit_rolling(RX, y, 5, min_count=2, nan_policy="propagate").slope[8:13]).all()
    with pytest.raises(ValueError, match="contains nan"):
        fit_rolling(RX, y, 50, nan_policy="raise")


@pytest.mark.parametrize("through_origin", [False, True])
def test_each_field_alone(through_origin):
    all_fields = fit_rolling(RX, RY, 5, through_origin=through_origin)
    for name, expected in all_fields.to_dict().items():
        fits = fit_rolling(RX, RY, 5, fields=[name], through_origin=through_origin)
        for clone in (fits, pickle.loads(pickle.dumps(fits))):
            np.testing.assert_equal(clone.to_dict(), {name: expected})
        assert getattr(fits[7], name) == expected[7]
        assert name in repr(fits)
        assert name in fits.summary()


def test_a_field_that_was_not_computed():
    fits = fit_rolling(RX, RY, 5, fields=["slope"])
    for read in (lambda: fits.pvalue, lambda: fits[5].df, lambda: fits.predict(1)):
        with pytest.raises(AttributeError, match=r"not computed.*fields=\['slope'\]"):
            read()


def test_no_rows():
    assert fit_rolling([], [], 3).shape == fit_rolling(DAYS[:0], [], "D", x_unit="D").shape == (0,)
    assert fit_rolling(DAYS, np.empty((6, 0)), "D", x_unit="D").shape == (6, 0)


@pytest.mark.parametrize(
    ("x", "window", "options", "error", "text"),
    [
        (X, 1, {}, ValueError, "at least 2"),
        (X, 2.5, {}, TypeError, "number of rows or a duration"),
        (X, 3, {"min_count": 4}, ValueError, "above the window"),
        (X, 3, {"min_count": -1}, ValueError, "negative"),
        (X, 3, {"fields": ["slop"]}, ValueError, "fields must name"),
        (X, 3, {"fields": []}, ValueError, "fields must name"),
        (X, 3, {"axis": None}, TypeError, "axis must be an integer"),
        (X, "2D", {}, TypeError, "needs dates"),
        (DAYS, "0D", {"x_unit": "D"}, ValueError, "window must be a positive"),
        (DAYS[::-1], "2D", {"x_unit": "D"}, ValueError, "must be sorted"),
        (replace_items(DAYS, 0, "NaT"), "2D", {"x_unit": "D"}, ValueError, "missing dates"),
    ],
)
def test_invalid_arguments(x, window, options, error, text):
    with pytest.raises(error, match=text):
        fit_rolling(x, Y, window, **options)


def test_fitted_is_the_prediction_at_each_row():
    for options in ({}, {"center": True}, {"through_origin": True}):
        x = DAYS - DAYS[0] if "through_origin" in options else DAYS
        fits = fit_rolling(x, Y, 3, x_unit="D", fields=["fitted"], **options)
        np.testing.assert_equal(fits.fitted, fit_rolling(x, Y, 3, x_unit="D", **options).predict(x))
        assert list(fits.to_dict()) == ["fitted"]
    with pytest.raises(AttributeError, match="in fields"):
        fit_rolling(X, Y, 3).fitted  # noqa: B018
