"""Find the strengths between which a penalty moves x, by solving at a few."""

from collections.abc import Callable

import numpy as np

from ...arrays import largest, norm
from ...terms.pieces import Values, names_in
from ..engine import Engine, Run, Settings
from ..outcome import Outcome
from .sweep import solve_point

SPAN = 1e-3  # from the first value to the last
NEARLY = 0.01  # of its whole journey is what x has left where it has "nearly stopped"
USELESS = 1e-3  # the error of a probe that tells nothing


class StrengthPath:
    def __init__(self, engine: Engine, name: str, values: Values) -> None:
        self.name, self.values, self.n, given = name, values, engine.formulation.data.n, values[name]
        # A strength per column is swept in proportion.
        self.direction = given / largest(given) if isinstance(given, np.ndarray) and given.any() else 1.0
        self.scaled = [k for k, piece in enumerate(engine.formulation.pieces) if name in names_in(piece.weight)]
        self.unit = engine.scaling.problem({**values, name: self.direction})
        # The probes go to extremes, where a rough answer is no reason to refuse the sweep.
        self._run = Run(engine, Settings(tolerance=np.inf))
        self._probes: dict[float, Outcome] = {}

    def range(self) -> tuple[float, float]:
        """The smallest strength from which x stops changing, or has nearly stopped, and a small one to end on."""
        weights = np.concatenate([np.ravel(self.unit.blocks[k].weight) for k in self.scaled])
        if not weights.any():
            return 1.0, SPAN
        weakest, strongest = 1 / weights.max(), 1 / weights[weights > 0].min()
        huge, tiny = self._huge(weakest, strongest), weakest * (1e-9 if self.unit.is_exact else 1e-4)
        if (start := self._exact_start(huge, tiny)) is not None:
            if start > 10 * tiny:
                return start, start * SPAN
        elif not 0 < (1 - 1e-9) * self._value(tiny, self.scaled) <= self._value(huge, self.scaled):
            return self._creeping_range(huge, tiny)
        return strongest, strongest * SPAN  # the penalty never moves x

    def _at(self, strength: float) -> Outcome:
        if strength not in self._probes:
            values = {**self.values, self.name: strength * self.direction}
            self._probes[strength] = solve_point(self._run, values, carry=True)
        return self._probes[strength]

    def _is_useless(self, strength: float) -> bool:
        return self._at(strength).certificate.error > USELESS

    def _distance(self, strength: float, other: float) -> float:
        return norm((self._at(strength).point.x - self._at(other).point.x)[: self.n])

    def _value(self, strength: float, numbers: list[int]) -> float:
        """Of these blocks at that strength's solution, weighted as at a strength of 1."""
        blocks, z = self.unit.blocks, self._at(strength).point.z
        return sum(blocks[k].function.value(z[k], blocks[k].weight) for k in numbers)

    def _huge(self, weakest: float, strongest: float) -> float:
        """Well past where the penalty vanishes or, if it never does, as far as the solves hold."""
        huge, limit = weakest * 100 * np.sqrt(self.unit.size), strongest * (1e7 if self.unit.is_exact else 1e3)
        while huge < limit and any(self._at(huge / 10).point.z[k].any() for k in self.scaled):
            if self._is_useless(10 * huge) or self._is_useless(100 * huge):
                break
            huge *= 100
        return huge

    def _exact_start(self, huge: float, tiny: float) -> float | None:
        """Where x stops exactly, or None if it still creeps."""
        end = self._at(huge)

        def is_still(strength: float) -> bool:
            return self._is_useless(strength) or self._distance(strength, huge) <= 1e-12 * max(norm(end.point.x), 1e-6)

        if not (self.unit.is_exact and is_still(huge / 10)):
            return None
        # Unique multipliers tell the start by the share of their weights that they use.
        blocks, u = end.problem.blocks, end.point.u
        norms = [k for k in self.scaled if blocks[k].function.degree == 1]
        bound = huge * max((blocks[k].function.dual_norm(u[k], blocks[k].weight) for k in norms), default=np.inf)
        high = bound * (1 + 1e-9) if 0 < bound < huge and is_still(bound * (1 + 1e-9)) else huge / 10
        if not is_still(high * (1 - 1e-6)):
            return min(bound, high)
        # Otherwise search, and finely only where solves are cheap.
        return _boundary(is_still, high, tiny, 1e-9 if self.unit.entries < 100_000 else 1e-2)

    def _creeping_range(self, huge: float, tiny: float) -> tuple[float, float]:
        journey, last_loss = self._distance(huge, tiny), self._value(huge, [0])
        # The fit is judged by the loss, because under some losses the intercept is not unique.
        allowed = 2 * NEARLY * abs(self._value(tiny, [0]) - last_loss)

        def has_nearly_stopped(strength: float) -> bool:
            is_near = self._distance(strength, huge) <= NEARLY * journey
            return self._is_useless(strength) or is_near and abs(self._value(strength, [0]) - last_loss) <= allowed

        first = _boundary(has_nearly_stopped, huge, tiny, 0.2)
        last = _boundary(lambda strength: self._distance(strength, tiny) > NEARLY * journey, first, tiny, 0.2)
        return first, min(last, first * SPAN)


def _boundary(holds: Callable[[float], bool], high: float, lowest: float, precision: float) -> float:
    """The least value at which something holds that holds at `high` and above."""
    low = high / 10
    while holds(low):
        if low < lowest:
            return low
        high, low = low, low / 10
    while high > low * (1 + precision):
        middle = float(np.sqrt(low) * np.sqrt(high))
        high, low = (middle, low) if holds(middle) else (high, middle)
    return high
