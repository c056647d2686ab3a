"""Choose the values to sweep when the user gives none, by asking the model where x stops changing."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ..arrays import Array, largest, norm
from ..formulation import Formulation
from ..terms.base import Role
from ..terms.bounds import Bound
from ..terms.pieces import Values, names_in
from .diagnose import smallest_bound
from .engine import Engine, Run, Settings
from .outcome import Outcome
from .report import solutions
from .sweep import solve_point

SPAN = 1e-3  # from the first value to the last
NEARLY = 0.01  # of its whole journey is what x has left where it has "nearly stopped"
USELESS = 1e-3  # the error of a probe that tells nothing


def default_grid(engine: Engine, name: str, role: Role, values: Values, points: int) -> Array:
    """From the simplest solution towards the fullest."""
    if role is Role.RATIO:
        return np.linspace(1, 0, points)
    if role is Role.LEVEL:
        return (values[name] or 1.0) * np.geomspace(0.1, 10, points)
    if role in (Role.BOUND, Role.FIT_BOUND):
        low, high = bound_range(engine.formulation, name, values)
        if role is Role.BOUND:
            return low + (high - low) * np.linspace(0, 1, points + 1)[1:]
        return low + (high - low) * np.geomspace(1, SPAN, points)
    if role is Role.THRESHOLD:
        size = largest(values["y"]) or 1.0
        fit = solutions(engine.scaling, [solve_point(Run(engine, Settings()), {**values, name: 1e3 * size}, True)])[0]
        return (largest(fit.residual) if fit.objective else size) * np.geomspace(1, 10 * SPAN, points)
    first, last = strength_range(engine, name, values)
    return np.multiply.outer(np.geomspace(first, last, points), _direction(values[name]))


def bound_range(formulation: Formulation, name: str, values: Values) -> tuple[float, float]:
    """The smallest bound that can be met, and the one from which it has no effect."""
    label, term = next((k, t) for k, t in formulation.terms.items() if isinstance(t, Bound) and t.level.name == name)
    unbounded = replace(formulation, groups={k: group for k, group in formulation.groups.items() if k != label})
    x, intercept = np.zeros(formulation.data.n), 0.0
    if unbounded.pieces:
        engine = Engine(unbounded, reduce=True)
        fit = solutions(engine.scaling, [Run(engine, Settings()).solve(values, carry=True)])[0]
        x, intercept = fit.x, fit.intercept
    measure = formulation.minimising(term.measure(formulation.data), [])
    if formulation.data.intercept and not any(piece.fits_data for piece in unbounded.pieces):
        intercept = float(np.average(values["y"], weights=formulation.data.sample_weight))
    low = smallest_bound(formulation, label, values)
    return low, max(measure.term_values(x, intercept, values)[""], low)


def _direction(value: object) -> Array | float:
    """A strength per column is swept in proportion."""
    return value / largest(value) if isinstance(value, np.ndarray) and value.any() else 1.0


def strength_range(engine: Engine, name: str, values: Values) -> tuple[float, float]:
    """The smallest strength from which x stops changing, or has nearly stopped, and a small one to end on."""
    # The probes go to extremes, where a rough answer is no reason to refuse the sweep.
    run, direction = Run(engine, Settings(tolerance=np.inf)), _direction(values[name])
    scaled = [k for k, piece in enumerate(engine.formulation.pieces) if name in names_in(piece.weight)]
    unit = engine.scaling.problem({**values, name: direction})
    weights = np.concatenate([np.ravel(unit.blocks[k].weight) for k in scaled])
    if not weights.any():
        return 1.0, SPAN
    weakest, strongest = 1 / weights.max(), 1 / weights[weights > 0].min()

    @cache
    def at(strength: float) -> Outcome:
        return solve_point(run, {**values, name: strength * direction}, carry=True)

    n, exact = engine.formulation.data.n, unit.is_exact
    huge = weakest * 100 * np.sqrt(unit.size)
    while huge < strongest * (1e7 if exact else 1e3) and any(at(huge / 10).point.z[k].any() for k in scaled):
        if max(at(huge * factor).certificate.error for factor in (10, 100)) > USELESS:
            break
        huge *= 100
    end = at(huge)

    def distance(strength: float, other: Outcome = end) -> float:
        return norm((at(strength).point.x - other.point.x)[:n])

    # A path with a finite start has stopped exactly; any other still creeps.
    still = 1e-12 * max(norm(end.point.x), 1e-6) if exact else 0.0
    if exact and distance(huge / 10) <= still:
        bound = _dual_bound(end, scaled) * huge
        high = bound * (1 + 1e-9) if 0 < bound < huge and distance(bound * (1 + 1e-9)) <= still else huge / 10
        if distance(high * (1 - 1e-6)) > still:
            start = min(bound, high)
        else:  # the multipliers are not unique, so search, and finely only where solves are cheap
            precision = 1e-9 if unit.entries < 100_000 else 1e-2
            start = _boundary(lambda strength: distance(strength) <= still, high, weakest * 1e-9, precision)
        if start > weakest * 1e-8:
            return start, start * SPAN
        return strongest, strongest * SPAN  # the penalty never moves x
    origin = at(weakest * 1e-9)
    journey, fitted = distance(huge, origin), norm(origin.point.z[0] - end.point.z[0])

    def nearly_stopped(strength: float) -> bool:
        return (
            distance(strength) <= NEARLY * journey and norm(at(strength).point.z[0] - end.point.z[0]) <= NEARLY * fitted
        )

    first = _boundary(nearly_stopped, huge, weakest * 1e-9, 0.2)
    last = _boundary(lambda strength: distance(strength, origin) > NEARLY * journey, first, weakest * 1e-9, 0.2)
    return first, min(last, first * SPAN)


def _dual_bound(end: Outcome, scaled: list[int]) -> float:
    """The share of their weights that the multipliers use. If they are unique, it tells where the path starts."""
    blocks = end.problem.blocks
    norms = [k for k in scaled if blocks[k].function.degree == 1]
    return max((blocks[k].function.dual_norm(end.point.u[k], blocks[k].weight) for k in norms), default=np.inf)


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
