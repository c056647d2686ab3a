"""Solves and sweeps of one formulation, by the names of its parameters."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import product
from threading import RLock
from typing import Any

import numpy as np

from ..errors import SolveError
from ..modelling.formulation import Formulation
from ..modelling.parameters import Parameters
from ..progress import progress_bar
from ..quantities import Values
from ..results import Path, Solution
from .batch.stacking import Stacking
from .engine import Engine, Run, Settings
from .linalg.threads import one_blas_thread
from .paths.keywords import read_grids
from .paths.parallel import in_parallel
from .paths.sweep import path_or_error, solve_point, sweep
from .report import solutions


class Workspace:
    """It keeps the scaled data, the compiled problems and the last point, for one thread at a time."""

    def __init__(
        self, formulation: Formulation, parameters: Parameters, restate: Callable[[Values], Formulation]
    ) -> None:
        """`restate` reads the problem again, for other values of the parameters that are built into it."""
        self.formulation, self.parameters, self._restate = formulation, parameters, restate
        self._engines: dict[bool, Engine] = {}
        self._last_run: Run | None = None  # which a slider or a loop continues
        self._lock = RLock()

    def suited(self, values: Values) -> Formulation:
        with self._lock:
            if not self.formulation.suits(values):
                self.formulation, self._engines, self._last_run = self._restate(values), {}, None
            return self.formulation

    @contextmanager
    def engine(self, reduce: bool = True, values: Values | None = None) -> Iterator[Engine]:
        with self._lock, one_blas_thread():
            (self.formulation if values is None else self.suited(values)).data.require_unchanged()
            if reduce not in self._engines:
                self._engines[reduce] = Engine(self.formulation, reduce)
            yield self._engines[reduce]

    def solve(self, values: Values, settings: Settings, in_a_loop: bool = False) -> Solution:
        """`in_a_loop`, it continues from the last point however far that is, and spends no solves on explaining."""
        with self.engine(settings.reduce, values) as engine:
            last, self._last_run = self._last_run, None
            run = (
                last
                if last and last.settings == settings and (in_a_loop or last.is_near(values))
                else Run(engine, settings)
            )
            outcome = solve_point(run, values, carry=run is last or in_a_loop and bool(values), explain=not in_a_loop)
            self._last_run = run if in_a_loop or settings == Settings(tolerance=settings.tolerance) else None
            return solutions(engine.scaling, [outcome])[0]

    def grids(
        self, points: int, grids: Mapping[str, Any], progress: bool
    ) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        numbers = {name: grid for name, grid in grids.items() if np.isscalar(grid) and name in self.formulation.frozen}
        self.suited(self.parameters.values(numbers))
        return read_grids(self.parameters, self.engine, points, grids, progress)

    def sweep(
        self, fixed: Values, swept: Mapping[str, Any], settings: Settings, progress: bool, n_jobs: int | None = None
    ) -> Path:
        """`n_jobs` is for the chunks of a sweep that `stacks`."""
        first = {**fixed, **{name: grid[0] for name, grid in swept.items()}}
        with self.engine(settings.reduce, first) as engine:
            if not self._is_one_reading(swept):
                return self.one_by_one(lambda point: {**fixed, **point}, swept, settings, progress)
            in_workers = partial(in_parallel, n_jobs=n_jobs) if n_jobs else None
            return sweep(Run(engine, settings), fixed, swept, self.parameters.roles, progress, in_workers)

    def _is_one_reading(self, swept: Mapping[str, Any]) -> bool:
        are_finite = all(name == "y" and self.formulation.data.m or np.isfinite(g).all() for name, g in swept.items())
        return are_finite and not swept.keys() & self.formulation.frozen.keys()

    def stacks(self, fixed: Values, swept: Mapping[str, Any], settings: Settings) -> bool:
        with self.engine(settings.reduce) as engine:
            return self._is_one_reading(swept) and Stacking(engine.scaling, fixed, swept).accepts(settings)

    def one_by_one(
        self,
        values_at: Callable[[dict[str, Any]], Values],
        swept: Mapping[str, Any],
        settings: Settings,
        progress: bool,
    ) -> Path:
        """A sweep whose points may each need a new reading."""
        solved, errors = dict[int, Solution](), list[BaseException]()
        try:
            for k, point in progress_bar(list(enumerate(product(*swept.values()))), "sweep", "point", progress):
                try:
                    solved[k] = self.solve(values_at(dict(zip(swept, point, strict=True))), settings, in_a_loop=True)
                except SolveError as error:
                    errors.append(error)
        except KeyboardInterrupt as interrupt:
            errors = [interrupt]
        self._last_run = None
        return path_or_error(list(solved.values()), list(solved), swept, errors)
