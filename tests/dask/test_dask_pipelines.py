"""Random pipelines: each fit is correct or rejected, and none that keeps the order is rejected."""

import random

import numpy as np
import pytest

from dask_samples import create_shuffled_parquet_frame, dask, dd, pd
from fitline import fit, fit_groups
from oracle import are_fields_identical

KEYS = pd.DataFrame({"key": [2, 0, 1]})
IDS = pd.DataFrame({"id": np.arange(400)})

# Every operation keeps y = 2 id.
ORDER_PRESERVING = {
    "filter": lambda df: df[df.z > -1],
    "filter by a mean": lambda df: df[df.z > df.z.mean() - 2],
    "query": lambda df: df.query("id != 7"),
    "assign": lambda df: df.assign(z=np.sin(df.z) + df.h),
    "select": lambda df: df[["z", "h", "y", "id"]],
    "astype": lambda df: df.astype({"y": "float32"}),
    "dropna": lambda df: df.assign(z=df.z.where(df.id % 9 > 0)).dropna(),
    "cumsum": lambda df: df.assign(z=df.id.cumsum() % 5 - 1.5),
    "reset_index": lambda df: df.reset_index(drop=True),
    "set_index": lambda df: df.assign(label=df.id).set_index("label"),
    "sort": lambda df: df.sort_values("id", ascending=False),
    "repartition": lambda df: df.repartition(npartitions=2),
    "persist": lambda df: df.persist(),
    "from_pandas": lambda df: dd.from_pandas(df.compute().reset_index(drop=True), 3),
    "look up": lambda df: df.merge(KEYS, how="left", left_on="h", right_on="key").drop(
        columns="key"
    ),
}
REORDERING = {
    "shuffle": lambda df: df.shuffle("z"),
    "drop_duplicates": lambda df: df.drop_duplicates("id"),
    "merge": lambda df: df.merge(dd.from_pandas(IDS, 3), on="id"),
    "merge into a small table": lambda df: dd.merge(IDS, df, on="id"),
    "groupby": lambda df: df.groupby("id").max(split_out=2).reset_index(),
    "sort with ties": lambda df: df.sort_values("h"),
    "index with ties": lambda df: df.assign(label=df.h).set_index("label"),
    "own function": lambda df: df.map_partitions(lambda part: part.sort_values("z")),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return create_shuffled_parquet_frame(tmp_path_factory.mktemp("files"))


def apply_operations(df, names):
    for name in names:
        df = (ORDER_PRESERVING | REORDERING)[name](df)
    return df


def generate_positional_fits(df):
    """Yield calls that depend on the order of the rows, each with the fit of the computed frame."""
    table = df.compute()
    ids, y = table.id.to_numpy(), table.y.to_numpy()
    yield lambda: fit(None, df.y), fit(None, y)
    yield lambda: fit(ids, df.y), fit(ids, y)


@pytest.mark.parametrize("seed", range(30))
def test_order_preserving_pipelines_are_fitted(files, seed):
    rng = random.Random(seed)
    names = [
        list(ORDER_PRESERVING)[seed % len(ORDER_PRESERVING)],
        *rng.sample(list(ORDER_PRESERVING), 2),
    ]
    df = apply_operations(files, names)
    assert fit_groups(df.id, df.y, df.h)[1].slope.tolist() == [2] * 3, names
    for call, expected in generate_positional_fits(df):
        assert are_fields_identical(call(), expected), names


@pytest.mark.parametrize("seed", range(24))
def test_reordering_pipelines_are_correct_or_rejected(files, seed):
    rng = random.Random(seed)
    names = [rng.choice(list(ORDER_PRESERVING)), list(REORDERING)[seed % len(REORDERING)]]
    names.append(rng.choice(list(ORDER_PRESERVING | REORDERING)))
    with dask.config.set({"dataframe.shuffle.method": rng.choice(["disk", "tasks"])}):
        df = apply_operations(files, names)
        line = fit(df.id, df.y)
        assert (line.slope, line.stderr) == (2, 0), names
        as_arrays = (lambda: fit(df.id.values, df.y.values), line)
        for call, expected in [*generate_positional_fits(df), as_arrays]:
            try:
                result = call()
            except ValueError as error:
                if "row order" not in str(error):
                    raise
            else:
                assert are_fields_identical(result, expected), names
