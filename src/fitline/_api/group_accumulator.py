"""GroupAccumulator: a fit for each key of a stream."""

from functools import update_wrapper
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.dispatch import require_in_memory
from .._engine.keyed import fit_by_key
from .._engine.totals import COUNT
from .._input.adapters import get_adapter
from .._input.key_schema import read_key_columns
from .._input.keys import has_rows, split_key_columns
from .._input.shapes import broadcast_inputs
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Array, Labels
from .._result.labels import make_group_layout
from .._result.linefit import LineFit
from .accumulator import BaseAccumulator


def _key_to_columns(key: Data) -> tuple[Data, ...]:
    """Convert a single key to columns, which is a tuple if there are several columns."""
    return tuple([part] for part in key) if isinstance(key, tuple) else ([key],)


class GroupAccumulator(BaseAccumulator):
    """A running fit for each key of a stream. Its size is proportional to the number of keys.

    Any update may add keys. It is safe to share between threads, and a call that fails leaves it
    unchanged. Its pickle loads on any machine and in every later release.

    Parameters
    ----------
    halflife
        As in `fitline.Accumulator`. An age in rows counts the rows of the same key.
    through_origin, x_unit, alternative, nan_policy
        As in `fitline.fit`.

    Raises
    ------
    ValueError, TypeError
        As in `fitline.Accumulator`.

    See Also
    --------
    fitline.fit_groups : The same fits, for rows that are all in memory.

    Notes
    -----
    The guide `docs/streams.md` has examples.

    Examples
    --------
    >>> from fitline import GroupAccumulator
    >>> accumulator = GroupAccumulator()
    >>> accumulator.update([0, 0, 1], [5, 0, 4], ["b", "a", "b"])
    >>> accumulator.update(1, 2, "a")
    >>> keys, fits = accumulator.fit()
    >>> print(keys, fits.slope)
    ['a' 'b'] [ 2. -1.]
    """

    __module__ = "fitline"
    __slots__ = ()

    def update(self, x: Data, y: Data, by: Data, *, weights: Data = None, on: Data = None) -> None:
        """Add a chunk of rows, or one point with its key.

        Parameters
        ----------
        x
            As in `fitline.Accumulator.update`.
        y : scalar or array_like
            Real numbers, with the rows along the first axis. A y of shape (rows, k) keeps k fits
            for each key.
        by : key, 1-D array_like, or a tuple, list or table of them
            The key of each row: integers, floats, text, dates or categories.
        weights, on
            As in `fitline.Accumulator.update`.

        Raises
        ------
        ValueError
            As in `fitline.fit`. Also if the columns of y or of keys differ from earlier chunks, in
            their number or their names.
        TypeError
            As in `fitline.fit`. Also if the keys cannot be sorted with earlier ones, if the input
            is on Dask, or if `on` is given with no half-life.

        Warns
        -----
        RuntimeWarning
            As in `fitline.Accumulator.update`.

        Examples
        --------
        >>> from fitline import GroupAccumulator
        >>> accumulator = GroupAccumulator()
        >>> accumulator.update([0, 0], [5, 0], by=(["a", "b"], [1, 1]))
        >>> accumulator.update(1, 4, by=("a", 1))
        >>> accumulator
        <GroupAccumulator of 3 points in 2 groups>
        """
        points = require_in_memory(self._stream.read_chunk(x, y, weights, on), "GroupAccumulator")
        columns = split_key_columns(by)
        if columns is None:
            is_point = not points.y.values.ndim and (isinstance(by, tuple) or not has_rows(by))
            columns = _key_to_columns(by) if is_point else (by,)
        self._stream.add_chunk(
            broadcast_inputs(points, 0), columns, on, get_adapter(type(by)).get_names(by)
        )

    def merge(self, other: GroupAccumulator) -> None:
        """Add the rows of another GroupAccumulator.

        Parameters
        ----------
        other : GroupAccumulator
            It has the same options, and keys of the same kind. It is not modified.

        Raises
        ------
        ValueError, TypeError
            As in `fitline.Accumulator.merge`.

        Examples
        --------
        >>> from fitline import GroupAccumulator
        >>> left, right = GroupAccumulator(), GroupAccumulator()
        >>> left.update(0, 1, "a")
        >>> right.update([1, 0, 1], [3, 0, 5], ["a", "b", "b"])
        >>> left.merge(right)
        >>> left.fit()[1].slope
        array([2., 5.])
        """
        if not isinstance(other, GroupAccumulator):
            raise TypeError(f"Only a GroupAccumulator can be merged, not a {type(other).__name__}.")
        self._stream.merge_stream(other._stream)

    def drop(self, keys: Data) -> None:
        """Remove some keys. A removed key has no points if it occurs again.

        Parameters
        ----------
        keys : one key, or keys in any form that `by` can have
            Keys that the accumulator does not have are ignored.

        Raises
        ------
        ValueError
            If the keys have another number of columns than those of the accumulator.
        TypeError
            If they are of another kind, such as numbers instead of text.

        Examples
        --------
        >>> from fitline import GroupAccumulator
        >>> accumulator = GroupAccumulator()
        >>> accumulator.update([0, 0, 0], [1, 2, 3], ["a", "b", "c"])
        >>> accumulator.drop(["a", "z"])
        >>> accumulator
        <GroupAccumulator of 2 points in 2 groups>
        """
        columns = split_key_columns(keys)
        is_compound = len(self._stream.schema.keys) > 1
        if columns is None and isinstance(keys, tuple):
            columns = _key_to_columns(keys) if is_compound else (keys,)
        elif columns is None and is_compound and isinstance(keys, list):
            if not keys:
                return
            are_tuples = all(isinstance(key, tuple) for key in keys)
            columns = tuple(map(list, zip(*keys, strict=True))) if are_tuples else (keys,)
        elif columns is None:
            columns = (keys,) if has_rows(keys) else _key_to_columns(keys)
        self._stream.drop_keys(columns, get_adapter(type(keys)).get_names(keys))

    def fit(self) -> tuple[Any, LineFit[Array]]:
        """Fit all rows so far. More may be added afterwards.

        Returns
        -------
        keys
            As in `fitline.fit_groups`.
        fits : LineFit
            One fit for each key. With a half-life, it has the fields of `fit_ewm`.

        Warns
        -----
        SmallSampleWarning, ConstantInputWarning, RuntimeWarning
            As in `fitline.fit`.

        Examples
        --------
        >>> from fitline import GroupAccumulator
        >>> accumulator = GroupAccumulator()
        >>> accumulator.update([0, 1, 0, 1], [1, 3, 0, 5], [20, 20, 10, 10])
        >>> keys, fits = accumulator.fit()
        >>> print(keys, fits.slope)
        [10 20] [5. 2.]
        """
        schema, moments = self._stream.read_sorted()
        keys, names = moments.keys or (np.empty(0),), [column.name for column in schema.keys]
        unlabelled = (None,) * len(schema.shape or ())
        series_labels = schema.layout.labels or Labels(unlabelled, unlabelled)
        layout = make_group_layout(keys, names, series_labels)
        fits = fit_by_key(moments, self._stream.options, layout)
        return keys if len(keys) > 1 else keys[0], fits

    def fit_group(self, key: Any) -> LineFit[Any]:
        """Fit the rows of one key, in a time that does not depend on the number of keys.

        Parameters
        ----------
        key : key, or tuple of them
            A tuple has one item for each column of `by`. None is the missing key.

        Returns
        -------
        LineFit
            That key's fit, as `fit` gives it. With a half-life, it has the fields of `fit_ewm`.

        Raises
        ------
        KeyError
            If no row has had this key, or if it has been dropped.

        Warns
        -----
        SmallSampleWarning, ConstantInputWarning, RuntimeWarning
            As in `fitline.fit`.

        Examples
        --------
        >>> from fitline import GroupAccumulator
        >>> accumulator = GroupAccumulator()
        >>> accumulator.update([0, 1, 0, 1], [1, 3, 0, 5], ["a", "a", "b", "b"])
        >>> print(accumulator.fit_group("b").slope)
        5.0
        """
        columns = _key_to_columns(key) if len(self._stream.schema.keys) > 1 else ([key],)
        schema, moments = self._stream.read_moments(read_key_columns(columns)[0])
        if not len(moments.headers):
            raise KeyError(key)
        layout = schema.get_layout()._replace(lengths=None)
        return fit_by_key(moments, self._stream.options, layout, single=True)

    if (
        not TYPE_CHECKING
    ):  # These compiled entries call the methods above for input that they do not handle.
        update = update_wrapper(kernel.create_group_update_entry(update), update)
        fit_group = update_wrapper(kernel.create_fit_group_entry(fit_group, LineFit), fit_group)

    def __repr__(self) -> str:
        states = self._stream.read_moments()[1].totals.states
        groups = "1 group" if len(states) == 1 else f"{len(states)} groups"
        return f"<GroupAccumulator of {states[..., COUNT].sum():.0f} points in {groups}>"
