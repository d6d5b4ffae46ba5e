"""After fits[index], the methods expect data that were indexed in the same way."""

import numpy as np
import pytest

from fitline import detrend, fit, fit_groups, fit_rolling
from samples import SLOPE, X, Y

CUBE = np.random.default_rng(0).normal(size=(4, 4, 4))
INDEXES = [
    np.eye(4, dtype=bool), ([0, 1, 2, 3], [3, 2, 1, 0]), np.ix_([3, 1, 2, 0], [0, 1, 3, 2]), 2,
    (..., 1), (..., None), None, ([3, 2, 1, 0], 1), np.array([[0, 1], [1, 0]]), np.s_[::-1],
]  # fmt: skip


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("axis", [0, 2])
def test_indexed_fits_keep_the_data_layout(index, axis):
    x, fits = X[:4], fit(X[:4], CUBE, axis=axis)

    def index_frames(cube):
        return np.stack([frame[index] for frame in np.moveaxis(cube, axis, 0)], -bool(axis))

    expected = index_frames(fits.residuals(x, CUBE))
    np.testing.assert_array_equal(fits[index].residuals(x, index_frames(CUBE)), expected)
    np.testing.assert_array_equal(fits[index].residuals(None, index_frames(CUBE)), expected)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_kept_axes_are_tracked_through_an_index(axis):
    x, index, all_positions = X[:4], (slice(None),) * axis, np.ix_(*[range(4)] * 3)
    keepdims, windows = fit(x, CUBE, axis=axis, keepdims=True), fit_rolling(x, CUBE, 3, axis=axis)
    for actual, reference in [
        (keepdims[*index, 0], keepdims), (keepdims[None][0], keepdims), (windows[None][0], windows),
        (windows[all_positions], windows), (windows[tuple(np.indices(CUBE.shape))], windows),
        (windows[*index, 3], fit(x[1:], CUBE[*index, 1:], axis=axis)),
    ]:  # fmt: skip
        np.testing.assert_allclose(
            actual.residuals(x, CUBE), reference.residuals(x, CUBE), atol=1e-14
        )


def test_index_that_makes_the_fitted_axis_ambiguous():
    selection = fit(X[:4], CUBE, axis=1)[0, [3, 0, 1, 2]]
    with pytest.raises(ValueError, match="fitted axis is ambiguous"):
        selection.residuals(X[:4], CUBE[0, :, [3, 0, 1, 2]])


def test_implicit_x_is_rejected_after_positions_change():
    y = 10 + 2 * X
    windows = fit_rolling(None, y, 3)
    assert windows[:4].residuals(None, y[:4])[2:].tolist() == [0, 0]
    assert windows[2:].residuals(X[2:], y[2:]).tolist() == [0] * 4
    for fits, part in [
        (windows[2:], y[2:]),
        (windows[::2], y[::2]),
        (windows[4], y[2:5]),
        (fit_rolling(None, y, 2, by=[0, 1] * 3), y),
        (fit_groups(None, y, [0, 1] * 3)[1], y[:2]),
    ]:
        with pytest.raises(ValueError, match="Pass their positions"):
            fits.residuals(None, part)


@pytest.mark.parametrize("index", [np.s_[1:], [2, 1], [2], np.array([False, True, True])])
def test_names_of_the_series_follow_an_index(index):
    table = pytest.importorskip("pandas").DataFrame({"a": Y, "b": -Y, "c": Y**2})
    selection = table.iloc[:, index]
    np.testing.assert_allclose(fit(X, table)[index].residuals(X, selection), detrend(X, selection))
    with pytest.raises(ValueError, match="different labels"):
        fit(X, table)[index].residuals(X, table.iloc[:, : selection.shape[1]])


def test_iterating_gives_each_fit():
    table = np.c_[Y, -Y, Y**2]
    for fits in (fit(X, table), fit(X, table, errors="ar1"), fit_rolling(X, Y, 3, fields="fitted")):
        for position, line in enumerate(fits):
            assert line.shape == ()
            np.testing.assert_equal(
                line.to_dict(), {k: v[position] for k, v in fits.to_dict().items()}
            )
        assert position == len(fits) - 1
    with pytest.raises(IndexError):
        fit(X, table)[3]


def test_broadcast_error_suggests_a_valid_index():
    fits = fit(X[:4], CUBE)
    with pytest.raises(ValueError, match=r"write x\[:, None, None\]"):
        fits.predict(np.arange(7))
    assert fits.predict(np.arange(7)[:, None, None]).shape == (7, 4, 4)


def test_dataframe_constructor_points_to_to_pandas():
    pd = pytest.importorskip("pandas")
    fits = fit(X, np.c_[Y, -Y])
    with pytest.raises(TypeError, match=r"to_pandas\(\)"):
        pd.DataFrame(fits)
    assert pd.DataFrame(fits.to_dict()).slope.tolist() == [SLOPE, -SLOPE]
