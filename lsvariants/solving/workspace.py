"""Solves and sweeps of one formulation, by the names of its parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import RLock
from typing import Any

from ..modelling.formulation import Formulation
from ..modelling.parameters import Parameters
from ..results import Path, Solution
from .engine import Engine, Run, Settings
from .linalg.threads import one_blas_thread
from .paths.keywords import read_grids
from .paths.sweep import solve_point, sweep
from .report import solutions


class Workspace:
    """It keeps the scaled data, the compiled problems and the last point, for one thread at a time."""

    def __init__(self, formulation: Formulation, parameters: Parameters) -> None:
        self.formulation, self.parameters = formulation, parameters
        self._engines: dict[bool, Engine] = {}
        self._last_run: Run | None = None  # which a slider continues
        self._lock = RLock()

    @contextmanager
    def engine(self, reduce: bool = True) -> Iterator[Engine]:
        with self._lock, one_blas_thread():
            self.formulation.data.require_unchanged()
            if reduce not in self._engines:
                self._engines[reduce] = Engine(self.formulation, reduce)
            yield self._engines[reduce]

    def solve(self, values: Mapping[str, Any], settings: Settings) -> Solution:
        with self.engine(settings.reduce) as engine:
            last, self._last_run = self._last_run, None
            run = last if last and last.settings == settings and last.is_near(values) else Run(engine, settings)
            outcome = solve_point(run, values, carry=run is last)
            self._last_run = run if settings == Settings(tolerance=settings.tolerance) else None
            return solutions(engine.scaling, [outcome])[0]

    def grids(self, points: int, grids: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        return read_grids(self.parameters, self.engine, points, grids)

    def sweep(self, fixed: Mapping[str, Any], swept: Mapping[str, Any], settings: Settings, progress: bool) -> Path:
        with self.engine(settings.reduce) as engine:
            return sweep(Run(engine, settings), fixed, swept, self.parameters.roles, progress)
