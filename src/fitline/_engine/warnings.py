"""Warnings and errors for undefined fits. A call emits at most one warning."""

import os
import warnings
from collections.abc import Iterable

from .._kernel import kernel
from .._kernel.records import FailureCounts
from .options import FitOptions

_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep


class SmallSampleWarning(RuntimeWarning):
    """A fit has too few points, so its line or its errors are NaN.

    A line needs two points, or one if it goes through the origin. The errors need five points under
    errors='ar1', and more points than parameters under errors='hac'.

    Examples
    --------
    >>> import warnings
    >>> from fitline import SmallSampleWarning, fit
    >>> with warnings.catch_warnings(action="ignore", category=SmallSampleWarning):
    ...     print(fit([1], [2]).slope)
    nan
    """

    __module__ = "fitline"


class ConstantInputWarning(RuntimeWarning):
    """All x of a fit are equal, so its line is vertical and its results are NaN.

    Examples
    --------
    >>> import warnings
    >>> from fitline import ConstantInputWarning, fit
    >>> with warnings.catch_warnings(action="ignore", category=ConstantInputWarning):
    ...     print(fit([1, 1, 1], [3, 1, 4]).slope)
    nan
    """

    __module__ = "fitline"


class SmallAndConstantWarning(SmallSampleWarning, ConstantInputWarning):
    """One call has both failures. A filter for either base class matches this."""


def make_missing_value_error() -> ValueError:
    return ValueError(
        "The input contains nan values, or other missing ones. Pass nan_policy='omit' to drop "
        "those points."
    )


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first line outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def sum_failures(reports: Iterable[FailureCounts]) -> FailureCounts:
    failed = [report for report in reports if any(report)]
    if not failed:
        return kernel.NO_FAILURES
    total = FailureCounts._make(map(sum, zip(*failed, strict=True)))
    vertical_x = next((report.vertical_at for report in reversed(failed) if report.vertical), 0.0)
    return total._replace(vertical_at=vertical_x)


def report_failures(
    failures: FailureCounts, options: FitOptions, fit_count: int, shape: tuple[int, ...] = ()
) -> None:
    """Warn or raise for `failures`. `shape` is that of the input, if it is fitted along axis 0."""
    if failures is kernel.NO_FAILURES:
        return
    if failures.has_nan and options.nan_policy == "raise":
        raise make_missing_value_error()
    too_small = "ne or more sample arguments is too small: a line needs " + (
        "a point" if options.through_origin else "two points"
    )
    if options.errors == "ar1":
        min_count = kernel.AR1_MIN_POINTS
    else:
        min_count = 2 if options.through_origin else 3
    vertical_x = (
        options.time_unit.convert_to_times(failures.vertical_at)
        if options.time_unit
        else failures.vertical_at
    )
    example = ", as in" if failures.vertical > 1 else ":"
    drops_infinite = options.exponential and options.nan_policy == "omit"
    causes = [
        (failures.too_short, f"O{too_small}"),
        (failures.short_after_omitting, f"After omitting NaNs, o{too_small}"),
        (
            failures.vertical,
            f"All x values are identical{example} the vertical line x = {vertical_x}",
        ),
        (0 if drops_infinite else failures.infinite, "The input contains infinite values"),
    ]
    sentences = [
        f"{cause}; "
        + (f"{count} of {fit_count} fits are NaN." if fit_count > 1 else "the results are NaN.")
        for count, cause in causes
        if count
    ]
    if drops_infinite and (count := failures.infinite):
        dropped = f"{count} points were" if count > 1 else "1 point was"
        sentences.append(f"The input contains infinite values; {dropped} dropped.")
    if count := failures.too_short_for_errors:
        subject = f"the errors of {count} of {fit_count} fits" if fit_count > 1 else "the errors"
        sentences.append(
            f"One or more sample arguments is too small: errors={options.errors!r} needs "
            f"{min_count} points; {subject} are NaN."
        )
    if not sentences:
        return
    if failures.too_short and shape and shape[0] == 1 < shape[-1]:
        sentences.append(f"The input has shape {shape}: to fit along its rows, pass axis=-1.")
    category: type[Warning] = ConstantInputWarning if failures.vertical else RuntimeWarning
    if failures.too_short or failures.short_after_omitting or failures.too_short_for_errors:
        category = SmallAndConstantWarning if failures.vertical else SmallSampleWarning
    warn(" ".join(sentences), category)
