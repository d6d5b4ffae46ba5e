"""Accumulator: a fit over a stream."""

from functools import update_wrapper
from typing import TYPE_CHECKING, Any, SupportsIndex

from .._engine.dispatch import get_engine, require_in_memory
from .._engine.keyed import GroupMoments, create_slots, fit_by_key
from .._engine.serialization import deserialize_stream, serialize_stream
from .._engine.stream import Stream, check_stream_options
from .._engine.stream_schema import ChunkLayout
from .._engine.totals import COUNT
from .._input.shapes import broadcast_inputs
from .._input.types import Alternative, Axis, Data, Duration, NanPolicy
from .._kernel import kernel
from .._result.linefit import LineFit


class BaseAccumulator:
    """The options and the pickling of both accumulators."""

    __slots__ = ("__weakref__", "_stream")

    def __init__(
        self,
        *,
        halflife: SupportsIndex | float | Duration | None = None,
        through_origin: bool = False,
        x_unit: Duration | None = None,
        alternative: Alternative = "two-sided",
        nan_policy: NanPolicy = "omit",
    ) -> None:
        options = check_stream_options(
            halflife=halflife,
            through_origin=through_origin,
            x_unit=x_unit,
            alternative=alternative,
            nan_policy=nan_policy,
        )
        self._stream = Stream(options)

    def __getstate__(self) -> tuple[Any, ...]:
        return serialize_stream(self._stream)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._stream = deserialize_stream(state)


class Accumulator(BaseAccumulator):
    """A running fit, of constant size, that takes points in any order and merges with others.

    It is safe to share between threads, and a call that fails leaves it unchanged. Its pickle
    loads on any machine and in every later release.

    Parameters
    ----------
    halflife : float, str or timedelta, optional
        The age at which a point has half its weight, so that the fit is the last row of `fit_ewm`.
        It is a number of rows, or a duration along x. If the updates pass `on`, it is a duration or
        a distance along `on`.
    through_origin, x_unit, alternative, nan_policy
        As in `fitline.fit`.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.

    See Also
    --------
    fitline.GroupAccumulator : A running fit for each key.

    Notes
    -----
    The guide `docs/streams.md` has examples.

    Examples
    --------
    >>> from fitline import Accumulator
    >>> accumulator = Accumulator()
    >>> accumulator.update([0, 1, 2], [1, 3, 5])
    >>> accumulator.update(3, 7)
    >>> print(accumulator.fit().slope)
    2.0
    """

    __module__ = "fitline"
    __slots__ = ()

    def update(
        self, x: Data, y: Data, *, weights: Data = None, axis: Axis = 0, on: Data = None
    ) -> None:
        """Add one point, a chunk of points, or an N-d chunk with points along `axis`.

        Parameters
        ----------
        x : scalar or array_like
            Numbers, or with `x_unit`, dates or durations. It cannot be None.
        y : scalar or array_like
            Real numbers. An N-d chunk keeps one running fit for each series, so all chunks must
            agree in their other axes, and in the names of the series.
        weights : scalar or array_like, optional
            Relative inverse variances, 1 / sigma**2. Points without weights have weight 1.
        axis : int, tuple of int or None, default 0
            The axis that runs over the points. With (), the chunk is a frame: one more point for
            each series.
        on : scalar or 1-D array_like, optional
            The time of each row, or one time for all, along which `halflife` is measured.

        Raises
        ------
        ValueError
            As in `fitline.fit`. Also if the shape or the names differ from earlier chunks.
        TypeError
            As in `fitline.fit`. Also if the units differ from earlier chunks, or if `on` is given
            with no half-life.

        Warns
        -----
        RuntimeWarning
            If an infinite point is dropped, as it is with a half-life and nan_policy='omit'.

        Examples
        --------
        >>> from fitline import Accumulator
        >>> pixels = Accumulator()
        >>> pixels.update([0, 1], [[0, 5], [1, 3]])
        >>> pixels.update(2, [2, 4], axis=())
        >>> pixels.fit().slope
        array([ 1. , -0.5])
        """
        stream, options = self._stream, self._stream.options
        points = stream.read_chunk(x, y, weights, on)
        if isinstance(axis, tuple) and not (axis or any(c and c.values.ndim for c in points)):
            axis = 0  # A frame with no dimensions is one point.
        if points.is_lazy and options.halflife is None:
            totals, layout = get_engine(points).sum_series(points, options, axis)
            stream.add_totals(totals, ChunkLayout.from_layout(layout))
            return
        inputs = broadcast_inputs(require_in_memory(points, "An Accumulator with a halflife"), axis)
        if options.halflife is not None and len(inputs.axes) > 1:
            raise ValueError(
                "With a halflife, ages are measured along one axis, so axis must be one integer."
            )
        stream.add_chunk(inputs, (), on)

    def merge(self, other: Accumulator) -> None:
        """Add the points of another accumulator.

        Parameters
        ----------
        other : Accumulator
            It has the same options, and the same shape unless it is empty. It is not modified.

        Raises
        ------
        ValueError
            If the two differ in their options, their shape or the names of their series, or if
            both measure ages in rows.
        TypeError
            If `other` is of another class, or has other units.

        Examples
        --------
        >>> from fitline import Accumulator
        >>> left, right = Accumulator(), Accumulator()
        >>> left.update(0, 1)
        >>> right.update(1, 3)
        >>> left.merge(right)
        >>> print(left.fit().slope)
        2.0
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"Only an Accumulator can be merged, not a {type(other).__name__}.")
        self._stream.merge_stream(other._stream)

    def fit(self) -> LineFit[Any]:
        """Fit all points so far. More may be added afterwards.

        Returns
        -------
        LineFit
            A fit for each series. With a half-life, it has the fields of `fit_ewm`.

        Warns
        -----
        SmallSampleWarning, ConstantInputWarning, RuntimeWarning
            As in `fitline.fit`.

        Examples
        --------
        >>> from fitline import Accumulator
        >>> recent = Accumulator(halflife=2)
        >>> recent.update(range(6), [3, 1, 4, 6, 5, 9])
        >>> print(f"{recent.fit().slope:.2f}")
        1.44
        """
        options = self._stream.options
        schema, moments = self._stream.read_moments()
        if not len(moments.headers):
            decays = options.halflife is not None
            states, headers = create_slots(1, schema.shape or (), decays=decays)
            moments = GroupMoments((), moments.totals._replace(states=states), headers)
        return fit_by_key(moments, options, schema.get_layout(), single=True)

    if (
        not TYPE_CHECKING
    ):  # These compiled entries call the methods above for input that they do not handle.
        update = update_wrapper(kernel.create_update_entry(update), update)
        fit = update_wrapper(kernel.create_fit_entry(fit, LineFit), fit)

    def __repr__(self) -> str:
        schema, moments = self._stream.read_moments()
        count = moments.totals.states[..., COUNT].sum()
        return f"<Accumulator of {count:.0f} points, shape {schema.shape or ()}>"
