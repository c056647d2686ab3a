"""What `solve` and `sweep` return."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import cvxpy as cp
import numpy as np

from . import inputs
from .arrays import Array, MatrixLike, read_only
from .display import SHOWN, Displayed, Table, plain_frame, shortened
from .labels import named_columns
from .points import Points

if TYPE_CHECKING:
    import pandas as pd


class Duals(Mapping[str, Any]):
    """Each term's multiplier by name. A long one may be stored as the function that makes it."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries = entries

    def __getitem__(self, name: str) -> Any:
        entry = self._entries[name]
        entry = entry() if callable(entry) else entry
        return read_only(entry) if isinstance(entry, np.ndarray) else entry

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))


class FrozenDict(dict[str, Any]):
    """A dict that cannot be changed; unlike a MappingProxyType, it pickles."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("a result cannot be changed; dict(...) makes a copy that can")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __init__(self, entries: Mapping[str, Any]) -> None:
        super().__init__({name: read_only(v) if isinstance(v, np.ndarray) else v for name, v in entries.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


class Condition(NamedTuple):
    """A row of `Solution.conditions`, but for the multiplier."""

    term: str
    kind: str
    value: float
    slack: float
    active: str
    at: tuple[Any, ...]


class _Record(Displayed):
    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, which makes the arrays read-only again.
        return type(self), tuple(getattr(self, item.name) for item in fields(self))  # type: ignore[arg-type]


def _predictions(A: Any, X: Array, intercepts: Any, columns: inputs.Labels) -> Array:
    """A @ x + intercept for each row x of X, one to a column."""
    return inputs.matrix(named_columns(A, columns), "A", X.shape[1], columns, fewest_rows=0) @ X.T + intercepts


def brief(value: Any) -> str:
    """A parameter's value in a few characters."""
    return f"<{np.size(value)} values>" if np.ndim(value) else f"{value:.6g}"


@dataclass(frozen=True, eq=False, repr=False)
class Solution(_Record):
    """One solved problem, in the user's units.

    `residual` is Ax + intercept − y. `optimality` is our own bound on the relative error of
    `objective`, and `certificate` says of which kind. `duals` has each term's multiplier by name.
    `solver` produced the point, after the calls listed in `attempts`. For a model with a budget or
    a fit bound, `equivalent_gamma` is the strength at which the penalised form has the same x.

    >>> fit = ls.lasso(None, [3, -1, 0.5], gamma=1).solve()
    >>> fit.x, fit.support, fit.objective
    (array([2., 0., 0.]), array([0]), 3.125)
    """

    x: Array
    intercept: float
    objective: float
    residual: Array
    duals: Duals
    optimality: float
    certificate: str
    solver: str
    polished: bool
    attempts: tuple[str, ...]
    parameters: Mapping[str, Any]
    equivalent_gamma: float | None
    columns: inputs.Labels
    # Made on demand from the model's terms; a pickle holds the rows, and so neither the terms nor the data.
    _conditions: "tuple[Condition, ...] | Callable[[Solution], tuple[Condition, ...]]" = ()

    def __post_init__(self) -> None:
        self.x.flags.writeable = self.residual.flags.writeable = False
        object.__setattr__(self, "parameters", FrozenDict(self.parameters))

    @property
    def support(self) -> Array:
        """The positions of the nonzero coefficients."""
        return np.flatnonzero(self.x)

    def predict(self, A: MatrixLike) -> Array:
        """A @ x + intercept for new rows. A data frame's columns are matched by name, and others are ignored."""
        return _predictions(A, self.x[None], self.intercept, self.columns)[:, 0]

    def to_pandas(self) -> "pd.Series":
        """The coefficients, indexed by column name."""
        import pandas as pd

        return pd.Series(self.x, index=self.columns and pd.Index(self.columns), name="x", copy=True)

    def _condition_rows(self) -> tuple[Condition, ...]:
        return self._conditions(self) if callable(self._conditions) else self._conditions

    def conditions(self) -> "pd.DataFrame":
        """The optimality conditions, with a row for each term.

        `value` is what the term adds to the objective, and `slack` how far a constraint is from
        binding. `active` says which kinks and bounds x sits on, and `at` names those columns, rows,
        groups or scenarios. `multiplier` is the term's entry in `duals`.

        >>> table = ls.nonnegative(None, [3, -1]).solve().conditions()
        >>> table.loc["nonnegative", ["active", "at", "multiplier"]].tolist()
        ['1 of 2 tight', (1,), array([0., 1.])]
        """
        import pandas as pd

        table = pd.DataFrame(list(self._condition_rows()), columns=list(Condition._fields)).set_index("term")
        multipliers = pd.Series({term: self.duals[term] for term in table.index}, dtype=object)
        return plain_frame(table.assign(multiplier=multipliers))

    def __reduce__(self) -> tuple[Any, ...]:
        constructor, parts = super().__reduce__()
        return constructor, (*parts[:-1], self._condition_rows())

    def _table(self) -> Table:
        settings = "".join(f", {name}={brief(value)}" for name, value in self.parameters.items())
        shown = np.arange(len(self.x)) if len(self.x) <= SHOWN else self.support
        if len(shown) > SHOWN:
            shown = shown[np.argsort(-np.abs(self.x[shown]), kind="stable")]
        rows = [[str(self.columns[j]) if self.columns else f"x[{j}]", f"{self.x[j]:.6g}"] for j in shown[:SHOWN]]
        if self.intercept:
            rows.append(["intercept", f"{self.intercept:.6g}"])
        title = (
            f"Solution by {self.solver}{settings}: objective {self.objective:.6g}, {len(self.support)} of "
            f"{len(self.x)} nonzero, {self.certificate} {self.optimality:.0e}"
        )
        return Table(title, [], rows, len(shown), f"the {SHOWN} largest")


@dataclass(frozen=True, eq=False, repr=False)
class Path(_Record, Sequence[Solution]):
    """The solutions of a sweep, in the order given. Axis 0 of every array counts the points.

    `values` has each swept parameter's value at each point. With several keywords the last varies
    fastest, and `shape` holds their lengths. If y was swept over a data frame's rows, `series` has the
    name of each point's row.

    >>> path = ls.lasso(None, [3, -1]).sweep(gamma=[2, 0.5])
    >>> path.x
    array([[ 1. ,  0. ],
           [ 2.5, -0.5]])
    >>> path.values["gamma"], path[0].objective
    (array([2. , 0.5]), 4.5)
    """

    solutions: Sequence[Solution]
    values: Mapping[str, Array]
    shape: tuple[int, ...]
    series: inputs.Labels = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", FrozenDict(self.values))

    def __len__(self) -> int:
        return len(self.solutions)

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice | list[int] | Array) -> "Path": ...
    @overload
    def __getitem__(self, index: cp.Expression | cp.Constraint) -> Any: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, cp.Expression | cp.Constraint):  # of a `Program`
            each = [solution[index] for solution in self.solutions]  # type: ignore[index]
            return list(map(np.array, zip(*each, strict=True))) if each and type(each[0]) is list else np.array(each)
        if not isinstance(index, slice) and not np.ndim(index):
            return self.solutions[index]
        positions = np.arange(len(self))[index]
        is_lazy = isinstance(self.solutions, Points)
        kept: Any = self.solutions[positions] if is_lazy else tuple(self.solutions[k] for k in positions)  # type: ignore[call-overload]
        series = self.series and tuple(self.series[k] for k in positions)
        return Path(kept, {name: array[positions] for name, array in self.values.items()}, (len(kept),), series)

    def _each(self, name: str) -> Array:
        if isinstance(self.solutions, Points):
            return self.solutions.columns[name]
        return read_only(np.array([getattr(solution, name) for solution in self.solutions]))

    @property
    def x(self) -> Array:
        """The coefficients, of shape (points, columns)."""
        return self._each("x")

    @property
    def intercept(self) -> Array:
        """The intercept at each point."""
        return self._each("intercept")

    @property
    def objective(self) -> Array:
        """The optimal value at each point."""
        return self._each("objective")

    @property
    def optimality(self) -> Array:
        """The bound on the relative error at each point."""
        return self._each("optimality")

    @property
    def solver(self) -> tuple[str, ...]:
        """Who produced each point."""
        return tuple(self._each("solver").tolist())

    @property
    def columns(self) -> inputs.Labels:
        """The data frame's column names, or None."""
        return self.solutions[0].columns if self.solutions else None

    def predict(self, A: MatrixLike) -> Array:
        """The predictions for new rows, of shape (points, rows)."""
        if not self.solutions:
            raise ValueError("this path has no points to predict with")
        return _predictions(A, self.x, self.intercept, self.columns).T

    def to_pandas(self) -> "pd.DataFrame":
        """The coefficients, with a row for each point, indexed by the swept values (vectors by name or position)."""
        import pandas as pd

        levels = {name: array if array.ndim == 1 else np.arange(len(self)) for name, array in self.values.items()}
        if self.series:
            levels["y"] = pd.Index(self.series, tupleize_cols=False)
        index = pd.MultiIndex.from_arrays(list(levels.values()), names=list(levels))
        index = index if len(levels) > 1 else index.get_level_values(0)
        return pd.DataFrame(
            self.x if self.solutions else None, index=index, columns=self.columns and pd.Index(self.columns), copy=True
        )

    def _table(self) -> Table:
        header, rows = ["point", *self.values, "objective", "nonzero", "optimality", "solver"], []
        for i in np.unique(np.linspace(0, len(self) - 1, min(len(self), SHOWN)).round().astype(int)):
            fit = self.solutions[i]
            swept = {name: brief(array[i]) for name, array in self.values.items()}
            if self.series:
                swept["y"] = shortened(str(self.series[i]))
            found = f"{fit.objective:.6g}", str(len(fit.support)), f"{fit.optimality:.0e}", fit.solver
            rows.append([str(i), *swept.values(), *found])
        return Table(f"Path of {len(self)} points", header, rows, len(self), f"an evenly spaced sample of {SHOWN} out")
