"""From a solver's point, which lies between faces, to one with exact zeros, ties and bounds."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...arrays import Array, largest, without_negative_dust
from ...functions import Face, HalfSquare
from ..certify import certify
from ..effort import patience
from ..linalg.work import Budget
from ..outcome import Outcome, best_of
from ..problem import Block, Point, Problem
from ..settings import Settings
from .iteration import DUST
from .newton import Fallback, newton_system
from .pivoting import PivotRule
from .polish import faces_near, polish
from .snap import snapped

PROXIMAL = 1e3  # times ρ: steeper than most terms of a scaled problem, so that the polish moves x little


def crossover(problem: Problem, point: Point, unchecked: float, rho: float, settings: Settings) -> Outcome | None:
    """The polished point or the solver's own, whichever is better. `unchecked` is as for `certify`."""
    polished: Outcome | None
    if problem.is_exact:
        polished = polish(problem, without_idle_entries(problem, point), Budget(patience(problem)), rho)
        if polished is not None and polished.polished and polished.error < DUST:
            return polished
        if polished is None or not polished.polished:
            read = read_off(problem, point, faces_near(problem, point, rho))
            if read and read.error <= settings.tolerance:
                return read
            polished = polished and replace(polished, certificate=certify(problem, polished.point))
    else:
        point = _within_domain(problem, point)
        polished = _beside_own_terms(problem, point, unchecked, rho)
        if polished is not None and polished.error <= settings.tolerance:
            return polished
    return best_of(polished, Outcome(problem, point, certify(problem, point, unchecked=unchecked), False))


def read_off(problem: Problem, point: Point, faces: list[Face]) -> Outcome | None:
    """A solver's point put on these faces, and certified by its own multipliers, which need not be unique."""

    def on_faces(x: Array) -> Outcome | None:
        found = problem.point(snapped(problem, faces, x, fixed_exactly=False), point.u)
        for k, (face, z) in enumerate(zip(faces, found.z, strict=True)):
            if face.tied is None and face.active.size:
                if largest((z - face.z)[face.active]) > DUST * largest(x):
                    return None
                found.z[k] = z.copy()
                found.z[k][face.active] = face.z[face.active]
        return Outcome(problem, found, certify(problem, found), True)

    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, RuntimeError):
        if outcome := on_faces(point.x):
            return outcome
        system = newton_system(problem, faces, point.x, PivotRule.BLOCK, Fallback.NONE, Budget(patience(problem)))
        return on_faces(system.step(point.x, faces).x)
    return None


def without_idle_entries(problem: Problem, point: Point) -> Point:
    """Start from zero the entries that only their own bounds and penalties see, as under a zero column of A."""
    idle = np.ones(problem.size, dtype=bool)
    for block in problem.blocks:
        if (
            block.fits_data
            or block.function.epigraph_rows
            or not (block.D.is_selection and block.function.is_nonnegative)
        ):
            idle &= block.D.column_norms == 0
    if not idle.any():
        return point
    blocks = zip(problem.blocks, point.u, strict=True)
    return problem.point(np.where(idle, 0.0, point.x), [u * (b.D.magnitudes.dot(1.0 * idle) == 0) for b, u in blocks])


def _within_domain(problem: Problem, point: Point) -> Point:
    """The point or, if a user's own term has no value there, the same without its negative dust."""
    with np.errstate(all="ignore"):
        values = [
            block.function.value(z, block.weight) + block.function.violation(z, block.weight, np.ones(len(z)))
            for block, z in zip(problem.blocks, point.z, strict=True)
            if not block.function.is_exact
        ]
    return point if np.isfinite(values).all() else problem.point(without_negative_dust(point.x), point.u)


def _beside_own_terms(problem: Problem, point: Point, unchecked: float, rho: float) -> Outcome | None:
    """Polish with each term that has no faces replaced by its tangent and a proximal term, which keeps x near.

    The solver's multipliers then certify the new x, at the price of how far each such term leaves its tangent.
    """
    if all(block.function.is_quadratic or not block.function.is_exact for block in problem.blocks):
        return None

    def proximal(block: Block, z: Array, u: Array) -> Block:
        curvature = PROXIMAL * rho
        return replace(block, function=HalfSquare(), c=block.c + z - u / curvature, weight=curvature, has_offset=True)

    pairs = list(zip(problem.blocks, point.z, point.u, strict=True))
    model = problem.with_blocks([b if b.function.is_exact else proximal(b, z, u) for b, z, u in pairs])
    polished = polish(model, model.point(point.x, point.u), Budget(patience(model)), rho)
    if polished is None or not polished.polished:
        return None
    moved = problem.point(polished.point.x, point.u)
    with np.errstate(all="ignore"):
        for k, (block, z, u) in enumerate(pairs):
            if block.function.is_exact:
                moved.z[k] = polished.point.z[k]
            else:
                rise = block.function.value(moved.z[k], block.weight) - block.function.value(z, block.weight)
                unchecked += abs(rise - u @ (moved.z[k] - z))
        return Outcome(problem, moved, certify(problem, moved, unchecked=unchecked), True)
