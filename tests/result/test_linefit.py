"""A LineFit is an immutable value, which can be indexed, printed and put in a table."""

import copy
from unittest.mock import Mock

import numpy as np
import pytest

from fitline import LineFit, fit, fit_rolling
from fitline._engine import callbacks
from oracle import SCIPY_FIELDS, are_fields_identical
from samples import DAYS, SLOPE, X, Y, make_noisy_line


@pytest.fixture
def cube():
    y = np.random.default_rng(0).normal(size=(4, 6, 6))
    y[0, 0, 0] = np.nan
    return y


def test_methods_broadcast_on_a_batch(cube):
    fits = fit(X, cube, axis=1, nan_policy="omit")
    assert fits.shape == (4, 6)
    assert len(fits) == 4
    assert [row.shape for row in fits] == [(6,)] * 4
    assert fits[1:, [0, 2]].shape == (3, 2)
    assert fits[fits.slope > 0].slope.min() > 0
    for i, j in [(0, 0), (3, 2)]:
        line = fit(X, cube[i, :, j], nan_policy="omit")
        assert fits[i, j].to_dict() == line.to_dict()
        for name in ("predict", "confidence_band", "prediction_band", "inverse_predict"):
            np.testing.assert_equal(
                np.array(getattr(fits, name)(X[:, None, None]))[..., i, j], getattr(line, name)(X)
            )
        assert tuple(np.array(fits.slope_interval())[:, i, j]) == line.slope_interval()
        for keepdims in (False, True):
            residuals = fit(X, cube, axis=1, nan_policy="omit", keepdims=keepdims).residuals(
                X, cube
            )
            np.testing.assert_equal(residuals[i, :, j], line.residuals(None, cube[i, :, j]))
    with pytest.raises(ValueError, match=r"x\[:, None, None\]"):
        fits.predict([1, 2, 3])


def test_immutable(cube):
    for line in (fit(X, Y), fit(X, cube, axis=1)):
        for name in (*SCIPY_FIELDS, "df", "anything"):
            with pytest.raises(AttributeError):
                setattr(line, name, 0)
        assert are_fields_identical(copy.deepcopy(line), line)
    for values in (line.slope, line.pvalue, line.df, line[[0]].slope, copy.deepcopy(line).slope):
        with pytest.raises(ValueError, match="read-only"):
            values[...] = 0
    with pytest.raises(TypeError, match="single fit"):
        fit(X, Y)[0]
    with pytest.raises(TypeError, match="comes from fit"):
        LineFit()


def test_repr_and_summary(cube):
    assert (
        repr(fit(X, Y))
        == "LineFit(slope=1.25714, intercept=1.52381, rvalue=0.860707, stderr=0.371795, nobs=6)"
    )
    assert "x in days since 1970" in fit(DAYS, Y, x_unit="D").summary()
    assert "intercept" not in fit(X, Y, through_origin=True).summary()
    fits = fit(X, cube, axis=1)
    assert repr(fits).startswith("LineFit(shape=(4, 6), slope=[[")
    assert "\n" not in repr(fits)
    assert "... 4 more" in fits.summary()


def test_reports_escape_html_and_show_underflowed_pvalues():
    class Quantity(np.ndarray):
        unit = type("Unit", (), {"__str__": lambda self: "<script>"})()

    html = fit(X.view(Quantity), Y)._repr_html_()
    assert "<table>" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "uncentred r squared" in fit(X, Y, through_origin=True).summary()
    x, y = make_noisy_line(20_000)
    significant_fit = fit(x, y)
    assert significant_fit.pvalue == 0
    for text in (significant_fit.summary(), fit(x, y[:, None]).summary()):
        assert f"e{np.floor(significant_fit.log10_pvalue):.0f}" in text


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames(cube, library):
    frame = pytest.importorskip(library).DataFrame
    assert frame(fit(X, cube, axis=1).to_dict()).shape == (24, 13)
    assert frame([fit(X, Y).to_dict()])["slope"][0] == SLOPE


def test_summary_counts_dropped_points(cube):
    assert "dropped" not in fit(X, Y).summary()
    line = fit(X, [3, 1, None, 6, 5, 9])
    for result in (line, copy.deepcopy(line), fit(X, cube, axis=1)):
        assert result.summary().endswith("\n1 point was dropped for missing values.")
    assert "dropped" not in fit(X, cube, axis=1)[1:].summary()
    assert "dropped" not in fit(X, cube, axis=1, nan_policy="propagate").summary()
    x = [None, 1, 2, 3, 4, 5]
    assert "<p>24 points were dropped" in fit(x, cube, axis=1)._repr_html_()
    assert "dropped" not in fit_rolling(x, Y, 3).summary()


@pytest.mark.parametrize(
    ("function", "pass_count"), [(copy.copy, 0), (repr, 1), (LineFit.summary, 1)]
)
def test_windows_compute_only_the_required_fields(function, pass_count, monkeypatch):
    compute_deferred = Mock(wraps=callbacks.compute_deferred)
    monkeypatch.setattr(callbacks, "compute_deferred", compute_deferred)
    function(fit_rolling(X, Y, 3))
    assert compute_deferred.call_count == pass_count
