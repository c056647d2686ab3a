"""Our own measure of a point's error, from the data alone.

For any multipliers u in the domains of the conjugates, and any solution x*,

    objective(x) − objective(x*)  ≤  Σ gap(z, u)  +  rᵀ(x − x*),      r = Σ Dᵀu,

where gap is the Fenchel–Young gap of a block. What rounding can explain is forgiven entry by
entry, in z and in r, so the bound is exact for data that differ from the user's in the last digits.
"""

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from ..arrays import EPS, TINY, Array, clipped, joined, largest, least, norm
from .problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Block, Point, Problem

GAP = "duality gap"
CONDITIONS = "optimality conditions"
SOLVER_MULTIPLIERS = "solver's multipliers"

RESOLUTION = 16 * EPS  # of the measure itself
# Where nothing can be polished, residuals this small beside y are beyond a solver, and count as zero.
NEGLIGIBLE = 3e-4
SMALLEST_X = 1e-3  # in scaled units: what stands for the size of x where x is nearly zero
# The share of the largest entry of x that counts in the size of a solver's row. Its errors of 1e-9 then just certify.
SOLVER_ROW_SHARE = 1e-3
NEARLY_ZERO = 1e-9  # no larger objective of a scaled problem is only rounding
ABSORBED = 1e-6  # a stationarity residual this small beside a multiplier is an error in that multiplier
HARMLESS = 1e-11  # a violation in scaled units that is no sign of a conflict
# Nor are these shares of a bound. The second is for a miss within rounding, as in ill-conditioned equalities.
BOUND_SHARE, ROUNDED_BOUND_SHARE = 1e-5, 1e-2
LARGEST_DENSE_BOUND = 4e6  # entries


@dataclass(frozen=True, slots=True)
class Certificate:
    error: float
    kind: str
    objective: float
    gap: float = inf

    @property
    def lower_bound(self) -> float:
        return self.objective - self.gap


def certify(problem: Problem, point: Point, *, quick: bool = False, unchecked: float = 0.0) -> Certificate:
    """The error of a point, relative to the sum of its terms' magnitudes. If `quick`, r must vanish to rounding.

    `unchecked` is the gap that the solver may have left in terms whose own gap we cannot compute.
    """
    x, objective, size, gap, violation, multipliers = point.x, 0.0, 0.0, unchecked, 0.0, []
    for block, guess, u in zip(problem.blocks, point.z, point.u, strict=True):
        function, weight, z = block.function, block.weight, block.z(x)
        if np.count_nonzero(z != guess):
            rounding = PRIMAL_ROUNDING * block.row_sizes(x)
            z = clipped(guess, z - rounding, z + rounding)
        multipliers.append(u := function.nearest_multiplier(u, weight))
        value = function.value(z, weight)
        objective, gap = objective + value, gap + function.gap(z, u, weight)
        size += value if function.is_nonnegative else function.magnitude(z, weight)
        if function.is_constraint and not (function.is_exact and function.violation(z, weight, np.ones(len(z))) == 0):
            violation = max(violation, function.violation(z, weight, _constraint_sizes(problem, block, x, quick)))
    if vanishes(problem, x, size):  # nothing is lower, whatever the multipliers
        return Certificate(violation + RESOLUTION, GAP, 0.0, 0.0)
    kind = GAP if problem.is_exact else SOLVER_MULTIPLIERS
    if (r := _unexplained(problem, multipliers)) is not None:
        if quick:
            return Certificate(inf, kind, objective)
        bounded, estimated = _dual_residual_effect(problem, x, r, max(size, EPS**4))
        if not problem.is_nonnegative and norm(r) <= ABSORBED * _unconfined_gradient(problem, multipliers):
            bounded, estimated = 0.0, min(bounded + estimated, norm(r) * max(norm(x), SMALLEST_X))
        gap += bounded + estimated
        kind = CONDITIONS if kind == GAP and (estimated or not problem.is_nonnegative) else kind
    if kind == SOLVER_MULTIPLIERS:
        size += NEGLIGIBLE ** max(1, problem.blocks[0].function.degree * problem.blocks[0].fits_data)
    error = max(float(gap) / (float(size) + TINY), violation) + RESOLUTION
    return Certificate(error if isfinite(error + size) else inf, kind, objective, gap)


def may_hide_conflict(problem: Problem, x: Array, error: float) -> bool:
    """Whether x may miss a constraint by a fair share of some bound. Only bounds can set up a conflict."""
    if error * norm(x) < HARMLESS:
        return False
    blocks = [block for block in problem.blocks if block.function.is_constraint and block.function.is_exact]
    bounds = np.abs(joined([b.c[b.body :] if b.function.epigraph_rows else b.c for b in blocks]))
    miss = max((b.function.violation(b.z(x), b.weight, np.ones(len(b.c))) for b in blocks), default=0.0)
    share = BOUND_SHARE if miss > PRIMAL_ROUNDING * norm(x) else ROUNDED_BOUND_SHARE
    return max(miss, EPS * largest(x)) > share * least(bounds[bounds > 0])


def _constraint_sizes(problem: Problem, block: Block, x: Array, is_polished: bool) -> Array:
    """What a violation is relative to. A row with no offset may have no size of its own, and borrows from x.

    It borrows no more in the user's units than in ours, or a faint column could hide any violation.
    """
    units = problem.x_units
    lent = np.minimum(max(largest(x), SMALLEST_X), max(largest(x * units), SMALLEST_X * units.min()) / units)
    borrowed = block.D.magnitudes.dot(lent if is_polished else SOLVER_ROW_SHARE * lent) + TINY
    if is_polished and not block.has_offset:
        return borrowed
    has_offset = np.abs(block.c) > DUAL_ROUNDING * largest(x) * block.D.row_norms
    return block.row_sizes(x) + np.where(has_offset, TINY, borrowed)


def _unexplained(problem: Problem, multipliers: list[Array]) -> Array | None:
    """What is left of r = Σ Dᵀu beyond rounding, if anything."""
    r = problem.stationarity(multipliers)
    if largest(r) <= DUAL_ROUNDING * problem.loss_gradient_size(multipliers):
        return None
    excess = np.maximum(np.abs(r) - DUAL_ROUNDING * problem.stationarity_sizes(multipliers), 0.0)
    return np.copysign(excess, r) if np.count_nonzero(excess) else None


def _unconfined_gradient(problem: Problem, multipliers: list[Array]) -> float:
    """The size of what the constraints and a user's own terms add to r. They hold x in ways that we cannot bound."""
    pairs = zip(problem.blocks, multipliers, strict=True)
    return sum(norm(b.D.adjoint(u)) for b, u in pairs if b.function.is_constraint or not b.function.is_exact)


def vanishes(problem: Problem, x: Array, estimate: float) -> bool:
    """Whether the objective is zero but for rounding. An `estimate` of it, or of a part, spares most of the work."""
    if estimate > NEARLY_ZERO or not problem.is_nonnegative:
        return False
    beyond_rounding = 0.0
    for block in problem.blocks:
        if not block.function.is_constraint:
            z, value = block.z(x), block.function.value
            rounding = PRIMAL_ROUNDING * (block.row_sizes(x) + block.centre + EPS * largest(x) * block.D.row_norms)
            beyond_rounding += value(z - clipped(z, -rounding, rounding), block.weight)
            beyond_rounding -= block.fits_data * value(rounding / 16, block.weight)  # a few rows may err by more
    return beyond_rounding <= 0


def _dual_residual_effect(problem: Problem, x: Array, r: Array, objective: float) -> tuple[float, float]:
    """A bound on rᵀ(x − x*) along the directions in which the objective confines x*, and an estimate for the rest.

    No block can exceed the objective at x*, so ‖z/radius‖ ≤ 1 there as it is here. Stacking the
    k matrices D/radius into M gives ‖M(x − x*)‖ ≤ 2√k, and r = Mᵀv gives the bound 2√k·‖v‖.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        radii = [b.function.sublevel_radius(objective, np.float64(1) * b.weight, len(b.c)) for b in problem.blocks]
        pairs = zip(problem.blocks, radii, strict=True)
        confining = [b.D.scaled(np.nan_to_num(1 / radius), 1.0) for b, radius in pairs if np.isfinite(radius).any()]
    entries = sum(D.shape[0] for D in confining) * problem.size
    if confining and entries <= (LARGEST_DENSE_BOUND if problem.has_dense_data else LARGEST_DENSE_BOUND / 20):
        M = np.vstack([D.dense(np.arange(problem.size)) for D in confining])
        units = np.where(M.any(axis=0), np.linalg.norm(M, axis=0), 1.0)
        v, _, rank, _ = np.linalg.lstsq((M / units).T, r / units, rcond=DUAL_ROUNDING)
        rest = r - M.T @ v if rank < problem.size else np.zeros(len(r))
        rest[np.abs(rest) <= 100 * DUAL_ROUNDING * largest(r)] = 0.0
    else:
        diagonal = np.sqrt(sum((D.column_norms**2 for D in confining if D.is_selection), np.zeros(len(r))))
        v, rest = r[diagonal > 0] / diagonal[diagonal > 0], r * (diagonal == 0)
    return 2 * np.sqrt(len(confining)) * norm(v), norm(rest) * max(norm(x), SMALLEST_X)
