"""Intervals and paired tests. The unit is the sample, and a missing score is NaN."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Values = NDArray[np.float64]
Sites = NDArray[np.int64] | None
"""Each sample's site as a number, where whole sites are the independent units."""

ALPHA = 0.05
MARGIN = 0.03
"""A difference in quality that is too small to matter."""
POWER = 0.8
MIN_SITES = 20
EXACT_UP_TO = 14
"""With this few samples on which two stacks differ, a t test is not to be trusted."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    n: int
    error: float | None
    """The standard error, which one sample does not give."""
    df: int

    def interval(self, level: float = 1 - ALPHA) -> tuple[float, float] | None:
        if self.error is None:
            return None
        half = float(stats.t.ppf(0.5 + level / 2, self.df)) * self.error
        return self.mean - half, self.mean + half


@dataclass(frozen=True)
class Difference(Estimate):
    p: float
    """Two-sided."""
    test: str
    of_fractions: bool
    """Whether both sides' scores lie within [0, 1]."""

    def allowing_for(self, margin: float) -> Estimate:
        """Fractions that have seldom differed may yet do so. So when a gap of `margin` is to be ruled out, the error is
        at least that of one side failing outright on such a share of the samples."""
        if self.error is None or not self.of_fractions or margin >= 1:
            return self
        return replace(self, error=max(self.error, math.sqrt(margin * (1 - margin) / self.n)))

    def within(self, margin: float) -> bool:
        """Equivalence, by two one-sided tests."""
        bounds = self.allowing_for(margin).interval(1 - 2 * ALPHA)
        # With no spread at all, the rule of three bounds how often an unseen difference may occur.
        enough = bool(self.error) or 3 / self.n < margin
        return bool(bounds and enough and -margin < bounds[0] and bounds[1] < margin)

    @property
    def detectable(self) -> float | None:
        """The smallest difference that this many samples would usually show."""
        if not self.error:
            return None
        return self.error * float(stats.t.ppf(1 - ALPHA / 2, self.df) + stats.t.ppf(POWER, self.df))


def estimate(values: Values, sites: Sites = None) -> Estimate | None:
    known = ~np.isnan(values)
    values, count = values[known], int(known.sum())
    if count < 2:
        return Estimate(float(values[0]), 1, None, 0) if count else None
    spread = float(values.std(ddof=1)) if np.ptp(values) else 0.0  # exactly 0 for equal values
    plain = Estimate(float(values.mean()), count, spread / math.sqrt(count), count - 1)
    if sites is None or len(np.unique(sites[known])) < MIN_SITES:
        return plain
    # The jackknife, leaving out one site at a time. Unlike the bootstrap it keeps its coverage on uneven sites.
    sizes, sums = np.bincount(sites[known]), np.bincount(sites[known], values)
    without = (values.sum() - sums[sizes > 0]) / (count - sizes[sizes > 0])
    error = math.sqrt((len(without) - 1) * float(np.mean((without - plain.mean) ** 2)))
    return Estimate(plain.mean, count, error, len(without) - 1) if plain.error else plain


def mean_interval(values: Values, sites: Sites = None) -> tuple[float, float] | None:
    """Student's, or Wilson's for 0/1 scores. That of a fraction stays within [0, 1]."""
    found, known = estimate(values, sites), values[~np.isnan(values)]
    if found is None or (bounds := found.interval()) is None:
        return None
    if is_binary(known) and found.df == found.n - 1:
        wilson = stats.binomtest(int(known.sum()), found.n).proportion_ci(1 - ALPHA, "wilson")
        return float(wilson.low), float(wilson.high)
    if not _are_fractions(known):
        return bounds
    if not found.error:  # equal scores show only that any other is rare
        unseen = 1 - (ALPHA / 2) ** (1 / found.n)
        return found.mean * (1 - unseen), found.mean + (1 - found.mean) * unseen
    return max(0.0, bounds[0]), min(1.0, bounds[1])


def paired(first: Values, second: Values, sites: Sites = None) -> Difference | None:
    """`first` minus `second`, on the samples that both have."""
    differences = np.round(first - second, 12)
    found = estimate(differences, sites)
    if found is None:
        return None
    both = ~np.isnan(differences)
    unequal = differences[both & (differences != 0)]
    if is_binary(first[both]) and is_binary(second[both]):
        test, p = "McNemar", _sign_test(unequal)
    elif len(unequal) <= EXACT_UP_TO:
        test, p = "sign flip", _sign_flip(unequal)
    elif not found.error:
        test, p = "sign flip", _sign_test(unequal)  # the same thing, when all differences are equal
    else:
        test, p = "paired t", _t_test(estimate(differences))
    if found.df < found.n - 1:
        test, p = f"{test}, by site", max(p, _t_test(found))
    return Difference(found.mean, found.n, found.error, found.df, p, test, _are_fractions(first[both], second[both]))


def granted(first: Values, second: Values, margin: float, *, in_units: bool = False) -> Difference | None:
    """`first`'s advantage once it is granted the margin. Seconds and dollars are `in_units`, however small."""
    plain, shifted = paired(first, second), paired(first + margin, second)
    if plain is None or shifted is None or not margin or shifted.mean <= 0:
        return shifted
    # The margin makes a small win of every tie, which an exact test counts in full. So the t test must agree.
    error = (plain if in_units else plain.allowing_for(margin)).error
    p = max(shifted.p, _t_test(replace(shifted, error=error))) if error else shifted.p
    return replace(shifted, p=min(p, plain.p) if plain.mean > 0 else p)  # what is shown to be better is no worse


def holm(p_values: Sequence[float]) -> list[float]:
    """By hand, since statsmodels' runs the garbage collector on every call, which takes 0.2 s."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, p) for p in adjusted.tolist()]


def samples_needed(spread: float, difference: float, rivals: int) -> int:
    """To show a difference, given the standard deviation of the paired differences."""
    z = float(stats.norm.ppf(1 - ALPHA / 2 / rivals) + stats.norm.ppf(POWER))
    return math.ceil((z * spread / difference) ** 2) + 2


def is_binary(values: Values) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _are_fractions(*sides: Values) -> bool:
    return all(side.min() >= 0 and side.max() <= 1 for side in sides)


def _t_test(found: Estimate | None) -> float:
    return float(2 * stats.t.sf(abs(found.mean) / found.error, found.df)) if found and found.error else 1.0


def _sign_test(unequal: Values) -> float:
    fewer = min(int((unequal > 0).sum()), int((unequal < 0).sum()))
    return min(1.0, float(2 * stats.binom.cdf(fewer, len(unequal), 0.5)))


def _sign_flip(unequal: Values) -> float:
    return float(np.mean(np.abs(_signs(len(unequal)) @ unequal) >= abs(unequal.sum()) - 1e-9))


@cache
def _signs(count: int) -> Values:
    return np.array(list(itertools.product((1.0, -1.0), repeat=count))).reshape(2**count, count)
