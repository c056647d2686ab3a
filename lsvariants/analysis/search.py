"""The search that cross-validation and the rules share: score a grid, go past an edge that wins, and refine."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .. import inputs
from ..arrays import Array
from ..errors import InfeasibleError, SolveError, warn_caller
from ..model import Model
from ..results import brief
from ..solving.paths.keywords import read_grids
from ..solving.paths.sweep import point_values
from ..terms.base import Role
from .strengths import least, point_at, require_model, simplicity

Record = TypeVar("Record")
Grids: TypeAlias = Mapping[str, list[Any]]

STRETCH = 10 ** (np.arange(1, 7) / 2)  # the factors by which one extension goes past an edge: three decades
MOST_EXTENSIONS = 4  # twelve decades past a grid that already spans the path leave only rounding
FLAT = 1e-5  # a score that changes by less than this share in half a decade has come to its limit
ROUNDING = 1e-10  # of a score
SPLIT = 4  # parts into which a refinement cuts the steps beside the best value
MOST_REFINEMENTS = 5  # enough for a step of twenty decades
_SCALES = (Role.STRENGTH, Role.BOUND, Role.FIT_BOUND, Role.THRESHOLD, Role.WIDTH)  # the roles with no natural limits


class Search(Generic[Record]):
    """The grids of at most two parameters, as `sweep` takes them. Only those that the user left open are changed."""

    def __init__(self, model: Model, points: int, grids: Mapping[str, Any], progress: bool) -> None:
        workspace = require_model(model).workspace
        self.model, self.points, self.progress = model, points, inputs.flag(progress, "progress")
        if all(np.isscalar(grids.get(name)) for name in model.specs) and np.ndim(grids.get("y", 0)) < 2:
            self.fixed, self.grids = workspace.parameters.complete(grids), dict[str, list[Any]]()
        else:
            self.fixed, self.grids = read_grids(workspace.parameters, workspace.engine, points, grids, progress)
        if "y" in self.grids:
            raise ValueError("y is data, not a parameter to choose; give one right-hand side")
        if len(self.grids) > 2:
            names = ", ".join(self.grids)
            raise ValueError(f"choose at most two parameters at once, not {names}; give the others one value")
        scales = [name for name in self.grids if model.specs[name].role in _SCALES]
        self._given = [name for name in scales if grids.get(name) is not None]
        self._open = [name for name in scales if name not in self._given]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.grids.values()))

    @property
    def values(self) -> dict[str, Array]:
        return point_values(self.grids) if self.grids else {}

    @property
    def scores(self) -> Array:
        """The score of each point; inf where there is no solution."""
        return self._scores.ravel()

    @property
    def records(self) -> list[Record | None]:
        return [None if isinstance(record, SolveError) else record for record in self._records.flat]

    @property
    def best(self) -> int:
        return least(self.scores, simplicity(self.model, self.values)) if self.grids else 0

    def run(
        self,
        evaluate: Callable[[Grids], Sequence[Record | SolveError]],
        score: Callable[[list[Record]], Array],
        precision: float,
        negligible: float = 0.0,
    ) -> None:
        """Find the least score, to within a factor of 1 + `precision` in each open parameter.

        `evaluate` gives a record, or the failure, for each point of a product of grids, and `score` judges
        all the records together. In the end an open grid has `points` values again, the best among them.
        A score that is a `negligible` share of the largest is not chased further.
        """
        self._evaluate, self._score = evaluate, score
        self._set(self._evaluated(self.grids))
        self._require_solutions()
        if self.points > 2:  # or else a grid has no inside
            for name in self._open:
                self._extend(name, negligible)
            coarse = {name: self._sizes(name) for name in self._open}
            for name in self._open:
                self._refine(name, precision)
            self._warn_of_failures()
            for name in self._open:
                self._thin(name, coarse[name])
        for name in self._given:
            self._warn_of_edge(name)

    def _evaluated(self, grids: Grids) -> Array:
        records = self._evaluate(grids)
        return np.fromiter(records, dtype=object, count=len(records)).reshape([len(grid) for grid in grids.values()])

    def _set(self, records: Array) -> None:
        solved = np.array([not isinstance(record, SolveError) for record in records.flat])
        scores = np.full(records.size, np.inf)
        if solved.any():
            scores[solved] = self._score(records.ravel()[solved].tolist())
        self._records, self._scores = records, scores.reshape(records.shape)

    def _require_solutions(self) -> None:
        """A point that the user asked for must be solved, unless its bound on the loss is out of reach."""
        failures = [record for record in self._records.flat if isinstance(record, SolveError)]
        fit_is_bounded = self.model.loss.label not in self.model.formulation.groups
        for failure in failures:
            is_excused = self._open or fit_is_bounded and isinstance(failure, InfeasibleError)
            if not is_excused or len(failures) == self._records.size:
                raise failure

    def _axis(self, name: str) -> int:
        return list(self.grids).index(name)

    def _sizes(self, name: str) -> Array:
        return np.array([np.max(value) for value in self.grids[name]])

    def _place(self, name: str) -> int:
        """Where the best point lies in this grid."""
        return int(np.unravel_index(self.best, self.shape)[self._axis(name)])

    def _line(self, name: str) -> tuple[Any, ...]:
        """The index of the points that differ from the best one in this parameter alone."""
        best = np.unravel_index(self.best, self.shape)
        return tuple(slice(None) if other == name else k for other, k in zip(self.grids, best, strict=True))

    def _add(self, name: str, sizes: Array) -> None:
        """Evaluate these values too, and keep the grid in its order."""
        old, grid = self._sizes(name), self.grids[name]
        new = [size * (grid[old.argmax()] / old.max()) for size in sizes.tolist()]
        records = np.concatenate([self._records, self._evaluated({**self.grids, name: new})], self._axis(name))
        order = np.argsort(np.append(old, sizes) * np.sign(old[-1] - old[0]), kind="stable")
        self.grids[name] = [[*grid, *new][k] for k in order]
        self._set(records.take(order, self._axis(name)))

    def _keep(self, name: str, kept: Array) -> None:
        self.grids[name] = [self.grids[name][k] for k in kept]
        self._records, self._scores = (table.take(kept, self._axis(name)) for table in (self._records, self._scores))

    def _extend(self, name: str, negligible: float) -> None:
        """Go on past an edge that wins, until the best value is inside or the score has stopped changing."""
        for _ in range(MOST_EXTENSIONS):
            sizes, place, line = self._sizes(name), self._place(name), self._line(name)
            if 0 < place < len(sizes) - 1 or not 0 < sizes.min() < sizes.max() or self.scores.min() == np.inf:
                return
            self._add(name, sizes[place] * (STRETCH if sizes[place] == sizes.max() else 1 / STRETCH))
            outwards = np.arange(len(self.grids[name]))[:: 1 if place else -1]
            scores = self._scores[line][outwards[len(sizes) - 1 :]]
            scores = scores[: 1 + np.isfinite(scores[1:]).cumprod().sum()]
            changes = np.abs(np.diff(scores)) > FLAT * np.abs(scores[1:])
            changes &= np.abs(scores[1:]) >= negligible * self.scores[np.isfinite(self.scores)].max()
            useful = np.flatnonzero(changes).max(initial=-1) + 1
            if scores[-1] - scores.min() > ROUNDING * abs(scores[-1]):  # a minimum, however shallow
                useful = max(useful, scores.argmin() + 1)
            if useful < len(STRETCH):
                return self._keep(name, np.sort(outwards[: len(sizes) + useful]))

    def _refine(self, name: str, precision: float) -> None:
        for _ in range(MOST_REFINEMENTS):
            sizes, place = self._sizes(name), self._place(name)
            if not 0 < place < len(sizes) - 1 or not sizes.min() > 0:
                return
            beside = sizes[[place - 1, place + 1]]
            far = beside[np.abs(np.log(beside / sizes[place])) > np.log1p(precision)]
            if not far.size:
                return
            self._add(name, np.geomspace(sizes[place], far, SPLIT + 1)[1:-1].ravel())

    def _thin(self, name: str, coarse: Array) -> None:
        """Keep `points` of the coarse values, evenly, with the best in place of the nearest."""
        sizes, place = self._sizes(name), self._place(name)
        if len(sizes) > self.points:
            kept = np.flatnonzero(np.isin(sizes, coarse))
            kept = kept[np.linspace(0, len(kept) - 1, self.points).round().astype(int)]
            if place not in kept:
                kept[1 + np.abs(kept[1:-1] - place).argmin()] = place
            self._keep(name, kept)

    def _warn_of_failures(self) -> None:
        for name in self._open:
            place = self._place(name)
            beside = self._records[self._line(name)][max(place - 1, 0) : place + 2]
            if any(isinstance(each, SolveError) and not isinstance(each, InfeasibleError) for each in beside):
                warn_caller(f"a value of {name} next to the best one could not be solved, and may be better still")

    def _warn_of_edge(self, name: str) -> None:
        sizes, scores = self._sizes(name), self._scores[self._line(name)]
        size = sizes[self._place(name)]
        is_tied = (scores[sizes != size] - scores.min() <= FLAT * abs(scores.min())).any()  # the path has ended
        if size and np.ptp(sizes) and size in (sizes.min(), sizes.max()) and not is_tied:
            warn_caller(
                f"the best {name}, {brief(point_at(self.values, self.best)[name])}, is the "
                f"{'smallest' if size == sizes.min() else 'largest'} of its grid, so a better one may lie beyond; "
                f"widen the grid, or give {name}=None to have it searched"
            )
