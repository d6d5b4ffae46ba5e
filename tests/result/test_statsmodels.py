"""The t statistic, the intercept's p-value and the seasonal recipe agree with statsmodels."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest

from fitline import fit, fit_rolling
from samples import make_noisy_line

sm = pytest.importorskip("statsmodels.api")
pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.single_variant

HAC = {"cov_type": "HAC", "use_t": True, "cov_kwds": {"maxlags": 3, "use_correction": True}}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("options", "statsmodels_options"),
    [
        ({}, {}),
        ({"alternative": "less"}, {}),
        ({"errors": "known"}, {"cov_type": "fixed scale", "use_t": False}),
        ({"errors": "hac", "lags": 3}, HAC),
        ({"errors": "hac", "lags": 0}, {"cov_type": "HC1", "use_t": True}),
    ],
)
def test_tvalue_and_intercept_pvalue(options, statsmodels_options, is_weighted):
    x, y = make_noisy_line(50)
    weights = np.linspace(0.5, 4, 50) if is_weighted else np.ones(50)
    expected = sm.WLS(y, sm.add_constant(x), weights).fit(**statsmodels_options)
    if is_weighted or options.get("errors") == "known":
        options = options | {"weights": weights}
    for actual in (fit(x, y, **options), fit(x, np.c_[-y, y], **options)[1]):
        assert actual.tvalue == pytest.approx(expected.tvalues[1], rel=1e-10)
        assert actual.intercept_pvalue == pytest.approx(expected.pvalues[0], rel=1e-10)


def test_tvalue_and_intercept_pvalue_under_ar1():
    """statsmodels lacks this covariance, so it tests its own estimates with fitline's."""
    x, y = make_noisy_line(60)
    y += np.sin(np.arange(60) / 3)
    actual = fit(x, y, errors="ar1")
    model = sm.OLS(y, np.c_[x, np.ones(60)])
    model.df_resid = actual.df
    expected = model.fit().t_test(np.eye(2), cov_p=actual.covariance)
    assert actual.df < 58
    assert actual.tvalue == pytest.approx(expected.tvalue[0], rel=1e-10)
    assert actual.intercept_pvalue == pytest.approx(expected.pvalue[1], rel=1e-10)


def test_tvalue_through_the_origin_and_in_windows():
    x, y = make_noisy_line(30)
    line = fit(x, y, through_origin=True)
    assert line.tvalue == pytest.approx(sm.OLS(y, x).fit().tvalues[0], rel=1e-10)
    assert np.isnan(line.intercept_pvalue)
    windows, expected = fit_rolling(x, y, 10), sm.OLS(y[-10:], sm.add_constant(x[-10:])).fit()
    assert windows.tvalue[-1] == pytest.approx(expected.tvalues[1], rel=1e-10)
    assert windows.intercept_pvalue[-1] == pytest.approx(expected.pvalues[0], rel=1e-10)


@pytest.fixture(scope="module")
def fit_seasonal_trends():
    """The function that docs/trends.md defines."""
    page = (Path(__file__).parents[2] / "docs" / "trends.md").read_text(encoding="utf-8")
    namespace = {}
    for block in re.findall(r"(?s)```pycon\n(.*?)```", page):
        for example in doctest.DocTestParser().get_examples(block):
            if example.source.startswith(("import ", "from ", "def ")):
                exec(example.source, namespace)
    return namespace["fit_seasonal_trends"]


@pytest.mark.parametrize("year_count", [3, 40])
def test_seasonal_recipe_is_a_regression_with_monthly_intercepts(fit_seasonal_trends, year_count):
    dates = pd.date_range("1985-01", periods=12 * year_count, freq="MS")
    decades = np.asarray((dates - dates[0]) / pd.Timedelta(days=3652.425))
    rng = np.random.default_rng(0)
    values = 2 * decades + 8 * np.cos(dates.month.to_numpy()) + rng.normal(size=len(dates))
    stations = pd.DataFrame({"complete": values, "gaps": -values, "summer": values}, dates)
    stations.loc[rng.uniform(size=len(dates)) < 0.2, "gaps"] = np.nan
    stations.loc[~dates.month.isin([6, 7, 8]), "summer"] = np.nan
    actual = fit_seasonal_trends(
        stations.reset_index(names="date").melt("date", var_name="station")
    )
    for name, y in stations.items():
        is_valid = y.notna().to_numpy()
        design = np.c_[decades[is_valid], pd.get_dummies(dates.month[is_valid])]
        expected = sm.OLS(y.to_numpy()[is_valid], design).fit()
        np.testing.assert_allclose(actual.loc[name], [expected.params[0], expected.bse[0]], 1e-10)
