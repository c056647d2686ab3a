"""What every term states: its parameters, and its pieces."""

import re
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, Self, TypeVar, cast, dataclass_transform

from .. import inputs
from ..arrays import Array
from ..data import Data
from ..notation import Formula, Page
from ..notation.formula import ONE
from .from_pieces import written_piece
from .pieces import Piece, Ref, Values

T = TypeVar("T")

# The other keywords of solve, sweep and cross_validate.
RESERVED = {"x", "y", "intercept", "solver", "solver_options", "polish", "reduce", "tolerance", "points", "progress"}
RESERVED |= {"folds", "n_jobs", "seed", "self", "model"}


class Role(Enum):
    """What a parameter does, which tells a sweep where to start and which way to go."""

    STRENGTH = "strength"  # multiplies a penalty
    RATIO = "ratio"  # mixes two penalties
    BOUND = "bound"  # limits the size of x
    FIT_BOUND = "fit bound"  # limits the loss
    THRESHOLD = "threshold"  # where a loss changes shape
    LEVEL = "level"  # the right side of an equality
    QUANTILE = "quantile"  # the share of a loss that lies on one side
    WIDTH = "width"  # of the residuals that a loss ignores


@dataclass(frozen=True, eq=False)
class ParameterSpec:
    """A parameter's role and the value it was given, if any."""

    role: Role
    value: Any
    per_column: bool = False

    def check(self, value: Any, name: str, data: Data | None = None) -> Any:
        if self.per_column and not isinstance(value, float) and not isinstance(inputs.kept(value, name), float):
            if data is None:
                return inputs.kept(value, name)
            return data.per_column(value, name, nonnegative=True)
        if self.role is Role.QUANTILE:
            if not 0 < (level := inputs.scalar(value, name, lowest=-float("inf"))) < 1:
                raise ValueError(f"{name} must be strictly between 0 and 1, not {level:g}")
            return level
        number = inputs.scalar(value, name, highest=1.0 if self.role is Role.RATIO else float("inf"))
        if self.role is Role.THRESHOLD and number == 0:
            raise ValueError(f"{name} must be positive, not 0")
        return number


@dataclass(frozen=True, eq=False)
class Alignment:
    """The data to which a term was aligned, and each field that this changed: as it was given, and as it became."""

    n: int
    columns: inputs.Labels
    rows: inputs.Labels
    fields: Mapping[str, tuple[Any, Any]]

    def suits(self, data: Data) -> bool:
        """Data without labels is taken to be in the same order."""
        return data.n == self.n and data.columns in (None, self.columns) and data.rows in (None, self.rows)


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """An immutable part of a model. `name` labels its dual and renames its first parameter."""

    name: str | None = field(default=None, kw_only=True)
    forms = cast(Mapping[str, inputs.Form], {})  # how each field was given
    alignment = cast("Alignment | None", None)
    standardizable = False  # whether `standardize=True` makes it a function of s∘x

    def __init_subclass__(cls) -> None:
        # A parent's notation does not describe new pieces.
        if "pieces" in vars(cls) and "written" not in vars(cls):
            cls.written = Term.written  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        given = {item.name: getattr(self, item.name) for item in fields(self)}
        self._set(forms={name: inputs.Form.of(value, keep=True, name=name) for name, value in given.items()})
        if self.name is not None and not (isinstance(self.name, str) and self.name):
            raise TypeError(f"name must be a nonempty string, not {self.name!r}")
        for keyword, spec in self.specs().items():
            if spec.value is not None:
                self._set(**{keyword: spec.check(spec.value, self.parameter_name(keyword))})
        self.check()

    def specs(self) -> dict[str, ParameterSpec]:
        """The fields that are parameters."""
        return {}

    def check(self) -> None:
        """Check and privately copy the other fields, as far as that needs no data."""

    def aligned(self, data: Data) -> Self:
        """This term with its arrays checked against the data and put in the order of A's columns."""
        return self

    def placed(self, data: Data) -> Self:
        """`aligned`, but from the arguments as they were given if it was last aligned to other columns or rows."""
        last = self.alignment
        given = {} if last is None else {k: v for k, (v, aligned) in last.fields.items() if vars(self)[k] is aligned}
        stale = last is not None and not last.suits(data)
        term = (self.changed(**given) if stale else self).aligned(data)
        changes = {
            name: (given.get(name, value), vars(term)[name])
            for name, value in vars(self).items()
            if name in given or vars(term)[name] is not value
        }
        if last is None or stale:
            last = Alignment(data.n, data.columns, data.rows, {})
        return term.changed(alignment=replace(last, fields=changes) if changes else None)

    def pieces(self, data: Data) -> list[Piece]:
        raise NotImplementedError

    def standardized(self, pieces: list[Piece], data: Data) -> list[Piece]:
        """Its pieces as a model of this data has them. A term states them for x, and the model substitutes s∘x."""
        if not (data.standardize and self.standardizable):
            return pieces
        return [piece.of_scaled_x(data.column_scales) for piece in pieces]

    def has_rows(self) -> bool:
        """Whether the rows of its one piece mean something to the user, who then gets a dual for each."""
        return False

    def row_dual(self, piece: Piece, multiplier: Array) -> Array:
        weights = piece.argument.row_weights
        return multiplier if weights is None else weights * multiplier

    def written(self, page: Page) -> list[Formula]:
        """The summands and constraints for `Model.latex` and `Model.code`: the pieces, unless a term says it better."""
        return [written_piece(piece, page) for piece in self.pieces(page.data)]

    def symbol(self, name: str, page: Page, keyword: str | None = None) -> Formula:
        """A field as it appears in formulas; 1 if it is None. The user typed it as `keyword`, if not as `name`."""
        value, form = getattr(self, name), self.forms.get(name)
        if name in self.specs():
            return page.parameter(self.parameter_name(name), name, form)
        return ONE if value is None else page.argument(keyword or name, value, form)

    @property
    def label(self) -> str:
        return self.name or re.sub(r"(?<!^)(?=[A-Z])", "_", type(self).__name__).lower()

    def parameter_name(self, keyword: str) -> str:
        if self.name is None:
            return keyword
        return self.name if keyword == next(iter(self.specs())) else f"{self.name}_{keyword}"

    def parameter(self, keyword: str) -> Any:
        return Ref(self.parameter_name(keyword))

    def parameters(self) -> dict[str, ParameterSpec]:
        """The parameters, under the names that `solve` and `sweep` take."""
        return {self.parameter_name(keyword): spec for keyword, spec in self.specs().items()}

    def watched(self, data: Data) -> dict[str, Any]:
        """The user's own cvxpy.Parameters by name. A value that is set on one later holds for the model too."""
        return {}

    def given(self, values: Values) -> Self:
        """A copy whose parameters have these values, where there is one."""
        names = {keyword: self.parameter_name(keyword) for keyword in self.specs()}
        return self.changed(**{keyword: values[name] for keyword, name in names.items() if name in values})

    def changed(self, **changes: Any) -> Self:
        """A copy with some fields replaced by values that are already checked."""
        twin = copy(self)
        twin._set(**changes)
        return twin

    def _set(self, **changes: Any) -> None:
        self.__dict__.update(changes)

    def _keep(self, *names: str, infinite: bool = False) -> None:
        for name in names:
            if getattr(self, name) is not None:
                self._set(**{name: inputs.kept(getattr(self, name), name, infinite=infinite)})

    def __repr__(self) -> str:
        shown = {item.name: getattr(self, item.name) for item in sorted(fields(self), key=lambda f: bool(f.kw_only))}
        arguments = [f"{key}={_brief(value)}" for key, value in shown.items() if value is not None]
        return f"{type(self).__name__}({', '.join(arguments)})"


def _brief(value: Any) -> str:
    if isinstance(getattr(value, "shape", None), tuple) and value.shape:
        return f"<{'×'.join(map(str, value.shape))} array>"
    if isinstance(value, tuple | list) and not all(isinstance(item, int) for item in value[:4]):
        return f"<{len(value)} items>"
    return getattr(value, "__name__", None) or repr(value)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def term(cls: type[T]) -> type[T]:
    """Declare a term's fields. Arrays have no plain equality, and print at length."""
    return dataclass(frozen=True, eq=False, repr=False)(cls)
