"""Column names, dates, durations and readers of pandas, polars, Arrow and DuckDB."""

import datetime
from contextlib import closing

import numpy as np
import pytest

from fitline import fit, fit_groups, fit_table
from fitline._input.column import read_column

pd, pl, pa, duckdb = map(pytest.importorskip, ["pandas", "polars", "pyarrow", "duckdb"])
pytestmark = pytest.mark.single_variant
Y = [3, 1, 4, 6, 5, 9]
SLOPE = pytest.approx(44 / 35, rel=1e-15)


@pytest.fixture
def connection():
    with closing(duckdb.connect()) as connection:
        yield connection


@pytest.mark.parametrize(
    ("time_zone", "expected"),
    [(None, "naive"), ("UTC", ""), ("Etc/UTC", ""), ("Asia/Tokyo", "zoned")],
)
def test_zone_of_dates(time_zone, expected):
    dates = pd.date_range("2024", periods=3, tz=time_zone)
    series = pd.Series(dates)
    containers = [dates, dates.array, series, series.to_frame(), series.astype("category")]
    for values in (*containers, pl.Series(series), pa.array(series)):
        assert read_column(values, "x").zone == expected, type(values)


@pytest.mark.parametrize("name", ["^y$", "*", "^.*$"])
def test_polars_names_are_not_patterns(name):
    columns = {
        "integers": [0, 2, None, 6],
        "dates": pl.Series([0, 2, None, 6]).cast(pl.Datetime("us", "Asia/Tokyo")),
        "text": [*"aaaa"],
        "floats": pl.Series([None] * 4, dtype=pl.Float64),
    }
    tables = {key: pl.DataFrame({name: value, "y": range(4)}) for key, value in columns.items()}
    for convert in (pl.DataFrame, pl.DataFrame.lazy):
        assert fit_table(convert(tables["integers"]), "y", name)["slope"].item() == 2
        assert fit_table(convert(tables["dates"]), name, "y", x_unit="us")["slope"].item() == 0.5
        for key in ("text", "floats"):
            result = fit_table(convert(tables[key]), None, "y", by=name, fields="slope")
            assert result.to_dict(as_series=False) == {name: [columns[key][0]], "slope": [1]}
    assert fit(range(4), tables["integers"][name]).slope == 2
    assert fit_groups(None, range(4), tables["text"][name])[1].slope.tolist() == [1]
    assert fit(None, pl.Series(name, [[0, 2], [0, 3, 6]]), axis=1).slope.tolist() == [2, 3]


def test_duckdb_names_select_their_own_column(connection):
    relation = connection.sql(
        'select i x, 2*i v, 3*i v, 5*i v_1, 7*i "X", 11*i "#1", 13*i "a.""b" from range(10) t(i)'
    )
    result = fit_table(relation, "x", ["v_1", "X", "#1", 'a."b'])
    assert result["slope"].to_pylist() == [5, 7, 11, 13]
    with pytest.raises(ValueError, match="more than one column"):
        fit_table(relation, "x", "v")


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("dtype", ["timestamp", "timestamptz", "timestamp_ns", "date"])
def test_an_infinite_duckdb_date_is_an_infinite_value(connection, dtype, sign):
    relation = connection.sql(
        f"""select k, t::{dtype} t, y from (values
        (1, '2024-01-01', 0), (1, '2024-01-02', 1), (1, '{sign}infinity', 5),
        (2, '2024-01-01', 0), (2, '2024-01-02', 2), (2, '{sign}infinity', null)) rows(k, t, y)"""
    )
    with pytest.warns(RuntimeWarning, match="infinite"):
        result = fit_table(relation, "t", "y", by="k", x_unit="D")
    assert result["slope"].to_pylist() == [None, 2]
    with pytest.raises(ValueError, match="infinite date"):
        fit(relation.project("t"), np.arange(6)[:, None], x_unit="D")


def test_lossy_duckdb_exports_are_rejected(connection):
    query = "select i, '{}'::uhugeint + i::uhugeint u, '09:00:00+02'::timetz z from range(3) t(i)"
    assert fit_table(connection.sql(query.format(2**60)), "i", "u")["slope"].to_pylist() == [1]
    relation = connection.sql(query.format(2**127))
    for call in (
        lambda: fit_table(relation, "i", "u"),
        lambda: fit_table(relation, None, "i", by="u"),
        lambda: fit(None, relation.project("u")),
        lambda: fit(None, relation.project("[u] u")),
    ):
        with pytest.raises(ValueError, match="'u' holds a UHUGEINT"):
            call()
    with pytest.raises(TypeError, match="'z' is a TIMETZ"):
        fit_table(relation, "z", "i", x_unit="s")


def test_the_duckdb_connection_works_after_an_error(connection):
    relation = connection.sql("select i x, null::double y from range(1500000) t(i)")
    reader = lambda: connection.sql("select * from relation").to_arrow_reader(1000)  # noqa: E731
    relation.create_view("relation")
    for get_source in (lambda: relation, reader):
        with pytest.raises(TypeError, match="x_unit") as error:  # This keeps the frames alive.
            fit_table(get_source(), "x", "y", weights="x", x_unit="D")
        assert connection.sql("select 1").fetchall() == [(1,)], error


@pytest.mark.parametrize(("y", "error"), [("absent", ValueError), ("text", TypeError)])
def test_an_imported_stream_is_released_after_an_error(y, error):
    batch, events = pa.record_batch({"text": ["a"] * 2**20}), []

    class Batches:
        def __iter__(self):
            return self

        def __next__(self):
            return batch

        def __del__(self):
            events.append("released")

    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.RecordBatchReader.from_batches(batch.schema, Batches()).__arrow_c_stream__()

    with pytest.raises(error) as raised:  # This keeps the frames alive.
        fit_table(Stream(), None, y)
    assert events == ["released"], raised


def test_times_of_day_are_durations():
    times = [*(datetime.time(9, minute) for minute in range(6)), None]
    types = pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")
    arrays = [pa.array(times, dtype) for dtype in types]
    for x in (*arrays, pl.Series(times), pd.Series(pd.arrays.ArrowExtensionArray(arrays[0]))):
        result = fit(x, [*Y, 0], x_unit="min")
        assert result.slope == SLOPE
        assert result.intercept == pytest.approx(32 / 21 - 540 * 44 / 35)


@pytest.mark.parametrize(
    ("x", "x_unit"),
    [("time '09:00' + to_minutes(i)", "min"), ("to_days(i::int) + to_hours(i)", "25h")],
)
def test_duckdb_times_and_intervals_are_durations(connection, x, x_unit):
    relation = connection.sql(
        f"select if(i < 6, {x}, null) x, {[*Y, 0]}[i + 1] y from range(7) t(i)"
    )
    assert fit_table(relation, "x", "y", x_unit=x_unit)["slope"][0].as_py() == SLOPE


def test_arrow_intervals():
    def fit_intervals(intervals):
        x = pa.array([(9, 9, 9), *intervals], pa.month_day_nano_interval())[1:]
        return fit(x, Y[: len(x)], x_unit="ns")

    assert fit_intervals([(0, 1, index) for index in range(6)]).slope == SLOPE
    with pytest.raises(ValueError, match="interval with months"):
        fit_intervals([(0, 0, 0), (1, 0, 0)])
    with pytest.raises(ValueError, match="overflows"):
        fit_intervals([(0, 0, 1), (0, 2**30, 0)])


def test_a_dataset_fragment(tmp_path):
    dataset = pytest.importorskip("pyarrow.dataset")
    dataset.write_dataset(pa.table({"y": Y}), tmp_path, format="parquet")
    (fragment,) = dataset.dataset(tmp_path).get_fragments()
    assert fit_table(fragment, None, "y")["slope"][0].as_py() == SLOPE
