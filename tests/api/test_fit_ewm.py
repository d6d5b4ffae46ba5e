"""The arguments and the result of fit_ewm."""

import numpy as np
import pytest

from fitline import fit_ewm
from samples import X, Y
from window_samples import KEYS, TICKS, XS, YS, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")


def test_ewm_matches_pandas():
    pd = pytest.importorskip("pandas")
    x, y = pd.Series(XS), pd.Series(np.where(KEYS == 0, np.nan, YS))
    x = x.where(y.notna())
    fits = fit_ewm(x, y, 30, nan_policy="omit")
    assert_close(fits.slope[9:], (x.ewm(halflife=30).cov(y) / x.ewm(halflife=30).var())[9:])
    assert_close(fits.rvalue[9:], x.ewm(halflife=30).corr(y)[9:])
    timed = fit_ewm(XS, YS, "1min", on=TICKS)
    assert_close(timed.y_mean[1:], pd.Series(YS).ewm(halflife="1min", times=TICKS).mean()[1:])
    np.testing.assert_equal(timed.fitted, timed.predict(XS))


def test_ewm_has_no_standard_errors():
    fits = fit_ewm(X, Y, 2)
    assert len(fits.to_dict()) == 8
    for read in (lambda: fits.stderr, lambda: fits[3].pvalue, fits.slope_interval):
        with pytest.raises(AttributeError, match="not inverse variances"):
            read()
    with pytest.raises(ValueError, match="not inverse variances"):
        fit_ewm(X, Y, 2, fields=["stderr"])
    assert np.isnan(
        fit_ewm(X, [1, 2, None, 4, 5, 6], 2, nan_policy="propagate").slope
    ).tolist() == [1, 0, 1, 1, 1, 1]


def test_missing_values_are_omitted_by_default():
    changes = np.append(np.nan, YS[1:50] / YS[:49] - 1)
    result = fit_ewm(XS[:50], changes, 5)
    assert_close(result.slope[1:], fit_ewm(XS[1:50], changes[1:], 5).slope)
    assert np.isfinite(result.slope[2:]).all()


def test_later_rows_recover_from_an_infinite_value():
    x, y = [2, 7, 1, 8, 3, 5, 4, 6], [3, 1, np.inf, 6, 5, 9, 2, 7]
    with pytest.warns(RuntimeWarning, match="infinite"):
        assert fit_ewm(x, y, 1).slope[-1] == pytest.approx(17522 / 13891, rel=1e-14)
    with pytest.warns(RuntimeWarning, match="infinite"):
        assert np.isnan(fit_ewm(x, y, 1, nan_policy="propagate").slope[2:]).all()
