"""The three forms of one trade-off: min f + γ·g;  min f with g ≤ t;  min g with f ≤ s."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import inputs
from ..errors import InfeasibleError
from ..model import Model
from ..solving.diagnose import smallest_bound
from ..terms import L1, L2, Budget, FitBound, Linf, NormBall, Unscaled
from ..terms.base import Role
from ..terms.bounds import Bound
from ..terms.penalties import Penalty
from .strengths import multiplied, require_model


class ImpossibleBound(InfeasibleError, ValueError):
    """What `solve` would raise, raised early as a fault of the argument."""


def budget_form(model: Model, t: float | None = None, penalty: str | None = None) -> Model:
    """Minimise the loss, and any other penalties, subject to g(x) ≤ t, where g is a penalty without its gamma.

    t is the new model's parameter `budget`. `penalty` is the name of a penalty or of its strength.

    >>> fit = ls.budget_form(ls.lasso(None, [3, -1]), 1.5).solve()
    >>> fit.x, fit.equivalent_gamma
    (array([1.5, 0. ]), 1.5)
    """
    model, chosen, others = _split(model, penalty)
    budget = Budget(chosen.changed(gamma=None))
    if (taken := {term.label for term in model.constraints}) & {budget.label}:  # the budget form of a budget form
        budget = budget.changed(
            name=next(f"budget_{k}" for k in range(2, len(taken) + 3) if f"budget_{k}" not in taken)
        )
    return _bounded(model, others, budget, t, "t")


def fit_form(model: Model, s: float | None = None, penalty: str | None = None) -> Model:
    """Minimise a penalty, without its gamma, subject to loss ≤ s; for the squared loss, ‖w‖₂ ≤ s.

    s is the new model's parameter `bound`. Any other penalties keep their proportion to the one
    named: their strengths are divided by its gamma, if it has one.

    >>> fit = ls.fit_form(ls.lasso(None, [3]), 1.0).solve()
    >>> fit.x, fit.equivalent_gamma
    (array([2.]), 1.0)
    """
    model, chosen, others = _split(model, penalty)
    if others and chosen.gamma == 0:
        raise ValueError(f"penalty {chosen.label!r} has strength 0, so the other penalties have no proportion to it")
    others = [multiplied(term, 1 / (chosen.gamma or 1.0)) for term in others]
    return _bounded(model, [Unscaled(chosen.changed(gamma=None)), *others], FitBound(), s, "s")


def penalised(model: Model) -> Model:
    """The model, or its penalised form if it states its trade-off only as a bound."""
    values = require_model(model).values()
    penalties: list[Any] = [term.given(values) for term in model.penalties]
    constraints: list[Any] = [term.given(values) for term in model.constraints]
    bounds: list[Any] = [term for term in constraints if isinstance(term, FitBound)]
    if bounds or not any(spec.role is Role.STRENGTH for spec in model.specs.values()):
        if unscaled := [term for term in penalties if isinstance(term, Unscaled)]:
            penalties[penalties.index(unscaled[0])] = unscaled[0].penalty.changed(gamma=None)
        elif not bounds:
            bounds = [term for term in constraints if isinstance(term, Budget | NormBall)][-1:]
            penalties += map(_bounded_penalty, bounds)
        return model.replace(penalties=penalties, constraints=[term for term in constraints if term not in bounds])
    return model


def _bounded_penalty(bound: Any) -> Penalty:
    if isinstance(bound, Budget):
        return bound.penalty.changed(gamma=None)
    return {1: L1, 2: L2, np.inf: Linf}[bound.p](center=bound.center).unstandardized()


def strengths(model: Model) -> dict[str, Any]:
    """The penalties that have a gamma, under its name."""
    return {term.parameter_name("gamma"): term for term in model.penalties if isinstance(term, Penalty)}


def named(candidates: Mapping[str, Any], name: Any) -> str:
    """The strength that goes by this name, or whose term does; with None, the only one."""
    if not candidates:
        raise ValueError("model has no penalty to trade against its loss; add one, such as penalties=[ls.L1()]")
    choices = ", ".join(map(repr, candidates))
    if name is None and len(candidates) > 1:
        raise ValueError(f"model has several penalties; name one of {choices} as penalty=")
    for strength, term in candidates.items():
        if name is None or name in (strength, term.label):
            return strength
    raise ValueError(f"penalty must be one of {choices}, not {name!r}")


def _split(model: Model, name: str | None) -> tuple[Model, Any, list[Any]]:
    """The penalised form, the penalty named, and its other penalties."""
    model = penalised(model)
    chosen, values = strengths(model)[named(strengths(model), name)], model.values()
    return model, chosen.given(values), [term.given(values) for term in model.penalties if term is not chosen]


def _bounded(model: Model, penalties: list[Any], bound: Bound, level: Any, argument: str) -> Model:
    values = model.values()
    constraints = [term.given(values) for term in model.constraints]
    form = model.replace(penalties=penalties, constraints=[*constraints, bound])
    if level is None:
        return form
    level = inputs.scalar(level, argument, lowest=-np.inf)
    values = form.values() | {bound.level.name: level}
    # The least value of the bounded function does not depend on the strengths of the penalties.
    values |= {name: 0.0 for name in strengths(form) if values[name] is None}
    known = all(value is not None for value in values.values())
    smallest = smallest_bound(form.formulation, bound.label, values) if known else 0.0
    if level < min(smallest, 0.0) or level < smallest - 1e-9 * abs(smallest) - _rounding(form, bound, values, known):
        message = f"{argument} is {level:.9g}, and the smallest {bound.level.name} that can be met is {smallest:.9g}"
        raise ImpossibleBound(message, (bound.label,))
    return model.replace(penalties=penalties, constraints=[*constraints, bound.given(values)])


def _rounding(form: Model, bound: Bound, values: Mapping[str, Any], known: bool) -> float:
    """The error of a least value that is really zero: a small share of the value at x = 0."""
    if not known:
        return 0.0
    term: Any = form.formulation.terms[bound.label]
    measure = form.formulation.minimising(term.measure(form.data), [])
    return 1e-12 * measure.term_values(np.zeros(form.data.n), 0.0, values)[""]
