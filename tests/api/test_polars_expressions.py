"""The expressions of fitline.polars match the plain functions, wherever polars runs them."""

import pickle

import numpy as np
import pytest

import fitline

pl = pytest.importorskip("polars")
fp = pytest.importorskip("fitline.polars")
pytestmark = pytest.mark.single_variant
N = 300
RNG = np.random.default_rng(0)
CONTIGUOUS_TABLE = pl.DataFrame(
    {
        "row": np.arange(N),
        "key": RNG.choice([*"abcd"], N),
        "x": RNG.normal(size=N),
        "y": RNG.normal(size=N),
        "z": RNG.integers(0, 99, N),
        "w": RNG.uniform(1, 2, N),
        "t": np.cumsum(RNG.integers(1, 9, N)).astype("M8[D]"),
    }
).with_columns(
    pl.when(pl.col("row") % 17 != 5).then("y"), pl.when(pl.col("key") != "d").then("key")
)
TABLE = pl.concat([CONTIGUOUS_TABLE[:70], CONTIGUOUS_TABLE[70:]], rechunk=False)
OMIT = {"nan_policy": "omit"}
# Each case has the function's name, its x, and its other arguments. Columns are given by name.
CASES = {
    "rolling": ("fit_rolling", "x", {"window": 6, "weights": "w", "min_count": 3, **OMIT}),
    "counted": ("fit_rolling", None, {"window": 5, "center": True, "fields": ["fitted", "slope"]}),
    "left": ("fit_rolling", "x", {"window": 4, "closed": "left", "fields": ["fitted"]}),
    "on": ("fit_rolling", "x", {"window": "200D", "on": "t", "alternative": "less", **OMIT}),
    "dates": ("fit_rolling", "t", {"window": "6M", "x_unit": "Y"}),
    "ewm": ("fit_ewm", "x", {"halflife": 4, "weights": "w", "through_origin": True, **OMIT}),
    "ewm on": ("fit_ewm", None, {"halflife": "30D", "on": "t", "min_count": 4, **OMIT}),
    "detrend": ("detrend", "t", {"weights": "w", **OMIT}),
}


def make_expression(case, y="y", **extra_options):
    function, x, options = CASES[case]
    return getattr(fp, function)(x, y, **options, **extra_options)


def assert_matches_function(actual, case, table, by=None, y="y"):
    """Compare a column of results with those of the plain function, which have NaN for null."""
    function, x, options = CASES[case]
    options = {k: table[v] if k in ("weights", "on") else v for k, v in options.items()}
    result = getattr(fitline, function)(x and table[x], table[y], by=by and table[by], **options)
    if function == "detrend":
        assert actual.to_list() == pl.Series(result).fill_nan(None).to_list()
    else:
        expected, actual = pl.DataFrame(result.to_dict()).fill_nan(None), actual.struct.unnest()
        assert actual.null_count().equals(expected.null_count())
        # The last bits of fit_ewm depend on the offset of a group in the input.
        tolerance = 1e-13 if function == "fit_ewm" else 0
        np.testing.assert_allclose(actual.to_numpy(), expected.to_numpy(), tolerance, tolerance)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("case", CASES)
def test_results_match_in_each_polars_context(case, engine, tmp_path):
    TABLE.write_parquet(tmp_path / "rows.parquet", row_group_size=40)
    scan = pl.scan_parquet(tmp_path / "rows.parquet")
    query = scan.with_columns(
        whole=make_expression(case),
        by=make_expression(case, by="key"),
        over=make_expression(case).over("key"),
    )
    actual = query.collect(engine=engine)
    assert actual.schema == query.collect_schema()
    assert_matches_function(actual["whole"], case, TABLE)
    assert_matches_function(actual["by"], case, TABLE, by="key")
    assert_matches_function(actual["over"], case, TABLE, by="key")
    lists = scan.group_by("key").agg("row", result=make_expression(case))
    rows = lists.explode("row", "result").sort("row").collect(engine=engine)
    assert_matches_function(rows["result"], case, TABLE, by="key")
    # A later filter or slice must not change the input of the fits.
    for name in ("whole", "by", "over"):
        selection = query.select("row", "key", name)
        for step in (
            lambda rows: rows.filter(pl.col("row") % 3 == 0),
            lambda rows: rows.filter(pl.col("key") == "a"),
            lambda rows: rows.slice(100, 20),
            lambda rows: rows.tail(3),
        ):
            assert (
                step(selection)
                .collect(engine=engine)
                .equals(step(actual.select("row", "key", name)))
            )
    row_filter = pl.col("row") % 3 != 0
    filtered = (
        scan.filter(row_filter).select(make_expression(case, by="key")).collect(engine=engine)
    )
    assert_matches_function(filtered.to_series(), case, TABLE.filter(row_filter), by="key")


@pytest.mark.parametrize("case", ["rolling", "ewm", "detrend"])
def test_several_y_and_names(case):
    for y in (["y", "z"], pl.col("y", "z"), pl.col("^[yz]$")):
        actual = TABLE.select(make_expression(case, y, by="key").name.suffix("_fit"))
        assert actual.columns == ["y_fit", "z_fit"]
        assert_matches_function(actual["z_fit"], case, TABLE, by="key", y="z")
    assert TABLE.select(make_expression(case)).columns == ["y" if case == "detrend" else "fit"]
    assert TABLE.select(make_expression(case, ["z"])).columns == ["z"]
    for empty in (make_expression(case, by="key"), make_expression(case).over("key")):
        if case != "detrend":
            assert TABLE.clear().select(empty).schema == TABLE.select(empty).schema


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_several_y_in_one_aggregation(engine):
    fits = TABLE.lazy().group_by("key").agg(fp.fit("x", ["y", "z"], **OMIT))
    fits = fits.sort("key", nulls_last=True).collect(engine=engine)
    for y in "yz":
        expected = fitline.fit_table(TABLE, "x", y, by="key", **OMIT)
        assert fits.select("key", y).unnest(y).equals(expected)


def test_by_groups_like_over():
    key = pl.Series("float", [np.nan, None, 0.0, -0.0, 1.0] * (N // 5))
    table, keys = TABLE.with_columns(key), ["float", pl.col("row") % 2]
    actual = table.select(by=fp.detrend("x", "z", by=keys), over=fp.detrend("x", "z").over(keys))
    assert actual["by"].equals(actual["over"])


def test_over_with_an_order():
    shuffled = TABLE.sample(fraction=1, shuffle=True, seed=0)
    actual = shuffled.with_columns(make_expression("on").over("key", order_by="t")).sort("row")
    assert_matches_function(actual["fit"], "on", TABLE, by="key")


def test_expression_inputs_are_paired_by_position():
    table = pl.DataFrame({"key": [0] * 3, "x": [3, 1, 2], "y": [10, 20, 30]})
    for y in ("y", ["y"]):
        line = fp.fit(pl.col("x").sort(), y, weights=pl.lit(2)).struct.field("slope")
        assert table.group_by("key").agg(line)["slope"].to_list() == [10]
    windows = fp.fit_rolling(pl.col("x").sort(), "y", 3, weights=pl.col("x").max())
    assert table.select(windows.over("key")).unnest("fit")["slope"].to_list() == [None, None, 10]
    with pytest.raises(ValueError, match="x and the other columns differ in length"):
        table.group_by("key").agg(fp.fit(pl.col("x").head(2), ["y"]))


def test_undefined_fields_are_null():
    table = pl.DataFrame({"key": [0, 1, 1], "y": [5, 0, 3]})
    with pytest.warns(fitline.SmallSampleWarning):
        fits = table.group_by("key").agg(fp.fit(None, "y")).unnest("fit")
    assert fits.filter(pl.col("slope") > 2).select("key", "slope", "stderr").rows() == [
        (1, 3, None)
    ]


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="window"):
        fp.fit_rolling("x", "y", 1)
    with pytest.raises(ValueError, match="no errors"):
        fp.fit_ewm("x", "y", 3, fields=["pvalue"])
    with pytest.raises(ValueError, match="nan_policy"):
        fp.detrend("x", "y", nan_policy="drop")
    for invalid in ({"y": []}, {"by": []}, {"by": TABLE["key"]}, {"x": ["x", "z"]}):
        with pytest.raises(TypeError, match="name of a column"):
            fp.detrend(**{"x": "x", "y": "y"} | invalid)
    with pytest.raises(TypeError, match="y holds lists"):
        TABLE.select(fp.fit_rolling(None, pl.concat_list("x", "w"), 3))


def test_expressions_can_be_pickled():
    pytest.importorskip("cloudpickle")
    for case in CASES:
        copy = pickle.loads(pickle.dumps(make_expression(case, by="key")))
        assert_matches_function(TABLE.select(copy).to_series(), case, TABLE, by="key")


def test_tied_times_share_a_window():
    days = np.array([1, 1, 2, 2, 3, 3], "M8[D]")
    table = pl.DataFrame({"t": days, "x": [2, 7, 1, 8, 3, 5], "y": [3, 1, 4, 6, 5, 9]})
    slope = fp.fit_rolling("x", "y", "2d", on="t").struct.field("slope")
    for rows in (table, table[[1, 0, 3, 2, 5, 4]]):
        expected = np.repeat([-2 / 5, 2 / 37, 40 / 107], 2)
        np.testing.assert_allclose(rows.select(slope).to_series(), expected, rtol=3e-16)


@pytest.mark.parametrize("closed", ["right", "left"])
@pytest.mark.parametrize("window", ["3d", "2mo", "3y"])
def test_tied_times_match_polars(window, closed):
    days = np.cumsum(np.random.default_rng(1).integers(0, 3, N)).astype("M8[D]")
    table = CONTIGUOUS_TABLE.with_columns(t=days, key=pl.col("row") % 2)
    result = table.select(
        fp.fit_rolling("row", "z", window, on="t", by="key", closed=closed, fields="nobs"),
        expected=pl.len().rolling("t", period=window, closed=closed).over("key"),
    ).unnest("fit")
    assert result["nobs"].to_list() == result["expected"].to_list()


def test_tied_monthly_rows_share_a_window():
    dates = np.array(["2023-01-10", "2023-02-28", "2023-03-31", "2023-04-28"], "M8[D]")
    table = pl.DataFrame({"t": np.repeat(dates, 3), "y": np.arange(12) ** 2})
    result = table.select("t", fp.fit_rolling(None, "y", "1mo", on="t"))
    assert result.n_unique() == 4


def test_keys_with_the_same_output_name():
    keys = [pl.col("t").dt.year(), pl.col("t").dt.quarter(), pl.col("row", "z") > 50]
    result = TABLE.select(fp.fit_rolling("x", "z", 2, by=keys))
    aliased_table = TABLE.with_columns(
        a=keys[0], b=keys[1], c=pl.col("row") > 50, d=pl.col("z") > 50
    )
    assert result.equals(aliased_table.select(fp.fit_rolling("x", "z", 2, by=[*"abcd"])))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_name_is_not_a_pattern(engine):
    names = {"x": "*", "z": "^y$", "w": "^.*$", "key": "^x$", "t": "^t$"}
    # The columns x and y would match the names, if those were read as patterns.
    renamed = pl.DataFrame([TABLE[old].alias(new) for old, new in names.items()])
    renamed = renamed.hstack([TABLE["row"].alias("x"), TABLE["row"].alias("y")])

    def run_queries(table, x, y, w, key, t):
        expressions = [
            fp.fit(x, y, weights=w),
            fp.fit(x, [y], weights=w),
            fp.fit_rolling(x, y, "99d", weights=w, by=key, on=t),
            fp.fit_ewm(x, [y], 5, by=[key]),
            fp.detrend(x, y, by=key),
        ]
        return [
            table.lazy().select(expression).collect(engine=engine).rows()
            for expression in expressions
        ]

    assert run_queries(renamed, *names.values()) == run_queries(TABLE, *names)


def test_default_workers_follow_the_thread_pool(monkeypatch):
    """The second expression runs while the first is active, as groups under `over` do."""
    worker_counts = []

    compute_residuals = fp.compute_residuals

    def record_workers(x, y, weights, options, *arguments):
        worker_counts.append(options.workers)
        if len(worker_counts) == 1:
            TABLE.select(fp.detrend("x", "z"))
        return compute_residuals(x, y, weights, options, *arguments)

    monkeypatch.setattr(fp, "compute_residuals", record_workers)
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 6)
    for workers in (None, None, 2):
        TABLE.select(fp.detrend("x", "z", workers=workers))
    assert worker_counts == [-6, -3, -6, 2]  # A negative number limits the automatic choice.
