"""The accuracy promise, checked in exact arithmetic."""

import math
from fractions import Fraction
from operator import mul

import mpmath
import numpy as np

EPSILON = Fraction(1, 2**75)
SCIPY_FIELDS = ("slope", "intercept", "rvalue", "pvalue", "stderr", "intercept_stderr")
SCATTER_FIELDS = ("sse", "residual_std")
# Where the points are in memory, SSE is within these fractions of itself, or else of Syy.
SSE_RTOL, SSE_RESOLUTION = Fraction(1, 10**9), Fraction(1, 2**140)
FLOAT_MAX = Fraction(np.finfo(float).max)


def to_scaled_integers(values):
    """Return `values` as integer numerators, and their common denominator, a power of two."""
    ratios = [value.as_integer_ratio() for value in values]
    scale = max(denominator for _, denominator in ratios)
    return [numerator * (scale // denominator) for numerator, denominator in ratios], scale


def sqrt(value):
    """Return the square root to 300 bits."""
    product = value.numerator * value.denominator
    return Fraction(math.isqrt(product << 600), value.denominator << 300)


def compute_t_pvalue(odds, df):
    """P(|T| > t) for t**2 = odds * df."""
    with mpmath.workdps(60):
        z = mpmath.mpf(odds.numerator) / odds.denominator
        a = mpmath.mpf(df) / 2
        power = mpmath.exp(-a * mpmath.log1p(z)) / mpmath.beta(a, 0.5)
        if power < mpmath.mpf("1e-330"):
            return 0.0
        if df < 1000:
            return float(mpmath.betainc(a, 0.5, 0, 1 / (1 + z), regularized=True))
        # mpmath's own series stalls for large df. This one cancels up to 330 digits.
        with mpmath.workdps(40 + int(-mpmath.log10(min(power, 1)))):
            r2 = mpmath.mpf(odds.numerator) / (odds.numerator + odds.denominator)
            prefactor = (
                2 * mpmath.sqrt(r2) * mpmath.exp(a * mpmath.log1p(-r2)) / mpmath.beta(a, 0.5)
            )
            return float(1 - prefactor * mpmath.hyp2f1(a + 0.5, 1, 1.5, r2, maxterms=10**6))


class ExactFit:
    """The fit of the points that are not NaN or of zero weight. x is multiplied by x_scale."""

    def __init__(self, x, y, weights=None, through_origin=False, x_scale=1):
        x, y = (v.tolist() if isinstance(v, np.ndarray) else list(v) for v in (x, y))
        weights = [1] * len(y) if weights is None else np.asarray(weights).tolist()
        rows = zip(x, y, weights, strict=True)
        points = [(u, v, w) for u, v, w in rows if w and u == u and v == v and w == w]
        self.n = len(points)
        self.through_origin = through_origin
        self.df = self.n - 2 + through_origin
        self.sxx = 0
        if not points:
            return
        (x, x_unit), (y, y_unit), (w, w_unit) = map(to_scaled_integers, zip(*points, strict=True))
        x_unit = Fraction(x_unit) / x_scale

        wx, wy = list(map(mul, w, x, strict=True)), list(map(mul, w, y, strict=True))

        def sum_terms(terms):
            return Fraction(sum(terms), w_unit)

        self.weight = sum_terms(w)
        self.x_mean = sum_terms(wx) / x_unit / self.weight
        self.y_mean = sum_terms(wy) / y_unit / self.weight
        self.sxx = sum_terms(map(mul, wx, x, strict=True)) / x_unit**2
        self.sxy = sum_terms(map(mul, wx, y, strict=True)) / x_unit / y_unit
        self.syy = sum_terms(map(mul, wy, y, strict=True)) / y_unit**2
        self.mean_square = self.sxx / self.weight
        if not through_origin:
            self.sxx -= self.weight * self.x_mean**2
            self.sxy -= self.weight * self.x_mean * self.y_mean
            self.syy -= self.weight * self.y_mean**2
        if self.sxx:
            self.slope = self.sxy / self.sxx
            self.intercept = 0 if through_origin else self.y_mean - self.slope * self.x_mean
            self.sse = self.syy - self.slope * self.sxy

    def compute_pvalue(self, sse):
        unexplained = min(max(sse / self.syy, Fraction(2e-20)), Fraction(1))
        return compute_t_pvalue((1 - unexplained) / unexplained, self.df)

    def get_sse_bounds(self, in_memory):
        tolerance = EPSILON * self.syy
        if in_memory:
            resolved = self.sse >= SSE_RESOLUTION * self.syy or not self.sse
            tolerance = min(
                tolerance, SSE_RTOL * self.sse if resolved else SSE_RESOLUTION * self.syy
            )
        return max(self.sse - tolerance, Fraction(0)), self.sse + tolerance

    def get_bounds(self, name, in_memory=False):
        """Return the interval that a field must lie within an ulp of, or None if it is NaN."""
        if not self.sxx:
            return None
        if name == "intercept_stderr" and self.through_origin:
            return 0, 0
        k = sqrt(self.syy / self.sxx)
        if name == "slope":
            return self.slope - EPSILON * k, self.slope + EPSILON * k
        if name == "intercept":
            tolerance = EPSILON * (abs(self.y_mean) + k * sqrt(self.mean_square))
            return self.intercept - tolerance, self.intercept + tolerance
        if name in ("rvalue", "pvalue") and not self.syy:
            return None
        if name == "rvalue":
            r = self.sxy / sqrt(self.sxx * self.syy)
            return r - EPSILON, r + EPSILON
        low, high = self.get_sse_bounds(in_memory)
        if name == "sse":
            return low, high
        if self.df < 1:
            return None
        if name == "residual_std":  # of a rounded SSE, so it may be one ulp further off
            return sqrt(low / self.df) * (1 - Fraction(1, 2**52)), sqrt(high / self.df) * (
                1 + Fraction(1, 2**52)
            )
        if name == "pvalue":
            min_pvalue = self.compute_pvalue(low)
            is_narrow = high - low < low / 2**70 and self.syy - high > (high - low) * 2**60
            max_pvalue = min_pvalue if is_narrow else self.compute_pvalue(high)
            return Fraction(min_pvalue * (1 - 1e-12) if min_pvalue > 1e-300 else 0), Fraction(
                max(max_pvalue * (1 + 1e-12), 1e-300)
            )
        factor = (self.mean_square if name == "intercept_stderr" else 1) / (self.df * self.sxx)
        return sqrt(low * factor), sqrt(high * factor)

    def check_residual(self, actual, x, y):
        """Allow an ulp, and 2**-72 of the spread of y and of its extrapolation to `x`."""
        if not self.sxx or x != x or y != y:
            assert math.isnan(actual)
            return
        exact = Fraction(y) - self.intercept - self.slope * Fraction(x)
        x_distance = abs(Fraction(x) - (0 if self.through_origin else self.x_mean))
        tolerance = (
            8 * EPSILON * (sqrt(self.syy / self.weight) + sqrt(self.syy / self.sxx) * x_distance)
        )
        tolerance += abs(Fraction(y)) / 2**100
        if abs(exact) + tolerance < FLOAT_MAX:
            assert math.isfinite(actual), f"the residual is {actual}, not {format_fraction(exact)}"
            assert abs(Fraction(actual) - exact) <= tolerance + 2 * Fraction(math.ulp(actual)), (
                actual,
                format_fraction(exact),
            )

    def check(self, result, index=(), fields=SCIPY_FIELDS, in_memory=False):
        for name in fields:
            actual = float(np.asarray(getattr(result, name))[index])
            bounds = self.get_bounds(name, in_memory)
            if bounds is None:
                assert math.isnan(actual), f"{name} is {actual}, not NaN"
                continue
            low, high = bounds
            if math.isinf(actual):
                assert high > FLOAT_MAX if actual > 0 else low < -FLOAT_MAX, f"{name} overflowed"
                continue
            assert not math.isnan(actual), f"{name} is NaN"
            ulp = Fraction(math.ulp(actual))
            assert low - ulp <= Fraction(actual) <= high + ulp, (
                f"{name} is {actual!r}, outside [{format_fraction(low)}, {format_fraction(high)}]"
            )
            assert name != "rvalue" or abs(actual) <= 1


def check_ewm(result, row, x, y, ages, halflife, weights=None, through_origin=False):
    """Check the fit at `row` against mpmath. `ages` are those of the rows up to it."""
    with mpmath.workprec(4500):
        weights = [1] * len(ages) if weights is None else np.asarray(weights).tolist()
        points = []
        for age, w, *point in zip(ages, weights, x.tolist(), y.tolist(), strict=False):
            if w and all(value == value for value in point):
                with mpmath.workprec(120):
                    decayed = w * mpmath.power(2, -mpmath.mpf(age) / halflife)
                points.append((decayed, *map(mpmath.mpf, point)))
        actual = float(result.slope[row])
        total = sum(w for w, _, _ in points)
        if len(points) < 2 or (len({u for _, u, _ in points}) < 2 and not through_origin):
            assert math.isnan(actual)
            return
        x0, y0 = (0 if through_origin else sum(p[0] * p[k] for p in points) / total for k in (1, 2))
        sxx = sum(w * (u - x0) ** 2 for w, u, _ in points)
        sxy = sum(w * (u - x0) * (v - y0) for w, u, v in points)
        syy = sum(w * (v - y0) ** 2 for w, _, v in points)
        if not sxx:
            assert math.isnan(actual)
        elif mpmath.sqrt(syy / sxx) < 1e307:
            assert abs(actual - sxy / sxx) <= 1e-13 * mpmath.sqrt(syy / sxx) + 1e-307, (
                actual,
                float(sxy / sxx),
            )


def format_fraction(value):
    return mpmath.nstr(mpmath.mpf(value.numerator) / value.denominator, 18)


def _get_bits(values):
    """Return the shape, dtype and bytes of `values`. A NaN's sign and payload are unspecified."""
    values = np.asarray(values)
    return values.shape, values.dtype, np.where(np.isnan(values), np.nan, values).tobytes()


def are_fields_identical(left, right, fields=SCIPY_FIELDS, *, allow_all_nan=False):
    """Return whether `fields` of two results are bitwise equal, which 0.0 and -0.0 are not.

    Two failed fits would always be equal, so they raise unless `allow_all_nan` is set.
    """
    indicators = ["slope"] if "slope" in fields else fields
    if not allow_all_nan and all(np.isnan(getattr(left, name)).all() for name in indicators):
        raise AssertionError(f"{', '.join(indicators)}: all NaN or empty; see allow_all_nan")
    return all(_get_bits(getattr(left, f)) == _get_bits(getattr(right, f)) for f in fields)
