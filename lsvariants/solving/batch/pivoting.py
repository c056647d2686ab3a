"""Block pivoting on a stack of problems, each of which leaves the stack as soon as it certifies.

The faces are those of the stacked z and u, located anew after each step, which is the primal–dual
active-set method. A point on its faces has no gap, so it certifies once z = Dx − c and Σ Dᵀu = 0 hold to rounding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil, prod
from typing import TypeAlias

import numpy as np

from ...arrays import TINY, Array
from ..active_set.iteration import SURE_STEPS
from ..active_set.polish import BLOCK_STEPS
from ..problem import DUAL_ROUNDING, PRIMAL_ROUNDING
from .newton import newton_step
from .stack import Stack, Stacking, is_kinked

ROUND = 64  # chunks
OVERSHOOT = 1e-3  # ρ·z beside a weight: a row that crosses its kink stops there, yet dust counts as zero


@dataclass(slots=True)
class Solved:
    """`u` is empty for a quadratic block, whose multipliers follow from x."""

    certified: Array
    x: Array
    u: list[Array]
    objective: Array


InWorkers: TypeAlias = Callable[[Callable[[Stack], Solved], list[tuple[Stack]]], list[Solved]]


def solved_chunks(stacking: Stacking, in_workers: InWorkers | None) -> Iterator[tuple[Array, Solved]]:
    """A chunk at a time, or a round of them for the workers, which bounds the memory and what an interrupt loses."""
    positions = np.arange(prod(stacking.shape))
    chunks = np.array_split(positions, ceil(len(positions) / stacking.chunk))
    for start in range(0, len(chunks), size := ROUND if in_workers else 1):
        stacks = [(stacking.apply(chunk),) for chunk in chunks[start : start + size]]
        yield from zip(chunks[start:], in_workers(solved, stacks) if in_workers else [solved(*stacks[0])], strict=False)


def solved(stack: Stack) -> Solved:
    blocks, count = stack.template.blocks, len(stack)
    X, left, rng = np.zeros((count, stack.template.size)), np.arange(count), np.random.default_rng(0)
    kept = [np.zeros((count, 0 if block.function.is_quadratic else len(block.c))) for block in blocks]
    result = Solved(np.zeros(count, dtype=bool), X.copy(), kept, np.zeros(count))
    z = [-c for c in stack.offsets]
    u = [w * each * block.function.is_quadratic for block, w, each in zip(blocks, stack.weights, z, strict=True)]
    before = z, u
    with np.errstate(all="ignore"):
        for step in range(BLOCK_STEPS):
            faces = _Faces(stack, X, z, u)
            if (done := faces.certified()).any():
                result.certified[left[done]], result.x[left[done]] = True, X[done]
                result.objective[left[done]] = faces.objective()[done]
                for own, found in zip(kept, faces.u, strict=True):
                    own[left[done]] = found[done, : own.shape[1]]
                if done.all():
                    break
                left, stack, X = left[~done], stack.taking(~done), X[~done]
                z, u, *earlier = ([each[~done] for each in arrays] for arrays in (z, u, *before))
                before = earlier[0], earlier[1]
                faces.keep(stack, ~done)
            if step > SURE_STEPS:  # as in `pivoting.thinned`, a random half of the rows keep their faces
                stays = [
                    (rng.random(each.shape) < 1 / 2) & is_kinked(b.function) for b, each in zip(blocks, z, strict=True)
                ]
                z, u = (list(map(np.where, stays, old, new)) for old, new in zip(before, (z, u), strict=True))
                faces = _Faces(stack, X, z, u)
            before = z, u
            try:
                X, z, u = newton_step(stack, X, faces.r, faces.z, faces.u, faces.active, faces.noise)
            except np.linalg.LinAlgError:
                break
    return result


class _Faces:
    """Where each problem's z and u lie, with the residual r = Σ Dᵀu and the `noise` that rounding explains of it."""

    def __init__(self, stack: Stack, X: Array, z: list[Array], u: list[Array]) -> None:
        self.stack, self.X, self.z, self.u, self.active = stack, X, list(z), list(u), []
        for k, (block, weight) in enumerate(zip(stack.template.blocks, stack.weights, strict=True)):
            active = np.zeros(z[k].shape, dtype=bool)
            if not block.function.is_quadratic:
                rho = OVERSHOOT * weight / (np.sqrt(_dots(X, X)) + TINY**0.5)[:, None]
                weights, rhos = (np.broadcast_to(each, active.shape).ravel() for each in (weight, rho))
                face = block.function.locate(z[k].ravel(), u[k].ravel(), weights, rhos)  # type: ignore[arg-type]
                self.z[k], self.u[k], active.flat[face.active] = (
                    face.z.reshape(active.shape),
                    face.u.reshape(active.shape),
                    True,
                )
            self.active.append(active)
        self.r = sum(each @ M for each, M in zip(self.u, stack.matrices, strict=True)) + np.zeros(X.shape)
        # The loss's z is known to the rounding of Dx and c, and with it its gradient.
        c, weight = stack.offsets[0], stack.weights[0].max(axis=1)
        self._rounding = PRIMAL_ROUNDING * (np.sqrt(_dots(X, X)) + np.sqrt(_dots(c, c)))
        self.noise = (DUAL_ROUNDING * np.sqrt(_dots(self.u[0], self.u[0])) + weight * self._rounding)[:, None]

    def keep(self, stack: Stack, kept: Array) -> None:
        self.stack, self.r, self.noise = stack, self.r[kept], self.noise[kept]
        self.z, self.u, self.active = ([each[kept] for each in arrays] for arrays in (self.z, self.u, self.active))

    def certified(self) -> Array:
        stack, allowed = self.stack, self.noise
        for M, u in zip(stack.matrices[1:], self.u[1:], strict=True):
            allowed = allowed + DUAL_ROUNDING * np.abs(u) @ np.abs(M)
        done = (np.abs(self.r) <= allowed).all(axis=1)
        for block, M, c, z in zip(stack.template.blocks, stack.matrices, stack.offsets, self.z, strict=True):
            if not block.function.is_quadratic and done.any():
                rounding = PRIMAL_ROUNDING * (np.abs(self.X) @ np.abs(M.T) + np.abs(c))
                done &= (np.abs(self.X @ M.T - c - z) <= rounding).all(axis=1)
        return done

    def objective(self) -> Array:
        """On a face a function of degree d has the value uᵀz/d. A fit within rounding counts as exact."""
        values = [
            _dots(z, u) / block.function.degree
            for block, z, u in zip(self.stack.template.blocks, self.z, self.u, strict=True)
            if not block.function.is_constraint
        ]
        return sum(values[1:], values[0] * (_dots(self.z[0], self.z[0]) > self._rounding**2))


def _dots(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->i", A, B)
