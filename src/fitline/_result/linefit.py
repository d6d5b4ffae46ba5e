"""LineFit: the result of every fit but linregress."""

from collections.abc import Iterator
from typing import Any, Self, SupportsIndex

from .._input.types import Alternative, Data
from .._kernel import kernel
from .._kernel.records import Array, Floats
from . import frames, hypotheses, plot, predictions, text
from .fields import DEFAULT, FieldName, Fields, get_field_names
from .indexing import index_layout, make_probes
from .labels import resolve_labels
from .serialization import deserialize_fit, serialize_fit

_NOT_A_SEQUENCE = (
    "A single fit, such as an element of a batch, has no length and no elements. Read its fields "
    "by name. To make a DataFrame, call fits.to_pandas() instead of pd.DataFrame(fits)."
)


class LineFit[F = Any](Fields[F]):
    """One fitted line, or an array of them. It is immutable, and can be pickled.

    It comes from `fit`, `fit_groups`, `fit_rolling`, `fit_ewm` or an accumulator. Each field is a
    float64 scalar for one fit, and an array for a batch of them. `fits[index]` takes any NumPy
    index or a text label, as in `fits["AAPL"]`, and `shape`, `len` and iteration work as on an
    array.

    Notes
    -----
    After a fit to dates or durations, the methods take those as x. On a batch, an argument with
    the layout of the data runs along the fitted axis, and any other broadcasts against the batch;
    see `docs/batches.md`. A field that was not computed raises AttributeError, as does a method
    that needs it.

    Examples
    --------
    >>> from fitline import fit
    >>> fits = fit([0, 1, 2], [[0, 5], [1, 3], [2, 4]])
    >>> fits.shape, fits.slope
    ((2,), array([ 1. , -0.5]))
    >>> print(fits[1].predict(4))
    2.5
    """

    __module__ = "fitline"
    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("A LineFit comes from fit, fit_groups, fit_rolling or Accumulator.fit.")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(_NOT_A_SEQUENCE)
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[LineFit[Any]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: SupportsIndex | slice | str | Data) -> LineFit[Any]:
        if not self.shape:
            raise TypeError(_NOT_A_SEQUENCE)
        if type(index) is not int:
            index = resolve_labels(index, self._layout, self.shape)
        selection = self._select_fits(index)
        if selection.shape:
            if self._probes is None:
                self._probes = make_probes(self.shape)
            return selection._with_layout(index_layout(self._layout, self._probes, index))
        return selection

    def __copy__(self) -> Self:
        return self  # It is immutable, and `__reduce__` would compute the deferred fields.

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_line_fit, serialize_fit(self)

    @classmethod
    def _restore(cls, version: int, *state: Any) -> LineFit[Any]:
        """Pickles of format 1 call this."""
        return _restore_line_fit(version, *state)

    @property
    def covariance(self) -> Array:
        """The covariance of (slope, intercept), in that order, along two last axes of length 2.

        Examples
        --------
        >>> from fitline import fit
        >>> fit([0, 1, 2], [3, 1, 4]).covariance.round(2)
        array([[ 2.08, -2.08],
               [-2.08,  3.47]])
        """
        return predictions.compute_covariance(self)  # type: ignore[no-any-return]

    def predict(self, x: Data) -> Floats:
        """Evaluate the line at x.

        The value is computed from the centroid of the points, so a large offset in x causes no
        cancellation.

        Parameters
        ----------
        x : scalar or array_like
            Values of the kind that was fitted: numbers, dates or durations.

        Returns
        -------
        float or ndarray
            The predicted y at each x.

        Raises
        ------
        ValueError
            If the shape or the labels of an argument do not match the batch, if its shape is
            ambiguous, or if dates are naive after a fit to dates with a time zone, or the reverse.
        TypeError
            If an argument is of another kind or unit than was fitted.

        Examples
        --------
        >>> from fitline import fit
        >>> fit([0, 1, 2], [1, 3, 5]).predict([10, 20])
        array([21., 41.])
        """
        y = kernel.predict_plain(self, x)
        return predictions.predict(self, x) if y is None else y

    def residuals(self, x: Data, y: Data) -> Floats:
        """Compute the residuals, y - predict(x).

        Parameters
        ----------
        x : scalar, array_like or None
            Values of the kind that was fitted. None means 0, 1, 2, ... along the fitted axis.
        y : scalar or array_like
            The values at those x. They need not be the ones that were fitted.

        Returns
        -------
        float or ndarray
            The residual of each point.

        Raises
        ------
        ValueError
            As in `fitline.LineFit.predict`. Also if x is None, and the fits were sliced along
            their windows, grouped or pooled.
        TypeError
            As in `fitline.LineFit.predict`.

        Examples
        --------
        >>> from fitline import fit
        >>> x, y = [0, 1, 2], [1, 5, 3]
        >>> fit(x, y).residuals(x, y)
        array([-1.,  2., -1.])
        """
        return predictions.compute_residuals(self, x, y)

    def inverse_predict(
        self,
        y: Data,
        confidence_level: float = 0.95,
        *,
        replicates: Data = 1,
        weights: Data = None,
    ) -> tuple[Any, Any, Any]:
        """Estimate the x at which the line equals y, with its confidence interval.

        Parameters
        ----------
        y : scalar or array_like
            The mean of one or more new observations.
        confidence_level
            As in `fitline.LineFit.slope_interval`.
        replicates : scalar or array_like, default 1
            The number of observations in that mean. With inf, y is treated as exact.
        weights
            As in `fitline.LineFit.prediction_band`.

        Returns
        -------
        x, low, high : float, date or ndarray
            The estimate, and the bounds of its interval. A slope of 0 gives NaN for x. If the
            slope's interval contains 0, the bounds are -inf and inf, or NaT for dates.

        Raises
        ------
        ValueError
            As in `fitline.LineFit.prediction_band`. Also if `replicates` is not positive.
        TypeError
            As in `fitline.LineFit.predict`.

        Notes
        -----
        The interval is Wald's: the prediction band at that x, divided by the slope. It is too
        narrow where the slope is barely different from zero.

        Examples
        --------
        >>> from fitline import fit
        >>> curve = fit([0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1])
        >>> print("{:.2f} ({:.2f} to {:.2f})".format(*curve.inverse_predict(5, replicates=3)))
        2.49 (2.27 to 2.71)
        """
        return predictions.inverse_predict(self, y, confidence_level, replicates, weights)

    def squared_error(self, *, slope: Data, intercept: Data) -> Floats:
        """Compute the weighted sum of squared residuals of any line, without the points.

        Parameters
        ----------
        slope, intercept : scalar or array_like
            The line to evaluate. They broadcast against the batch.

        Returns
        -------
        float or ndarray
            The sum for each line. For the fitted line it is `sse`.

        Raises
        ------
        ValueError
            If the shape or the labels of an argument do not match the batch.

        Examples
        --------
        >>> from fitline import fit
        >>> fit([0, 1, 2], [1, 5, 3]).squared_error(slope=[0, 1], intercept=2).round(6)
        array([11.,  6.])
        """
        return predictions.compute_squared_error(self, slope, intercept)

    def slope_test(self, value: Data, alternative: Alternative = "two-sided") -> Floats:
        """Test whether the slope differs from a given value.

        Parameters
        ----------
        value : scalar or array_like
            The value under the null hypothesis. It broadcasts against the batch.
        alternative : {'two-sided', 'less', 'greater'}, default 'two-sided'
            The alternative hypothesis: the true value is different, smaller or larger.

        Returns
        -------
        float or ndarray
            The p-value.

        Raises
        ------
        ValueError
            If `alternative` is unknown, or the shape or labels of `value` do not match the batch.

        See Also
        --------
        slope_difference : The test against a slope that has a standard error.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit([1, 2, 3, 4, 5], [1.03, 2.09, 3.10, 4.16, 5.19])
        >>> print(f"{line.slope_test(1):.4f}")
        0.0025
        """
        return hypotheses.run_slope_test(self, value, alternative)

    def intercept_test(self, value: Data, alternative: Alternative = "two-sided") -> Floats:
        """Test whether the intercept differs from a given value.

        Parameters
        ----------
        value, alternative
            As in `fitline.LineFit.slope_test`.

        Returns
        -------
        float or ndarray
            The p-value.

        Raises
        ------
        ValueError
            As in `fitline.LineFit.slope_test`. Also if the line was forced through the origin.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit([1, 2, 3, 4, 5], [1.03, 2.09, 3.10, 4.16, 5.19])
        >>> print(f"{line.intercept_test(0):.2f}")
        0.84
        """
        return hypotheses.run_intercept_test(self, value, alternative)

    def slope_difference(
        self, other: LineFit[Any], alternative: Alternative = "two-sided"
    ) -> tuple[Floats, Floats, Floats]:
        """Test whether this slope differs from that of an independent fit.

        Parameters
        ----------
        other : LineFit
            A fit whose errors are independent of this one's. Two batches broadcast together. For
            two series that were measured at the same x, fit their difference instead.
        alternative : {'two-sided', 'less', 'greater'}, default 'two-sided'
            The hypothesis that this slope is different from, smaller or larger than the other.

        Returns
        -------
        difference, stderr, pvalue : float or ndarray
            This slope minus the other, the standard error of that difference, and the p-value.

        Raises
        ------
        ValueError
            If `alternative` is unknown, or the shapes or the labels of the batches do not match.
        TypeError
            If `other` is not a LineFit, or the fits differ in their units or in `x_unit`. A year
            counts as the same in every calendar.

        Notes
        -----
        The test is Welch's, so the two fits may differ in their residual variance. The variances v1
        and v2 of the slopes add, and the degrees of freedom are
        (v1 + v2)**2 / (v1**2 / df1 + v2**2 / df2).

        Examples
        --------
        >>> from fitline import fit
        >>> steep, gentle = fit(None, [0.1, 2.0, 3.9, 6.1]), fit(None, [0.0, 1.6, 2.9, 4.6])
        >>> print("{:.2f} {:.2f} {:.3f}".format(*steep.slope_difference(gentle)))
        0.48 0.07 0.003
        """
        return hypotheses.compare_slopes(self, other, alternative)

    def slope_interval(self, confidence_level: float = 0.95) -> tuple[F, F]:
        """Compute the confidence interval of the slope.

        Parameters
        ----------
        confidence_level : float, default 0.95
            The fraction of such intervals that contain the true value. The interval is
            two-sided, whatever the fit's `alternative` is.

        Returns
        -------
        low, high : float or ndarray
            The bounds of the interval.

        Raises
        ------
        ValueError
            If `confidence_level` is not between 0 and 1.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit([0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1])
        >>> print("{:.2f} to {:.2f}".format(*line.slope_interval()))
        1.77 to 2.21
        """
        return predictions.compute_interval(self, self.slope, self.stderr, confidence_level)

    def intercept_interval(self, confidence_level: float = 0.95) -> tuple[F, F]:
        """Compute the confidence interval of the intercept.

        Parameters
        ----------
        confidence_level
            As in `fitline.LineFit.slope_interval`.

        Returns
        -------
        low, high : float or ndarray
            The bounds of the interval.

        Raises
        ------
        ValueError
            As in `fitline.LineFit.slope_interval`.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit([0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1])
        >>> print("{:.2f} to {:.2f}".format(*line.intercept_interval(0.9)))
        -0.24 to 0.32
        """
        return predictions.compute_interval(
            self, self.intercept, self.intercept_stderr, confidence_level
        )

    def confidence_band(self, x: Data, confidence_level: float = 0.95) -> tuple[Floats, Floats]:
        """Compute the confidence interval of the line's value at each x.

        Parameters
        ----------
        x
            As in `fitline.LineFit.predict`.
        confidence_level
            As in `fitline.LineFit.slope_interval`.

        Returns
        -------
        low, high : float or ndarray
            The edges of the band. It is pointwise, not simultaneous for the whole line.

        Raises
        ------
        ValueError
            As in `fitline.LineFit.predict`. Also if `confidence_level` is out of range.
        TypeError
            As in `fitline.LineFit.predict`.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit([0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1])
        >>> print("{:.2f} to {:.2f}".format(*line.confidence_band(2)))
        3.75 to 4.29
        """
        return predictions.compute_band(self, x, confidence_level, is_prediction=False)

    def prediction_band(
        self, x: Data, confidence_level: float = 0.95, *, weights: Data = None
    ) -> tuple[Floats, Floats]:
        """Compute the prediction interval of a new observation at each x.

        Parameters
        ----------
        x
            As in `fitline.LineFit.predict`.
        confidence_level
            As in `fitline.LineFit.slope_interval`.
        weights : scalar or array_like, optional
            The weight of one new observation, on the scale of the fit's weights. It is required
            after a weighted fit, and rejected otherwise.

        Returns
        -------
        low, high : float or ndarray
            The edges of the band. It is pointwise.

        Raises
        ------
        ValueError
            If `weights` is missing after a weighted fit or is given after an unweighted one, if
            `confidence_level` is out of range, or if an argument does not match the batch.
        TypeError
            As in `fitline.LineFit.predict`.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit([0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1])
        >>> print("{:.2f} to {:.2f}".format(*line.prediction_band(2)))
        3.45 to 4.59
        """
        return predictions.compute_band(
            self, x, confidence_level, is_prediction=True, weights=weights
        )

    def to_dict(self) -> dict[str, F]:
        """Return the fields by name, as the columns of a table.

        Returns
        -------
        dict
            slope, intercept, rvalue, pvalue, stderr, intercept_stderr, nobs, df, x_mean, y_mean,
            rsquared, sse and residual_std; or for a fit that has only some fields, those. The
            fields of a batch are flat columns, in C order.

        Examples
        --------
        >>> from fitline import fit
        >>> columns = fit([0, 1, 2], [[0, 5], [1, 3], [2, 4]]).to_dict()
        >>> len(columns), columns["slope"]
        (13, array([ 1. , -0.5]))
        """
        fields = {name: getattr(self, name) for name in get_field_names(self, DEFAULT)}
        if len(self.shape) > 1:
            return {name: values.ravel() for name, values in fields.items()}
        return fields

    def to_pandas(self, field: FieldName | None = None) -> Any:
        """Convert the fields to pandas, with the labels of the data. This needs the extra `pandas`.

        Parameters
        ----------
        field : str, optional
            The name of one field. The default is the fields of `fitline.LineFit.to_dict`.

        Returns
        -------
        pandas.DataFrame or pandas.Series
            By default, a DataFrame with a row for each fit and a column for each field. With
            `field`, a DataFrame of the shape of a 2-D batch, and a Series for any other batch.
            Rows that span several axes have a MultiIndex. The values are copies.

        Raises
        ------
        ValueError
            If `field` is not the name of a field.
        ImportError
            If pandas is not installed.

        Notes
        -----
        The labels are the columns or coordinates of y, the keys of groups, and the row index of
        windows. An axis without labels is numbered from 0.

        Examples
        --------
        >>> import pandas as pd
        >>> from fitline import fit
        >>> fits = fit([0, 1, 2], pd.DataFrame({"north": [0, 1, 2], "south": [5, 3, 4]}))
        >>> fits.to_pandas()[["slope", "intercept"]]
               slope  intercept
        north    1.0        0.0
        south   -0.5        4.5
        >>> fits.to_pandas("slope").to_dict()
        {'north': 1.0, 'south': -0.5}
        """
        if field is None:
            return frames.make_table(self, self.to_dict())
        return frames.label_field(self, field)

    def summary(self) -> str:
        """Format the estimates as a table.

        Returns
        -------
        str
            For one fit, the line with its standard errors and intervals. For a batch, a labelled
            row for each fit, up to the first and last ten. A further line counts the points that
            nan_policy='omit' dropped, if there are any; windows do not count them.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1]).summary())
        y = 1.99 x + 0.04
                        estimate    std. error       95% low      95% high
        slope               1.99     0.0519615       1.76643       2.21357
        intercept           0.04     0.0972111     -0.378266      0.458266
        n = 4, df = 2, r squared = 0.998638, residual std = 0.11619, p = 0.0006811 (two-sided)
        """
        return text.format_summary(self)

    def __repr__(self) -> str:
        return text.format_repr(self)

    def _repr_html_(self) -> str:
        return text.format_html(self)

    def plot(
        self,
        x: Data,
        y: Data,
        ax: Any = None,
        *,
        label: str | None = None,
        weights: Data = None,
        color: Any = None,
        confidence_level: float = 0.95,
        confidence_band: bool = True,
        prediction_band: bool = True,
    ) -> Any:
        """Draw the points, the line and its bands. This needs the extra `plot`.

        Parameters
        ----------
        x, y : array_like
            The points to draw, usually those that were fitted. x may be None, as in `fit`.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. The default is a new figure.
        label : str, optional
            The line's entry in the legend, which matplotlib receives unescaped. The default has the
            equation, r², and the slope with its confidence interval.
        weights : array_like, optional
            The weights of the points, which give error bars under errors='known'. A fit of one
            series of up to 10,000 points in memory stores its own, so they need not be passed.
        color : matplotlib color, optional
            The colour of the line, its bands and its points.
        confidence_level
            As in `fitline.LineFit.slope_interval`.
        confidence_band : bool, default True
            Whether to draw the confidence band of the line.
        prediction_band : bool, default True
            Whether to draw the prediction band. After a weighted fit it is always omitted.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            If this is a batch. Select one fit, as with `fits[i]`.
        ImportError
            If matplotlib is not installed.

        Notes
        -----
        The ± in the legend is half the confidence interval, rounded to one digit, or to two if the
        first is 1. Units and axis labels come from a quantity, a name, or the attributes
        `long_name` and `units`, and are escaped for the current `text.usetex` and
        `text.parse_math`. The y axis is extended until the legend overlaps no point, unless you
        have set its limits.

        The scale of either axis may be set before or after the call. On a logarithmic axis the line
        is a curve. To fit a power law, fit the logarithms of x and y.

        Examples
        --------
        >>> from fitline import fit
        >>> x, y = [0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1]
        >>> ax = fit(x, y).plot(x, y, prediction_band=False)
        >>> print(ax.get_legend().get_texts()[0].get_text())
        y = 1.99 x + 0.04, r² = 0.9986
        slope 2.0 ± 0.2 (95% CI)
        """
        return plot.plot_fit(
            self,
            x,
            y,
            ax,
            label=label,
            weights=weights,
            color=color,
            confidence_level=confidence_level,
            confidence_band=confidence_band,
            prediction_band=prediction_band,
        )

    def plot_residuals(self, x: Data, y: Data, *, ax: Any = None) -> Any:
        """Draw the residuals against x, with a line at zero. This needs the extra `plot`.

        A curve in the residuals shows that the relation is not linear, and a changing spread shows
        that the fit needs weights. The residuals are not weighted. They have error bars if
        `fitline.LineFit.plot` would draw those from the fit's stored weights.

        Parameters
        ----------
        x, y : array_like
            The points whose residuals are drawn. x may be None, as in `fit`.
        ax
            As in `fitline.LineFit.plot`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            As in `fitline.LineFit.plot`.
        ImportError
            As in `fitline.LineFit.plot`.

        Examples
        --------
        >>> from fitline import fit
        >>> x, y = [0, 1, 2, 3], [0.1, 2.0, 3.9, 6.1]
        >>> line = fit(x, y)
        >>> ax = line.plot_residuals(x, y, ax=line.plot(x, y).inset_axes((0.7, 0.1, 0.25, 0.25)))
        >>> ax.get_ylabel()
        'residual'
        """
        return plot.plot_residuals(self, x, y, ax)


def _restore_line_fit(version: int, *state: Any) -> LineFit[Any]:
    """Restore a LineFit. Pickles refer to this function by its name."""
    return LineFit._from_dict(*deserialize_fit(version, *state))


_restore_line_fit.__module__ = "fitline"
