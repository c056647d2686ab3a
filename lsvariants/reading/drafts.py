"""Pieces in the making, over forms: how they are merged, and how they become `Piece`s."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix
from ..functions import Absolute, Epigraph, Function, GroupNorm, HalfSquare, HuberSum, Linear, Pinball
from ..quantities import Derived, Values, evaluate
from ..terms.pieces import Affine, Piece
from .forms import DENSE_SHARE, Form, as_matrix, diagonal, joined, lifted, picking, product, stacked, transposed, varies
from .summands import Weights

PERTURBATION = "perturbation"  # unknowns that stay zero. The optimum's slope in them is a dual.
MANY = 4  # pieces of one kind, which are then merged; fewer keep the structure that each has
MOST_KINKS = 6  # that are compared with each other


@dataclass(frozen=True, eq=False)
class Draft:
    """Σ weights·function(z), or with a `level` the constraint that this is at most that."""

    function: Function
    z: Form
    weights: Weights = Weights(np.ones(1))
    level: Form | None = None
    spread: Form | None = None  # the scalar argument of a padded function


def with_kinks_joined(drafts: list[Draft]) -> list[Draft]:
    """|z|, pos(z), pos(−z) and z itself, all of one z, are one pinball."""
    kinks = [draft for draft in drafts if type(draft.function) in (Absolute, Pinball, Linear)]
    if not 1 < len(kinks) <= MOST_KINKS:
        return drafts
    kinks = [draft for draft in kinks if _is_even(draft.weights.entries)]
    for first in (draft for draft in kinks if type(draft.function) is Pinball or type(draft.function) is Absolute):
        signs = {
            d: 1 if d.z.equals(first.z) else -1 if d.z.equals(-first.z) else 0
            for d in kinks
            if d.z.rows == first.z.rows
        }
        members = [draft for draft, sign in signs.items() if sign]
        if any(draft.weights.factors != first.weights.factors or draft.weights.is_signed for draft in members):
            members = [
                draft for draft in members if type(draft.function) is not Linear
            ]  # it might tip the pinball over
        if len(members) > 1 and (pinball := _pinball(first.z, {draft: signs[draft] for draft in members})):
            return with_kinks_joined([pinball if d is first else d for d in drafts if d is first or d not in members])
    return drafts


def _pinball(z: Form, members: dict[Draft, int]) -> Draft | None:
    shared = len({draft.weights.factors for draft in members}) == 1
    slopes: Any = 0.0  # to the right of the kink, and to the left
    for draft, sign in members.items():
        level = getattr(draft.function, "level", None)
        own = [1.0, -1.0] if type(draft.function) is Linear else [1.0, 1.0] if level is None else [1 - level, level]
        strength = 1.0 if shared else draft.weights.strength
        slopes = lifted(partial(_added, draft.weights.entries[0] * np.array(own)[::sign]), slopes, strength)
    if not shared:
        level = lifted(lambda both: float(both[1] / (both.sum() or 1.0)), slopes)
        return Draft(Pinball(level), z, Weights(np.ones(z.rows), (lifted(lambda both: float(both.sum()), slopes),)))
    if slopes.min() < 0 or not slopes.any():
        return None
    weights = Weights(np.full(z.rows, slopes.sum()), next(iter(members)).weights.factors)
    return Draft(Pinball(float(slopes[1] / slopes.sum())), z, weights)


def _added(unit_slopes: Array, slopes: Any, strength: float) -> Array:
    return slopes + strength * unit_slopes


def _is_even(entries: Any) -> bool:
    return not varies(entries) and bool((entries == entries[0]).all())


def by_unknown(draft: Draft, values: Values) -> list[Draft]:
    """A linear term without its constant, with a row for each unknown in it.

    A weight cannot be negative, so coefficients that a parameter may turn round become two terms.
    """
    found, weights = [], draft.weights
    for name, part in draft.z.parts.items():
        slopes = lifted(product, transposed(part), weights.entries)
        if not weights.is_signed:
            if (used := np.flatnonzero(slopes)).size:
                z = Form.of(name, picking(used, len(slopes), slopes[used]), len(used))
                found.append(Draft(Linear(), z, Weights(np.ones(len(used)), weights.factors)))
            continue
        slopes = lifted(np.multiply, weights.strength, slopes)
        used = np.flatnonzero(product(abs(transposed(part)), np.ones(draft.z.rows)))
        present = evaluate(slopes, values)
        for unit in (np.array([1.0, -1.0]) * (np.abs(present).max() or 1.0)).tolist() if used.size else ():
            z = Form.of(name, picking(used, len(present), unit), len(used))
            found.append(Draft(Linear(), z, Weights(lifted(partial(_share, used, unit), slopes))))
    return found


def _share(used: Array, unit: float, slopes: Array) -> Array:
    return np.maximum(slopes[used] / unit, 0.0)


def merged(drafts: Sequence[Draft]) -> list[Draft]:
    """One draft for the many that a Python sum or a loop makes."""
    kinds: dict[Any, list[Draft]] = defaultdict(list)
    for draft in drafts:
        function = draft.function
        can_merge = (
            function.is_exact
            and draft.level is None
            and (function.separable or type(function) in (GroupNorm, HuberSum))
        )
        settings: list[Any] = []
        function.settings(settings.append)
        is_bound = function.is_constraint and all(map(_is_selection, _without_perturbation(draft.z).values()))
        kinds[(type(function), *settings, draft.weights.factors, is_bound) if can_merge else draft].append(draft)
    found = []
    for alike in kinds.values():
        function, factors = alike[0].function, alike[0].weights.factors
        if len(alike) < (2 if type(function) is Linear else MANY):
            found += alike
        elif isinstance(function, GroupNorm):
            sizes = [[d.z.rows] if d.function.groups is None else d.function.groups.sizes for d in alike]  # type: ignore[attr-defined]
            z = stacked([draft.z.mapped(float(draft.weights.entries[0])) for draft in alike])
            found.append(Draft(GroupNorm(np.concatenate(sizes)), z, Weights(np.ones(1), factors)))
        else:
            weights = Weights(joined([draft.weights.entries for draft in alike]), factors)
            found.append(Draft(function, stacked([draft.z for draft in alike]), weights))
    return found


def _is_selection(part: Matrix) -> bool:
    return isinstance(part, float) or sparse.issparse(part) and part.nnz <= part.shape[0]


def _without_perturbation(form: Form) -> dict[str, Matrix]:
    return {name: part for name, part in form.parts.items() if name != PERTURBATION}


def as_piece(draft: Draft, n: int) -> Piece:
    """`n` is the length of x."""
    function, z, (entries, _, _) = draft.function, draft.z, draft.weights
    if type(function) is HalfSquare and not (
        varies(entries) or _is_even(entries) or all(map(_is_selection, z.parts.values()))
    ):
        z, entries = z.mapped(diagonal(np.sqrt(entries))), np.ones(1)  # so that a tall matrix can be compressed
    strength = draft.weights.strength
    if _is_even(entries):
        weight = (
            strength if entries[0] == 1 else lifted(lambda s, factor: float(s * factor), strength, float(entries[0]))
        )
    else:
        weight = lifted(np.multiply, strength, entries, shape=(z.rows,))
    rows = [form for form in (z, draft.spread, draft.level) if form is not None]
    perturbation = None
    if any(PERTURBATION in form.parts for form in rows):
        only = [Form(f.rows, {k: p for k, p in f.parts.items() if k == PERTURBATION}, np.zeros(f.rows)) for f in rows]
        perturbation = transposed(stacked(only).parts[PERTURBATION])
    spreads = () if draft.spread is None else (_as_affine(draft.spread, n),)
    if draft.level is None:
        return Piece(function, _as_affine(z, n), weight, spreads, perturbation=perturbation)
    level = _as_affine(draft.level, n)
    if not _without_perturbation(draft.level):
        level = Affine.constant(lifted(lambda c: float(c[0]), draft.level.constant))
    return Piece(Epigraph(function), _as_affine(z, n), weight, (*spreads, level), perturbation=perturbation)


def _as_affine(form: Form, n: int) -> Affine:
    parts = {name: _stored(part) for name, part in _without_perturbation(form).items()}
    if "intercept" in parts:
        parts["intercept"] = _stored(as_matrix(parts["intercept"], form.rows))
    if not parts or "intercept" in parts:
        parts = {"x": sparse.csr_array((form.rows, n))} | parts
    constant = form.constant
    if varies(constant):
        return Affine(form.rows, parts, Derived("offset", lambda c: -c.real, (constant,), (form.rows,)))
    if not np.isfinite(constant).all():
        raise ValueError("a constant in the CVXPY expression has NaN or an infinite entry")
    return Affine(form.rows, parts, -constant.real if constant.any() else 0.0)


def _stored(part: Matrix) -> Matrix:
    if isinstance(part, float):
        return part
    if not np.isfinite(part.data if sparse.issparse(part) else part).all():
        raise ValueError("a matrix in the CVXPY expression has NaN or an infinite entry")
    if not sparse.issparse(part):
        return np.asarray(part.real, dtype=float)
    if part.shape[1] == 1 or part.nnz > max(DENSE_SHARE * part.shape[0] * part.shape[1], 2 * part.shape[0]):
        return part.real.toarray()
    part = sparse.csr_array(part.real, dtype=float, copy=True)
    part.sum_duplicates()
    part.eliminate_zeros()
    return part
