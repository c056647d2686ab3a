"""A user's own penalty or constraint, written in CVXPY as a function of x."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from .. import inputs
from ..data import Data
from ..functions import Nonpositive, Opaque, Zero
from ..notation import Formula, Page
from ..notation.atoms import of_own_function
from .base import Term, term
from .constraints import Constraint
from .penalties import Penalty
from .pieces import Affine, Piece


def _tried(own: Term, function: Any, n: int) -> tuple[Any, Any]:
    """A variable, and what the user's function makes of it."""
    if not callable(function):
        raise TypeError(f"{own.label!r} needs a function of x, not {function!r}")
    x = cp.Variable(n, name="x")
    try:
        return x, function(x)
    except Exception as error:
        raise ValueError(f"{own.label!r} failed on a CVXPY variable of size {n}: {error}") from error


def _require_only_x(own: Term, built: Any, x: Any) -> None:
    if [variable.id for variable in built.variables()] != [x.id]:
        raise ValueError(f"{own.label!r} must depend on x and on no other variable: {built}")


@term
class CustomPenalty(Penalty):
    """gamma·function(x), where `function` returns a convex scalar CVXPY expression.

    A bare function among `penalties=` has strength 1 and no parameter. The model is solved and
    checked, but not polished.

    >>> quartic = ls.CustomPenalty(0.25, lambda x: cp.sum(x**4))
    >>> ls.Model(None, [2], penalties=[quartic]).solve().x.round(3)
    array([1.])
    """

    function: Callable[[Any], Any] | None = None

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        x, built = _tried(self, self.function, data.n)
        if not isinstance(built, cp.Expression) or built.size != 1:
            raise TypeError(f"penalty {self.label!r} must return one CVXPY scalar, not {built!r}")
        if not built.is_convex():
            raise ValueError(f"penalty {self.label!r} is not convex by CVXPY's rules (DCP): {built}")
        _require_only_x(self, built, x)
        assert self.function is not None
        return [Piece(Opaque(self.function, is_constraint=False), Affine.of_x(1.0, data.n), strength)]

    def written_unscaled(self, page: Page) -> list[Formula]:
        return of_own_function(self.function, page, is_constraint=False)


@term
class CustomConstraint(Constraint):
    """The CVXPY constraint, or list of them, that `function` makes from x.

    A bare function among `constraints=` becomes one of these. Affine constraints are as good as
    built-in ones; with any other the model is solved and checked, but not polished.

    >>> ordered = ls.CustomConstraint(lambda x: x[0] <= x[1], name="ordered")
    >>> ls.Model(None, [3, 1], constraints=[ordered]).solve().x.round(6)
    array([2., 2.])
    """

    function: Callable[[Any], Any]

    def constraints_on(self, x: Any) -> list[Any]:
        return _listed(self.function(x))

    def pieces(self, data: Data) -> list[Piece]:
        x, built = _tried(self, self.function, data.n)
        constraints = _listed(built)
        for constraint in constraints:
            if not isinstance(constraint, cp.constraints.constraint.Constraint):
                raise TypeError(f"constraint {self.label!r} must return CVXPY constraints, not {constraint!r}")
            if not constraint.is_dcp():
                raise ValueError(f"constraint {self.label!r} is not convex by CVXPY's rules (DCP): {constraint}")
            _require_only_x(self, constraint, x)
        if all(map(_is_linear, constraints)):
            return [piece for constraint in constraints for piece in self._linear(constraint, x)]
        return [Piece(Opaque(self.constraints_on, is_constraint=True), Affine.of_x(1.0, data.n))]

    def _linear(self, constraint: Any, x: Any) -> list[Piece]:
        """The constraint as Gx − h ≤ 0 or = 0, read from its value and its gradient at x = 0."""
        x.value = np.zeros(x.size)
        h, gradient = -np.ravel(constraint.expr.value, order="F"), constraint.expr.grad[x]
        G = sparse.csr_array(gradient.T if sparse.issparse(gradient) else np.reshape(gradient, (x.size, -1)).T)
        equality = isinstance(constraint, cp.constraints.Equality)
        rows = np.flatnonzero(equality | (h != np.inf))
        G, h = inputs.numbers(G[rows], repr(self.label)), inputs.numbers(h[rows], repr(self.label))
        return [Piece(Zero() if equality else Nonpositive(), Affine.of_x(G, x.size, h))] if rows.size else []

    def written(self, page: Page) -> list[Formula]:
        return of_own_function(self.function, page, is_constraint=True)


def _listed(built: Any) -> list[Any]:
    return list(built) if isinstance(built, list | tuple) else [built]


def _is_linear(constraint: Any) -> bool:
    comparison = isinstance(constraint, cp.constraints.Equality | cp.constraints.Inequality)
    return comparison and constraint.expr.is_affine() and not constraint.parameters()
