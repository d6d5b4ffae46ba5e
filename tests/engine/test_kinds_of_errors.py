"""The behaviour common to all values of `errors`: options, fields, warnings and containers."""

import pickle

import numpy as np
import pytest

import fitline
from autocorrelated import WAVE, make_red_noise, make_series
from fitline import SmallSampleWarning, fit, fit_groups, fit_rolling, fit_table
from oracle import are_fields_identical
from samples import X, Y

NEW_X = np.array([-50.0, 3, 900])


@pytest.mark.parametrize("errors", ["known", "ar1", "hac"])
def test_offsets_scales_and_pickles(errors):
    x, y, w = make_series(200)
    unshifted = fit(x, y, weights=w, errors=errors)
    unpickled = pickle.loads(pickle.dumps(fit(x + 1e12, y + 1e12, weights=w, errors=errors)))
    assert (unpickled.stderr, unpickled.pvalue) == pytest.approx(
        (unshifted.stderr, unshifted.pvalue), rel=1e-12, abs=0
    )
    shifted = fit(x + 1e12, y, weights=w, errors=errors)
    np.testing.assert_allclose(
        shifted.confidence_band(NEW_X + 1e12), unshifted.confidence_band(NEW_X), rtol=1e-12
    )
    for scale in (1e150, 1e-150):
        scaled = fit(x * scale, y * scale, weights=w / scale**2, errors=errors)
        assert (scaled.stderr, scaled.pvalue) == pytest.approx(
            (unshifted.stderr, unshifted.pvalue), rel=1e-10, abs=0
        )
    assert errors in repr(unshifted)
    assert {"known": "known sigmas", "ar1": "AR(1)", "hac": "HAC"}[errors] in unshifted.summary()
    assert len(unshifted.to_dict()) == 13


@pytest.mark.parametrize("errors", ["known", "ar1", "hac"])
def test_on_dask_and_xarray(errors):
    xr, da = pytest.importorskip("xarray"), pytest.importorskip("dask.array")
    cube, w = make_red_noise((60, 4, 5), 0.5), np.arange(1.0, 61)
    expected = fit(None, cube, weights=w, errors=errors)
    labelled = xr.DataArray(cube, dims=("t", "a", "b"))
    for actual in (
        fit(None, da.from_array(cube, (7, 3, 5)), weights=w, errors=errors),
        fitline.xarray.fit(None, labelled, dim="t", weights=w, errors=errors),
        fitline.xarray.fit(None, labelled.chunk(t=7, a=3), dim="t", weights=w, errors=errors),
    ):
        for name in ("df", "stderr", "pvalue"):
            np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-12)


@pytest.mark.parametrize("errors", ["ar1", "hac"])
def test_zero_residuals(errors):
    for y in (X / 4, X * 0):
        line = fit(3 * X, y, errors=errors)
        assert (line.stderr, line.intercept_stderr, line.df) == (0, 0, 4)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"errors": "known"}, "weights=1 / sigma"),
        ({"errors": "robust"}, "errors must be"),
        ({"errors": "ar1", "lags": 2}, "applies only to errors='hac'"),
        ({"errors": "hac", "lags": -1}, "lags must be"),
        ({"errors": "ar1", "axis": None}, "pooled axes"),
    ],
)
def test_invalid_options(options, text):
    with pytest.raises(ValueError, match=text):
        fit(np.c_[X, X], np.c_[Y, Y], **options)


def test_independent_is_the_default():
    assert are_fields_identical(fit(X, Y), fit(X, Y, errors="independent"))


@pytest.mark.parametrize("errors", ["known", "ar1", "hac"])
@pytest.mark.parametrize("through_origin", [False, True])
def test_a_selected_field_equals_that_of_the_full_fit(errors, through_origin):
    x, y, w = make_series(50)
    table = pytest.importorskip("pandas").DataFrame({"x": x, "y": y, "w": w})
    options = {"errors": errors, "through_origin": through_origin, "alternative": "less"}
    all_fields = fit_groups(x, y, np.zeros(50), weights=w, **options)[1]
    names = [*all_fields.to_dict(), "log10_pvalue"]
    if errors == "ar1":
        names.append("autocorrelation")
    for name in names:
        single_field = fit_table(table, "x", "y", weights="w", fields=name, **options)
        assert single_field[name][0] == pytest.approx(getattr(all_fields, name)[0], rel=1e-14), name


@pytest.mark.parametrize(
    ("errors", "through_origin", "min_count"),
    [("ar1", False, 5), ("ar1", True, 5), ("hac", False, 3), ("hac", True, 2)],
)
def test_too_few_points_keep_their_line_and_warn(errors, through_origin, min_count):
    options = {"errors": errors, "through_origin": through_origin, "nan_policy": "omit"}
    x, y = X + 1, np.stack([Y] * 9, axis=1)
    y[min_count:] = y[min_count - 1, 4] = np.nan
    with pytest.warns(SmallSampleWarning, match=f"needs {min_count} points; the errors are NaN"):
        single_fit = fit(x, y[:, 4], **options)
    with pytest.warns(SmallSampleWarning, match="the errors of 1 of 9 fits are NaN"):
        fits = fit(x, y, **options)
    assert np.isfinite(np.delete(fits.pvalue, 4)).all()
    for short_fit in (single_fit, fits[4]):
        assert short_fit.slope == fit(x, y[:, 4], **options | {"errors": "independent"}).slope
        assert np.isnan([short_fit.stderr, short_fit.pvalue, *short_fit.confidence_band(2)]).all()
        assert "nan" in short_fit.summary()


@pytest.mark.parametrize("errors", ["ar1", "hac"])
def test_a_propagated_nan_does_not_warn(errors):
    fits = fit(X, np.c_[Y, np.where(X > 2, np.nan, Y)], errors=errors, nan_policy="propagate")
    assert np.isnan(fits.stderr).tolist() == [False, True]


@pytest.mark.parametrize("errors", ["ar1", "hac"])
def test_errors_are_finite_for_any_scales_and_weights(errors):
    rng = np.random.default_rng(0)
    for n in (5, 8, 200):
        x, y = rng.normal(size=(2, n, 2000)) * 10.0 ** rng.integers(-70, 70, (2, 1, 2000))
        weights = 10.0 ** (rng.uniform(-1, 1, (n, 2000)) * rng.integers(0, 60, 2000))
        fits = fit(x, y, weights=weights, errors=errors)
        assert np.isfinite([fits.stderr, fits.intercept_stderr, fits.df, fits.pvalue]).all()


def test_only_ar1_has_autocorrelation():
    assert fit(None, np.c_[WAVE, WAVE], errors="ar1")[1].autocorrelation > 0.7
    assert np.isnan(fit(X, 2 * X, errors="ar1").autocorrelation)
    for line in (fit(X, Y), fit(X, np.c_[Y, Y]), fit(X, Y, errors="hac")):
        with pytest.raises(AttributeError, match="only a fit with errors='ar1' has it"):
            line.autocorrelation  # noqa: B018
    with pytest.raises(ValueError, match="Only a fit with errors='ar1'"):
        fit_rolling(X, Y, 3, fields="autocorrelation")
