"""Solve a list of points in a good order, and keep what was solved if something goes wrong."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InaccurateError, InfeasibleError, SolveError
from ...progress import progress_bar
from ...results import Path, Solution
from ...terms.base import Role
from ...terms.pieces import Values
from ..batch.stacking import InWorkers, Stacking
from ..diagnose import infeasibility, is_singular
from ..engine import Run
from ..linalg.maps import ALL
from ..outcome import Outcome
from ..report import solutions
from .collected import Collected

_WHERE = "; they are in this error's `path` and in model.partial_path."


def solve_point(run: Run, values: Values, carry: bool, explain: bool = True) -> Outcome:
    """One point, with a failure explained in the user's terms."""
    try:
        return run.solve(values, carry)
    except (InfeasibleError, InaccurateError) as error:
        engine = run.engine
        if explain and (reason := infeasibility(engine.formulation, engine.scaling.problem(values), values)):
            raise reason from None
        if isinstance(error, InaccurateError) and error.best is not None:
            if explain and is_singular(error.best.problem):
                error.add_note("A is singular to working precision, so x is barely determined; add a small penalty.")
            error.best = solutions(engine.scaling, [error.best])[0]
        raise


def _axis_order(points: Sequence[Any], role: Role | None) -> list[int]:
    """From the simplest solution to the fullest; right-hand sides (no role) by distance from an outlying one."""
    table = np.array(points).reshape(len(points), -1)
    if role is None:
        outlier = table[np.argmax(np.square(table - table.mean(axis=0)).sum(axis=1))]
        return np.argsort(np.square(table - outlier).sum(axis=1), kind="stable").tolist()
    rising = role in (Role.BOUND, Role.LEVEL)
    return np.argsort(table.sum(axis=1) * (1 if rising else -1), kind="stable").tolist()


def visiting_order(grids: Mapping[str, Sequence[Any]], roles: Mapping[str, Role]) -> Array:
    """The positions in the product grid, as a snake in which each point neighbours the one before."""
    names = list(grids)
    positions = np.arange(np.prod([len(grids[name]) for name in names])).reshape([len(grids[name]) for name in names])
    positions = positions[np.ix_(*(_axis_order(grids[name], roles.get(name)) for name in names))]
    # A new y is the longest stride, so it changes least often.
    snake = positions.transpose(sorted(range(len(names)), key=lambda axis: names[axis] != "y"))
    while snake.ndim > 1:
        snake = snake.copy()
        snake[1::2] = snake[1::2, ::-1]
        snake = snake.reshape(-1, *snake.shape[2:])
    return snake


def point_values(grids: Mapping[str, Sequence[Any]], kept: list[int] | Array | slice = ALL) -> dict[str, Array]:
    """Each name's value at these points of the product of the grids, the last varying fastest."""
    if len(grids) == 1 and (isinstance(kept, slice) or len(kept) == sum(map(len, grids.values()))):
        return {name: np.asarray(grid) for name, grid in grids.items()}  # which does not copy a matrix of y
    indices = np.indices([len(grid) for grid in grids.values()]).reshape(len(grids), -1)[:, kept]
    return {name: np.asarray(grid)[index] for (name, grid), index in zip(grids.items(), indices, strict=True)}


def sweep(
    run: Run,
    fixed: Values,
    grids: Mapping[str, Sequence[Any]],
    roles: Mapping[str, Role],
    progress: bool,
    in_workers: InWorkers | None = None,
) -> Path:
    """Stack what can be stacked, and carry the rest from one point to the next."""
    stacking = Stacking(run.engine.scaling, fixed, grids)
    collected, errors = Collected(stacking), list[BaseException]()
    try:
        with progress_bar(None, "sweep", "point", progress, total=prod(stacking.shape)) as bar:
            if is_stacked := stacking.accepts(run.settings):
                for positions, stack, found in stacking.solved(in_workers):
                    collected.add_chunk(positions, stack, found)
                    bar.update(int(found.certified.sum()))
            is_stacked = is_stacked and bool(collected.is_solved.any())
            order = (~collected.is_solved).nonzero()[0] if is_stacked else visiting_order(grids, roles)
            for position in order.tolist():
                if is_stacked and "y" not in grids and position and collected.is_solved[position - 1]:
                    run.continuation.history = [collected.outcome(position - 1)]
                try:
                    collected.add(position, solve_point(run, stacking.values(position), carry=True, explain=not errors))
                except SolveError as error:
                    errors.append(error)
                bar.update()
    except KeyboardInterrupt as interrupt:
        errors = [interrupt]
    return path_or_error(collected.points(), collected.is_solved.nonzero()[0], grids, errors)


def path_or_error(
    found: Sequence[Solution], kept: list[int] | Array, grids: Mapping[str, Sequence[Any]], errors: list[Any]
) -> Path:
    """The path of the solutions at the positions `kept`. If there are errors, the first is raised, with that path."""
    shape = tuple(map(len, grids.values()))
    path = Path(
        tuple(found) if isinstance(found, list) else found,
        point_values(grids, kept),
        shape if len(kept) == prod(shape) else (len(kept),),
    )
    if not errors:
        return path
    notes = [note for note in getattr(errors[0], "__notes__", []) if not note.endswith(_WHERE)]
    errors[0].path, errors[0].__notes__ = path, [*notes, f"{len(path)} of {prod(shape)} points were solved{_WHERE}"]
    raise errors[0]
