"""φ(|w| + t·pad) as a function of (w, t): the worst loss when each residual can grow by t ≥ 0."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import TINY, Array, Weight, at, clipped
from .absolute import Absolute, SignedFace
from .base import Activity, Face, Function
from .contact import Contact, by_row, joined
from .epigraph import BODY


class Padded(Function):
    """`inner` must be smooth away from zero and grow with each |z_i|."""

    epigraph_rows = 1

    def __init__(self, inner: Function, pad: Array) -> None:
        self.inner, self.pad, self.degree = inner, pad, inner.degree

    @property
    def linear_beyond(self) -> float:
        return self.inner.linear_beyond

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        # pos() tells CVXPY the sign that makes the composition convex.
        return self.inner.expression(weight, cp.abs(z) + cp.pos(epigraph_rows[0]) * self.pad)

    def _grown(self, z: Array) -> Array:
        return np.abs(z[BODY]) + max(z[-1], 0.0) * self.pad

    def value(self, z: Array, weight: Weight) -> float:
        return self.inner.value(self._grown(z), weight)

    def _inner_multiplier(self, u: Array, weight: Weight) -> Array:
        """The v ≥ |u_w| with padᵀv = u_t at which the inner conjugate is least: max(|u_w|, level·weight·pad).

        A row that would pass the steepest slope of the inner function stays there, and the others fill further.
        """
        floor, pad = np.abs(u[BODY]), self.pad
        profile = pad * weight if np.ndim(weight) else pad
        v = _filled(floor, profile, pad, u[-1])
        if self.linear_beyond < np.inf:
            steepest = weight * self.linear_beyond
            while (is_over := (v > steepest) & (profile > 0)).any():
                floor, profile = np.where(is_over, np.maximum(floor, steepest), floor), profile * ~is_over
                v = _filled(floor, profile, pad, u[-1])
        return v

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        v = self.inner.nearest_multiplier(self._inner_multiplier(u, weight), weight)
        # A negative t counts as zero, so there is a kink at t = 0, and its multiplier may fall short.
        return np.append(clipped(u[BODY], -v, v), min(max(u[-1], 0.0), self.pad @ v))

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        v, w = self._inner_multiplier(u, weight), z[BODY]
        kinks = (v * np.abs(w) - u[BODY] * w).sum() + (self.pad @ v) * max(z[-1], 0.0) - u[-1] * z[-1]
        return self.inner.gap(self._grown(z), v, weight) + float(kinks)

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        radii = self.inner.sublevel_radius(value, weight, rows - 1) * np.ones(rows - 1)
        return np.sqrt(2) * np.append(radii, 1 / np.linalg.norm(self.pad / radii))

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        inner, weight = self.inner.rescaled(weight, at(unit, 0), value_unit)
        return Padded(inner, self.pad * (at(unit, -1) / at(unit, 0))), weight

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return Padded(self.inner.settings(convert), self.pad)

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        trial = rho * z[BODY] + u[BODY]
        signs = np.sign(trial) * (np.abs(trial) > self.inner_face(z, weight).u)
        return _Kinks(self, weight, z, u[BODY], signs)

    def inner_face(self, z: Array, weight: Weight) -> Face:
        """The inner function's face, from z alone."""
        return self.inner.locate(self._grown(z), np.zeros(len(z) - 1), weight, rho=1e100)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
        # A 1-norm of w whose weights are the inner slopes, and the inner function of sign(w)∘w + t·pad.
        w, face, grown, signs = z[BODY], self.inner_face(z, weight), self._grown(z), np.sign(u[BODY])
        if (inner := self.inner.contact(grown, face.u, weight, noise)) is None:
            return None
        kinks = by_row(w, (np.abs(u[BODY]) < face.u * (1 - noise)) | (grown == 0), signs)
        fold = sparse.hstack([sparse.diags_array(signs), sparse.csr_array(self.pad[:, None])], format="csr")
        return joined([kinks.after(sparse.eye_array(len(w), len(z), format="csr")), inner.after(fold)], len(z))

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return Absolute().activity(z, weight, small)


def _filled(floor: Array, profile: Array, pad: Array, total: float) -> Array:
    """max(floor, level·profile), at the level for which its product with pad is the total."""
    order = np.argsort(np.where(profile > 0, floor / (profile + TINY), np.inf))
    filled = np.cumsum((pad * floor)[order]) + (total - pad @ floor)
    return np.maximum(floor, np.min(filled / (np.cumsum((pad * profile)[order]) + TINY)) * profile)


class _Kinks(SignedFace):
    """Each w_i keeps its sign or is active, at zero, as for a 1-norm whose weights are the inner slopes."""

    def __init__(self, function: Padded, weight: Weight, z: Array, u: Array, signs: Array) -> None:
        self.function, self.weight, self.signs, self.is_nonlinear = function, weight, signs, True
        self.active, self.free = (signs == 0).nonzero()[0], signs.nonzero()[0]
        self.z = np.append(signs * np.maximum(signs * z[BODY], 0.0), z[-1])
        inner, pad = function.inner_face(self.z, weight), function.pad
        self.slopes = slopes = inner.u
        self.u = np.append(np.where(signs == 0, clipped(u, -slopes, slopes), signs * slopes), pad @ slopes)
        if inner.curvature is not None:
            self.curvature = replace(inner.curvature, fold=(signs, pad))

    def room(self) -> Weight:
        return np.append(self.slopes - np.abs(self.u[BODY]), 0.0)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        u = self.u[BODY] + du[BODY]
        return _Kinks(
            self.function, self.weight * (1 + growth), self.z + dz, u, self.changed_signs(u, blocked, dropped)
        )
