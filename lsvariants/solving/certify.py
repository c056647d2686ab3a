"""Our own measure of a point's error, from the data alone.

For any multipliers u in the domains of the conjugates, and any solution x*,

    objective(x) − objective(x*)  ≤  Σ gap(z, u)  +  rᵀ(x − x*),      r = Σ Dᵀu,

where gap is the Fenchel–Young gap of a block. What rounding can explain is forgiven entry by
entry, in z and in r, so the bound is exact for data that differ from the user's in the last digits.
"""

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from ..arrays import EPS, TINY, Array, largest, norm
from .linalg.maps import Selection
from .problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Point, Problem

GAP = "duality gap"
CONDITIONS = "optimality conditions"
SOLVER_MULTIPLIERS = "solver's multipliers"

RESOLUTION = 16 * EPS  # of the measure itself
# Where nothing can be polished, residuals this small beside y are beyond a solver, and count as zero.
NEGLIGIBLE = 3e-4
LARGEST_DENSE_BOUND = 4e6  # entries


@dataclass(frozen=True, slots=True)
class Certificate:
    error: float
    kind: str
    objective: float


def certify(problem: Problem, point: Point, *, quick: bool = False, unchecked: float = 0.0) -> Certificate:
    """The relative error of a point. If `quick`, it is infinite unless r vanishes to rounding.

    `unchecked` is the gap that the solver may have left in terms whose own gap we cannot compute.
    """
    x, objective, size, gap, violation, multipliers = point.x, 0.0, 0.0, 0.0, 0.0, []
    for block, guess, u in zip(problem.blocks, point.z, point.u, strict=True):
        function, weight, z = block.function, block.weight, block.z(x)
        sizes = None
        if (z != guess).any():
            sizes = block.row_sizes(x)
            rounding = PRIMAL_ROUNDING * sizes
            z = np.minimum(np.maximum(guess, z - rounding), z + rounding)
        u = function.nearest_multiplier(u, weight)
        multipliers.append(u)
        value = function.value(z, weight)
        objective, size, gap = objective + value, size + abs(value), gap + function.gap(z, u, weight)
        if function.is_constraint:
            # A row with no offset has no size of its own, and takes that of x.
            sizes = np.where(block.c != 0, block.row_sizes(x) if sizes is None else sizes, 0.0)
            sizes += (block.c == 0) * block.D.row_norms * max(largest(x), 1e-3) + TINY
            violation = max(violation, function.violation(z, weight, sizes))
    exact = problem.is_exact
    if exact and vanishes(problem, x, size):  # nothing is lower, whatever the multipliers
        return Certificate(violation + RESOLUTION, GAP, 0.0)
    kind, stationarity = GAP if exact else SOLVER_MULTIPLIERS, problem.stationarity(multipliers)
    if largest(stationarity) > DUAL_ROUNDING * problem.loss_gradient_size(multipliers):
        excess = np.maximum(np.abs(stationarity) - DUAL_ROUNDING * problem.stationarity_sizes(multipliers), 0.0)
        if excess.any():
            if quick:
                return Certificate(inf, kind, objective)
            bounded, estimated = _dual_residual_effect(problem, x, np.copysign(excess, stationarity), max(size, 1e-60))
            gap += bounded + estimated
            kind = CONDITIONS if estimated and exact else kind
    if not exact:
        gap, size = (
            gap + unchecked,
            size + NEGLIGIBLE ** max(1, problem.blocks[0].function.degree * problem.blocks[0].fits_data),
        )
    error = max(gap / (size + TINY), violation) + RESOLUTION
    return Certificate(error if isfinite(error + size) else inf, kind, objective)


def vanishes(problem: Problem, x: Array, estimate: float) -> bool:
    """Whether the objective is zero but for rounding. An `estimate` of it, or of a part, spares most of the work."""
    if estimate > 1e-9:
        return False
    beyond_rounding = 0.0
    for block in problem.blocks:
        if not block.function.is_constraint:
            z, value = block.z(x), block.function.value
            rounding = PRIMAL_ROUNDING * (block.row_sizes(x) + EPS * largest(x) * block.D.row_norms)
            beyond_rounding += value(z - np.clip(z, -rounding, rounding), block.weight)
            beyond_rounding -= block.fits_data * value(rounding / 16, block.weight)
    return beyond_rounding <= 0


def _dual_residual_effect(problem: Problem, x: Array, r: Array, objective: float) -> tuple[float, float]:
    """A bound on rᵀ(x − x*) along the directions in which the objective confines x*, and an estimate for the rest.

    No block can exceed the objective at x*, so ‖z/reach‖ ≤ 1 there as it is here. Stacking the
    k matrices D/reach into M gives ‖M(x − x*)‖ ≤ 2√k, and r = Mᵀv gives the bound 2√k·‖v‖.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        radii = [
            (b.D, b.function.sublevel_radius(objective, np.float64(1) * b.weight, len(b.c))) for b in problem.blocks
        ]
        confining = [
            D.scaled(np.nan_to_num(1 / sublevel_radius), 1.0)
            for D, sublevel_radius in radii
            if np.isfinite(sublevel_radius).any()
        ]
    rows = sum(D.shape[0] for D in confining)
    if confining and rows * problem.size <= LARGEST_DENSE_BOUND:
        M = np.vstack([D.dense(np.arange(problem.size)) for D in confining])
        units = np.where(M.any(axis=0), np.linalg.norm(M, axis=0), 1.0)
        v, _, rank, _ = np.linalg.lstsq((M / units).T, r / units, rcond=1e-14)
        rest = r - M.T @ v if rank < problem.size else np.zeros(len(r))
        rest[np.abs(rest) <= 1e-12 * largest(r)] = 0.0
    else:
        diagonal = np.sqrt(sum((D.column_norms**2 for D in confining if isinstance(D, Selection)), np.zeros(len(r))))
        v, rest = r[diagonal > 0] / diagonal[diagonal > 0], r * (diagonal == 0)
    return 2 * np.sqrt(len(confining)) * norm(v), norm(rest) * max(norm(x), 1e-3)
