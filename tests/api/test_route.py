"""The compiled route: one series gives the same bits however it is spelled."""

import inspect
import pickle
import pydoc

import numpy as np
import pytest

from fitline import LinregressResult, SmallSampleWarning, detrend, fit, fit_rolling, linregress
from oracle import are_fields_identical
from samples import DAYS, SLOPE, X, Y


@pytest.mark.parametrize("size", [5, 6, 60, 5000])
@pytest.mark.parametrize(
    "options", [{}, {"errors": "ar1"}, {"through_origin": True}, {"alternative": "less"}]
)
def test_one_series_has_the_bits_of_a_batch_of_one(size, options):
    x, y, weights = np.random.default_rng(size).random((3, size))
    assert linregress(x, y) == tuple(np.ravel(linregress(x, y, keepdims=True)))
    assert detrend(x, y).tobytes() == detrend(x, y[:, None]).tobytes()
    for given in (None, weights):
        single = fit(x, y, weights=given, **options)
        batch = fit(x, y, weights=given, keepdims=True, **options)
        assert are_fields_identical(single, batch[0])
        assert single.to_dict() == {name: value[0] for name, value in batch.to_dict().items()}


def test_the_entry_of_linregress_has_the_declared_signature():
    compiled, declared = (inspect.signature(linregress, follow_wrapped=w) for w in (False, True))
    assert [(p.name, p.kind, p.default) for p in compiled.parameters.values()] == [
        (p.name, p.kind, p.default) for p in declared.parameters.values()
    ]


def test_the_declared_defaults_of_fit_are_its_defaults():
    defaults = fit.__wrapped__.__kwdefaults__
    y = np.where(X == 2, np.nan, Y)
    assert pickle.dumps(fit(X, y, **defaults)) == pickle.dumps(fit(X, y, lags=None))


@pytest.mark.parametrize("keyword", ["window", "fields", "weighted", "result_type", "nan_polcy"])
def test_fit_rejects_other_keywords(keyword):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
        fit(X, Y, **{keyword: 3})


def test_a_keyword_need_not_be_interned():
    assert fit(X, Y, **{"".join(["through", "_origin"]): True}).intercept == 0


@pytest.mark.parametrize("function", [fit, linregress])
def test_the_compiled_entries_behave_as_functions(function):
    assert pickle.loads(pickle.dumps(function)) is function
    assert "Parameters" in pydoc.render_doc(function)


def test_a_result_hashes_as_its_tuple():
    result = linregress(X, Y)
    for equal_result in (result, LinregressResult(*result, intercept_stderr=0)):
        assert tuple.__hash__(equal_result) == hash(equal_result) == hash((*result,))


def test_missing_values_are_omitted_except_in_linregress():
    y = np.where(X == 2, np.nan, Y)
    assert fit(X, y).slope == 54 / 43
    assert fit_rolling(X, y, 6, min_count=5).slope[-1] == 54 / 43
    assert np.isnan(detrend(X, y)).tolist() == np.isnan(y).tolist()
    assert np.isnan(linregress(X, y).slope)


def test_min_count_and_empty_series_give_no_warning():
    y = np.column_stack([Y, np.where(X < 3, Y, np.nan), np.full(6, np.nan)])
    np.testing.assert_equal(fit(X, y).slope, [SLOPE, 0.5, np.nan])
    np.testing.assert_equal(fit(X, y, min_count=4).slope, [SLOPE, np.nan, np.nan])
    np.testing.assert_equal(fit(X, y, min_count=4).nobs, [6, 3, 0])
    assert np.isnan(fit(X, y[:, 2:]).slope)
    assert np.isnan(fit(X, y[:, 1], min_count=4).slope)
    with pytest.warns(SmallSampleWarning):
        fit(X, y[:, 2])
    with pytest.warns(SmallSampleWarning, match="1 of 3"):
        linregress(X, y, nan_policy="omit")


def test_dates_are_not_fitted_through_the_origin():
    for call in (
        lambda x: fit(x, Y, x_unit="D", through_origin=True).slope,
        lambda x: fit_rolling(x, Y, 6, x_unit="D", through_origin=True).slope[-1],
        lambda x: (Y - detrend(x, Y, through_origin=True))[1],
    ):
        with pytest.raises(ValueError, match="Subtract the start"):
            call(DAYS)
        assert call(DAYS - DAYS[0]) == pytest.approx(92 / 55, rel=1e-15)
