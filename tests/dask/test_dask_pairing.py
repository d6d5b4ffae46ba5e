"""Columns of a Dask DataFrame stay paired, whatever operations produced them."""

import numpy as np
import pytest

from dask_operations import FRAME_BUILDERS, check_pairing
from dask_samples import (
    LEFT,
    RIGHT,
    K,
    create_merged_frame,
    create_shuffled_parquet_frame,
    da,
    dask,
    dd,
    pd,
)
from fitline import fit, fit_groups
from oracle import are_fields_identical
from samples import Y


@pytest.mark.parametrize("operation", FRAME_BUILDERS)
def test_rows_stay_paired(operation, tmp_path):
    """The repeats are enough to catch a race: a wrong pairing showed in most runs."""
    check_pairing(FRAME_BUILDERS[operation](tmp_path), repeat_count=4)


def test_unverifiable_alignment_is_rejected():
    df, plain = create_merged_frame(), dd.from_pandas(LEFT, 4)
    for call in (
        lambda: fit(df.x, df.shuffle("g").y),
        lambda: fit(plain.x, df.y),
        lambda: fit(df.x, df.y[df.g > 0]),
        lambda: fit(plain.x, plain.sort_values("unused").x),
        lambda: fit(plain.x, plain.x.map_partitions(lambda part: part[::-1])),
    ):
        with pytest.raises(ValueError, match="same partitions"):
            call()


def test_partitions_of_different_lengths_are_rejected():
    table = dd.from_pandas(pd.DataFrame({"x": range(6), "y": Y, "key": [0, 1] * 3}), 3)
    with pytest.raises(ValueError, match="same partitions"):
        fit_groups(table.x[table.x > 0], table.y, table.key)


def test_columns_persisted_one_by_one():
    """Each ran a shuffle of its own, which its graph no longer shows."""
    for df in (create_merged_frame(), create_merged_frame().set_index("g")):
        with pytest.raises(ValueError, match="one by one"):
            fit(df.x.persist(), df.y.persist())
        with pytest.raises(ValueError, match="one by one"):
            fit_groups(*(dd.from_delayed(df[n].to_delayed(), df[n]._meta) for n in "xyk"))
    for df in (create_merged_frame().set_index("k"), dd.from_pandas(LEFT.merge(RIGHT), 3)):
        assert fit(df.x.persist(), df.y.persist()).slope == 2


def test_a_filter_applies_to_the_rows_of_its_own_shuffle():
    table = LEFT.assign(y=(K - 800.0) ** 2).sample(frac=1, random_state=0).reset_index(drop=True)
    groups = dd.from_pandas(table, 10).groupby("k").mean(split_out=3).reset_index()
    late = groups[groups.k > 800]
    assert {fit(late.x, late.y).slope for _ in range(15)} == {200}


def test_columns_derived_from_an_index():
    table = LEFT.set_index(pd.date_range("2024", periods=1000))
    df = dd.from_pandas(table, 4)
    assert are_fields_identical(fit(df.index.year, df.x), fit(table.index.year, table.x))
    result, expected = (fit_groups(t.x, t.k**2, t.index.month)[1] for t in (df, table))
    assert are_fields_identical(result, expected)
    with pytest.raises(ValueError, match="same partitions"):
        fit(df[df.k % 2 == 0].index.year, df[df.k % 2 == 1].x)


def test_a_frame_with_an_array_keeps_its_names():
    fits = fit(dask.array.arange(1000), dd.from_pandas(LEFT, 3)[["x", "g"]])
    with pytest.raises(ValueError, match="different labels"):
        fits.residuals(K, LEFT[["g", "x"]])


def test_a_reduction_within_a_column(tmp_path):
    df = create_shuffled_parquet_frame(tmp_path)
    assert fit(df.id, df.y / (df.h.nunique() - 1)).slope == 1
    assert fit(None, df.id * df.h.nunique()).slope == fit(None, df.id.compute() * 3).slope


def test_aggregates_are_paired_by_their_keys(tmp_path):
    groups = create_shuffled_parquet_frame(tmp_path).groupby("h")
    assert fit(groups.id.sum(), groups.y.sum()).slope == 2


def test_the_optimizer_does_not_swap_columns(tmp_path):
    """Asked for `id` alone, Dask's optimizer returns y."""
    means = create_shuffled_parquet_frame(tmp_path).groupby(["h", "id"]).y.mean().reset_index()
    line = fit([0, 399], [0, 798])
    for ids in (means.id, (means.id + 0).rename("other")):
        assert sorted(line.predict(ids)) == list(range(0, 800, 2))
    assert fit(means.id, means.y).slope == 2
    with pytest.raises(ValueError, match="row order"):
        fit(means.id, means.compute().y.to_numpy())


def test_arrays_from_a_frame_pair_only_with_their_own_slices(tmp_path):
    df = create_shuffled_parquet_frame(tmp_path)
    small = pd.DataFrame({"id": np.arange(400)})
    for moved in (df.drop_duplicates("id"), dd.merge(small, df, on="id"), df.sample(frac=0.5)):
        xy_array = moved[["id", "y"]].values
        assert fit(xy_array[:, 0], xy_array[:, 1]).slope == 2
        stacked = da.stack([moved[n].values.compute_chunk_sizes().rechunk(-1) for n in ("id", "y")])
        for x, y in [(moved.id.values, moved.y.values), (None, xy_array), (stacked[0], stacked[1])]:
            with pytest.raises(ValueError, match="Pass the Series"):
                fit(x, y)
    with pytest.raises(ValueError, match="Pass the Series"):
        fit(create_merged_frame().x.persist().values, create_merged_frame().y.persist().values)


def test_arrays_of_columns_as_they_were_read(tmp_path):
    for df in (
        create_shuffled_parquet_frame(tmp_path),
        dd.from_pandas(LEFT.merge(RIGHT).eval("id = k"), 3),
    ):
        assert fit(df.id.values, df.y.to_dask_array()).slope == 2
        assert are_fields_identical(fit(None, df.y.values), fit(None, df.y.compute()))


def test_a_series_with_a_chunked_data_array_has_its_labels():
    xr = pytest.importorskip("xarray")
    x, y = dd.from_pandas(LEFT, 3).x, xr.DataArray(RIGHT.y).chunk(300)
    assert fit(x, y).slope == 2
    for arguments in [(x, y[::-1]), (y[::-1], x)]:
        with pytest.raises(ValueError, match="by position"):
            fit(*arguments)
