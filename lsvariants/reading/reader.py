"""From CVXPY's objective and constraints to pieces weight·φ(Dx − c).

CVXPY has proved the problem convex. So a scalar is a weighted sum of convex atoms (`summands.py`) of affine
forms (`operators.py`), and an atom inside another may be replaced by a new variable that bounds it. Each step
is checked against CVXPY's own value (`scope.py`). What has no rule, or fails the check, becomes an `Opaque`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from math import ceil
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.sum import Sum

from ..arrays import Array
from ..functions import Absolute, GroupNorm, HuberSum, Linear, Nonpositive, Padded, Pinball, Zero
from ..functions.trees import value_at
from ..quantities import Values
from ..terms.pieces import Piece
from . import unread
from .atoms import Entries, entries_of
from .drafts import PERTURBATION, Draft, as_piece, by_unknown, merged, with_kinks_joined
from .forms import Form, NoRule, as_matrix, diagonal, flat, lifted, stacked, varies
from .narrow import narrow_form
from .operators import COMPLEX_PARTS, is_affine_atom, operators, reduced_into, spread
from .rewrites import name_of, padded_parts, rewritten
from .scope import Scope
from .summands import Summand, Weights, summands

MOST_CONES = 24  # in one constraint. Each is a piece, and more are quicker in the conic solver's hands.
LOOP = 8  # expressions, after which short ones are likely to come from a loop
_serial = count(1)  # the terms of a model are read apart, and their variables must not share a name


class Reader:
    """`n` is the length of x. `exact` and `inexact` gather the names of the atoms that were met."""

    def __init__(self, scope: Scope, n: int) -> None:
        self.scope, self.n = scope, n
        self.exact: list[str] = []
        self.inexact: list[str] = []
        self._constraints: list[Draft] = []
        self._own: list[tuple[str, Any]] = []  # each new variable, and the expression that it bounds
        self._forms: dict[int, tuple[Any, Form]] = {}

    def objective(self, parts: Sequence[Summand]) -> tuple[list[Draft], Any]:
        """The drafts of a sum, and the constant that they leave out."""
        drafts, constant = self._sum(parts)
        linear = [d for d in drafts if type(d.function) is Linear and PERTURBATION not in d.z.parts]
        for k, draft in enumerate(drafts):
            if type(draft.function) is Linear and draft not in linear:  # a loss keeps a row for each residual
                weights = draft.weights.with_fixed_entries(self.scope)
                z = draft.z.mapped(diagonal(weights.entries))
                drafts[k] = Draft(Linear(), z, weights._replace(entries=np.ones(z.rows)))
        for draft in (draft for draft in linear if draft.z.has_constant):
            constant = _plus(constant, draft.weights, draft.z.constant)
        rows = [each for draft in linear for each in by_unknown(draft, self.scope.values)]
        return merged([*(draft for draft in drafts if draft not in linear), *rows]), constant

    def whole_objective(self, parts: Sequence[Summand]) -> list[Draft]:
        """The same, with the constant as a draft."""
        drafts, constant = self.objective(parts)
        return [*drafts, self.constant(constant)] if varies(constant) or constant or not drafts else drafts

    @staticmethod
    def constant(value: Any) -> Draft:
        return Draft(Linear(), Form(1, {}, lifted(np.atleast_1d, value)))

    def constrain(self, constraint: Any, perturbations: Sequence[Form] = ()) -> None:
        """Each of the `perturbations` loosens the argument that one of the constraint's duals belongs to."""
        if not constraint.size:
            return
        try:
            with self._attempt():
                self._constrain(constraint, perturbations)
        except NoRule:
            self.inexact += unread.names(constraint)
            self._constraints.append(unread.constraint(constraint, perturbations, self.scope))

    def constraints(self) -> list[Draft]:
        """Those that were gathered since the last call."""
        drafts, self._constraints = merged(self._constraints), []
        return drafts

    def pieces(self, drafts: Sequence[Draft]) -> list[Piece]:
        pieces = [as_piece(draft, self.n) for draft in drafts]
        if self._own:
            pieces[:1] = [replace(piece, least=self._least) for piece in pieces[:1]]
        return pieces

    def _least(self, unknowns: Mapping[str, Array], values: Values) -> dict[str, Array]:
        idle = {name: np.zeros(len(probe)) for name, probe in self.scope.probes[0].items()}
        leaves = self.scope.leaf_values(idle | dict(unknowns), values)
        return {name: flat(value_at(node, leaves)).real for name, node in self._own}

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        lengths = [(kept, len(kept)) for kept in (self._constraints, self._own, self.exact, self.inexact)]
        try:
            yield
        except NoRule:
            for kept, length in lengths:
                del kept[length:]
            raise

    def form(self, node: Any) -> Form:
        """An affine expression; or a bound on a convex or concave one, which is tight wherever that matters."""
        if id(node) in self._forms:
            return self._forms[id(node)][1]
        form = len(self._forms) > LOOP and narrow_form(node, self.scope) or self._form(node)
        if node.args and form.parts:
            self.scope.confirm(node, self.scope.at_probes(form))
        if not any(name in form.parts for name, _ in self._own):
            self._forms[id(node)] = node, form
        return form

    def _form(self, node: Any) -> Form:
        if node.is_constant():
            return Form(node.size, {}, self.scope.quantity(node))
        if isinstance(node, cp.Variable):
            leaf = self.scope.leaves[node.id]
            return leaf.unknowns.mapped(leaf.expansion)
        if not is_affine_atom(node) and node.size > 1:
            node = rewritten(node, self.scope)
            return self._form(node) if is_affine_atom(node) or node.is_constant() else self._bound_on(node)
        # A weight that is a Parameter stays one in a bound, where in a form it would be built in.
        is_sum = type(node) is Sum or self.scope.parameters_in(node)
        if not is_affine_atom(node) or is_sum and node.size == 1 and not node.is_affine():
            return self._bound_on(node) if node.is_convex() else -self._bound_on(-node)
        if type(node) in COMPLEX_PARTS:
            return self._form(node.args[0]).entrywise(COMPLEX_PARTS[type(node)])
        first, *others = (self._form(arg).mapped(matrix) for arg, matrix in operators(node, self.scope))
        return sum(others, first)

    def _new(self, at_probes: Array) -> Form:
        name = f"t{next(_serial)}"
        if not np.isfinite(at_probes).all():
            raise NoRule
        for probe, value in zip(self.scope.probes, at_probes, strict=True):
            probe[name] = value.real
        return Form.of(name, 1.0, at_probes.shape[1])

    def _bound_on(self, node: Any) -> Form:
        if not node.is_convex():
            raise NoRule
        t = self._new(self.scope.probed(node))
        self._own.append((next(iter(t.parts)), node))
        self._below(node, t)
        return t

    def _entries(self, node: Any) -> Entries:
        found = entries_of(node, self.form, self.scope)
        self.exact.append(found.name)
        return found

    def _sum(self, parts: Sequence[Summand]) -> tuple[list[Draft], Any]:
        drafts, left, constant = [], [], 0.0
        for node, weights in parts:
            if node.is_constant():
                constant = _plus(constant, weights, self.scope.quantity(node))
                continue
            try:
                with self._attempt():
                    drafts += self._summand(node, weights)
            except NoRule:
                self.inexact += unread.names(node)
                left.append((node, weights))
        return with_kinks_joined(drafts) + unread.summands(left, self.scope), constant

    def _summand(self, node: Any, weights: Weights) -> list[Draft]:
        if name_of(node) == "indicator":
            for constraint in node.args:
                self.constrain(constraint)
            return []
        if node.is_affine():
            return [Draft(Linear(), self.form(node), weights)]
        if name_of(node) in ("max", "maximum"):
            with suppress(NoRule), self._attempt():
                return self._weighted(self._entries(node), weights)
            return [Draft(Absolute() if node.is_nonneg() else Linear(), self._bound_on(node), weights)]
        if name_of(node) == "sum_largest" and node.size == 1 and node.k < node.args[0].size:
            return self._largest_sum(node, weights.with_fixed_entries(self.scope))
        if parts := padded_parts(node):
            return [self._padded(node, *parts, weights.with_fixed_entries(self.scope))]
        return self._weighted(self._entries(node), weights)

    def _padded(self, node: Any, residual: Any, spread: Any, weights: Weights) -> Draft:
        """One new variable serves, where the nested atoms would take one for each row."""
        z, t = self.form(residual), self.form(spread)
        grown = np.abs(self.scope.at_probes(z)) + self.scope.at_probes(t)
        self.scope.confirm(node, np.linalg.norm(grown, axis=1, keepdims=True))
        self.exact.append("2-norm")
        return Draft(Padded(GroupNorm(), np.ones(z.rows)), z, weights, spread=t)

    def _largest_sum(self, node: Any, weights: Weights) -> list[Draft]:
        """The sum of the k largest z_i is the least k·t + Σ pos(z_i − t), where t is the k-th largest."""
        inner, whole = node.args[0], ceil(node.k)
        threshold = cp.sum_largest(inner, whole) - cp.sum_largest(inner, whole - 1) if whole > 1 else cp.max(inner)
        t = self._new(self.scope.probed(threshold))
        self._own.append((next(iter(t.parts)), threshold))
        excess = self.form(inner) - t.picked(np.zeros(inner.size, dtype=np.intp))
        hinges = np.maximum(self.scope.at_probes(excess), 0.0).sum(axis=1, keepdims=True)
        self.scope.confirm(node, node.k * self.scope.at_probes(t) + hinges)
        self.exact.append("sum of the largest")
        on_rows = weights.each(lambda w: np.repeat(w, inner.size))
        return [Draft(Pinball(0.0), excess, on_rows), Draft(Linear(), t.mapped(float(node.k)), weights)]

    def _weighted(self, entries: Entries, weights: Weights) -> list[Draft]:
        _, function, z, size, factor = entries
        weights = weights.each(lambda w: factor * np.repeat(w, size))
        is_sum = function.separable or type(function) is HuberSum
        if not is_sum:
            weights = weights.with_fixed_entries(self.scope)
        if not varies(weights.entries) and not weights.entries.all():
            if not (kept := np.flatnonzero(weights.entries)).size:
                return []
            z, weights = z.picked(kept), weights._replace(entries=weights.entries[kept])
        if not is_sum and z.rows > size:  # a norm takes one weight, and the others go inside
            top = weights.entries.max()
            function, z = GroupNorm(np.full(z.rows // size, size)), z.mapped(diagonal(weights.entries / top))
            weights = weights._replace(entries=np.array([top]))
        return [Draft(function, z, weights)]

    def _constrain(self, constraint: Any, perturbations: Sequence[Form]) -> None:
        name, scope = name_of(constraint), self.scope
        if name in ("Inequality", "NonPos", "NonNeg", "Equality", "Zero"):
            expression = -constraint.expr if name == "NonNeg" else constraint.expr
            slack = perturbations[0] if perturbations else Form(expression.size, {}, np.zeros(expression.size))
            if name in ("Equality", "Zero"):
                z = self.form(expression) - slack
                self._constraints.append(Draft(Zero(), z.in_pairs() if expression.is_complex() else z))
            elif name == "Inequality" and (sides := _sides(constraint)):
                self._below(sides[0], self.form(sides[1]).picked(spread(sides[1], expression.shape)) + slack)
            else:
                self._below(expression, slack)
            return
        if any(arg.is_complex() for arg in constraint.args):
            raise NoRule
        forms = [self.form(arg) for arg in constraint.args]
        forms = [form + each for form, each in zip(forms, perturbations, strict=False)] or forms
        if name == "SOC" and forms[0].rows <= MOST_CONES and (X := constraint.args[1]).ndim <= 2:
            positions = np.arange(X.size).reshape(X.shape)
            z = forms[1].picked((positions.T if constraint.axis == 0 else positions).ravel())
            self.exact.append("2-norm")
            self._each_below(Entries("cone", GroupNorm(), z, z.rows // forms[0].rows), forms[0])
        else:
            self.inexact.append(name)
            self._constraints.append(unread.cone(constraint, stacked(forms), scope))

    def _below(self, node: Any, level: Form) -> None:
        """Keep each entry of a convex expression at most its level."""
        node = rewritten(node, self.scope)
        if name_of(node) in ("max", "maximum") and not node.is_constant():
            owners = [reduced_into(node)] if name_of(node) == "max" else [None] * len(node.args)
            self.exact.append("maximum")
            for arg, owner in zip(node.args, owners, strict=True):
                whole = arg if owner is not None or arg.shape == node.shape else arg + np.zeros(node.shape)
                self._below(whole, level if owner is None else level.picked(owner))
        elif node.is_affine() or is_affine_atom(node) and node.size > 1:
            self._nonpositive(self.form(node) - level)
        elif node.size == 1 and name_of(node) != "abs":
            self._sum_below(node, level)
        else:
            self._each_below(self._entries(node), level)

    def _each_below(self, entries: Entries, level: Form) -> None:
        _, function, z, size, factor = entries
        if type(function) is Absolute:
            self._nonpositive(z - level)
            self._nonpositive(-z - level)
            return
        if level.rows > MOST_CONES:
            raise NoRule
        for k in range(level.rows):
            draft = Draft(function, z.picked(np.arange(k * size, (k + 1) * size)), Weights(np.array([factor])))
            self._at_most(draft, level.picked(np.array([k])))

    def _sum_below(self, node: Any, level: Form) -> None:
        drafts, constant = self._sum(summands(node, self.scope))
        level = level - Form(1, {}, lifted(np.atleast_1d, constant))
        for draft in (draft for draft in drafts if type(draft.function) is Linear):
            level = level - draft.z.mapped(draft.weights.frozen(self.scope)[None])
        curved = merged([draft for draft in drafts if type(draft.function) is not Linear])
        if curved and not any(draft.function.is_exact for draft in curved) and not varies(level.constant):
            raise NoRule  # nothing would be exact, and whole it can be balanced against its level
        if len(curved) == 1 and "intercept" not in level.parts:
            self._at_most(curved[0], level)
            return
        for draft in curved:
            t = self._new(np.zeros((len(self.scope.probes), 1)))
            self._constraints.append(replace(draft, level=t))
            level = level - t
        self._nonpositive(-level)

    def _at_most(self, draft: Draft, level: Form) -> None:
        """A level of 1.0·t tells the solving code that t is nothing but the bound on this draft."""
        is_own = len(level.parts) == 1 and not level.has_constant and any(name in level.parts for name, _ in self._own)
        if not (is_own and all(isinstance(part, float) and part == 1 for part in level.parts.values())):
            level = replace(level, parts={name: as_matrix(part, 1) for name, part in level.parts.items()})
        self._constraints.append(replace(draft, level=level))

    def _nonpositive(self, z: Form) -> None:
        if not varies(z.constant) and not (kept := z.constant != -np.inf).all():  # an infinite bound is none
            if not kept.any():
                return
            z = replace(z, constant=np.where(kept, z.constant, 0.0)).picked(np.flatnonzero(kept))
        self._constraints.append(Draft(Nonpositive(), z))


def _sides(inequality: Any) -> tuple[Any, Any] | None:
    """A convex side and an affine one, if the inequality is that."""
    left, right = inequality.args
    if left.is_affine() and not right.is_affine():
        left, right = -right, -left
    return (left, right) if right.is_affine() and not left.is_affine() and left.shape == inequality.shape else None


def _plus(total: Any, weights: Weights, entries: Any) -> Any:
    return lifted(lambda old, s, w, c: old + float(s * (w @ c).real), total, weights.strength, weights.entries, entries)
