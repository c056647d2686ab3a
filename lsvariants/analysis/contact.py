"""Where a function touches its tangent: the z for which a given u is a subgradient of weight·φ.

All solutions of a convex problem share any one solution's multipliers, so the optimal set is
where every piece stays in contact. For each φ of ours that is a polyhedron, even if φ is curved.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import NO_ROWS, Array, Matrix, Weight
from ..functions import (
    Absolute,
    Epigraph,
    Function,
    GroupNorm,
    HalfSquare,
    HuberSum,
    Maximum,
    Nonpositive,
    Padded,
    Zero,
)
from .subspaces import picked, stacked_rows


class Contact(NamedTuple):
    """The steps dz from the solution's z with  fixed @ dz = 0  and  limited @ dz ≤ room."""

    fixed: Matrix
    limited: Matrix
    room: Array

    def after(self, matrix: Matrix) -> "Contact":
        """The same conditions on dv, where dz = matrix @ dv."""
        return Contact(sparse.csr_array(self.fixed @ matrix), sparse.csr_array(self.limited @ matrix), self.room)


def joined(contacts: list[Contact], size: int) -> Contact:
    return Contact(
        stacked_rows([part.fixed for part in contacts], size),
        stacked_rows([part.limited for part in contacts], size),
        np.maximum(np.concatenate([[], *(part.room for part in contacts)]), 0.0),
    )


def _fixing(rows: Matrix) -> Contact:
    return Contact(rows, picked(NO_ROWS, rows.shape[1]), np.zeros(0))


def _by_row(z: Array, fixed: Array, signs: Array, edge: Weight = 0.0) -> Contact:
    """The `fixed` rows stay, and each other row with a sign keeps sign·z ≥ edge."""
    sided = np.flatnonzero(~fixed & (signs != 0))
    return Contact(
        picked(np.flatnonzero(fixed), len(z)), picked(sided, len(z), -signs[sided]), (signs * z - edge)[sided]
    )


@singledispatch
def contact(function: Function, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
    """None if the set is not known to be a polyhedron. `noise` is the relative error of u."""
    return None


@contact.register
def _(function: HalfSquare, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    return _by_row(z, weight + np.zeros(len(z)) > 0, np.zeros(len(z)))


@contact.register
def _(function: Zero, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    return _fixing(sparse.eye_array(len(z), format="csr"))


@contact.register
def _(function: Nonpositive, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    return _by_row(z, u > noise * u.max(initial=1.0), -np.ones(len(z)))


@contact.register
def _(function: Absolute, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    return _by_row(z, np.abs(u) < weight * (1 - noise), np.sign(u * weight))


@contact.register
def _(function: HuberSum, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    return _by_row(z, np.abs(u) < weight * function.delta * (1 - noise), np.sign(u * weight), function.delta)


@contact.register
def _(function: GroupNorm, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    # A group whose multiplier is full lies on the ray along it; any other is zero.
    labels = np.zeros(len(z), dtype=int) if function.groups is None else function.groups.labels
    full = np.sqrt(np.bincount(labels, u * u)) >= weight * (1 - noise)
    pivots = np.lexsort((np.abs(u), labels))[np.cumsum(np.bincount(labels)) - 1]
    ratios = np.divide(u, u[pivots][labels], out=np.zeros(len(z)), where=full[labels])
    signs = np.sign(u[pivots[full]])
    along = sparse.eye_array(len(z), format="csr") - picked(pivots[labels], len(z), ratios)
    return Contact(along, picked(pivots[full], len(z), -signs), signs * z[pivots[full]])


@contact.register
def _(function: Maximum, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
    # The rows with a multiplier share the largest magnitude, which the others stay within.
    identity, pivot = sparse.eye_array(len(z), format="csr"), np.argmax(np.abs(u))
    if np.abs(u).sum() < weight * (1 - noise):
        return _fixing(identity)
    level, tied = picked(np.full(len(z), pivot), len(z), np.sign(u[pivot])), np.flatnonzero(np.abs(u) > noise * weight)
    within = stacked_rows([identity - level, -identity - level], len(z))
    return Contact(picked(tied, len(z), np.sign(u[tied])) - level[tied], within, -(within @ z))


@contact.register
def _(function: Epigraph, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
    # With a multiplier the bound stays met, and the bounded function is linear where it is in contact.
    inner = contact(function.inner, z[:-1], u[:-1], -u[-1] * weight, noise) if -u[-1] > noise else None
    if inner is None:
        return None
    body = sparse.eye_array(len(z) - 1, len(z), format="csr")
    return joined([inner.after(body), _fixing(u[None] / np.abs(u).max())], len(z))


@contact.register
def _(function: Padded, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
    # A 1-norm of w whose weights are the inner slopes, and the inner function of sign(w)∘w + t·pad.
    w, rows, face = z[:-1], len(z) - 1, function.inner_face(z, weight)
    grown, signs = np.abs(w) + z[-1] * function.pad, np.sign(u[:-1])
    if (inner := contact(function.inner, grown, face.u, weight, noise)) is None:
        return None
    kinks = _by_row(w, (np.abs(u[:-1]) < face.u * (1 - noise)) | (grown == 0), signs)
    fold = sparse.hstack([sparse.diags_array(signs), sparse.csr_array(function.pad[:, None])], format="csr")
    return joined([kinks.after(sparse.eye_array(rows, len(z), format="csr")), inner.after(fold)], len(z))
