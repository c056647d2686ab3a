"""What the keywords of a sweep ask for: the fixed values, and the grid of each swept parameter."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ... import inputs
from ...arrays import read_only
from ...data import Data
from ...entries import MISSING
from ...modelling.parameters import Parameters, require_complete
from ...progress import progress_bar
from ...terms.base import Role
from ...terms.pieces import Values
from ..engine import Engine
from .grid import default_grid

_WEAKEST = {Role.STRENGTH: 0.0, Role.WIDTH: 0.0, Role.RATIO: 0.5, Role.QUANTILE: 0.5, Role.LEVEL: 1.0}
_WEAKEST |= dict.fromkeys((Role.BOUND, Role.FIT_BOUND, Role.THRESHOLD), 1e100)


class _Grid(NamedTuple):
    points: Any  # a list, or a matrix with a right-hand side in each row


def read_grids(
    parameters: Parameters,
    engine_of: Callable[[], AbstractContextManager[Engine]],
    points: int,
    grids: Mapping[str, Any],
    progress: bool = False,
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    given: dict[str, Any] = {}
    for name, grid in grids.items():
        parameters.require_known(name)
        given[name] = grid if grid is None else _grid_points(grid, name, parameters.data)
    wanted = {
        name: grid.points if grid else grid for name, grid in given.items() if grid is None or isinstance(grid, _Grid)
    }
    fixed = parameters.values({name: grid for name, grid in given.items() if not isinstance(grid, _Grid)})
    if not wanted:
        wanted = dict.fromkeys(_names_to_sweep(parameters, fixed, given))
    if "y" in wanted and wanted["y"] is None:
        raise ValueError("y has no default grid; give one right-hand side in each row of a matrix")
    total = prod(inputs.count(points, "points") if grid is None else len(grid) for grid in wanted.values())
    inputs.refuse_huge(total, parameters.data.m + 3 * parameters.data.n, f"a sweep over {', '.join(wanted)}")
    swept = {name: _checked(parameters, name, grid) for name, grid in wanted.items() if grid is not None}
    # Each default grid is made with the other swept parameters at their weakest.
    weakest = {name: grid[0] if len(swept) == len(wanted) else min(grid, key=np.sum) for name, grid in swept.items()}
    weakest |= {
        name: _WEAKEST[parameters.specs[name].role] for name in wanted.keys() - swept.keys() if fixed[name] is None
    }
    values = require_complete(fixed | weakest)
    # The strengths come last, since their grids cover the values of the others.
    for name in sorted((k for k in wanted if k not in swept), key=lambda k: parameters.roles[k] is Role.STRENGTH):
        with engine_of() as engine, progress_bar(None, f"finding a grid for {name}", "solve", progress) as bar:
            settings = _extremes(values, swept, parameters.roles)
            grid = default_grid(engine, name, parameters.roles[name], settings, points, bar.update)
        swept[name] = [parameters.checked(name, value) for value in grid]
    return fixed, {name: swept[name] for name in wanted}


def _checked(parameters: Parameters, name: str, points: Any) -> Any:
    if isinstance(points, np.ndarray):  # its entries are known to be numbers, so only a missing one can be wrong
        if (missing := (points == MISSING).any(axis=0)).any():
            parameters.checked(name, np.where(missing, MISSING, 0.0))
        return read_only(points.copy())
    return [parameters.checked(name, value) for value in points]


def _extremes(values: Values, swept: Mapping[str, list[Any]], roles: Mapping[str, Role]) -> list[Values]:
    """The values with each parameter that moves a strength's path at the ends of its grid.

    Zero is a case apart: an elastic net starts ever higher as l1_ratio falls, but at 0 it is ridge.
    """
    ends = {
        name: sorted({min(grid), min(filter(None, grid), default=0.0), max(grid)})
        for name, grid in swept.items()
        if roles.get(name) in (Role.RATIO, Role.THRESHOLD, Role.WIDTH)
    }
    for name in (name for name in swept if roles.get(name) is Role.QUANTILE):  # the median's path starts highest
        ends[name] = sorted({min(grid := swept[name]), min(grid, key=lambda level: abs(level - 0.5)), max(grid)})
    return [{**values, **dict(zip(ends, corner, strict=True))} for corner in product(*ends.values())]


def _names_to_sweep(parameters: Parameters, values: Mapping[str, Any], fixed: Mapping[str, Any]) -> list[str]:
    free = [name for name in parameters.specs if name not in fixed]
    if fixed and not free:
        raise ValueError(f"sweep needs a list of values for {' or '.join(fixed)}; for one value use solve")
    if not free:
        raise ValueError("this model has no parameter to sweep; for many right-hand sides use sweep(y=Y)")
    main = (Role.STRENGTH, Role.BOUND, Role.FIT_BOUND)
    return [name for name in free if values[name] is None] or [
        min(free, key=lambda k: parameters.specs[k].role not in main)
    ]


def _grid_points(grid: Any, name: str, data: Data) -> Any:
    """The points of a grid, or the value itself if it is only one."""
    if isinstance(grid, range) and len(grid) > inputs.MOST_POINTS:
        inputs.refuse_huge(len(grid), 1, f"the grid of {name}")
    grid = list(islice(grid, inputs.MOST_POINTS + 1)) if isinstance(grid, Iterator) else grid
    if inputs.is_dict(grid):  # one vector, by label
        return grid
    if isinstance(grid, list | tuple) and grid and all(map(inputs.is_dict, grid)):
        return _Grid(list(grid))
    array = inputs.numbers(grid, name)
    if array.ndim == 0 or (name == "y" and array.ndim == 1):
        return grid if array.ndim == 0 or inputs.is_labelled(grid) else array
    if not array.shape[0]:
        raise ValueError(f"the grid of {name} is empty")
    inputs.refuse_huge(array.shape[0], 1, f"the grid of {name}")
    if name == "y" and array.shape[1] != data.m:
        raise ValueError(
            f"y must have one right-hand side of {data.m} entries in each row, not shape {array.shape}; transpose it?"
        )
    if inputs.is_labelled(grid) and array.ndim == 2:
        if name == "y":
            return _Grid(array[:, inputs.label_order(grid.columns, data.rows, name, "rows")])
        return _Grid([row for _, row in grid.iterrows()])
    if isinstance(grid, list | tuple) and (name != "y" or any(map(inputs.is_labelled, grid))):
        return _Grid(list(grid))
    return _Grid(array if name == "y" and isinstance(array, np.ndarray) and array.ndim == 2 else list(array))
