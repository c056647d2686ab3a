"""Check that a list of terms makes a model, and give each term a label of its own."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypedDict

import cvxpy as cp
import numpy as np

from ..arrays import MatrixLike, VectorLike
from ..data import Data
from ..errors import warn_caller
from ..terms import L1, CustomConstraint, CustomPenalty, FitBound, Simplex, TotalVariation, Unscaled
from ..terms.base import RESERVED, ParameterSpec, Term
from ..terms.constraints import Constraint
from ..terms.custom_loss import CustomLoss
from ..terms.losses import Loss
from ..terms.own import OwnSpec
from ..terms.penalties import Penalty
from ..terms.uncertainty import Uncertainty

_Penalty: TypeAlias = Term | Callable[..., cp.Expression]
_Constraint: TypeAlias = Term | Callable[..., cp.Constraint | Sequence[cp.Constraint]]
Losses: TypeAlias = Loss | Callable[[cp.Expression], cp.Expression] | None
Penalties: TypeAlias = _Penalty | Iterable[_Penalty] | None
Constraints: TypeAlias = _Constraint | Iterable[_Constraint] | None


def of_kind(term: Any, kind: Any, name: str, example: str) -> Any:
    if not isinstance(term, kind):
        raise TypeError(f"{name} takes terms such as {example}, not {term!r}")
    return term


class Options(TypedDict, total=False):
    """The keywords of `Model`, which every named variant takes too."""

    loss: Losses
    penalties: Penalties
    constraints: Constraints
    uncertainty: Uncertainty | None
    sample_weight: VectorLike | None
    intercept: bool
    standardize: bool


class Changes(Options, total=False):
    """The keywords of `Model.replace`."""

    A: MatrixLike | None
    y: VectorLike
    data: Data | tuple[MatrixLike | None, VectorLike]


def listed(terms: Any) -> list[Any]:
    """One term, several or None, as a list."""
    return (
        [] if terms is None else list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    )


def _is_function(term: Any) -> bool:
    return callable(term) and (not isinstance(term, type) or issubclass(term, cp.Expression))  # as cp.abs is


def _own_name(function: Any) -> str | None:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else None


def as_loss(loss: Any) -> Loss:
    return of_kind(
        CustomLoss(loss) if _is_function(loss) else loss, Loss, "loss", "ls.Huber(1.0) or a function of the residual"
    )


def as_penalties(terms: Any) -> list[Term]:
    own = [Unscaled(CustomPenalty(None, t, name=_own_name(t))) if _is_function(t) else t for t in listed(terms)]
    return [of_kind(term, Penalty | Unscaled, "penalties", "ls.L1(0.1) or a function of x") for term in own]


def as_constraints(terms: Any) -> list[Term]:
    own = [CustomConstraint(t, name=_own_name(t)) if _is_function(t) else t for t in listed(terms)]
    if sum(isinstance(term, FitBound) for term in own) > 1:
        raise ValueError("constraints can hold only one FitBound")
    return [of_kind(term, Constraint, "constraints", "ls.Nonnegative() or a function of x") for term in own]


def labelled(terms: Sequence[Term]) -> list[Term]:
    """The terms, with a number added to the name of any that has a twin and no parameter."""
    result: dict[str, Term] = {}
    taken = {term.label for term in terms}
    for term in terms:
        if term.label in result:
            if term.specs():
                raise ValueError(f"two terms are called {term.label!r}, as would their parameters be; give one a name=")
            term = term.changed(
                name=next(f"{term.label}_{k}" for k in range(2, 10**6) if f"{term.label}_{k}" not in taken)
            )
            taken.add(term.label)
        result[term.label] = term
    return list(result.values())


def specs_of(terms: Sequence[Term]) -> dict[str, ParameterSpec]:
    specs: dict[str, ParameterSpec] = {}
    for term in terms:
        for name, spec in term.parameters().items():
            if name in specs and not (isinstance(spec, OwnSpec) and spec.is_same(specs[name])):
                raise ValueError(
                    f"two terms have a parameter called {name!r}; give one a name=, as in {term.label}'s name='other'"
                )
            if name in RESERVED:
                raise ValueError(f"name {name!r} is taken by an argument of solve or sweep; choose another")
            specs[name] = spec
    return specs


def warn_of_idle_terms(penalties: Sequence[Term], constraints: Sequence[Term], data: Data) -> None:
    on_simplex = any(isinstance(term, Simplex) for term in constraints)
    for term in penalties:
        weights, reason = getattr(term, "weights", None), None
        if weights is not None and not weights.any():
            reason = "all its weights are zero"
        elif isinstance(term, TotalVariation) and term.edges is None and max(term.shape or [data.n]) <= term.order:
            reason = "x is too short to have differences of that order"
        elif isinstance(term, L1) and on_simplex and term.matrix is term.center is None:
            is_even = weights is None or weights.min() == weights.max() < np.inf
            reason = "‖x‖₁ is constant on the simplex" if is_even else None
        if reason:
            warn_caller(f"penalty {term.label!r} has no effect on x: {reason}")
