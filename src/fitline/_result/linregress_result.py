"""LinregressResult: the result of linregress, compatible with that of SciPy."""

import copyreg
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from .._kernel import kernel
from .._kernel.records import Floats

FIELDS = kernel.FIELDS[:6]


class LinregressResult[F = Any](kernel.LinregressBase[F]):
    """The result of `linregress`: the tuple (slope, intercept, rvalue, pvalue, stderr).

    Attributes
    ----------
    slope : float or ndarray
        The change in y for each unit of x.
    intercept : float or ndarray
        The value of the line at x = 0.
    rvalue : float or ndarray
        Pearson's correlation coefficient.
    pvalue : float or ndarray
        The p-value of the test that the slope is zero, by Student's t.
    stderr : float or ndarray
        The standard error of the slope.
    intercept_stderr : float or ndarray
        The standard error of the intercept. As in SciPy, it is not an item of the tuple.

    Examples
    --------
    >>> from fitline import linregress
    >>> result = linregress([0, 1, 2], [3, 1, 4])
    >>> slope, intercept, r, p, stderr = result
    >>> print(slope, f"{result.intercept_stderr:.2f}")
    0.5 1.86
    """

    __module__ = "fitline"
    __slots__ = ()
    __match_args__ = ("slope", "intercept", "rvalue", "pvalue", "stderr")
    _fields: ClassVar = __match_args__
    _extra_fields: ClassVar = ("intercept_stderr",)
    _field_defaults: ClassVar[dict[str, Floats]] = {}

    def __new__(
        cls,
        slope: Floats,
        intercept: Floats,
        rvalue: Floats,
        pvalue: Floats,
        stderr: Floats,
        *,
        intercept_stderr: Floats,
    ) -> Self:
        return super().__new__(cls, slope, intercept, rvalue, pvalue, stderr, intercept_stderr)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = type(self), tuple(self), {"intercept_stderr": self.intercept_stderr}
        return copyreg.__newobj_ex__, arguments  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"

    @classmethod
    def _make(cls, values: Iterable[Floats]) -> Self:
        """Make a result from all six values. Pickles of format 1 call this."""
        *items, intercept_stderr = values
        return cls(*items, intercept_stderr=intercept_stderr)

    def _asdict(self) -> dict[str, F]:
        return dict(zip(FIELDS, (*self, self.intercept_stderr), strict=True))

    def _replace(self, **changes: Floats) -> Self:
        return type(self)(**self._asdict() | changes)

    __replace__ = _replace
