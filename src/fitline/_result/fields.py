# mypy: disable-error-code="empty-body"
"""The table of fields: each with its docstring, its units and its source fields.

A field that the kernel computes is stored. A field with sources is derived from them when first
read, unless it is also stored.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, Never, Self, overload

import numpy as np

from .._kernel import kernel
from .._kernel.records import Floats, Shape

type FieldName = Literal[
    "slope", "intercept", "rvalue", "pvalue", "stderr", "intercept_stderr", "nobs", "df", "x_mean",
    "y_mean", "rsquared", "sse", "residual_std", "log10_pvalue", "tvalue", "intercept_pvalue",
    "autocorrelation", "fitted",
]  # fmt: skip
NORMAL_DF = kernel.DF_OF_NORMAL  # Student's t is then the normal distribution, to all digits.


class Field(kernel.FieldDescriptor):
    """A field of a LineFit. `units` has the powers of the units of x, y and sqrt(weight)."""

    def __init__(
        self, method: Callable[[Any], Any], sources: tuple[str, ...], units: Shape, title: str
    ) -> None:
        super().__init__(method.__name__.lstrip("_"))
        self.attribute, self.__doc__ = method.__name__, method.__doc__
        self.derive, self.sources, self.units, self.title = method, sources, units, title


if TYPE_CHECKING:

    class _Typed[T]:
        @overload
        def __get__(self, instance: None, owner: type) -> Self: ...
        @overload
        def __get__(self, instance: object, owner: type) -> T: ...
        def __get__(self, instance: object, owner: type) -> Any: ...
        def __set__(self, instance: object, value: Never) -> None: ...


FIELD_TABLE: dict[str, Field] = {}


def field[T](
    *sources: str, x: int = 0, y: int = 0, root_weight: int = 0, title: str = ""
) -> Callable[[Callable[[Any], T]], _Typed[T]]:
    def declare_field(method: Callable[[Any], T]) -> Any:
        descriptor = Field(method, sources, (x, y, root_weight), title)
        FIELD_TABLE[descriptor.name] = descriptor
        return descriptor

    return declare_field


class Fields[F = Any](kernel.FitStorage):
    """The fields of one fitted line, or of an array of them."""

    __slots__ = ()
    _options: kernel.FitOptions

    @field(x=-1, y=1, title="slope")
    def slope(self) -> F:
        """The change in y for each unit of x, or for each `x_unit`.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).slope.round(3))
        0.5
        """

    @field(y=1, title="intercept")
    def intercept(self) -> F:
        """The value of the line at x = 0; for dates, at 1970-01-01 UTC.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).intercept.round(3))
        2.167
        """

    @field(title="correlation coefficient")
    def rvalue(self) -> F:
        """Pearson's correlation coefficient; uncentred for a line through the origin.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).rvalue.round(3))
        0.327
        """

    @field("signed_t2_per_df", "test_df", title="p-value of the slope")
    def pvalue(self) -> F:
        """The p-value of the test that the slope is zero. It is computed when first read.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).pvalue.round(3))
        0.788
        """
        return _compute_p_value(self, False)  # type: ignore[no-any-return]

    @field(x=-1, y=1, title="standard error of the slope")
    def stderr(self) -> F:
        """The standard error of the slope, of the kind that `errors` chose.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).stderr.round(3))
        1.443
        """

    @field(y=1, title="standard error of the intercept")
    def intercept_stderr(self) -> F:
        """The standard error of the intercept.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).intercept_stderr.round(3))
        1.863
        """

    @field(title="number of points")
    def nobs(self) -> F:
        """The number of points that were not dropped, as a float.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2, 3], [3, 1, None, 4], nan_policy="omit").nobs)
        3.0
        """

    @field("nobs", title="degrees of freedom")
    def df(self) -> F:
        """The degrees of freedom: nobs minus the parameters; fewer under errors='ar1'.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).df)
        1.0
        """
        nobs: Floats = self.nobs
        df: Floats = np.maximum(nobs - (2 - self._options.through_origin), 0)
        return df  # type: ignore[no-any-return]

    @field(x=1, title="mean x")
    def x_mean(self) -> F:
        """The weighted mean of x; for dates, in `x_unit` since 1970.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4], weights=[1, 1, 2]).x_mean)
        1.25
        """

    @field(y=1, title="mean")
    def y_mean(self) -> F:
        """The weighted mean of y.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4], weights=[1, 1, 2]).y_mean)
        3.0
        """

    @field("rvalue", title="r squared")
    def rsquared(self) -> F:
        """The square of `rvalue`: the fraction of the variance of y that the line explains.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).rsquared.round(3))
        0.107
        """
        return np.square(self.rvalue)  # type: ignore[call-overload, no-any-return]

    @field(y=2, root_weight=2, title="sum of squared residuals")
    def sse(self) -> F:
        """The weighted sum of squared residuals. Under errors='known' it is chi squared.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).sse.round(3))
        4.167
        """

    @field(y=1, root_weight=1, title="residual standard deviation")
    def residual_std(self) -> F:
        """The standard deviation of a residual of weight 1: sqrt(sse / (nobs - parameters)).

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).residual_std.round(3))
        2.041
        """

    @field("signed_t2_per_df", "test_df", title="log10 p-value of the slope")
    def log10_pvalue(self) -> F:
        """The logarithm of `pvalue`, which stays finite where that underflows to 0.

        Examples
        --------
        >>> from fitline import fit
        >>> line = fit(None, [x + x % 2 for x in range(1000)])
        >>> print(line.pvalue, line.log10_pvalue.round())
        0.0 -2758.0
        """
        return _compute_p_value(self, True) / math.log(10)  # type: ignore[no-any-return]

    @field("slope", "stderr", title="t statistic of the slope")
    def tvalue(self) -> F:
        """The slope divided by `stderr`. It is infinite if the points lie exactly on a line.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).tvalue.round(3))
        0.346
        """
        with np.errstate(all="ignore"):
            return np.divide(self.slope, self.stderr)  # type: ignore[call-overload, no-any-return]

    @field("intercept", "intercept_stderr", "test_df", title="p-value of the intercept")
    def intercept_pvalue(self) -> F:
        """The two-sided p-value of the test that the intercept is zero; NaN through the origin.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit([0, 1, 2], [3, 1, 4]).intercept_pvalue.round(3))
        0.452
        """
        with np.errstate(all="ignore"):
            return compute_t_test(  # type: ignore[no-any-return]
                self.intercept, self.intercept_stderr, self._test_df, "two-sided"
            )

    @field(title="lag-1 autocorrelation of the residuals")
    def autocorrelation(self) -> F:
        """The correlation of each residual with the one before it. It needs errors='ar1'.

        Examples
        --------
        >>> from fitline import fit
        >>> print(fit(None, [0, 3, 5, 6, 6, 5, 4, 5], errors="ar1").autocorrelation.round(3))
        0.465
        """

    @field("slope", "x_mean", "x_mean_low", "y_mean", "y_mean_low", y=1, title="fitted value")
    def fitted(self) -> F:
        """The value of a window's line at the x of its own row.

        `fit_ewm` has it, and `fit_rolling` has it if `fields` names it.

        Examples
        --------
        >>> from fitline import fit_rolling
        >>> fit_rolling(None, [1, 5, 3], 3, fields="fitted").fitted
        array([nan, nan,  4.])
        """

    @field()
    def _signed_t2_per_df(self) -> Floats:
        """The square of the slope's t over the df of the test, with the sign of the slope."""

    @field("df")
    def _test_df(self) -> Floats:
        """The degrees of freedom of tests and intervals."""
        has_known_errors = self._options.errors == "known"
        return np.full_like(self.df, NORMAL_DF)[()] if has_known_errors else self.df

    @field()
    def _x_mean_low(self) -> Floats:
        """The rounding error of x_mean."""

    @field()
    def _y_mean_low(self) -> Floats:
        """The rounding error of y_mean."""

    @field()
    def _x_spread(self) -> Floats:
        """The root mean square of x about its mean."""

    @field("nobs")
    def _root_weight(self) -> Floats:
        """The square root of the total weight."""
        return np.sqrt(self.nobs)  # type: ignore[call-overload]

    @field("residual_std", "root_weight")
    def _pivot_stderr(self) -> Floats:
        """The minimum over x of the standard error of the line's value."""
        return 0.0 if self._options.through_origin else self.residual_std / self._root_weight

    @field("nobs")
    def _pivot_shift(self) -> Floats:
        """The offset from x_mean at which the line's value has its minimum standard error."""
        return 0.0

    @field()
    def _free_slope(self) -> Floats:
        """For a line through the origin, the slope that a free intercept would give."""

    @field()
    def _free_sse(self) -> Floats:
        """For a line through the origin, the SSE that a free intercept would give."""

    @field()
    def _missing_count(self) -> Floats:
        """The number of points that nan_policy='omit' dropped. Windows do not store it."""

    def _derive(self, name: str) -> Floats:
        descriptor = FIELD_TABLE[name]
        is_excluded = self._options.partial and name not in self._options.fields
        if is_excluded or not descriptor.sources or name == "fitted":
            raise _make_not_computed_error(name, self._options)
        return descriptor.derive(self)


PUBLIC = tuple(name for name, item in FIELD_TABLE.items() if name == item.attribute)
_OPTIONAL_FIELDS = "log10_pvalue", "tvalue", "intercept_pvalue", "autocorrelation", "fitted"
DEFAULT = tuple(name for name in PUBLIC if name not in _OPTIONAL_FIELDS)
EXPONENTIAL = "slope", "intercept", "rvalue", "rsquared", "x_mean", "y_mean", "nobs", "fitted"


def get_field_names(fit: Fields[Any], default: Sequence[str]) -> Sequence[str]:
    """Return the public fields of a fit that has only some, and otherwise `default`."""
    options = fit._options
    return [name for name in options.fields if name in PUBLIC] if options.partial else default


def _compute_p_value(fit: Fields[Any], logarithm: bool) -> Floats:
    return kernel.compute_p_values(
        fit._signed_t2_per_df, fit._test_df, fit._options.alternative, logarithm
    )


def compute_t_test(difference: Floats, stderr: Floats, df: Floats, alternative: str) -> Floats:
    """Return the p-value of Student's t test that the true difference is zero."""
    kernel.validate_alternative(alternative)
    t = difference / stderr
    statistic = t / df * abs(t)
    df = np.broadcast_to(df, statistic.shape)
    return kernel.compute_p_values(statistic, df, str(alternative))


def make_writeable(values: Floats) -> Floats:
    """Clear the read-only flag of a field that is returned without its LineFit."""
    if type(values) is np.ndarray:
        values.flags.writeable = True
    return values


def _make_not_computed_error(name: str, options: kernel.FitOptions) -> AttributeError:
    subject = f"{name} was" if name in PUBLIC else "A field that this method needs was"
    if options.exponential and name not in (*EXPONENTIAL, "x_mean_low", "y_mean_low"):
        reason = "exponential weights are not inverse variances, so they give no errors or tests."
    elif name == "autocorrelation" and options.errors != "ar1":
        reason = "only a fit with errors='ar1' has it."
    elif options.partial:
        reason = f"the fit was given fields={[item for item in options.fields if item in PUBLIC]}. "
        reason += "Add it to fields." if name in PUBLIC else "Omit the argument fields."
    elif name == "fitted":
        reason = "only windows have it, and fit_rolling only when it is in fields. Use predict(x)."
    else:
        reason = "this fit was saved by a release that did not have it. Fit again."
    return AttributeError(f"{subject} not computed, because {reason}")


@lru_cache(maxsize=256)
def get_kernel_fields(names: tuple[str, ...], errors: str) -> tuple[str, ...]:
    """Return the kernel fields that are in `names`, or that are sources of those fields."""
    fields: list[str] = []
    for name in names:
        if name in kernel.FIELDS or name in kernel.ERROR_FIELDS[errors]:
            fields.append(name)
        else:
            fields += get_kernel_fields(FIELD_TABLE[name].sources, errors)
    return tuple(dict.fromkeys(fields))
