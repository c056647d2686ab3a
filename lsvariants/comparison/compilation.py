"""The fastest way that CVXPY has to compile a problem, so that no solver is charged for a slow one."""

from collections.abc import Callable
from time import perf_counter

import cvxpy as cp

TRIALS = 2  # the first may pay for imports


def ignores_dpp(build: Callable[[], cp.Problem], solver: str | None, solves: int) -> bool:
    """Whether `ignore_dpp=True` compiles the problem faster than the default, over this many solves.

    It selects the backend that problems without Parameters get, which starts several times faster. The
    default tabulates the effect of each Parameter, and over a long sweep of a large problem that can pay.
    """

    def seconds(ignore_dpp: bool) -> float:
        problem, clock = build(), [perf_counter()]
        for _ in range(2):
            problem.get_problem_data(solver, ignore_dpp=ignore_dpp)
            clock.append(perf_counter())
        return clock[1] - clock[0] + (solves - 1) * (clock[2] - clock[1])

    try:
        return min(seconds(True) for _ in range(TRIALS)) <= min(seconds(False) for _ in range(TRIALS))
    except cp.SolverError:  # the solver takes no such problem, as the solve itself will say
        return True
