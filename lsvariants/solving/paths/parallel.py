"""Spread a sweep over joblib's workers, and so over any cluster for which joblib has a backend."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any, Protocol, Self

import numpy as np

from ...errors import SolveError
from ...results import Path, Solution
from .sweep import path_or_error

Grids = Mapping[str, Any]  # a list of values for each name


class Sweepable(Protocol):
    def sweep(self, **keywords: Any) -> Path: ...

    def replace(self) -> Self:
        """A twin with a workspace of its own, so that threads do not wait for each other."""


def checked_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or not n_jobs):
        raise ValueError(f"n_jobs must be a number of workers, -1 for all of them, or None, not {n_jobs!r}")
    return n_jobs and int(n_jobs)


def in_parallel(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], n_jobs: int | None) -> list[Any]:
    """The result of each call, in order."""
    from joblib import Parallel, delayed

    return Parallel(checked_jobs(n_jobs))(delayed(function)(*arguments) for arguments in calls)


def solved_points(
    model: Sweepable, grids: Grids, settings: Mapping[str, Any]
) -> tuple[dict[int, Solution], SolveError | None]:
    """The solutions of a sweep by position in the product of its grids, and its error if some points failed."""
    try:
        return dict(enumerate(model.sweep(**grids, **{**settings, "progress": False}))), None
    except SolveError as error:
        if error.path is None:
            raise
        path, found = error.path, dict[int, Solution]()
        for position, point in enumerate(product(*grids.values())):  # the path keeps this order
            if len(found) < len(path):
                solved = (path.values[name][len(found)] for name in grids)
                if all(map(np.array_equal, point, solved)):
                    found[position] = path[len(found)]
        return found, error


def sweep_in_parallel(model: Sweepable, swept: Grids, n_jobs: int | None, settings: Mapping[str, Any]) -> Path:
    """The `Path` of `model.sweep` over these grids.

    Each worker gets one stretch of the right-hand sides, or else of the longest grid, along which it carries each
    point to the next. It reports in rounds that double in length, so an interrupt keeps half the work or more.
    """
    from joblib import effective_n_jobs

    shape = tuple(map(len, swept.values()))
    axis = list(swept).index("y") if len(swept.get("y", ())) > 1 else int(np.argmax(shape))
    split, positions = list(swept)[axis], np.arange(np.prod(shape)).reshape(shape)
    stretches = np.array_split(np.arange(shape[axis]), min(effective_n_jobs(checked_jobs(n_jobs)), shape[axis]))
    solved: dict[int, Solution] = {}
    errors: list[BaseException] = []
    try:
        for power in range(1, (len(stretches[0]) + 1).bit_length()):
            shares = [share for stretch in stretches if (share := stretch[2**power - 2 : 2 ** (power + 1) - 2]).size]
            calls = (
                (model.replace(), {**swept, split: [swept[split][i] for i in share]}, settings) for share in shares
            )
            for share, (found, error) in zip(shares, in_parallel(solved_points, calls, n_jobs), strict=True):
                own = positions.take(share, axis).ravel().tolist()
                solved.update({own[position]: solution for position, solution in found.items()})
                errors += [error] if error else []
    except KeyboardInterrupt as interrupt:
        errors = [interrupt]
    return path_or_error([solved[position] for position in sorted(solved)], sorted(solved), swept, errors)
