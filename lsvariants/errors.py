"""What a solve raises when it has no right answer, and how a doubt is reported."""

import warnings
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any


def warn_caller(message: str) -> None:
    """A warning that names the user's own line."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    depth = sum(1 for _ in takewhile(lambda name: name.startswith(f"{__package__}."), modules))
    warnings.warn(message, stacklevel=depth + 1)


class SolveError(Exception):
    """A solve has no right answer. After a sweep, `path` holds the points that were solved.

    >>> ls.Model(A, y, constraints=[ls.Simplex(), ls.Box(upper=0)]).solve()
    Traceback (most recent call last):
    lsvariants.errors.InfeasibleError: no x meets these constraints together: simplex, box
    """

    path: Any = None


class InfeasibleError(SolveError):
    """No x meets the constraints. `conflict` names a set of them from which none can be spared.

    >>> try:
    ...     ls.nonnegative(A, y, constraints=[ls.Box(upper=-1)]).solve()
    ... except ls.InfeasibleError as error:
    ...     error.conflict
    ('nonnegative', 'box')
    """

    def __init__(self, message: str, conflict: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.conflict = conflict


class UnboundedError(SolveError):
    """The objective falls without end, which only a penalty of your own can cause.

    >>> ls.least_absolute(A, y, penalties=[lambda x: 1e3 * x[0]]).solve()
    Traceback (most recent call last):
    lsvariants.errors.UnboundedError: the objective has no lower bound; check your own penalties
    """


class InaccurateError(SolveError):
    """No point could be certified to the tolerance. `best` is the best one found, if any.

    >>> try:
    ...     ls.lasso(A, y, gamma=1).solve(tolerance=1e-30)
    ... except ls.InaccurateError as error:
    ...     error.best.optimality < 1e-12
    True
    """

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best
