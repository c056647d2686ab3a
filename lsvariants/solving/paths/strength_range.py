"""The strengths between which a penalty matters: from where x starts to move to where the fit stops improving.

The objective is f + γ·g. As γ falls f falls and g rises, and every test here is on those two, so none depends on units.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf, sqrt

import numpy as np

from .probes import Limit, Probe, Probes

SPAN = 1e-3  # from the first value to the last, at the least; it is scikit-learn's span
STRIDE = 100.0  # between probes; ten times shorter would double their number, and the last stride is halved anyway
ROUNDING = 1e-12  # of an objective, summed over many rows

# The start
EXACT_PRECISION = 0.005  # to which a finite start is bracketed, where the multipliers are not unique
CREEPING_PRECISION = 0.5  # where there is none, so that its place is a convention
NEARLY = 0.02  # of its whole fall is what f has made at such a start; for ridge, x has then gone 1% of its way

# The end
SETTLED = 1e-3  # of the least f is what is left to gain: one degree of freedom in a thousand rows
INTERPOLATED = 1e-4  # of its whole fall is what is left of an f that tends to zero,
ARRIVED = 0.99  # if g has also come this far towards that of the exact fit,
LINEAR = 0.01  # or f is this small beside γ·g, as on the last, straight piece of a path,
FEW_TIMES = 0.1  # with g at least this share of the exact fit's
EXACT = 3e-8  # of the largest residual is one that counts as zero: about the root of rounding
MODERATE = 0.1  # of that fall bounds γ·g(0) after three decades, for thousands of rows of columns in like units
STALLED = 0.05  # of f is what a stride gains once it fits only noise: a few degrees of freedom in a hundred rows

# Where the solves hold, in units of the strength at which a penalty weighs as much as the scaled loss
HIGHEST = {True: 1e9, False: 1e3}  # by whether the solves are exact; a term of the user's own has few digits
LOWEST = {True: 1e-15, False: 1e-7}


class StrengthRange:
    def __init__(self, probes: Probes) -> None:
        self._probes, self._at, self._is_exact = probes, probes.at, probes.unit.is_exact
        weights = np.concatenate([[], *(np.ravel(probes.unit.blocks[k].weight) for k in probes.scaled)])
        weights = weights[weights > 0] if weights.size else np.ones(1)
        # At these the penalty weighs as much as the loss: on its heaviest row, and on its lightest.
        self._weakest, self._strongest = 1 / weights.max(), 1 / weights.min()
        self._lowest = self._weakest * LOWEST[self._is_exact]

    @cached_property
    def start(self) -> float:
        """The least strength from which x has stopped, or has nearly stopped."""
        return self._moving_start or self._strongest

    @cached_property
    def end(self) -> float:
        """A strength below which the fit gains next to nothing, or cannot be certified."""
        end = self.start * SPAN
        if not self._moving_start or self._surely_interpolates(end):
            return end
        certified = None
        while True:
            if self._at(end).is_certified:
                if self._has_ended(end):
                    halfway = end * sqrt(STRIDE)
                    return halfway if certified and self._has_ended(halfway) else end
                if certified and self._has_stalled(end, certified):
                    return end
                certified = end
            elif certified:
                return certified
            if (end := end / STRIDE) < self._lowest:
                return certified or self.start * SPAN

    @cached_property
    def _moving_start(self) -> float:
        """The start, or 0 if the penalty never moves x."""
        if not self._probes.scaled:
            return 0.0
        if self._limit.start < inf:
            return self._exact_start(self._limit.start)
        return self._creeping_start() if self._gain > ROUNDING * (abs(self._limit.probe.rest) + ROUNDING) else 0.0

    @cached_property
    def _limit(self) -> Limit:
        limit = self._probes.limit()
        return limit if limit and min(limit.start, limit.creep) < inf else self._climbed_limit()

    def _climbed_limit(self) -> Limit:
        """Raise the strength until x stops, or as far as the solves hold."""
        high = self._strongest * STRIDE * sqrt(self._probes.unit.size)
        while not self._at(high).is_certified and high > self._weakest:
            high /= STRIDE
        while high < self._strongest * HIGHEST[self._is_exact] and (above := self._at(high * STRIDE)).is_certified:
            if self._is_exact and self._is_at(above, high):
                # x that only creeps comes within rounding too, but is still away a stride before that.
                if not 0 < self._at(high / STRIDE).penalty - above.penalty < SETTLED * above.penalty:
                    return Limit(above, start=high)
                break
            high *= STRIDE
        return Limit(self._at(high), creep=high * NEARLY * (self._at(high).rest - self._least))

    @cached_property
    def _least(self) -> float:
        """The least f. An uncertified one will do, since it only tells how much is left to gain."""
        probe = self._at(0.0)
        return probe.rest if probe.error < inf else self._at(self._weakest * SPAN).rest

    @property
    def _gain(self) -> float:
        return self._limit.probe.rest - self._least

    def _is_at(self, limit: Probe, strength: float) -> bool:
        """Whether g is the limit's, as far as the solve can tell. One that failed tells nothing."""
        probe = self._at(strength)
        doubt = (ROUNDING + 10 * probe.error) * (abs(probe.rest) + strength * abs(probe.penalty))
        return probe.is_certified and strength * (probe.penalty - limit.penalty) <= doubt

    def _exact_start(self, bound: float) -> float:
        """The start is `bound` if the multipliers are unique, and otherwise may be lower."""
        limit = self._limit.probe
        if bound <= self._lowest:
            return 0.0
        low, high = _bracket(lambda strength: self._is_at(limit, strength), bound, self._lowest, EXACT_PRECISION)
        if high == bound:
            return bound
        moved = self._at(low)
        if not low or moved.is_certified and limit.rest - moved.rest <= ROUNDING * abs(limit.rest):
            return high if low * limit.penalty > ROUNDING * abs(limit.rest) else 0.0
        # Along the first piece of the path, the chord's slope is the start if f is piecewise linear,
        # and halfway to it if f is quadratic.
        chord = (limit.rest - moved.rest) / (moved.penalty - limit.penalty) if moved.is_certified else high
        guesses = (guess * (1 + 1e3 * ROUNDING) for guess in (chord, 2 * chord - low))
        return next((guess for guess in guesses if low < guess < high and self._is_at(limit, guess)), high)

    def _creeping_start(self) -> float:
        def is_near(strength: float) -> bool:
            probe = self._at(strength)
            return probe.is_certified and self._limit.probe.rest - probe.rest <= NEARLY * self._gain

        high = self._limit.creep / (NEARLY * self._gain)
        while high > self._strongest and not self._at(high).is_certified:
            high /= sqrt(STRIDE)
        return _bracket(is_near, high, self._lowest, CREEPING_PRECISION)[1]

    def _surely_interpolates(self, strength: float) -> bool:
        """A wide sparse fit is dearest at its end, so spare that probe where  f(γ) ≤ γ·g(0)  already says enough."""
        if self._limit.start == inf or not (self._is_wide and self._fits_exactly):
            return False
        return strength * self._at(0.0).penalty <= MODERATE * self._gain

    @property
    def _fits_exactly(self) -> bool:
        degree = max(self._probes.unit.blocks[0].function.degree, 1) if self._is_exact else 1
        return abs(self._least) <= EXACT**degree * self._gain

    @property
    def _is_wide(self) -> bool:
        return self._probes.unit.size > len(self._probes.unit.blocks[0].c)

    def _has_ended(self, strength: float) -> bool:
        probe = self._at(strength)
        left = probe.rest - self._least
        if not probe.is_certified or not self._fits_exactly:
            return probe.is_certified and left <= SETTLED * abs(self._least)
        # Where many x fit exactly, the one at γ = 0 has a larger g than the path's: a few times, or any if A is wide.
        share = probe.penalty / (self._at(0.0).penalty or inf)
        is_straight = left <= LINEAR * strength * probe.penalty and (share >= FEW_TIMES or self._is_wide)
        return left <= EXACT**2 * self._gain or left <= INTERPOLATED * self._gain and (share >= ARRIVED or is_straight)

    def _has_stalled(self, strength: float, before: float) -> bool:
        """Past the corner of an ill-posed problem's L-curve, x grows and the fit hardly improves.

        So it also does where a column in small units enters, or one that is nearly another. The first
        is over once the penalty is light on every row; the second matters only if it leaves much to gain.
        """
        probe, last = self._at(strength), self._at(before)
        is_steep = last.rest - probe.rest <= STALLED * probe.rest and probe.penalty >= 2 * last.penalty
        return is_steep and strength <= SPAN * self._weakest and probe.rest <= 2 * self._least


def _bracket(holds: Callable[[float], bool], high: float, lowest: float, precision: float) -> tuple[float, float]:
    """Close values between which something starts to hold that holds from `high` on. The first is 0 if all do."""
    low, step = high / (1 + precision), 2.0
    while holds(low):
        if low < lowest:
            return 0.0, low
        high, low, step = low, low / step, min(step * step, STRIDE)
    while high > low * (1 + 1.001 * precision):
        middle = sqrt(low) * sqrt(high)
        low, high = (low, middle) if holds(middle) else (middle, high)
    return low, high
