"""φ(|w| + radius·t) as a function of (w, t), for a t with an entry for each row of w."""

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix, Weight, clipped
from .absolute import Absolute, SignedFace
from .base import Activity, Face
from .contact import Contact, by_row, joined
from .curvature import Curvature
from .envelope import Envelope, halves, once


class SmoothEnvelope(Envelope):
    """`inner` is even, and smooth away from zero. The only kinks are then at w_i = 0, so there are faces.

    It is `Padded` with a t of its own for each row, times `radius`. Other constraints must keep t ≥ 0.
    """

    is_exact = True

    def _inner_multiplier(self, u: Array) -> Array:
        """The least v with |u_w| ≤ v and u_t ≤ radius·v."""
        of_w, of_t = halves(u)
        return np.maximum(np.abs(of_w), of_t / self.radius if self.radius else 0.0)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        (of_w, of_t), v = halves(u), self.inner.nearest_multiplier(self._inner_multiplier(u), once(weight))
        return np.append(clipped(of_w, -v, v), clipped(of_t, 0.0, self.radius * v))

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        (w, t), (of_w, of_t), v = halves(z), halves(u), self._inner_multiplier(u)
        kinks = (v * np.abs(w) - of_w * w) + (self.radius * v * np.maximum(t, 0.0) - of_t * t)
        return self.inner.gap(self.grown(z), v, once(weight)) + float(kinks.sum())

    def inner_face(self, z: Array, weight: Weight) -> Face:
        """The inner function's face, from z alone."""
        return self.inner.locate(self.grown(z), np.zeros(len(z) // 2), once(weight), rho=1e100)

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        trial = halves(rho * z + u)[0]
        return _Kinks(self, weight, z, halves(u)[0], np.sign(trial) * (np.abs(trial) > self.inner_face(z, weight).u))

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
        # A 1-norm of w whose weights are the inner slopes, and the inner function of sign(w)∘w + radius·t.
        w, of_w, slopes, grown = halves(z)[0], halves(u)[0], self.inner_face(z, weight).u, self.grown(z)
        if (inner := self.inner.contact(grown, slopes, once(weight), noise)) is None:
            return None
        kinks = by_row(w, (np.abs(of_w) < slopes * (1 - noise)) | (grown == 0), np.sign(of_w))
        fold = _fold_matrix(np.sign(of_w), self.radius)
        return joined([kinks.after(sparse.eye_array(len(w), len(z), format="csr")), inner.after(fold)], len(z))

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return Absolute().activity(halves(z)[0], once(weight), halves(small)[0])


def _fold_matrix(signs: Array, radius: Weight) -> Matrix:
    return sparse.hstack([sparse.diags_array(signs), radius * sparse.eye_array(len(signs))], format="csr")


class _Folded(Curvature):
    """B maps (w, t) to signs∘w + radius·t, with `fold` = (signs, radius)."""

    fold: tuple[Array, Array]

    def folded(self, M: Array) -> Array:
        signs, radius = self.fold
        return (M[: self.rows].T * signs).T + radius * M[self.rows : 2 * self.rows]

    def times(self, dz: Array) -> Array:
        (signs, radius), product = self.fold, self.height * self.projected(dz)
        return np.concatenate([signs * product, radius * product, np.zeros(len(dz) - 2 * self.rows)])

    def sparse_parts(self, M: Matrix) -> tuple[Matrix, Matrix]:
        inner = Curvature(self.rows, self.height, self.direction, self.groups)
        return inner.sparse_parts(_fold_matrix(*self.fold) @ M[: 2 * self.rows])


class _Kinks(SignedFace):
    """Each w_i keeps its sign or is active, at zero, as for a 1-norm whose weights are the inner slopes."""

    def __init__(self, function: SmoothEnvelope, weight: Weight, z: Array, u: Array, signs: Array) -> None:
        self.function, self.weight, self.signs, self.is_nonlinear = function, weight, signs, True
        self.active, self.free, (w, t) = (signs == 0).nonzero()[0], signs.nonzero()[0], halves(z)
        self.z = np.append(signs * np.maximum(signs * w, 0.0), t)
        inner = function.inner_face(self.z, weight)
        self.slopes = slopes = inner.u
        self.u = np.append(np.where(signs == 0, clipped(u, -slopes, slopes), signs * slopes), function.radius * slopes)
        if (bend := inner.curvature) is not None:
            self.curvature = _Folded(bend.rows, bend.height, bend.direction, bend.groups, (signs, function.radius))

    def room(self) -> Weight:
        return np.append(self.slopes - np.abs(halves(self.u)[0]), 0 * self.slopes)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        u = halves(self.u + du)[0]
        signs = self.changed_signs(u, blocked, dropped)
        return _Kinks(self.function, self.weight * (1 + growth), self.z + dz, u, signs)
