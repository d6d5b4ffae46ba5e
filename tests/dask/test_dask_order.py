"""The rows of a Dask frame are counted, or paired with other data, only in a verified order."""

import numpy as np
import pytest

from dask_samples import LEFT, K, create_merged_frame, create_shuffled_parquet_frame, dask, dd, pd
from fitline import detrend, fit, fit_groups, fit_table
from oracle import are_fields_identical


def test_rows_in_nondeterministic_order_are_rejected():
    df = create_merged_frame()
    for call in (
        lambda: fit(None, df.y),
        lambda: detrend(df.x, df.y, by=K % 3),
        lambda: detrend(None, df.y),
        lambda: fit(None, K).residuals(None, df.y),
        lambda: fit(K, create_merged_frame(broadcast=True).y),
        lambda: fit(
            create_merged_frame(broadcast=True).x.values,
            create_merged_frame(broadcast=True).y.values,
        ),
        lambda: fit(K, df.y),
        lambda: fit(K, df.y.values),
        lambda: fit(None, df.y.values),
        lambda: fit(None, df.sort_values("g").y),
        lambda: fit(None, df.set_index("g").y),
        lambda: fit(dask.array.arange(1000), df.y),
        lambda: fit(df.x, df.y, errors="ar1"),
        lambda: fit_groups(None, df.y, df.g),
        lambda: fit(df.x.to_dask_array(lengths=True), df.y.to_dask_array(lengths=True)),
    ):
        with pytest.raises(ValueError, match="row order"):
            call()


def test_rows_in_deterministic_order_are_counted(tmp_path):
    noisy = LEFT.assign(y=np.sin(K / 9) + K / 99)
    for df in (dd.from_pandas(noisy, 11), dd.from_pandas(noisy, 3).shuffle("g").sort_values("k")):
        assert are_fields_identical(fit(None, df.y), fit(None, noisy.y))
        assert are_fields_identical(fit(K, df.y, errors="ar1"), fit(K, noisy.y, errors="ar1"))
        assert are_fields_identical(fit(dask.array.arange(1000, chunks=300), df.y), fit(K, noisy.y))
        for errors in ("independent", "hac"):
            lazy, eager = (fit_table(t, None, "y", by="g", errors=errors) for t in (df, noisy))
            pd.testing.assert_frame_equal(lazy, eager)
    pd.testing.assert_frame_equal(fit_table(df, "x", "y"), fit_table(noisy, "x", "y"))
    assert are_fields_identical(
        fit(dd.from_pandas(noisy.x, 3), dd.from_pandas(noisy.y, 7)), fit(K, noisy.y)
    )
    assert are_fields_identical(
        fit(dd.from_pandas(noisy, 3).index, dd.from_pandas(noisy, 3).y), fit(K, noisy.y)
    )


def test_a_merge_into_a_small_table_has_nondeterministic_order(tmp_path):
    df = dd.merge(
        pd.DataFrame({"id": np.arange(400)}), create_shuffled_parquet_frame(tmp_path), on="id"
    )
    with pytest.raises(ValueError, match="row order"):
        fit(None, df.y)


def test_known_divisions_need_an_increasing_index():
    df = dd.from_pandas(LEFT, 4)
    assert fit(None, df.map_partitions(lambda part: part).x).slope == 1
    for step in (lambda part: part[::-1], lambda part: part.reset_index(drop=True)):
        with pytest.raises(ValueError, match="row order"):
            fit(None, df.map_partitions(step).x)


def test_a_graph_may_hide_a_shuffle_until_it_is_persisted():
    hidden = dd.from_delayed(create_merged_frame().to_delayed(), create_merged_frame().head(0))
    with pytest.raises(ValueError, match="row order"):
        fit(None, hidden.y)
    persisted = hidden.persist()
    assert are_fields_identical(fit(None, persisted.y), fit(None, persisted.y.compute()))


@pytest.mark.parametrize("errors", ["ar1", "hac"])
def test_distinct_dates_give_their_own_order(errors, tmp_path):
    df = create_shuffled_parquet_frame(tmp_path).shuffle("z")
    table, options = df.compute().sort_values("t"), {"errors": errors, "x_unit": "D"}
    assert are_fields_identical(fit(df.t, df.z, **options), fit(table.t, table.z, **options))
    df, table = (frame.assign(t=frame.t.dt.floor("3D")) for frame in (df, table))
    result, expected = (fit_table(frame, "t", "z", by="h", **options) for frame in (df, table))
    pd.testing.assert_frame_equal(result, expected)
    df = df.set_index("t")
    with pytest.raises(ValueError, match="row order"):
        fit(df.index, df.z, **options)
