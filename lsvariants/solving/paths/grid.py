"""Choose the values to sweep when the user gives none, by asking the model where x stops changing."""

from dataclasses import replace

import numpy as np

from ...arrays import Array, largest
from ...modelling.formulation import Formulation
from ...terms.base import Role
from ...terms.bounds import Bound
from ...terms.pieces import Values
from ..diagnose import smallest_bound
from ..engine import Engine, Run, Settings
from ..report import solutions
from .strength_range import SPAN, StrengthPath
from .sweep import solve_point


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
    first, last = (path := StrengthPath(engine, name, values)).range()
    return np.multiply.outer(np.geomspace(first, last, points), path.direction)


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
