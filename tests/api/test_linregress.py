"""The interface of scipy.stats.linregress, and where fitline differs from it."""

import copy
import pickle

import numpy as np
import pytest

from fitline import ConstantInputWarning, LinregressResult, SmallSampleWarning, linregress
from oracle import SCIPY_FIELDS, are_fields_identical
from samples import INTERCEPT, RVALUE, SLOPE, STDERR, X, Y, make_noisy_line, replace_items


def are_all_nan(result):
    return all(np.isnan(getattr(result, name)).all() for name in SCIPY_FIELDS)


def test_result_is_a_tuple_of_five_with_a_sixth_attribute():
    result = linregress(X, Y)
    slope, intercept, rvalue, _, stderr = result
    assert (slope, intercept, rvalue, stderr) == (SLOPE, INTERCEPT, RVALUE, STDERR)
    assert type(result) is LinregressResult
    assert result._fields == SCIPY_FIELDS[:5]
    assert all(type(getattr(result, name)) is np.float64 for name in SCIPY_FIELDS)
    assert tuple(result._asdict()) == SCIPY_FIELDS
    assert result._field_defaults == {}
    assert repr(result).startswith("LinregressResult(slope=")
    assert "intercept_stderr=" in repr(result)
    other = result._replace(intercept_stderr=0)
    assert other == result == tuple(result)
    assert hash(other) == hash(tuple(result))
    assert other.intercept_stderr == 0
    assert result._replace(slope=2).slope == 2
    for clone in (copy.copy(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert are_fields_identical(clone, result)
    with pytest.raises(TypeError):
        LinregressResult(1, 2, 3, 4, 5, 6)
    with pytest.raises(AttributeError):
        result.slope = 1


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("n", [3, 10, 1000])
def test_agrees_with_scipy(alternative, n):
    stats = pytest.importorskip("scipy.stats")
    x, y = make_noisy_line(n)
    for y_values in (y, -y, y[::-1]):
        actual, expected = (
            linregress(x, y_values, alternative),
            stats.linregress(x, y_values, alternative),
        )
        assert actual._asdict() == pytest.approx(expected._asdict(), rel=1e-9, abs=0)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (2, 1, 0), None])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_agrees_with_scipy_on_batches(axis, keepdims, nan_policy):
    pytest.importorskip("scipy", "1.16")
    from scipy import stats

    x, y = np.random.default_rng(0).normal(size=(2, 5, 6, 7))
    y[1, 2, 3] = np.nan
    options = {"axis": axis, "keepdims": keepdims, "nan_policy": nan_policy}
    actual, expected = linregress(x, y, **options), stats.linregress(x, y, **options)
    for name in SCIPY_FIELDS:
        assert np.shape(getattr(actual, name)) == np.shape(getattr(expected, name))
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-9)


def test_shapes():
    assert linregress(X[:, None], Y[:, None]).slope.tolist() == [SLOPE]
    assert linregress(X[:, None], Y).slope.tolist() == [SLOPE]
    assert linregress(X, np.stack([Y] * 6, axis=1)).slope.tolist() == [SLOPE] * 6
    assert linregress(X, Y, keepdims=True).slope.shape == (1,)
    assert linregress(X.reshape(2, 3), Y.reshape(3, 2), axis=None).slope == SLOPE
    assert linregress(X.reshape(2, 3), Y, axis=None, keepdims=True).slope.shape == (1, 1)
    assert linregress(X, 4).intercept == linregress(X, [4]).intercept == 4
    assert linregress(np.empty((5, 0)), np.empty((5, 0))).slope.shape == (0,)
    assert type(linregress(X, Y, axis=(0,)).slope) is np.float64


def test_missing_values_drop_whole_points():
    x, y = replace_items(X, 2, np.nan), replace_items(Y, 4, np.nan)
    assert are_all_nan(linregress(x, y))
    assert linregress(x, y, nan_policy="omit")[:2] == (85 / 59, 89 / 59)
    with pytest.raises(ValueError, match=r"^The input contains nan values"):
        linregress(x, y, nan_policy="raise")
    for policy in ("propagate", "omit", "raise"):
        masked = map(np.ma.masked_invalid, (x, y))
        assert linregress(*masked, nan_policy=policy)[:2] == (85 / 59, 89 / 59)
        with pytest.warns(RuntimeWarning, match="infinite"):
            assert are_all_nan(linregress(X, replace_items(Y, 1, np.inf), nan_policy=policy))
    assert are_all_nan(linregress(np.ma.masked_invalid(x), y))


@pytest.mark.parametrize(
    ("x", "y", "prefix"),
    [
        ([], [], "One or more sample arguments is too small"),
        (1, 2, "One or more sample arguments is too small"),
        ([1, 2], [3, np.nan], "After omitting NaNs"),
    ],
)
def test_too_few_points(x, y, prefix):
    with pytest.warns(SmallSampleWarning, match=f"^{prefix}") as caught:
        assert are_all_nan(linregress(x, y, nan_policy="omit"))
    assert [warning.filename for warning in caught] == [__file__]


def test_two_points():
    for y, line in [([5, 1], (-2, 7, -1)), ([5, 5], (0, 5, np.nan))]:
        result = linregress([1, 3], y)
        np.testing.assert_equal((*result, result.intercept_stderr), (*line, *[np.nan] * 3))


def test_p_value_of_a_perfect_line():
    assert linregress(range(5), range(5)).pvalue == pytest.approx(1.2004e-30, rel=1e-4, abs=0)


def test_vertical_line():
    with pytest.warns(ConstantInputWarning, match=r"x = 0\.1"):
        assert are_all_nan(linregress([0.1] * 3, [1, 2, 4]))


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        (
            {"alternative": "both"},
            ValueError,
            "`alternative` must be 'less', 'greater', or 'two-sided'.",
        ),
        ({"alternative": None}, ValueError, "`alternative` must be"),
        ({"nan_policy": "drop"}, ValueError, "nan_policy must be one of"),
        ({"axis": 1}, np.exceptions.AxisError, "axis 1 is out of bounds"),
        ({"axis": 0.0}, TypeError, "axis must be an integer"),
        ({"axis": (0, -1)}, ValueError, "repeated axis"),
        ({"keepdims": "no"}, TypeError, "keepdims must be True or False"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
        ({"workers": 1.5}, TypeError, "workers must be an integer"),
    ],
)
def test_invalid_options(options, error, text):
    for y in (Y, Y * np.nan):
        with pytest.raises(error, match=text):
            linregress(X, y, **options)


def test_invalid_shapes():
    with pytest.raises(
        ValueError, match=r"^Array shapes are incompatible for broadcasting\..*\(6,\).*\(5,\)"
    ):
        linregress(X, Y[:5])


def test_the_warning_for_a_row_gives_its_shape():
    with pytest.warns(SmallSampleWarning, match=r"shape \(1, 6\).*axis=-1"):
        linregress(X[None], Y[None])
