"""Model: data and terms, as a CVXPY problem to read and as something to solve."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, Unpack

import cvxpy as cp
import numpy as np

from . import inputs
from .arrays import MatrixLike, VectorLike
from .data import ARGUMENTS, Data
from .explain import statement
from .explain.summary import summary
from .modelling import composition
from .modelling.composition import Changes, Constraints, Losses, Penalties
from .modelling.formulation import Formulation
from .modelling.parameters import Grid, Parameters, Value
from .modelling.responses import as_given, filled, series_names
from .modelling.textbook import TextbookProblem
from .results import Path, Solution
from .solving.engine import Settings
from .solving.paths.parallel import checked_jobs, sweep_in_parallel
from .solving.workspace import Workspace
from .terms import SquaredLoss
from .terms.base import Term
from .terms.losses import Loss
from .terms.own import STAND_IN
from .terms.uncertainty import Uncertainty


class Model:
    """Minimise loss(Ax + intercept − y) + Σ penalties(x) subject to the constraints.

    With `uncertainty`, the loss is its worst or its expected value over the perturbations of A.
    `A=None` is the identity. An integer `sample_weight` counts a row that many times. The
    intercept is never penalised, constrained or perturbed. With `standardize`, each penalty acts on
    s∘x, for s the columns' standard deviations; x, constraints and radii stay in the units of A.

    >>> model = ls.Model(A, y, loss=ls.Huber(1.0), penalties=[ls.L1(5.0)], constraints=[ls.Nonnegative()])
    >>> sorted(model.parameters)
    ['delta', 'gamma']
    >>> model.solve(gamma=1e3).support
    array([], dtype=int64)
    """

    def __init__(
        self,
        A: MatrixLike | None,
        y: VectorLike,
        *,
        loss: Losses = None,
        penalties: Penalties = (),
        constraints: Constraints = (),
        uncertainty: Uncertainty | None = None,
        sample_weight: VectorLike | None = None,
        intercept: bool = False,
        standardize: bool = False,
    ) -> None:
        data = Data.checked(A, y, sample_weight, intercept, standardize)
        self._compose(data, loss, penalties, constraints, uncertainty)
        composition.warn_of_idle_terms(self.penalties, self.constraints, self.data)

    def _compose(self, data: Data, loss: Any, penalties: Any, constraints: Any, uncertainty: Any) -> None:
        sets = (
            []
            if uncertainty is None
            else [composition.of_kind(uncertainty, Uncertainty, "uncertainty", "ls.FrobeniusBall(0.1)")]
        )
        if loss is None:
            loss = uncertainty.default_loss() if sets else SquaredLoss()
        penalties, constraints = composition.as_penalties(penalties), composition.as_constraints(constraints)
        given = [composition.as_loss(loss), *sets, *penalties, *constraints]
        terms: list[Any] = [term.placed(data) for term in composition.labelled(given)]
        others = terms[1 + len(sets) :]
        self.data, self.specs = data, composition.specs_of(terms)
        self.loss: Loss = terms[0]
        self.uncertainty: Uncertainty | None = terms[1] if sets else None
        self.penalties: tuple[Term, ...] = tuple(others[: len(penalties)])
        self.constraints: tuple[Term, ...] = tuple(others[len(penalties) :])
        self.formulation = Formulation.of(data, self.loss, self.uncertainty, others)
        self.partial_path: Path | None = None
        watched = {name: parameter for term in terms for name, parameter in term.watched(data).items()}
        self.workspace = Workspace(
            self.formulation, Parameters(self.specs, data, watched), partial(_restated, data, terms, len(sets))
        )

    @classmethod
    def _composed(cls, *parts: Any) -> "Model":
        model = cls.__new__(cls)
        model._compose(*parts)
        return model

    def _parts(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "data": self.data.with_y(values["y"]),
            "loss": self.loss.given(values),
            "penalties": [term.given(values) for term in self.penalties],
            "constraints": [term.given(values) for term in self.constraints],
            "uncertainty": self.uncertainty and self.uncertainty.given(values),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        # A solved cvxpy.Problem does not pickle, so the other side builds its own.
        return Model._composed, tuple(self._parts(self.values()).values())

    def replace(self, **changes: Unpack[Changes]) -> "Model":
        """A model with other values for any of the constructor's arguments, or for `data`, which may be (A, y).

        What stays is matched to new data as it was to the old: by label if it has labels, else by position.

        >>> ls.lasso(A, y, 1.0).replace(constraints=[ls.Nonnegative()], A=A[:10], y=y[:10])
        Model(10×5: SquaredLoss(), L1(gamma=1.0), Nonnegative())
        """
        parts = self._parts(self.values())
        if unknown := changes.keys() - {*ARGUMENTS, *parts}:
            choices = ", ".join([*ARGUMENTS, *parts])
            raise TypeError(f"cannot replace {', '.join(sorted(unknown))}; choose from {choices}")
        given: dict[str, Any] = {name: value for name, value in changes.items() if name in ARGUMENTS}
        terms = {name: value for name, value in changes.items() if name in parts}
        data = changes.get("data", parts["data"])
        if not isinstance(data, Data):
            if not (isinstance(data, tuple | list) and len(data) == 2) or given.keys() & {"A", "y"}:
                raise TypeError("data must be another model's data, or a pair (A, y) in place of A= and y=")
            data, given = parts["data"], given | {"A": data[0], "y": data[1]}
        return Model._composed(*(parts | terms | {"data": data.changed(**given) if given else data}).values())

    def with_values(self, values: Mapping[str, Value]) -> "Model":
        """A model of its own whose parameters and y are these, as `values` returns them.

        >>> model = ls.lasso(A, y)
        >>> model.with_values(model.values(gamma=2))
        Model(20×5: SquaredLoss(), L1(gamma=2.0))
        """
        return Model._composed(*self._parts(values).values())

    @cached_property
    def _textbook(self) -> TextbookProblem:
        textbook = TextbookProblem(self.workspace.suited(self.values()), self.values())
        self.workspace.parameters.linked = textbook.parameters
        return textbook

    @property
    def problem(self) -> cp.Problem:
        """The cvxpy.Problem in the user's units, to print, extend or solve. `solve` leaves it untouched."""
        return self._textbook.problem

    @property
    def x(self) -> cp.Variable:
        """The cvxpy.Variable of `problem`."""
        return self._textbook.variables["x"]

    @property
    def intercept(self) -> cp.Variable | None:
        """The intercept's cvxpy.Variable in `problem`, or None."""
        return self._textbook.variables.get("intercept")

    @property
    def y(self) -> cp.Parameter | None:
        """The cvxpy.Parameter that holds y in `problem`, or None where CVXPY could not afford one so long."""
        return self._textbook.parameters.get("y")

    @property
    def parameters(self) -> dict[str, cp.Parameter]:
        """The cvxpy.Parameters by name. A value set on one is also the default for `solve` and `sweep`."""
        return {name: self._textbook.parameters[name] for name in self.specs}

    def values(self, **overrides: Value) -> dict[str, Any]:
        """The checked value of y and of each parameter (None if it has none yet), after these overrides."""
        return self.workspace.parameters.values(overrides)

    def objective(self, x: VectorLike, intercept: float = 0.0, **parameters: Value) -> float:
        """The objective at any x, whether or not it meets the constraints.

        >>> ls.lasso(None, [3, 1], gamma=2).objective([1, 1])
        6.0
        """
        values = self.workspace.parameters.complete(parameters)
        return sum(
            self.workspace.suited(values)
            .term_values(self.data.per_column(x, "x", fill=False), intercept, values)
            .values()
        )

    def solve(
        self,
        *,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        polish: bool = True,
        reduce: bool = True,
        tolerance: float = 1e-6,
        **parameters: Value,
    ) -> Solution:
        """Solve, with these values of the parameters or of `y` for this call only.

        The answer is certified to `tolerance`, or a `SolveError` is raised. `polish=False` returns
        the solver's own point with its error reported, not enforced; `reduce=False` gives the
        solver all the rows and columns.

        >>> ls.ridge(None, [2, 4]).solve(gamma=1, solver="SCS").x
        array([1., 2.])
        """
        settings = Settings.checked(solver, solver_options, polish, reduce, tolerance)
        return self.workspace.solve(self.workspace.parameters.complete(parameters), settings)

    def sweep(
        self,
        *,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        polish: bool = True,
        reduce: bool = True,
        tolerance: float = 1e-6,
        points: int = 50,
        progress: bool = True,
        n_jobs: int | None = None,
        **grids: Grid,
    ) -> Path:
        """Solve for each value of a parameter or each row of `y`; several keywords give their product.

        A keyword with one number fixes that parameter, and one with None gets `points` values
        chosen from where its path starts. With no grid at all, the parameters that have no value
        are swept, or else the first strength or bound. After a failure or an interrupt, the points
        already solved are in the exception's `path` and in `partial_path`. `n_jobs` shares the points
        among that many joblib workers (-1 for all cores), with no progress bar.

        >>> path = ls.lasso(None, [3, -1]).sweep(points=4)
        >>> path.values["gamma"]
        array([3.   , 0.3  , 0.03 , 0.003])
        """
        settings = Settings.checked(solver, solver_options, polish, reduce, tolerance)
        in_parallel = checked_jobs(n_jobs) not in (None, 1)
        names = series_names(grids.get("y"))
        fixed, swept = self.grids(points, progress=progress, **grids)
        self.partial_path = None
        try:
            if in_parallel and not self.workspace.stacks(fixed, swept, settings):
                path = sweep_in_parallel(self.with_values(fixed), swept, n_jobs, vars(settings))
            else:
                path = self.workspace.sweep(fixed, swept, settings, progress, n_jobs if in_parallel else None)
        except BaseException as error:
            if isinstance(solved := getattr(error, "path", None), Path):
                self.partial_path = error.path = as_given(solved, swept, names)  # type: ignore[attr-defined]
            raise
        return as_given(path, swept, names)

    def grids(
        self, points: int = 50, *, progress: bool = False, **grids: Grid
    ) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """What `sweep` makes of its keywords: the fixed values, and the list of values for each swept name."""
        if grids.get("y") is not None:
            grids["y"] = filled(grids["y"])
        return self.workspace.grids(points, grids, progress)

    def latex(self, **parameters: Value) -> str:
        r"""The problem as a textbook sets it, and as a notebook shows it. Uncertainty is followed by its counterpart.

        >>> print(ls.nonnegative(A, y).latex())
        \begin{aligned}
        \underset{x}{\text{minimize}} \quad & \tfrac{1}{2} \, \|A x - y\|_2^2 \\
        \text{subject to} \quad & x \ge 0
        \end{aligned}
        """
        return statement.latex(self.formulation, self.values(**parameters))

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def code(self, **parameters: Value) -> str:
        """A CVXPY script that defines `x` and `problem`, and expects each array under the keyword it was given by.

        >>> print(ls.lasso(A, y, gamma=2).code(), end="")
        # Expects A, y.
        import cvxpy as cp
        <BLANKLINE>
        gamma = 2
        <BLANKLINE>
        x = cp.Variable(5)
        objective = 0.5 * cp.sum_squares(A @ x - y) + gamma * cp.norm1(x)
        problem = cp.Problem(cp.Minimize(objective))
        problem.solve(solver=cp.CLARABEL)
        """
        return statement.code(self.formulation, self.values(**parameters))

    def summary(self, *, reduce: bool = True, **parameters: Value) -> str:
        """What the conic solver receives: LP, QP or SOCP, its cones, the Parameters, and the reductions applied.

        >>> ls.chebyshev(A, y).summary().split()[:2]
        ['Problem', 'LP']
        """
        values = self.values(**parameters)
        with self.workspace.engine(inputs.flag(reduce, "reduce"), values) as engine:
            complete = {
                name: getattr(self.specs[name], "stand_in", STAND_IN) if v is None else v for name, v in values.items()
            }
            return summary(engine, values, complete, reduce)

    def __repr__(self) -> str:
        values = self.values()
        terms = [self.loss, *composition.listed(self.uncertainty), *self.penalties, *self.constraints]
        extras = [name for name in ("intercept", "sample_weight", "standardize") if np.any(getattr(self.data, name))]
        return f"Model({self.data.m}×{self.data.n}: {', '.join([*(repr(t.given(values)) for t in terms), *extras])})"


def _restated(data: Data, terms: list[Any], sets: int, values: Mapping[str, Any]) -> Formulation:
    loss, *others = (term.given(values) for term in terms)
    return Formulation.of(data, loss, others[0] if sets else None, others[sets:])
