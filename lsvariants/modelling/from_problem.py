"""A whole CVXPY problem as a formulation. All its variables lie in x, one after another, and it has no A or y."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix
from ..data import Data
from ..functions import Linear
from ..quantities import Ref, Values, evaluate, names_in
from ..reading.drafts import PERTURBATION
from ..reading.forms import Form, picking, product
from ..reading.reader import Reader
from ..reading.rewrites import name_of
from ..reading.scope import Leaf, Scope, domain_of, expansion_of
from ..reading.summands import summands
from ..terms.base import Role, Term
from ..terms.bounds import Bound
from ..terms.constraints import Constraint
from ..terms.pieces import Piece
from .formulation import Formulation

MOST_NAMED = 8  # constraints that are kept apart, so that an error can name those in conflict
_COMPARISONS = ("Inequality", "Equality", "NonPos", "NonNeg", "Zero")


class Place(NamedTuple):
    """Where an array's real unknowns lie in a long vector, and how they make its entries."""

    start: int
    stop: int
    expansion: Matrix
    shape: tuple[int, ...]

    def unknowns(self, name: str, width: int) -> Form:
        return Form.of(name, picking(np.arange(self.start, self.stop), width), self.stop - self.start)

    def read(self, vector: Array) -> Array:
        return product(self.expansion, vector[self.start : self.stop].copy()).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Layout:
    """By CVXPY's `id`: each variable's place in x, each constraint's among the duals, and each Parameter's name."""

    variables: Mapping[int, Place]
    duals: Mapping[int, Sequence[Place]]
    names: Mapping[int, str]
    size: int
    dual_size: int

    @classmethod
    def of(cls, problem: cp.Problem, names: Mapping[int, str]) -> "Layout":
        variables, duals, size, dual_size = {}, dict[int, list[Place]](), 0, 0
        for variable in problem.variables():
            expansion, width = expansion_of(variable)
            variables[variable.id] = Place(size, size := size + width, expansion, variable.shape)
        for constraint in {constraint.id: constraint for constraint in problem.constraints}.values():
            duals[constraint.id] = []
            for side in [constraint.expr] if name_of(constraint) in _COMPARISONS else constraint.args:
                expansion, width = (
                    expansion_of(cp.Variable(side.size, complex=True)) if side.is_complex() else (1.0, side.size)
                )
                duals[constraint.id].append(Place(dual_size, dual_size := dual_size + width, expansion, side.shape))
        return cls(variables, duals, names, max(size, 1), dual_size)


class _Limit(Bound):
    """A user's constraint  expression ≤ Parameter, for the default grid of that Parameter."""

    level: Any = None
    read_measure: Callable[[], list[Piece]]

    def measure(self, data: Data) -> list[Piece]:
        return self.read_measure()


@dataclass(frozen=True, eq=False)
class Reading:
    """`atoms` has, for each group of pieces, those that were recognised and those that were not."""

    formulation: Formulation
    roles: Mapping[str, Role]
    atoms: Mapping[str, tuple[list[str], list[str]]]


def read_problem(problem: cp.Problem, layout: Layout, values: Values) -> Reading:
    leaves = {
        v.id: Leaf(v, layout.variables[v.id].unknowns("x", layout.size), layout.variables[v.id].expansion)
        for v in problem.variables()
    }
    scope = Scope(leaves, layout.names, values)
    reader = Reader(scope, layout.size)
    atoms: dict[str, tuple[list[str], list[str]]] = {}

    def gathered(label: str, drafts: Sequence[Any] = ()) -> list[Piece]:
        atoms[label], reader.exact, reader.inexact = (reader.exact, reader.inexact), [], []
        return reader.pieces([*drafts, *reader.constraints()])

    def measure_of(expression: Any) -> list[Piece]:
        apart = Reader(scope, layout.size)
        return _with_fit_marked(
            {"": apart.pieces([*apart.whole_objective(summands(expression, scope)), *apart.constraints()])}
        )[""]

    cost = problem.objective.expr
    drafts, constant = reader.objective(summands(-cost if isinstance(problem.objective, cp.Maximize) else cost, scope))
    groups, terms = {"objective": gathered("objective", drafts)}, dict[str, Term]()
    for label, constraints in _grouped(problem, layout).items():
        for constraint in constraints:
            places = layout.duals.get(constraint.id, ())
            reader.constrain(
                constraint, [p.unknowns(PERTURBATION, layout.dual_size).mapped(p.expansion) for p in places]
            )
        groups[label], terms[label] = gathered(label), Constraint()
        if len(constraints) == 1 and (name := _level_name(constraints[0], layout)):
            measured = constraints[0].args[0]
            terms[label] = _Limit().changed(level=Ref(name), read_measure=lambda e=measured: measure_of(e))
    if not any(groups.values()):  # any x will do, and the solving code needs a piece
        groups["objective"] = reader.pieces([reader.constant(0.0)])
    nothing = Data(sparse.csr_array((0, layout.size)), np.zeros(0), None, False, False, None, None)
    frozen = {name: values[name] for name in scope.frozen}
    formulation = Formulation(nothing, _with_fit_marked(groups), terms, values, constant, frozen)
    return Reading(formulation, _roles(formulation, values), atoms)


def _grouped(problem: cp.Problem, layout: Layout) -> dict[str, list[Any]]:
    numbered = list({c.id: (k, c) for k, c in enumerate(problem.constraints)}.values())
    few = len(numbered) <= MOST_NAMED
    apart = numbered if few else [(k, c) for k, c in numbered if _level_name(c, layout)][:MOST_NAMED]
    groups = {f"constraints[{k}]": [constraint] for k, constraint in apart}
    groups["constraints"] = [constraint for k, constraint in numbered if f"constraints[{k}]" not in groups]
    levels = {c.args[1].id for _, c in numbered if _keeps_nonnegative(c)}
    groups["attributes"] = [c for v in problem.variables() for c in domain_of(v, is_kept_nonnegative=v.id in levels)]
    return {label: constraints for label, constraints in groups.items() if constraints}


def _keeps_nonnegative(constraint: Any) -> bool:
    """Whether it puts a scalar variable above a norm or the like. Saying t ≥ 0 again would make the apex degenerate."""
    if name_of(constraint) != "Inequality" or not isinstance(constraint.args[1], cp.Variable):
        return False
    return constraint.size == 1 and constraint.args[0].is_nonneg() and not constraint.args[0].is_affine()


def _level_name(constraint: Any, layout: Layout) -> str | None:
    if name_of(constraint) != "Inequality" or constraint.shape or constraint.args[0].is_affine():
        return None
    return layout.names.get(constraint.args[1].id) if isinstance(constraint.args[1], cp.Parameter) else None


def _with_fit_marked(groups: Mapping[str, list[Piece]]) -> dict[str, list[Piece]]:
    """Say which pieces fit data, and put them first. They set the units, and may be compressed.

    They are the terms with an offset, and among those the ones with the kind of function that has the most data.
    """

    def entries(piece: Piece) -> int:
        parts = piece.argument.parts.values()
        return sum(piece.argument.rows if isinstance(part, float) else part.size for part in parts)

    def kind(piece: Piece) -> tuple[Any, ...]:
        return (
            type(getattr(piece.function, "inner", piece.function)),
            piece.function.is_constraint,
            names_in(piece.weight),
        )

    candidates = [
        piece
        for group in groups.values()
        for piece in group
        if piece.function.is_exact and not (piece.function.is_linear_constraint or isinstance(piece.function, Linear))
        if "x" in piece.argument.parts and (names_in(piece.argument.offset) or np.any(piece.argument.offset))
    ]
    largest = max(candidates, key=lambda piece: (entries(piece), not names_in(piece.weight)), default=None)
    fitting = [p for p in candidates if largest and kind(p) == kind(largest) and 2 * entries(p) >= entries(largest)]
    return {
        label: sorted((replace(p, is_fit=p in fitting) for p in group), key=lambda piece: not piece.fits_data)
        for label, group in groups.items()
    }


def _is_priced(piece: Piece) -> bool:
    """Whether it is in the objective, or below a variable that can pay for it there."""
    return not piece.function.is_constraint or bool(piece.epigraph_rows and piece.epigraph_rows[-1].parts)


def _roles(formulation: Formulation, values: Values) -> dict[str, Role]:
    """A scalar parameter that only multiplies terms is a strength, and one that only limits a term is a bound."""
    roles = {name: Role.LEVEL for name, value in values.items() if isinstance(value, float)}
    for name in roles.keys() - formulation.frozen.keys():
        weighted = [piece for piece in formulation.pieces if name in names_in(piece.weight)]
        shifted = {
            label
            for label, group in formulation.groups.items()
            for piece in group
            if any(name in names_in(row.offset) for row in (piece.argument, *piece.epigraph_rows))
        }
        if weighted and not shifted and all(map(_is_priced, weighted)):
            once, twice = ([evaluate(p.weight, {**values, name: t}) for p in weighted] for t in (1.0, 2.0))
            if all(np.allclose(2 * a, b, atol=0) for a, b in zip(once, twice, strict=True)):
                roles[name] = Role.STRENGTH
        elif not weighted and len(shifted) == 1:
            term, group = formulation.terms.get(label := shifted.pop()), formulation.groups[label]
            if isinstance(term, _Limit) and term.level.name == name:
                roles[name] = Role.FIT_BOUND if any(piece.fits_data for piece in group) else Role.BOUND
    return roles
