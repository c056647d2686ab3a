"""Where the loss is the whole objective and has many minimisers, the one of least norm in the user's units."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, lsmr

from ..arrays import EPS, Array, largest
from ..functions import HalfSquare, Zero
from .active_set.iteration import DUST, NEARLY_POLISHED
from .active_set.polish import polish
from .certify import certify
from .conic import Compiled
from .continuation import Continuation
from .dialects import DEFAULT, Request
from .effort import conic_work, patience
from .linalg.maps import ALL, Map, Selection, as_map, part_of
from .linalg.svd import split_range
from .linalg.work import Budget
from .outcome import Outcome
from .problem import Block, Problem

FEW_UNKNOWNS = 60  # up to which dense equalities cost a solver no more than sparse ones
LARGEST_DENSE = 2e6  # entries of a sparse matrix that is made dense for its singular values
IN_A_DEPENDENCY = 1e-13  # the share of a column in the null space that rounding cannot explain


class LeastNorm:
    """The first n unknowns are counted."""

    def __init__(self, n: int, has_own_variables: bool) -> None:
        self.n, self.has_own_variables = n, has_own_variables
        self._loss_map: Map | None = None

    def of(self, outcome: Outcome) -> Outcome:
        problem, (loss, *others) = outcome.problem, outcome.problem.blocks
        is_plain_loss = loss.fits_data and not (loss.function.is_constraint or loss.function.epigraph_rows)
        if not is_plain_loss or any(not b.function.is_constraint and np.count_nonzero(b.weight) for b in others):
            return outcome
        if self.has_own_variables or loss.D.is_one_to_one or not problem.is_exact:
            return outcome
        if constraints := [k for k, block in enumerate(problem.blocks) if block.function.is_constraint]:
            x = self._constrained(outcome, constraints) if self._may_move(outcome, constraints) else None
        else:
            x = self._unconstrained(problem, outcome.point.x)
        if x is None:
            return outcome
        # All solutions share their multipliers.
        point = replace(outcome.point, x=x, z=[outcome.point.z[0], *(block.z(x) for block in others)])
        if (certificate := certify(problem, point, quick=True)).error <= DUST:
            return replace(outcome, point=point, certificate=certificate)
        mended = polish(problem, point, Budget(conic_work(problem)))
        return (
            replace(outcome, point=mended.point, certificate=mended.certificate)
            if mended and mended.polished
            else outcome
        )

    def _unconstrained(self, problem: Problem, x: Array) -> Array | None:
        units, D = problem.x_units[: self.n], problem.blocks[0].D
        if D.has_independent_columns():
            return None
        if self._loss_map is not D:
            self._loss_map = D
            self._shorten = (
                partial(_iterated, D, units) if _is_large(D) else _factored(D.dense(np.arange(problem.size)), units)
            )
        return self._shorten(x)

    def _may_move(self, outcome: Outcome, constraints: list[int]) -> bool:
        """Whether the loss has a null space among the entries that no multiplier holds on a bound."""
        problem, D = outcome.problem, outcome.problem.blocks[0].D
        if D.has_independent_columns():
            return False
        movable = np.ones(problem.size, dtype=bool)
        for k in constraints:
            block, holding = problem.blocks[k], _is_holding(outcome, k)
            if block.D.is_selection and block.function.is_linear_constraint:
                movable[block.D.columns[holding]] = False
            elif holding.any() and block.function.rotation_invariant and block.D.is_selection:
                return False  # a round ball touches a plane at one point
        return not D.has_independent_columns(movable.nonzero()[0])

    def _constrained(self, outcome: Outcome, constraints: list[int]) -> Array | None:
        """Minimise ‖x‖ with the fit as it is, and with each row that has a multiplier still on its bound."""
        problem, x = outcome.problem, outcome.point.x
        units = problem.x_units[: self.n]
        norm = Selection(np.arange(self.n), units / np.median(units), problem.size)
        fit = problem.blocks[0].D
        if fit.is_dense or problem.size <= FEW_UNKNOWNS:  # independent rows, so that rounding cannot make them conflict
            fit = as_map(split_range(fit.dense(np.arange(problem.size)), 2)[2] * (fit.column_norms > 0))
        blocks = [Block(HalfSquare(), norm, np.zeros(self.n), 1.0, True, False), Block(Zero(), fit, fit.dot(x), 1.0)]
        for k in constraints:
            block, holding = problem.blocks[k], _is_holding(outcome, k)
            if not block.function.is_linear_constraint:
                blocks.append(block)
                continue
            for function, rows in (Zero(), holding.nonzero()[0]), (block.function, (~holding).nonzero()[0]):
                if rows.size:
                    blocks.append(replace(block.part(rows, part_of(block.D, rows, ALL)), function=function))
        shortest = problem.with_blocks(blocks)
        if (solution := Continuation().carried(shortest, NEARLY_POLISHED)) is not None:
            return solution.point.x
        start = Compiled().solve(shortest, Request(DEFAULT, {}, polished=True)).point or shortest.point(x)
        solution = polish(shortest, start, Budget(patience(shortest)), 1.0)
        return solution.point.x if solution and solution.polished else None


def _is_large(D: Map) -> bool:
    return not D.is_dense and D.shape[0] * D.shape[1] > LARGEST_DENSE


def _is_holding(outcome: Outcome, k: int) -> Array:
    """The rows of a constraint that have a multiplier. At an exact fit none needs one."""
    if not outcome.certificate.objective:
        return np.zeros(len(outcome.point.u[k]), dtype=bool)
    size = outcome.problem.loss_gradient_size(outcome.point.u) or largest(outcome.point.u[k])
    return np.abs(outcome.point.u[k]) > NEARLY_POLISHED * size + DUST


def _factored(D: Array, units: Array) -> Callable[[Array], Array | None]:
    n = len(units)
    share = np.linalg.lstsq(D[:, n:], D[:, :n])[0]  # the intercept takes what it can of each column, at no cost
    M = D[:, :n] - D[:, n:] @ share
    M[:, np.linalg.norm(M, axis=0) < 100 * EPS] = 0.0
    # Columns in no dependency keep their entries, or mixed units would turn rounding into a direction.
    dependent = (1 - np.square(split_range(M, 2)[2]).sum(axis=0) > IN_A_DEPENDENCY).nonzero()[0]
    if not dependent.size:
        return lambda x: None
    dependent = dependent[np.argsort(units[dependent], kind="stable")]
    rows = split_range(M[:, dependent], 2)[2]
    Q, R, order = linalg.qr((rows / units[dependent]).T, mode="economic", pivoting=True)

    def shorten(x: Array) -> Array:
        shortest = x.copy()
        shortest[dependent] = Q @ linalg.solve_triangular(R, (rows @ x[dependent])[order], trans="T") / units[dependent]
        shortest[n:] += share @ (x - shortest)[:n]
        return shortest

    return shorten


def _iterated(D: Map, units: Array, x: Array) -> Array | None:
    """The same for a large sparse matrix: LSMR from zero stays in the row space."""
    n = len(units)
    M, extra = D.matrix[:, :n] @ sparse.diags_array(1 / units), D.matrix[:, n:].toarray()
    inverse = np.linalg.pinv(extra)

    def centred(v: Array) -> Array:
        return v - extra @ (inverse @ v)

    operator = LinearOperator(M.shape, lambda v: centred(M @ v), lambda v: M.T @ centred(v), dtype=float)
    own = x[:n] * units
    shortest, stop = lsmr(operator, operator @ own, atol=4 * EPS, btol=4 * EPS, conlim=0, maxiter=10 * n + 1000)[:2]
    has_converged = stop != 7
    if not has_converged or np.linalg.norm(shortest) >= np.linalg.norm(own) * (1 - IN_A_DEPENDENCY):
        return None
    return np.append(shortest / units, x[n:] + inverse @ (M @ (own - shortest)))
