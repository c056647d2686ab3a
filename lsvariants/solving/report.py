"""Map outcomes back to the user's units, as Solutions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array, norm
from ..entries import with_nan
from ..functions import Epigraph
from ..modelling.conditions import conditions
from ..modelling.formulation import Formulation
from ..reading.drafts import PERTURBATION
from ..reading.forms import product
from ..results import Condition, Duals, Solution
from ..terms.bounds import Bound
from ..terms.exclusion import Exclusion
from ..terms.pieces import Derived, Values, evaluate
from .outcome import Outcome
from .reductions.scaling import Scaling


def coefficients(scaling: Scaling, long: Array, Y: Array | None) -> tuple[Array, Array]:
    """x and the intercept for each row of `long`, which is in the user's units. The intercept needs the rows Y too."""
    data = scaling.formulation.data
    X = long[:, : data.n] + 0.0
    for term in scaling.formulation.terms.values():
        if isinstance(term, Exclusion):  # exactly, even in a point that is not polished
            X[:, term.zero_columns(data)] = 0.0
    if not data.intercept or Y is None:
        return X, np.zeros(len(X))
    return X, long[:, data.n] + scaling.assembly.middle(Y)[..., 0] - X @ scaling.assembly.column_shift


def solutions(scaling: Scaling, outcomes: Sequence[Outcome]) -> list[Solution]:
    """All at once, so that the residuals are one matrix product."""
    if not outcomes:
        return []
    if not (data := scaling.formulation.data).m:
        return [_of_program(scaling, outcome) for outcome in outcomes]
    long = np.array([outcome.point.x * outcome.problem.x_units for outcome in outcomes])
    X, intercepts = coefficients(scaling, long, np.array([o.values["y"] for o in outcomes]) if data.intercept else None)
    residuals = X @ data.A.T
    found = []
    for outcome, x, intercept, residual in zip(outcomes, X, intercepts.tolist(), residuals, strict=True):
        residual -= outcome.values["y"] - intercept if intercept else outcome.values["y"]
        duals, strength = _duals(scaling, outcome, residual)
        found.append(
            Solution(
                x=x,
                intercept=intercept,
                objective=float(outcome.certificate.objective * outcome.problem.value_unit),
                residual=with_nan(residual, outcome.values["y"]),
                duals=Duals(duals),
                optimality=float(outcome.certificate.error),
                certificate=outcome.certificate.kind,
                solver=outcome.solver,
                polished=outcome.polished,
                attempts=outcome.attempts,
                parameters={name: value for name, value in outcome.values.items() if name != "y"},
                equivalent_gamma=strength,
                columns=data.columns,
                _conditions=partial(_conditions, scaling.formulation, outcome.values),
            )
        )
    return found


def _of_program(scaling: Scaling, outcome: Outcome) -> Solution:
    """A whole CVXPY problem has no residual. Its duals and its objective are made from these two entries."""
    slopes = _perturbation_slopes(scaling, outcome, range(len(scaling.pieces)))
    duals = Duals({PERTURBATION: slopes, "constant": evaluate(scaling.formulation.constant, outcome.values)})
    certificate, x = (
        outcome.certificate,
        (outcome.point.x * outcome.problem.x_units)[: scaling.formulation.data.n] + 0.0,
    )
    objective = float(certificate.objective * outcome.problem.value_unit)
    how = float(certificate.error), certificate.kind, outcome.solver, outcome.polished, outcome.attempts
    return Solution(x, 0.0, objective, np.zeros(0), duals, *how, outcome.values, None, None)


def _perturbation_slopes(scaling: Scaling, outcome: Outcome, members: range) -> Any:
    slopes: Any = 0.0
    for k in members:
        if (piece := scaling.pieces[k]).perturbation is None:
            continue
        u = _multiplier(outcome, k)
        if piece.epigraph_rows and not outcome.problem.blocks[k].function.epigraph_rows:  # ‖z‖ ≤ 0 became z = 0
            u[-1] = -piece.function.inner.dual_norm(u[:-1], evaluate(piece.weight, outcome.values))  # type: ignore[attr-defined]
        if piece.level_perturbation is not None:
            slopes = slopes + piece.level_perturbation @ u[-1:]
        else:
            slopes = slopes + product(piece.perturbation, scaling.assembly.unrotated(k, u, outcome.values))
    return slopes


def _conditions(formulation: Formulation, values: Values, fit: Solution) -> tuple[Condition, ...]:
    """A row for each of the user's terms."""
    known = replace(fit, residual=np.nan_to_num(fit.residual))
    rows = {row.term: row for row in conditions(formulation, values, known)}
    for label, term in formulation.terms.items():
        if isinstance(term, Exclusion):
            del rows[label]
            phrases = rows[term.owner].active, f"{len(term.penalty.excluded_rows())} excluded"
            rows[term.owner] = rows[term.owner]._replace(active="; ".join(filter(None, phrases)))
    return tuple(rows.values())


def _duals(scaling: Scaling, outcome: Outcome, residual: Array) -> tuple[dict[str, Any], float | None]:
    """Each term's dual, and the gamma that the last bound's multiplier stands for."""
    duals: dict[str, Any] = {}
    strength, start = None, 0
    for label, group in scaling.formulation.groups.items():
        members, start = range(start, start + len(group)), start + len(group)
        term = scaling.formulation.terms.get(label)
        if isinstance(term, Bound):
            duals[label] = multiplier = _bound_multiplier(scaling, outcome, members)
            strength = term.equivalent_strength(multiplier, evaluate(term.level, outcome.values))
        elif any(piece.perturbation is not None for piece in group):
            duals[label] = _perturbation_slopes(scaling, outcome, members)
        elif group and all(isinstance(piece.function, Epigraph) and piece.fits_data for piece in group):
            duals[label] = np.array([-_multiplier(outcome, k)[-1] for k in members])
        elif len(group) == 1 and group[0].fits_data:
            duals[label] = _loss_gradient(scaling, outcome, members[0], residual)
        elif len(group) == 1 and term is not None and term.has_rows() and group[0].function.is_exact:
            duals[label] = term.row_dual(group[0], _multiplier(outcome, members[0]))
        else:
            problem, n = outcome.problem, scaling.formulation.data.n
            stationarity = sum(
                (problem.blocks[k].D.adjoint(outcome.point.u[k]) for k in members), np.zeros(problem.size)
            )
            duals[label] = (stationarity * problem.value_unit / problem.x_units)[:n]
        if isinstance(term, Exclusion):  # its multipliers are the penalty's subgradient where that has no limit
            excluded = duals.pop(label)
            if not isinstance(scaling.formulation.terms[term.owner], Bound):
                duals[term.owner] = duals[term.owner] + excluded
    return duals, strength


def _multiplier(outcome: Outcome, k: int) -> Array:
    return outcome.point.u[k] * (outcome.problem.value_unit / outcome.problem.blocks[k].z_unit)


def _bound_multiplier(scaling: Scaling, outcome: Outcome, members: range) -> float:
    piece = scaling.pieces[members[-1]]
    if not isinstance(piece.function, Epigraph):  # an ∞-norm ball, written as a box
        return float(sum(_multiplier(outcome, k).sum() for k in members))
    u = _multiplier(outcome, members[-1])
    if isinstance(outcome.problem.blocks[members[-1]].function, Epigraph):
        return max(-float(u[-1]), 0.0)
    return piece.function.inner.dual_norm(u[:-1], evaluate(piece.weight, outcome.values))


def _loss_gradient(scaling: Scaling, outcome: Outcome, k: int, residual: Array) -> Any:
    """The subgradient of the loss with respect to the residual."""
    affine, data, u = scaling.pieces[k].argument, scaling.formulation.data, _multiplier(outcome, k)
    weights, rotation = 1.0 if affine.row_weights is None else affine.row_weights, scaling.assembly.rotations[k]
    if isinstance(affine.offset, Derived) and affine.offset.adjoint:
        return affine.offset.adjoint(weights * u[: affine.rows], outcome.values["y"])
    if rotation is None:
        return (weights * u[: affine.rows]).reshape(-1, data.m).sum(axis=0)
    z = outcome.point.z[k] * outcome.problem.blocks[k].z_unit
    if z.any() and affine.parts["x"] is not data.A:
        x = outcome.point.x[: data.n] * outcome.problem.x_units[: data.n]
        residual = residual + affine.parts["x"] @ x - data.A @ x
    if z.any():
        # u is a multiple of z before and after the rotation. Made on demand, it costs no memory.
        return partial(_multiple, norm(u) / norm(z), data.sample_weight, residual)
    return weights * scaling.assembly.unrotated(k, u, outcome.values)


def _multiple(factor: float, weights: Array | None, residual: Array) -> Array:
    return factor * (residual if weights is None else weights * residual)
