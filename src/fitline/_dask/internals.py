"""All uses of Dask's private API: its expressions, its optimizer and its tasks.

A frame is a tree of expressions. Each list below is an allowlist, so input that uses a class or a
function that Dask adds or renames is rejected.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from inspect import isroutine
from typing import Any

import dask.array.core as classic
from dask.array._reductions_generic import reduction as reduction  # for classic arrays
from dask.task_spec import Alias, DataNode, Task, TaskRef
lazy from dask.dataframe import map_partitions
lazy from dask.dataframe.dask_expr import new_collection

from .._kernel.records import Column

type Expression = Any

# These classes and their subclasses yield their rows in the same order in every run, however the
# optimizer divides them into partitions.
_ORDER_PRESERVING_CLASSES = {
    *("ReadParquet", "FromPandas", "FromArray", "FromMap", "Repartition", "Partitions"),
    *("Elemwise", "UFuncElemwise", "Categorize", "Filter", "Query", "DropnaFrame", "DropnaSeries"),
    *("Loc", "LocSlice", "LocUnknown", "SetIndexBlockwise", "ExplodeSeries"),
    *("CumulativeAggregations", "GroupByCumulative", "RollingReduction", "Shift", "Diff", "FFill"),
    *("FillnaCheck", "CumulativeFinalize", "CreateOverlappingPartitions"),
}
# These functions make an array of columns that were read from Parquet or from pandas.
_COLUMN_READ_FUNCTIONS = (
    *("_operator.", "builtins.list", "dask._task_spec.", "dask.dataframe.methods.values"),
    *("dask.dataframe.core.apply_and_enforce", "dask.dataframe.dispatch.concat"),
    "dask.dataframe.io.parquet.core.ParquetFunctionWrapper",
)


def is_frame(values: Any) -> bool:
    """Return whether this is a Dask DataFrame, Series or Index, or a Column that holds one."""
    return hasattr(type(values.values if isinstance(values, Column) else values), "to_dask_array")


def _is_instance(expr: Expression, *names: str) -> bool:
    return any(cls.__name__ in names for cls in type(expr).__mro__)


def _preserves_order(expr: Expression) -> bool:
    if type(expr).__name__ == "Concat":
        return expr.axis == 0 and not expr.interleave_partitions
    if type(expr).__name__ == "Merge":  # Each partition looks its keys up in one small table.
        return bool(expr.how == "left" and expr.right.npartitions == 1)
    return _is_instance(expr, *_ORDER_PRESERVING_CLASSES)


def _preserves_partitions(expr: Expression) -> bool:
    return _preserves_order(expr) or _is_instance(expr, "Blockwise")


def _is_persisted(expr: Expression) -> bool:
    """Return whether `expr` holds computed partitions, or a cluster's futures of them."""
    return _is_instance(expr, "FromGraph") and all(
        isinstance(part, DataNode | TaskRef) or hasattr(part, "iloc")
        for part in expr.operand("layer").values()
    )


def _walk_dependencies(
    root: Expression, is_boundary: Callable[[Expression], bool] = lambda expr: False
) -> list[Expression]:
    """List the expressions that rows pass through, stopping at each for which `is_boundary` holds.

    A scalar, such as a mean, has no rows. Its dependencies are skipped.
    """
    visited, stack = {}, [root]
    while stack:
        expr = stack.pop()
        if expr._name not in visited:
            visited[expr._name] = expr
            if not is_boundary(expr):
                stack += [
                    dependency for dependency in expr.dependencies() if not _is_scalar(dependency)
                ]
    return list(visited.values())


def _is_scalar(expr: Expression) -> bool:
    return not _is_instance(expr, "DelayedsExpr") and expr.ndim == 0


def _find_nearest(root: Expression, predicate: Callable[[Expression], bool]) -> list[Expression]:
    return list(filter(predicate, _walk_dependencies(root, is_boundary=predicate)))


def find_row_origins(frame: Any) -> frozenset[str]:
    """Name the last expressions that may have moved rows between partitions, or are opaque."""
    exprs = _find_nearest(frame.expr, lambda expr: not _preserves_partitions(expr))
    return frozenset(expr._name for expr in exprs)


def find_sort_keys(frame: Any) -> list[Any] | None:
    """Return the keys of the sorts that determine the row order.

    The list is empty if every expression preserves the order. None means an unknown order.
    """
    keys = []
    for expr in _find_nearest(
        frame.expr, lambda expr: not (_preserves_order(expr) or _is_persisted(expr))
    ):
        if not _is_instance(expr, "SortValues", "SetIndex"):
            return None
        rows = new_collection(expr)
        keys.append(rows[expr.by] if _is_instance(expr, "SortValues") else rows.index)
    return keys


def find_source_index(index: Any) -> Any:
    """Return the index of the frame that an Index such as `frame.index.month` comes from."""
    return new_collection(_find_nearest(index.expr, lambda expr: _is_instance(expr, "Index"))[0])


def _is_column(expr: Expression) -> bool:
    return _is_instance(expr, "Projection") and expr.ndim == 1


def is_named_column(frame: Any) -> bool:
    """Return whether a Series was selected from a frame by name. Other names are inferred."""
    return _is_column(frame.expr)


def _find_shuffles(plan: Expression) -> set[str]:
    return {expr._name for expr in _walk_dependencies(plan) if not _preserves_partitions(expr)}


def _get_lineage(plan: Expression) -> tuple[frozenset[str], int]:
    sources = {expr._name for expr in _walk_dependencies(plan) if not expr.dependencies()}
    return frozenset(sources | _find_shuffles(plan)), plan.npartitions


def build_partition_graph(
    function: Callable[..., Any], frames: Sequence[Any]
) -> tuple[Any, list[Any]]:
    """Return a graph that calls the function on each partition of the frames, and its keys.

    The optimizer prunes unused columns. But it may give each column, or a filter, a source or a
    shuffle of its own; it may substitute one column for another; and it fails on some frames, such
    as those of `categorize`. Then the frames are computed without optimization.
    """
    options = {"meta": (None, object), "enforce_metadata": False, "clear_divisions": True}
    mapped = map_partitions(function, *frames, **options).expr
    plan = mapped.lower_completely()
    with suppress(KeyError, ValueError):
        optimized = mapped.optimize(fuse=False)
        if (
            len(set(map(_get_lineage, optimized.dependencies()))) == 1
            and len(_find_shuffles(optimized)) <= len(_find_shuffles(plan))
            and all(
                column.simplify().name == column.name
                for column in _find_nearest(mapped, _is_column)
            )
        ):
            plan = optimized
    return dict(plan.__dask_graph__()), list(plan.__dask_keys__())


def _iter_function_names(task: Any) -> Iterator[str]:
    """Yield the full name of each function that a task calls, in fused tasks too."""
    if isinstance(task, Task):
        yield from _iter_function_names((task.func, task.args, task.kwargs))
    elif isinstance(task, dict | list | tuple):
        for part in task.values() if isinstance(task, dict) else task:
            yield from _iter_function_names(part)
    elif callable(task) and not isinstance(task, Alias | DataNode):
        named = task if isroutine(task) or isinstance(task, type) else type(task)
        yield f"{getattr(named, '__module__', '')}.{getattr(named, '__name__', '')}"


def find_source_frames(array: Any) -> frozenset[str]:
    """Name the frames that an array was made from, unless they are plain columns as read.

    Such an array has none of the frame's expressions. One layer of its graph has the frame's tasks.
    """
    layer_names = set()
    for name, layer in array.dask.layers.items():
        if layer.is_materialized():
            # One task represents all that share its name and type.
            tasks = {(k[0] if type(k) is tuple else k, type(t)): t for k, t in layer.items()}
            functions = set(_iter_function_names(tasks))
            data_keys = (
                str(key) for key, task_type in tasks if not issubclass(task_type, Alias | Task)
            )
            if any(f.startswith("dask.dataframe.") for f in functions) and not (
                all(f.startswith(_COLUMN_READ_FUNCTIONS) for f in functions)
                and all(key.startswith("frompandas-") for key in data_keys)
            ):
                layer_names.add(name)
    return frozenset(layer_names)


def to_classic_array(array: Any) -> Any:
    """Return the array as a graph of tasks. Under `array.query-planning` it is an expression."""
    if isinstance(array, classic.Array):
        return array
    plan = array.expr.optimize()
    return classic.Array(plan.__dask_graph__(), plan.name, plan.chunks, meta=array._meta)


def get_meta(collection: Any) -> Any:
    """Return a block of the array, or a partition of the frame, that has no values."""
    return collection._meta
