"""Frames that hold the line y = 2x + 1 after a merge, a shuffle or another operation."""

from dask_samples import RIGHT, create_merged_frame, create_parquet_frame, dd
from fitline import Accumulator, detrend, fit, fit_groups, fit_table, linregress

FRAME_BUILDERS = {
    "merge": lambda directory: create_merged_frame(),
    "merge by tasks": lambda directory: create_merged_frame(shuffle_method="tasks"),
    "filter": lambda directory: (lambda df: df[df.unused < -5])(create_merged_frame()),
    "shuffle": lambda directory: create_parquet_frame(directory).shuffle("unused"),
    "set_index": lambda directory: create_merged_frame().set_index("unused"),
    "sort": lambda directory: create_merged_frame().sort_values("g"),
    "drop_duplicates": lambda directory: create_merged_frame().drop_duplicates("k", split_out=3),
    "groupby": lambda directory: create_merged_frame().groupby("k").mean(split_out=3),
    "persist": lambda directory: create_merged_frame().persist(),
    "filtered groups": lambda directory: (lambda df: df[df.k > 800])(
        create_merged_frame().groupby("k").mean(split_out=3).reset_index()
    ),
    "broadcast": lambda directory: (
        create_parquet_frame(directory)
        .drop(columns="y")
        .merge(dd.from_pandas(RIGHT, 2), on="k", broadcast=True)
    ),
    "categorize": lambda directory: create_parquet_frame(directory).categorize(["unused"]),
    "parquet": create_parquet_frame,
    "repartition": lambda directory: create_parquet_frame(directory).repartition(npartitions=2),
}


def check_pairing(df, repeat_count):
    for _ in range(repeat_count):
        line = fit(df.x, df.y, weights=df.g + 1)
        assert (line.slope, line.intercept, line.stderr) == (2, 1, 0)
    assert linregress(df.x * 2, df[["y", "x"]]).slope.tolist() == [1, 0.5]
    assert fit_groups(df.x, df.y, df.g)[1].slope.tolist() == [2] * 3
    assert fit_table(df, "x", ["y", "x"], by="g").slope.tolist() == [2, 1] * 3
    by_key = detrend(df.x, df.y * (df.g + 1), by=df.g)
    for residuals in (line.residuals(df.x, df.y), detrend(df.x, df.y), by_key):
        assert abs(residuals).max() < 2.0**-80  # their last bits depend on the order of the rows
    accumulator = Accumulator()
    accumulator.update(df.x, df.y)
    assert accumulator.fit().slope == 2
