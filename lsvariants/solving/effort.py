"""How many Newton steps a problem is worth, judged by what the conic solver would cost."""

import numpy as np

from .problem import Block, Problem

LARGE = 5000  # unknowns
BOLD_STEPS = 40
COLD_STEPS = 200  # bold ones, for a problem that favours walking
HEAVY_SIDE = 500  # of a data matrix whose factors are dense


def _is_large_and_sparse(problem: Problem) -> bool:
    """Whether a Newton step costs about as much as one of the solver's own iterations."""
    return problem.size > LARGE and problem.entries < 50 * problem.size


def _is_a_long_line(problem: Problem) -> bool:
    """Whether a Newton step is only a few passes over a long x."""
    loss, *others = problem.blocks
    if problem.size <= LARGE or not (loss.D.is_selection and loss.function.is_quadratic):
        return False
    linking = [block for block in others if block.D.is_difference]
    for block in others:
        D = block.D
        if not (block.function.is_row_by_row and (D.is_selection or D.is_difference)):
            return False
        if linking and block.has_offset:  # a run cannot be held at two levels
            if not D.is_one_to_one:
                return False
            if np.ptp(block.c / D.values * problem.x_units[D.columns]):
                return False
    return len(linking) <= 1


def _is_heavy(block: Block) -> bool:
    """Whether the solver would factorise a large dense matrix at every iteration, without the BLAS."""
    D = block.D
    return min(D.shape) >= HEAVY_SIDE and (D.is_dense or not D.is_stencil and D.is_scattered)


def _is_curved_loss(block: Block) -> bool:
    """Without one, a walk from x = 0 moves one vertex at a time."""
    return block.fits_data and not (
        block.function.is_polyhedral or block.function.epigraph_rows and not block.function.rotation_invariant
    )


def favours_walking(problem: Problem) -> bool:
    """Whether even a walk from x = 0 costs a small part of a conic solve."""
    return _is_a_long_line(problem) or any(_is_curved_loss(block) and _is_heavy(block) for block in problem.blocks)


def bold_steps(problem: Problem) -> int:
    """After these, a walk that has another gait tries that."""
    return COLD_STEPS if favours_walking(problem) else BOLD_STEPS


def steps_worth_a_solve(problem: Problem) -> int:
    """About as many Newton steps as cost what a conic solve does."""
    if _is_large_and_sparse(problem):
        return COLD_STEPS if favours_walking(problem) else 30
    return min(40 + problem.entries // 150, 3000)


def walking_budget(problem: Problem, is_cold: bool, briefly: bool) -> int:
    """For a walk from the last point, or from x = 0. `briefly` is for where it saves only a solve on a working set."""
    budget = steps_worth_a_solve(problem)
    if is_cold and favours_walking(problem):
        return COLD_STEPS
    if is_cold and briefly and not any(map(_is_curved_loss, problem.blocks)):
        return 0
    if is_cold and problem.size > LARGE:  # x = 0 is close to the start of a path, or else no help
        budget //= 4
    return min(budget, 2 * BOLD_STEPS if is_cold else BOLD_STEPS // 2) if briefly else budget


def patience(problem: Problem) -> int:
    """The steps allowed after a conic solve, where failing costs the exact zeros."""
    return max(steps_worth_a_solve(problem), 60 if _is_large_and_sparse(problem) else min(100 + 10 * problem.size, 500))
