"""Choose the values to sweep when the user gives none, by asking the model where x stops changing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array, largest, norm
from ...modelling.formulation import Formulation
from ...terms.base import Role
from ...terms.bounds import Bound
from ...terms.pieces import Values, evaluate, names_in
from ..diagnose import smallest_bound
from ..engine import Engine, Run, Settings
from ..report import solutions
from .probes import Probes, direction_of
from .strength_range import LOWEST, NEARLY, ROUNDING, SPAN, STALLED, StrengthRange
from .sweep import solve_point

FIRST_STEP = 0.02  # of a bound's range, on an even grid of the usual 50 points
STEP = 1.15  # to which the start of a grid is bracketed: about one step of the usual 50 points
NEAR_LEAST = 0.1  # a bound on the loss ends this close to the least loss; closer, an ill-posed x explodes


def default_grid(
    engine: Engine, name: str, role: Role, settings: Sequence[Values], points: int, count: Callable[[], object]
) -> Array:
    """From the simplest solution towards the fullest. `count` is called after each probe.

    A strength's grid covers its path under each of these `settings` of the other parameters. The first serves the rest.
    """
    values = settings[0]
    if role is Role.RATIO:
        return np.linspace(1, 0, points)
    if role is Role.QUANTILE:
        return np.arange(1, points + 1) / (points + 1)
    if role is Role.WIDTH:
        return _widest(engine, name, values, count) * np.geomspace(1, 10 * SPAN, points)
    if role is Role.LEVEL:
        return (values[name] or 1.0) * np.geomspace(0.1, 10, points)
    if role is Role.BOUND:
        return _bounds(Probes(engine, name, values, count), bound_range(engine.formulation, name, values), points)
    if role is Role.FIT_BOUND:
        low, high, *_ = bound_range(engine.formulation, name, values)
        last = min(SPAN, NEAR_LEAST * low / high) if low > SPAN**3 * high else SPAN  # or else the fit can be exact
        return low + (high - low) * np.geomspace(1, last, points)
    if role is Role.THRESHOLD:
        size = largest(values["y"]) or 1.0
        fit = solutions(engine.scaling, [solve_point(Run(engine, Settings()), {**values, name: 1e3 * size}, True)])[0]
        return (largest(np.nan_to_num(fit.residual)) if fit.objective else size) * np.geomspace(1, 10 * SPAN, points)
    if growth := _setting_per_unit(engine.formulation, name, values):
        first = max(_saturating(engine, name, each, 1 / growth, count) for each in settings)
        return first * np.geomspace(1, SPAN, points)
    ranges = [StrengthRange(Probes(engine, name, each, count)) for each in settings]
    first = max(each.start for each in ranges)
    last = first if points == 1 else min(each.end for each in ranges)
    return np.multiply.outer(np.geomspace(first, last, points), direction_of(values[name]))


def _widest(engine: Engine, name: str, values: Values, count: Callable[[], object]) -> float:
    """About the largest residual where none is ignored. A wider zone leaves x to the penalties alone."""
    run = Run(engine, Settings())
    fit = solutions(engine.scaling, [solve_point(run, {**values, name: 0.0}, True)])[0]
    size, width = largest(values["y"]) or 1.0, largest(np.nan_to_num(fit.residual))
    if not fit.objective or width <= ROUNDING * size:  # an exact fit tells nothing
        return size
    while not solve_point(run, {**values, name: width}, True).certificate.objective:
        width /= STEP
        count()
    return width


def _setting_per_unit(formulation: Formulation, name: str, values: Values) -> float:
    """A radius may be a setting of the loss's function, which is 1 where U is as large as A. 0 if it is none."""
    settings: list[object] = []
    for piece in formulation.pieces:
        piece.function.settings(settings.append)
    return max((evaluate(each, {**values, name: 1.0}) for each in settings if name in names_in(each)), default=0.0)


def _saturating(engine: Engine, name: str, values: Values, natural: float, count: Callable[[], object]) -> float:
    """The least radius from which x has nearly stopped. It multiplies no part of the objective, so only x can tell."""
    run, n = Run(engine, Settings(tolerance=np.inf)), engine.formulation.data.n
    units = engine.scaling.problem({**values, name: natural}).x_units

    def x_at(radius: float) -> Array:
        outcome = run.solve({**values, name: radius}, carry=True)
        count()
        return (outcome.point.x * outcome.problem.x_units / units)[:n]

    limit = x_at(natural / SPAN)
    whole = norm(x_at(0.0) - limit)
    if whole <= np.sqrt(SPAN**3) * norm(limit):  # x does not move by more than a solver's error
        return natural
    low, high = natural * SPAN**3, natural / SPAN
    while high > STEP * low:
        middle = np.sqrt(low) * np.sqrt(high)
        low, high = (low, middle) if norm(x_at(middle) - limit) <= NEARLY / 2 * whole else (middle, high)
    return high


class BoundRange(NamedTuple):
    low: float  # the smallest bound that can be met
    high: float  # the one from which it has no effect
    least: float  # the objective there
    growth: float  # how much larger x is there than the data suggest


def _bounds(probes: Probes, extent: BoundRange, points: int) -> Array:
    """Even steps, or else even ratios if the first step would make most of the gain: mixed units, an ill-posed A."""
    low, width, least = extent.low, extent.high - extent.low, extent.least / probes.unit.value_unit
    worst = probes.at(low).rest

    def rest(room: float) -> float:
        return probes.at(low + room).rest

    def has_gained(room: float, share: float) -> bool:
        return worst - rest(room) > share * (worst - least)

    first = last = FIRST_STEP * width / max(FIRST_STEP * extent.growth, 1.0)  # a huge x is slow to solve for
    is_even = FIRST_STEP * extent.growth <= 1 and not has_gained(first, 0.5)
    if is_even or not worst - least > ROUNDING * abs(worst):
        return low + width * np.linspace(0, 1, points + 1)[1:]
    while first > LOWEST[True] * last and has_gained(first, NEARLY):
        first /= 10
    while last < width and probes.at(low + (further := min(10 * last, width))).is_certified:
        has_stalled = (1 - STALLED) * rest(last) <= rest(further) <= 2 * least and further < FIRST_STEP * width
        last = further
        if has_stalled:
            break
    return low + np.geomspace(first, last, points)


def bound_range(formulation: Formulation, name: str, values: Values) -> BoundRange:
    label, term = next((k, t) for k, t in formulation.terms.items() if isinstance(t, Bound) and t.level.name == name)
    unbounded = replace(formulation, groups={k: group for k, group in formulation.groups.items() if k != label})
    x, intercept, least, growth = np.zeros(formulation.data.n), 0.0, 0.0, 0.0
    if unbounded.pieces:
        engine = Engine(unbounded, reduce=True)
        outcome = Run(engine, Settings(tolerance=np.inf)).solve(values, carry=True)
        fit = solutions(engine.scaling, [outcome])[0]
        x, intercept, least = fit.x, fit.intercept, fit.objective
        growth = largest(outcome.point.x)
    measure = formulation.minimising(term.measure(formulation.data), [])
    if formulation.data.intercept and not any(piece.fits_data for piece in unbounded.pieces):
        intercept = float(np.average(values["y"], weights=formulation.data.sample_weight))
    low = smallest_bound(formulation, label, values)
    return BoundRange(low, max(measure.term_values(x, intercept, values)[""], low), least, growth)
