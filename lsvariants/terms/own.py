"""What the terms that a user writes in CVXPY share: their Parameters, their variables and their reading."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Data
from ..reading.drafts import Draft
from ..reading.forms import Form
from ..reading.reader import Reader
from ..reading.scope import Leaf, Scope, domain_of, expansion_of
from .base import RESERVED, ParameterSpec, Role, Term
from .pieces import Derived, Piece, Ref, Values

STAND_IN = 0.5  # for a parameter with no value yet; it suits a strength, a bound and a ratio alike


@dataclass(frozen=True, eq=False)
class OwnSpec(ParameterSpec):
    """A user's cvxpy.Parameter, whose shape and attributes say which values it takes."""

    shape: tuple[int, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    key: int = 0  # its id

    def is_same(self, other: ParameterSpec) -> bool:
        """Whether two terms may share it."""
        return isinstance(other, OwnSpec) and other.key == self.key

    @classmethod
    def of(cls, parameter: cp.Parameter, role: Role = Role.LEVEL) -> Self:
        attributes = {
            name: value for name, value in parameter.attributes.items() if value is not None and value is not False
        }
        return cls(role, plain(parameter.value), False, parameter.shape, attributes, parameter.id)

    def check(self, value: Any, name: str, data: Data | None = None) -> Any:
        is_usual = isinstance(value, float) and value >= 0 and not self.shape and self.attributes.keys() <= {"nonneg"}
        if is_usual:  # CVXPY's checks take longer than a solve may
            return float(value)
        try:
            number = plain(value)
            if np.isnan(number).any():
                raise ValueError("it has NaN")
            cp.Parameter(self.shape, value=number, **self.attributes)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{name} cannot take this value: {error}") from None
        return number

    @property
    def stand_in(self) -> Any:
        if self.value is not None:
            return self.value
        guess = np.full(self.shape, -STAND_IN if self.attributes.keys() & {"nonpos", "neg"} else STAND_IN)
        return plain(cp.Parameter(self.shape, **self.attributes).project(guess))


def plain(value: Any) -> Any:
    """A Parameter's value as a float, or as an array that nobody else holds."""
    if value is None:
        return None
    array = value.toarray() if sparse.issparse(value) else np.asarray(value)
    array = array.astype(complex if array.dtype.kind == "c" else float)
    return array if array.ndim else array.item()


class OwnTerm(Term):
    """A subclass states `built`, which calls the user's function."""

    own_specs = cast(Mapping[str, OwnSpec], {})

    def built(self, data: Data) -> tuple[list[Any], list[Leaf]]:
        """The checked expressions or constraints, and what the variables that the function was given stand for."""
        raise NotImplementedError

    def _named(self, trees: Sequence[Any]) -> dict[str, cp.Parameter]:
        taken, found = RESERVED | super().parameters().keys(), dict[str, cp.Parameter]()
        for parameter in (parameter for tree in trees for parameter in tree.parameters()):
            name = f"{self.label}_{parameter.name()}" if parameter.name() in taken else parameter.name()
            if found.setdefault(name, parameter) is not parameter:
                raise ValueError(f"{self.label!r} has two Parameters called {name!r}")
        return found

    def aligned(self, data: Data) -> Self:
        found = self._named(self.built(data)[0])
        again = self._named(self.built(data)[0]) if found else {}  # one that is made anew with no name is a constant
        specs = {name: self.own_specs.get(name) or OwnSpec.of(found[name]) for name in found if name in again}
        return self if specs.keys() == self.own_specs.keys() else self.changed(own_specs=specs)

    def parameters(self) -> dict[str, ParameterSpec]:
        return {**super().parameters(), **self.own_specs}

    def given(self, values: Values) -> Self:
        specs = {name: replace(spec, value=values.get(name, spec.value)) for name, spec in self.own_specs.items()}
        return super().given(values).changed(own_specs=specs) if specs else super().given(values)

    def watched(self, data: Data) -> dict[str, cp.Parameter]:
        found = self._named(self.built(data)[0]) if self.own_specs else {}
        return {name: found[name] for name in self.own_specs}

    def read(self, data: Data, drafts_of: Callable[[Reader, list[Any]], list[Draft]]) -> list[Piece]:
        """The pieces of what `drafts_of` makes of the trees, after those of the constraints that this takes."""
        trees, given = self.built(data)
        leaves = {leaf.variable.id: leaf for leaf in given}
        own = {v.id: v for tree in trees for v in tree.variables() if v.id not in leaves}
        if not any(v.id in leaves for tree in trees for v in tree.variables()) and not own:
            raise ValueError(f"{self.label!r} must depend on x: {', '.join(map(str, trees))}")
        for key, variable in own.items():  # by its id, so that two terms can share it
            expansion, width = expansion_of(variable)
            leaves[key] = Leaf(variable, Form.of(f"v{key}", 1.0, width), expansion)
        names = {p.id: name for name, p in self._named(trees).items() if name in self.own_specs}
        values = {name: spec.stand_in for name, spec in self.own_specs.items()} | {"y": data.y}
        reader = Reader(Scope(leaves, names, values), data.n)
        drafts = drafts_of(reader, trees)
        for constraint in (constraint for variable in own.values() for constraint in domain_of(variable)):
            reader.constrain(constraint)
        pieces = reader.pieces([*drafts, *reader.constraints()])
        frozen = {name: values[name] for name in reader.scope.frozen}
        return [_frozen(pieces[0], frozen), *pieces[1:]] if frozen and pieces else pieces


def _frozen(piece: Piece, frozen: Values) -> Piece:
    """A piece that refuses any other values than those which were built into its term."""

    def checked(offset: Any, *given: Any) -> Any:
        if not all(map(np.array_equal, given, frozen.values())):
            raise ValueError(
                f"{', '.join(frozen)} is inside a matrix or an atom with no rule, so only solve and sweep can change "
                "it; for anything else use model.with_values(model.values(...))"
            )
        return offset + np.zeros(piece.argument.rows)

    offset = Derived("offset", checked, (piece.argument.offset, *map(Ref, frozen)), (piece.argument.rows,))
    return replace(piece, argument=replace(piece.argument, offset=offset), frozen=frozen)


def require_convex(kind: str, term: Term, built: Any) -> None:
    if not (built.is_convex() and built.is_real() if isinstance(built, cp.Expression) else built.is_dcp()):
        raise ValueError(f"{kind} {term.label!r} is not convex by CVXPY's rules (DCP): {built}")
