"""What each way of solving a problem would cost, in the units of linalg/work.py."""

from .linalg.maps import Map
from .linalg.work import BLAS, NUMPY_CALLS, PASS, band_work
from .problem import Problem

ROW = 25  # a Newton step's passes over one row's z and u
# Clarabel, through CVXPY
CONIC_CALL, CONIC_SET_UP = 1.2e6, 150  # for a call, and for each stored entry
CONIC_ROW, CONIC_ENTRY = 250, 12  # in each iteration
USUAL_ITERATIONS = 12  # of either interior-point method, until one has run
FIRST_ORDER = 10  # iterations of SCS, which factorises once, that cost one of Clarabel's
COMPILING = 4e6  # of the first call
QUICK = 3e6  # a conic solve that costs less is not worth avoiding when there is no last point
INTERIOR_STEP, CONE_STEP = 1.1, 0.5  # Newton steps for an iteration of our own method, and for each block of cones

POLISH_STEPS = 20  # after a conic solve, with the changes of face that the next point then saves
SMALL_STEPS, MOST_SMALL_STEPS = 10, 500  # for each unknown, and in all, that a polish gets however quick the solver is


def rows_of(problem: Problem) -> int:
    return sum(len(block.c) for block in problem.blocks)


def step_work(problem: Problem) -> float:
    """Of a Newton step, but for its linear system."""
    products = sum(b.D.entries * (4 * BLAS if b.D.is_dense or b.D.tasks > 1 else PASS) for b in problem.blocks)
    return NUMPY_CALLS + ROW * rows_of(problem) + 2 * products


def conic_iteration_work(problem: Problem) -> float:
    factors = sum(block.D.factor_work for block in problem.blocks)
    return CONIC_ROW * (rows_of(problem) + problem.size) + CONIC_ENTRY * problem.entries + factors / 2


def conic_work(problem: Problem, iterations: float = USUAL_ITERATIONS) -> float:
    return CONIC_CALL + CONIC_SET_UP * problem.entries + iterations * conic_iteration_work(problem)


def interior_step_work(problem: Problem) -> float:
    """Of an iteration of our own method, but for its linear system."""
    cones = sum(not b.function.is_polyhedral and b.function.conjugate_parts(1.0) is None for b in problem.blocks)
    return (INTERIOR_STEP + CONE_STEP * cones) * step_work(problem)


def condensed_work(D: Map) -> float:
    """Our method factorises DᵀD, even where a wide D fills it in and DDᵀ would be smaller."""
    rows, size = D.shape
    fills_in = size > rows and 2 * D.bandwidth > rows and D.has_sparse_gram
    return D.factor_work + fills_in * 4 * band_work(size, D.bandwidth)


def interior_work(problem: Problem) -> float:
    """Of our own method and its crossover, which factorise dense matrices with the BLAS."""
    factors = sum(BLAS * b.D.factor_work if b.D.is_dense else condensed_work(b.D) / 4 for b in problem.blocks)
    return USUAL_ITERATIONS * (interior_step_work(problem) + factors + 100 * problem.size)


def patience(problem: Problem) -> float:
    """The work allowed for a polish after a conic solve, where failing costs the exact zeros."""
    return max(conic_work(problem), 2 * NUMPY_CALLS * min(SMALL_STEPS * (10 + problem.size), MOST_SMALL_STEPS))
