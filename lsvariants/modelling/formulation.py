"""A model's terms as one list of pieces over one long vector of variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from ..arrays import Array
from ..data import Data
from ..terms.base import Term
from ..terms.bounds import FitBound
from ..terms.exclusion import Exclusion
from ..terms.losses import L2Loss, Loss, SquaredLoss
from ..terms.own import OwnSpec
from ..terms.pieces import Piece, Values
from ..terms.uncertainty import Uncertainty
from .textbook import best_own_variables


@dataclass(frozen=True, eq=False)
class Formulation:
    """`groups` holds each term's pieces under its label, and `terms` the terms themselves."""

    data: Data
    groups: Mapping[str, Sequence[Piece]]
    terms: Mapping[str, Term]
    # Those of a whole CVXPY problem: the values that it was read at, its objective's constant, and what is built in.
    read_at: Values = field(default_factory=dict)
    constant: Any = 0.0
    built_in: Values = field(default_factory=dict)

    @classmethod
    def of(cls, data: Data, loss: Loss, uncertainty: Uncertainty | None, others: Sequence[Term]) -> "Formulation":
        terms: dict[str, Term] = {loss.label: loss}
        if uncertainty is not None:
            terms[uncertainty.label] = uncertainty
        groups: dict[str, Sequence[Piece]] = {}
        if not any(isinstance(term, FitBound) for term in others):
            misfit = misfit_pieces(data, loss, uncertainty)
            groups[loss.label] = [piece for piece in misfit if piece.fits_data or uncertainty is None]
            if uncertainty is not None:
                groups[uncertainty.label] = [piece for piece in misfit if not piece.fits_data]
        for term in others:
            if isinstance(term, FitBound):
                misfit = misfit_pieces(data, loss, uncertainty, as_norm=True)
                term = term.changed(misfit=tuple(misfit), squared=isinstance(loss, SquaredLoss))
            for each in filter(None, (term, Exclusion.of(term))):
                terms[each.label], groups[each.label] = each, each.standardized(each.pieces(data), data)
        return cls(data, groups, terms)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for group in self.groups.values() for piece in group]

    @cached_property
    def widths(self) -> dict[str, int]:
        """The lengths of x, of the intercept and of the terms' own variables."""
        widths = {"x": self.data.n, "intercept": 1} if self.data.intercept else {"x": self.data.n}
        for row in (row for piece in self.pieces for row in (piece.argument, *piece.epigraph_rows)):
            widths |= {
                name: row.rows if isinstance(p, float) else p.shape[1]
                for name, p in row.parts.items()
                if name not in widths
            }
        return widths

    @cached_property
    def variables(self) -> dict[str, slice]:
        """Where each lies in the long vector."""
        ends = accumulate(self.widths.values())
        return {name: slice(end - width, end) for (name, width), end in zip(self.widths.items(), ends, strict=True)}

    @property
    def stand_ins(self) -> Values:
        """Values for what the offsets of the fitting pieces depend on, from which the scaling is set up."""
        return {"y": self.data.y, **self._own_values}

    @cached_property
    def _own_values(self) -> Values:
        specs = {name: spec for term in self.terms.values() for name, spec in term.parameters().items()}
        return {**{name: spec.stand_in for name, spec in specs.items() if isinstance(spec, OwnSpec)}, **self.read_at}

    @cached_property
    def frozen(self) -> Values:
        """The values of the parameters that are inside a matrix or an atom with no rule."""
        return {**self.built_in, **{name: value for piece in self.pieces for name, value in piece.frozen.items()}}

    def suits(self, values: Values) -> bool:
        """Whether these values need no new reading. An infinite bound does, since its row is left out."""
        if not all(values[name] is None or np.array_equal(values[name], value) for name, value in self.frozen.items()):
            return False
        return all(
            name in self.frozen or values[name] is None or np.isfinite(values[name]).all() for name in self._own_values
        )

    @property
    def size(self) -> int:
        return sum(self.widths.values())

    def completed(self, x: Array, intercept: float, values: Values) -> dict[str, Array]:
        """All the variables, with each of a term's own as small as its constraints allow."""
        variables = {name: np.zeros(width) for name, width in self.widths.items()} | {
            "x": x,
            "intercept": np.array([intercept]),
        }
        pieces = [piece for piece in self.pieces if piece.defined_variable or piece.least]
        defined = {"x", "intercept", *(piece.defined_variable for piece in pieces)}
        defined.update(*(piece.least(variables, values) for piece in pieces if piece.least))
        if self.widths.keys() - defined:  # a user's own variables, which only a solve can settle
            return variables | best_own_variables(self, variables, values)
        for piece in pieces * 2:  # a variable may be defined by one that comes later
            if piece.least:
                variables |= piece.least(variables, values)
                continue
            function, z, weight = piece.at(variables, values)
            name = str(piece.defined_variable)
            variables[name] = np.maximum(variables[name], function.inner.value(z[:-1], weight))  # type: ignore[attr-defined]
        return variables

    def term_values(self, x: Array, intercept: float, values: Values) -> dict[str, float]:
        """What each term adds to the objective at a point; a constraint adds 0."""
        variables = self.completed(x, intercept, values)
        evaluated = {label: [piece.at(variables, values) for piece in group] for label, group in self.groups.items()}
        return {label: sum((f.value(z, w) for f, z, w in group), 0.0) for label, group in evaluated.items()}

    def minimising(self, objective: Sequence[Piece], constraints: Sequence[str]) -> "Formulation":
        """Another objective, under the constraints with these labels."""
        groups = {"": objective} | {label: self.groups[label] for label in constraints}
        return replace(self, groups=groups, terms={}, read_at=self.stand_ins)


def misfit_pieces(data: Data, loss: Loss, uncertainty: Uncertainty | None, as_norm: bool = False) -> list[Piece]:
    """The loss under the uncertainty; with `as_norm`, the 2-norm stands for the squared loss."""
    if as_norm and isinstance(loss, SquaredLoss):
        return L2Loss().pieces(data) if uncertainty is None else uncertainty.norm_counterpart(data)
    return loss.pieces(data) if uncertainty is None else uncertainty.counterpart(loss, data)
