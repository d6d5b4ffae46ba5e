"""fit_groups gives each group the fit of its rows."""

import numpy as np
import pytest

from fitline import SmallSampleWarning, fit, fit_groups
from oracle import ExactFit, are_fields_identical
from samples import SLOPE, WIDE, WIDE_SLOPE, X, Y, make_noisy_line

# Three interleaved groups of slopes 3, 1 and 2 times SLOPE.
XS, YS = np.repeat(X, 3), np.outer(Y, [3, 1, 2]).ravel()
SLOPES = np.array([44, 88, 132]) / 35


def test_an_empty_group_is_nan():
    with pytest.warns(SmallSampleWarning, match="1 of 2"):
        fit_groups([0, 1, 2, 0, 1], [3, 1, 4, 7, None], list("aaabb"))
    _, fits = fit_groups([0, 1, 2, 0, 1], [3, 1, 4, None, None], list("aaabb"))
    np.testing.assert_equal((fits.slope, fits.nobs), ([0.5, np.nan], [3, 0]))
    keys, fits = fit_groups([], [], [])
    assert keys.shape == fits.shape == (0,)


def test_each_group_has_its_own_integer_origin():
    x = np.r_[np.arange(40_000), WIDE, -WIDE]
    by = np.repeat([0, 1, 2], [40_000, 6, 6])
    fits = fit_groups(x, np.r_[x[:40_000], Y, Y], by)[1]
    assert fits.slope.tolist() == [1, WIDE_SLOPE, -WIDE_SLOPE]


@pytest.mark.parametrize("group_count", [1, 3, 700, 5000])
def test_each_group_is_the_fit_of_its_rows(group_count):
    rng = np.random.default_rng(0)
    x, y = make_noisy_line(100_000)
    by = rng.integers(0, group_count, len(x)) * 1_000_003
    y = np.ma.array(y, mask=rng.random(len(x)) < 0.05)
    for w in (None, rng.random(len(x))):
        keys, fits = fit_groups(x, y, by, weights=w)
        assert np.array_equal(keys, np.unique(by))
        assert fits.nobs.sum() == y.count()
        for i in {0, group_count // 2, group_count - 1}:
            rows = (by == keys[i]) & ~y.mask
            group_weights = None if w is None else w[rows]
            assert are_fields_identical(fits[i], fit(x[rows], y[rows], weights=group_weights))
    ExactFit(x[rows], y.data[rows], group_weights).check(fits, i)


def test_x_none_counts_within_each_group():
    assert fit_groups(None, [1, 10, 2, 20, 3, 30], list("ababab"))[1].slope.tolist() == [1, 10]
    columns = np.repeat(np.stack([Y, -Y], axis=1), 2, axis=0)
    assert fit_groups(None, columns, [0, 1] * 6)[1].slope.tolist() == [[SLOPE, -SLOPE]] * 2


def test_linregress_in_a_pandas_groupby():
    pd = pytest.importorskip("pandas")
    from fitline import linregress

    grouped = pd.DataFrame({"x": XS, "y": YS}).groupby([2, 0, 1] * 6)
    assert [r.slope for r in grouped.apply(lambda g: linregress(g.x, g.y))] == SLOPES.tolist()
    assert (
        grouped.apply(lambda g: pd.Series(fit(g.x, g.y).to_dict())).slope.tolist()
        == SLOPES.tolist()
    )
    assert [r.slope for r in grouped.apply(lambda g: fit(g.x, g.y))] == SLOPES.tolist()


def test_invalid_columns():
    with pytest.raises(ValueError, match="incompatible"):
        fit_groups(X, np.ones((5, 2)), [0] * 6)
    with pytest.raises(ValueError, match="contains nan"):
        fit_groups(X, Y * np.nan, [0] * 6, nan_policy="raise")


def test_groups_of_an_unlabelled_batch_can_be_indexed():
    _, fits = fit_groups(XS, np.column_stack([YS, 2 * YS]), list("abc") * 6)
    np.testing.assert_equal(fits[1].slope, [SLOPE, 2 * SLOPE])
    np.testing.assert_equal(fits["b"].slope, fits[1].slope)
