"""Every container, in every role, through every function: the bits of the plain array, or an error
that names the cause. The columns have blanks, and every function but linregress has its default
nan_policy. To add a function, add an entry to FUNCTIONS."""

import numpy as np
import pytest

import fitline
from containers import CONTAINERS
from fitline import Accumulator, GroupAccumulator, LineFit, LinregressResult

pytestmark = pytest.mark.single_variant
N = 24
RNG = np.random.default_rng(0)
MISSING_MASK = np.isin(np.arange(N), [2, 11, 12])
NONE_MISSING = np.zeros(N, bool)
WIDE = 1_700_000_000_000_000_001 + np.cumsum(RNG.integers(1, 200, N))
DATA = {
    "floats": RNG.uniform(1, 9, N),
    "small integers": RNG.integers(1, 99, N).astype(np.int16),
    "wide integers": WIDE,
    "times": WIDE.view("M8[ns]"),
}
DEFAULT_COLUMNS = {
    "x": np.arange(N) ** 1.5,
    "y": RNG.normal(size=N),
    "weights": RNG.uniform(1, 2, N),
}
KEYS = np.arange(N) % 3
FIELDS = ["slope", "intercept", "stderr", "nobs"]


def fit_accumulator(x, y, weights, x_unit, **_):
    accumulator = Accumulator(x_unit=x_unit)
    accumulator.update(x, y, weights=weights)
    return accumulator.fit()


def fit_ewm_accumulator(x, y, weights, x_unit, on=None, window_length=4, **_):
    accumulator = Accumulator(halflife=window_length, x_unit=x_unit)
    accumulator.update(x, y, weights=weights, on=on)
    return accumulator.fit().slope


def fit_group_accumulator(x, y, weights, x_unit, by, **_):
    accumulator = GroupAccumulator(x_unit=x_unit)
    accumulator.update(x, y, by, weights=weights)
    return accumulator.fit()[1]


def call_xarray(name, x, y, weights, x_unit, **_):
    xr = pytest.importorskip("xarray")
    y = xr.DataArray(y, dims="t")
    options = {} if name == "detrend" else {"x_unit": x_unit}
    window = (5,) if name == "fit_rolling" else ()
    actual = getattr(fitline.xarray, name)(x, y, *window, dim="t", weights=weights, **options)
    return actual.values if name == "detrend" else [actual[field].values for field in FIELDS]


def make_line_fit(x_unit):
    x = np.arange(N).astype("M8[D]") if x_unit else DEFAULT_COLUMNS["x"]
    return fitline.fit(
        x, DEFAULT_COLUMNS["y"] + np.arange(N), weights=DEFAULT_COLUMNS["weights"], x_unit=x_unit
    )


# The arguments that each function takes, and the call.
FUNCTIONS = {
    "linregress": ("x y", lambda x, y, **_: fitline.linregress(x, y, nan_policy="omit")),
    "fit": (
        "x y weights",
        lambda x, y, weights, x_unit, **_: fitline.fit(x, y, weights=weights, x_unit=x_unit),
    ),
    "hac": (
        "x y weights",
        lambda x, y, weights, x_unit, **_: fitline.fit(
            x, y, weights=weights, errors="hac", x_unit=x_unit
        ),
    ),
    "ar1": (
        "x y weights",
        lambda x, y, weights, x_unit, **_: fitline.fit(
            x, y, weights=weights, errors="ar1", x_unit=x_unit
        ),
    ),
    "groups": (
        "x y weights by",
        lambda x, y, weights, x_unit, by, **_: fitline.fit_groups(
            x, y, by, weights=weights, x_unit=x_unit
        )[1],
    ),
    "rolling": (
        "x y weights by",
        lambda x, y, weights, x_unit, by, **_: fitline.fit_rolling(
            x, y, 4, by=by, min_count=3, weights=weights, x_unit=x_unit
        ),
    ),
    "rolling on": (
        "on",
        lambda x, y, on, window_length, **_: fitline.fit_rolling(x, y, window_length, on=on),
    ),
    "ewm": (
        "x y weights by",
        lambda x, y, weights, x_unit, by, **_: (
            fitline.fit_ewm(x, y, 4, by=by, weights=weights, x_unit=x_unit).slope
        ),
    ),
    "ewm on": (
        "on",
        lambda x, y, on, window_length, **_: fitline.fit_ewm(x, y, window_length, on=on).slope,
    ),
    "detrend": (
        "x y weights by",
        lambda x, y, weights, by, **_: fitline.detrend(x, y, by=by, weights=weights),
    ),
    "stream": ("x y weights", fit_accumulator),
    "ewm stream": (
        "x y weights",
        lambda window_length, **arguments: fit_ewm_accumulator(**arguments),
    ),
    "ewm stream on": ("on", fit_ewm_accumulator),
    "stream by key": ("x y weights by", fit_group_accumulator),
    "standardize": ("values", lambda values, **_: fitline.standardize(values)),
    "xarray.fit": ("x weights", lambda **arguments: call_xarray("fit", **arguments)),
    "xarray.detrend": ("x weights", lambda **arguments: call_xarray("detrend", **arguments)),
    "xarray.fit_rolling": (
        "x weights",
        lambda **arguments: call_xarray("fit_rolling", **arguments),
    ),
    "predict": ("x", lambda x, x_unit, **_: make_line_fit(x_unit).predict(x)),
    "residuals": ("x y", lambda x, y, x_unit, **_: make_line_fit(x_unit).residuals(x, y)),
    "prediction_band": (
        "x weights",
        lambda x, weights, x_unit, **_: make_line_fit(x_unit).prediction_band(x, weights=weights),
    ),
    "inverse_predict": (
        "y weights",
        lambda y, weights, **_: make_line_fit(None).inverse_predict(y, weights=weights),
    ),
    "squared_error": (
        "y",
        lambda y, **_: make_line_fit(None).squared_error(slope=0.5, intercept=y),
    ),
    "slope_test": ("y", lambda y, **_: make_line_fit(None).slope_test(y)),
    "intercept_test": ("y", lambda y, **_: make_line_fit(None).intercept_test(y)),
}
# The only expected errors, by message. Each holds for either Dask container, in every role.
DASK_ERRORS = {
    "groups": "columns of one DataFrame",
    "rolling": "Call .compute",
    "rolling on": "Call .compute",
    "ewm": "Call .compute",
    "ewm on": "Call .compute",
    "ewm stream": "Call .compute",
    "ewm stream on": "Call .compute",
    "stream by key": "Call .compute",
}


def get_values(result):
    if isinstance(result, LineFit):
        return [getattr(result, name) for name in FIELDS]
    return list(result) if isinstance(result, LinregressResult) else result


def iterate_cases(roles, function):
    for role in roles.split():
        for kind, values in DATA.items():
            is_dates = kind == "times"
            if is_dates and (role in ("y", "weights") or function == "linregress"):
                continue
            values = {"by": values[KEYS], "on": np.sort(values)}.get(role, values)
            missing_mask = NONE_MISSING if role in ("on", "values") else MISSING_MASK
            arguments = DEFAULT_COLUMNS | {
                "by": KEYS,
                "x_unit": "ns" if is_dates and role == "x" else None,
            }
            yield (
                role,
                values,
                missing_mask,
                arguments | {"window_length": "400ns" if is_dates else 400},
            )


@pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")
@pytest.mark.parametrize("container", CONTAINERS)
def test_container(container):
    for function, (roles, call) in FUNCTIONS.items():
        for role, values, missing_mask, arguments in iterate_cases(roles, function):
            container_values = CONTAINERS[container](values, missing_mask)
            if container_values is None:
                continue
            context = f"{function}, with {values.dtype} as {role}"
            expected = call(**arguments | {role: np.ma.array(values, mask=missing_mask)})
            try:
                if container.startswith("dask") and function in DASK_ERRORS:
                    with pytest.raises((TypeError, ValueError), match=DASK_ERRORS[function]):
                        call(**arguments | {role: container_values})
                    continue
                actual = call(**arguments | {role: container_values})
            except BaseException as error:
                error.add_note(context)
                raise
            np.testing.assert_equal(get_values(actual), get_values(expected), context)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_blank_row_is_omitted_by_default(container):
    """One row is blank in x, y and weights at once, as an empty line of a file is."""
    is_blank = np.arange(N) == 5
    columns = {
        role: CONTAINERS[container](values, is_blank) for role, values in DEFAULT_COLUMNS.items()
    }
    if columns["x"] is None:
        pytest.skip("this container holds only dates")
    complete = {role: values[~is_blank] for role, values in DEFAULT_COLUMNS.items()}
    functions = ["fit", "stream"] + ["groups", "stream by key"] * (not container.startswith("dask"))
    for function in functions:
        call = FUNCTIONS[function][1]
        actual = call(**columns, by=KEYS, x_unit=None)
        expected = call(**complete, by=KEYS[~is_blank], x_unit=None)
        assert np.sum(actual.nobs) == N - 1
        np.testing.assert_allclose(
            get_values(actual), get_values(expected), 1e-15, err_msg=function
        )


@pytest.mark.parametrize("function", ["fit_rolling", "fit_ewm", "detrend"])
def test_polars_expressions(function):
    """These take only the columns of a polars frame, so that is the only container to test."""
    pl = pytest.importorskip("polars")
    for role, values, missing_mask, arguments in iterate_cases("x y weights by", function):
        columns = {name: arguments[name] for name in ("x", "y", "weights", "by")}
        frame = pl.DataFrame(columns | {role: CONTAINERS["polars"](values, missing_mask)})
        options = {} if function == "detrend" else {"x_unit": arguments["x_unit"]}
        options |= {"fit_rolling": {"window": 4}, "fit_ewm": {"halflife": 4}}.get(function, {})
        expected = getattr(fitline, function)(
            **columns | {role: np.ma.array(values, mask=missing_mask)}, **options
        )
        actual = getattr(fitline.polars, function)(**{name: name for name in columns}, **options)
        if function != "detrend":
            actual, expected = actual.struct.field("slope"), expected.slope
        np.testing.assert_equal(frame.select(actual).to_series().to_numpy(), expected, role)
