"""A user's own penalty or constraint, written in CVXPY as a function of x, or of x and the intercept."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp

from ..data import Data
from ..notation import Formula, Page
from ..notation.atoms import called, of_own_function, takes_intercept
from ..reading.drafts import Draft
from ..reading.forms import Form
from ..reading.reader import Reader
from ..reading.scope import Leaf
from ..reading.summands import summands
from .base import Term, term
from .constraints import Constraint
from .own import OwnTerm, require_convex
from .penalties import Penalty
from .pieces import Piece


def _tried(own: Term, function: Any, data: Data) -> tuple[Any, list[Leaf]]:
    """What the user's function makes of new variables."""
    if not callable(function):
        raise TypeError(f"{own.label!r} needs a function of x, not {function!r}")
    x, intercept = cp.Variable(data.n, name="x"), cp.Variable(name="intercept")
    leaves = [Leaf(x, Form.of("x", 1.0, data.n), 1.0)]
    if takes_intercept(function):
        if not data.intercept:
            raise ValueError(f"{own.label!r} is a function of x and the intercept, but the model has intercept=False")
        leaves.append(Leaf(intercept, Form.of("intercept", 1.0, 1), 1.0))
    try:
        return called(function, x, intercept), leaves
    except Exception as error:
        raise ValueError(f"{own.label!r} failed on a CVXPY variable of size {data.n}: {error}") from error


@term
class CustomPenalty(OwnTerm, Penalty):
    """gamma·function(x), where `function` returns a convex scalar CVXPY expression.

    A function of two arguments also gets the intercept. It may hold variables of its own, and its Parameters
    become the model's. Norms, squares, `abs`, `pos`, maxima and `huber` are as exact as built-in terms; any other
    atom is left to the conic solver. A bare function among `penalties=` has strength 1.

    >>> above_one = ls.CustomPenalty(2.0, lambda x: cp.sum(cp.pos(x - 1)))
    >>> ls.Model(None, [0.5, 2, 4], penalties=[above_one]).solve().x
    array([0.5, 1. , 2. ])
    """

    function: Callable[..., cp.Expression] | None = None

    def built(self, data: Data) -> tuple[list[Any], list[Leaf]]:
        built, leaves = _tried(self, self.function, data)
        if not isinstance(built, cp.Expression) or built.size != 1:
            raise TypeError(f"penalty {self.label!r} must return one CVXPY scalar, not {built!r}")
        require_convex("penalty", self, built)
        return [built], leaves

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        def drafts_of(reader: Reader, trees: list[Any]) -> list[Draft]:
            drafts = reader.whole_objective(summands(trees[0], reader.scope))
            return [replace(draft, weights=draft.weights.times(strength)) for draft in drafts]

        return self.read(data, drafts_of)

    def written_unscaled(self, page: Page) -> list[Formula]:
        return of_own_function(self.function, page, is_constraint=False)


@term
class CustomConstraint(OwnTerm, Constraint):
    """The CVXPY constraint, or list of them, that `function` makes from x, or from x and the intercept.

    A bare function among `constraints=` becomes one of these. It is read as a `CustomPenalty` is.

    >>> ordered = ls.CustomConstraint(lambda x: x[0] <= x[1], name="ordered")
    >>> ls.Model(None, [3, 1], constraints=[ordered]).solve().x.round(6)
    array([2., 2.])
    """

    function: Callable[..., cp.Constraint | list[cp.Constraint]]

    def built(self, data: Data) -> tuple[list[Any], list[Leaf]]:
        built, leaves = _tried(self, self.function, data)
        constraints = list(built) if isinstance(built, list | tuple) else [built]
        for constraint in constraints:
            if not isinstance(constraint, cp.Constraint):
                raise TypeError(f"constraint {self.label!r} must return CVXPY constraints, not {constraint!r}")
            require_convex("constraint", self, constraint)
        return constraints, leaves

    def pieces(self, data: Data) -> list[Piece]:
        def drafts_of(reader: Reader, trees: list[Any]) -> list[Draft]:
            for constraint in trees:
                reader.constrain(constraint)
            return []

        return self.read(data, drafts_of)

    def written(self, page: Page) -> list[Formula]:
        return of_own_function(self.function, page, is_constraint=True)
