"""The indicator of weight·φ(z) ≤ t, as a function of (z, t).

It serves norm balls and budgets (t is a constant), second-order cones, and every term that is
nested in another (t is a variable). With multiplier μ it acts on z as μ·weight·φ does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import TINY, Array, Weight, at
from .base import Crossings, Face, Function, crossings
from .contact import Contact, fixing, joined

FAINT = 1e-12  # a multiplier that is positive and no more
GRAZING = 1e-13  # of the level: a bound that is passed by no more has no multiplier, and would cycle if it were met
STEEPEST_FALL = 1e-3  # of a curved bound's multiplier in one step, so that some curvature is left
BODY = slice(None, -1)


class Epigraph(Function):
    """The constraint weight·inner(z) ≤ t, with t as the last row."""

    is_constraint = True

    def __init__(self, inner: Function) -> None:
        self.inner, self.epigraph_rows, self.degree = inner, inner.epigraph_rows + 1, inner.degree
        self.separable, self.rotation_invariant = inner.separable, inner.rotation_invariant
        self.kinked_at_zero, self.is_exact = inner.kinked_at_zero, inner.is_exact
        self.is_polyhedral, self.is_nonnegative = inner.is_polyhedral, inner.is_exact

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return self.inner.expression(weight, z, *epigraph_rows[:-1]) <= epigraph_rows[-1]

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        excess = self.inner.value(z[BODY], weight) - z[-1]
        if excess <= 0:
            return 0.0
        return excess / (size[-1] + 1e-3 * self.inner.value(size[BODY], weight) * (z[-1] <= 0))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        multiplier = max(-u[-1], 0.0)
        return _appended(self.inner.nearest_multiplier(u[BODY], multiplier * weight), -multiplier)

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        multiplier, slack = -u[-1], z[-1] - self.inner.value(z[BODY], weight)
        return self.inner.gap(z[BODY], u[BODY], multiplier * weight) + multiplier * abs(slack)

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        inner, weight = self.inner.rescaled(weight, at(unit, BODY), at(unit, -1))
        return self if inner is self.inner else Epigraph(inner), weight

    def clipped(self, c: Array, weight: Weight, far: float) -> tuple[Array, Weight]:
        if not self.inner.is_even:
            return c, weight
        return _appended(c[BODY], max(c[-1], -self.inner.value(np.abs(c[BODY]) + far, weight))), weight

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        inner = self.inner.settings(convert)
        return self if inner is self.inner else Epigraph(inner)

    def on_rows(self, rows: Array) -> Function:
        return Epigraph(self.inner.on_rows(rows[BODY]))

    def shared(self, score: Array) -> Array:
        return _appended(self.inner.shared(score[BODY]), 0.0)

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        if -u[-1] < rho * (z[-1] - self.inner.value(z[BODY], weight)):
            return _Interior(self.inner, weight, z)
        if u[-1] >= 0:
            return _just_met(self.inner, weight, z[BODY])
        body = self.inner.nearest_multiplier(u[BODY], -u[-1] * weight)
        return _Boundary(self.inner, weight, self.inner.locate(z[BODY], body, -u[-1] * weight, rho), -u[-1])

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
        # With a multiplier the bound stays met, and the bounded function is linear where it is in contact.
        inner = self.inner.contact(z[BODY], u[BODY], -u[-1] * weight, noise) if -u[-1] > noise else None
        if inner is None:
            return None
        body = sparse.eye_array(len(z) - 1, len(z), format="csr")
        return joined([inner.after(body), fixing(u[None] / np.abs(u).max())], len(z))


def _just_met(function: Function, weight: Weight, z: Array) -> Face:
    """A bound that has only now become active.

    A flat one starts with no multiplier. A curved one starts with a generous one, because its
    curvature is proportional to it, and with too little a step slides along the bound without limit.
    """
    for multiplier in (FAINT, 1.0):
        inner = function.locate(z, np.zeros(len(z)), multiplier * weight, multiplier / FAINT)
        if inner.curvature is None:
            break
    return _Boundary(function, weight, inner, multiplier)


def _appended(body: Array, epigraph_row: float) -> Array:
    joined = np.empty(len(body) + 1)
    joined[BODY], joined[-1] = body, epigraph_row
    return joined


class _Interior(Face):
    def __init__(self, function: Function, weight: Weight, z: Array) -> None:
        self.function, self.weight, self.z, self.u = function, weight, z, np.zeros(len(z))

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        before, after = (z[-1] - self.function.value(z[BODY], self.weight) for z in (self.z, self.z + dz))
        return crossings(np.array([before + at(slack, -1) + GRAZING * abs(self.z[-1])]), np.array([after - before]))

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        z = self.z + dz
        return (
            _just_met(self.function, self.weight, z[BODY]) if blocked.size else _Interior(self.function, self.weight, z)
        )


class _Boundary(Face):
    """The bound is met, with z on a face of the inner function. Dropped limit 0 is the bound's own."""

    def __init__(self, function: Function, weight: Weight, inner: Face, multiplier: float) -> None:
        self.function, self.weight, self.inner, self.multiplier = function, weight, inner, multiplier
        self.z, self.u = _appended(inner.z, function.value(inner.z, weight)), _appended(inner.u, -multiplier)
        self.active, self.tied, self.curvature = inner.active, inner.tied, inner.curvature
        self.normal, self.is_nonlinear = self.u / multiplier, inner.curvature is not None

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        return self.inner.blocking(dz[BODY], at(slack, BODY))

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        if du[-1] > self.multiplier:
            # Halfway at most the inner limits are still meaningful; at μ = 0 they all close at once.
            fraction = self.multiplier / du[-1]
            limits, fractions = self.inner.dropping(du[BODY] * (fraction / 2), at(slack, BODY), -0.5)
            return np.append(0, limits + 1), np.append(1.0, fractions / 2) * fraction
        limits, fractions = self.inner.dropping(du[BODY], at(slack, BODY), -du[-1] / self.multiplier)
        return limits + 1, fractions

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        multiplier = self.multiplier - du[-1]
        if (dropped.size and dropped[0] == 0) or multiplier <= TINY:
            return _Interior(self.function, self.weight, self.z + dz)
        du = du[BODY]
        if self.is_nonlinear and multiplier < (least := STEEPEST_FALL * self.multiplier):
            du, multiplier = du + (least - multiplier) / self.multiplier * self.inner.u, least
        inner = self.inner.moved(dz[BODY], du, blocked, dropped - 1, multiplier / self.multiplier - 1)
        return _Boundary(self.function, self.weight, inner, multiplier)
