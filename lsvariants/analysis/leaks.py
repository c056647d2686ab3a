"""Find a penalty or a constraint that holds the model's own data, and so would see the rows that are held out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import Matrix
from ..data import Data
from ..functions import Opaque
from ..model import Model
from ..modelling.composition import listed
from ..notation.atoms import called
from ..terms.base import Term
from .copies import data_among

_cleared: WeakSet[Model] = WeakSet()


def refuse_leaks(model: Model) -> None:
    """Raise if a term holds y or rows of A. A model is examined once, however many folds ask."""
    if model in _cleared:
        return
    for term in (*model.penalties, *model.constraints):
        if held := data_among(_constants(term, model.data), model.data):
            raise ValueError(
                f"{term.label!r} holds {held}, so a fit to some of the rows would still see the others. "
                "Put what depends on the data in loss=, which is restated for each fold or resample"
            )
    _cleared.add(model)


def _constants(term: Term, data: Data) -> Iterator[Matrix]:
    """The arrays that a term keeps whatever rows it is given."""
    for value in vars(term).values():
        if isinstance(value, Term):
            yield from _constants(value, data)
        elif _is_array(value):
            yield value
    if callable(function := vars(term).get("function")) and _is_built_in(term):
        yield from _leaves(function, data.n)
    elif not _is_built_in(term):
        # What a user's class takes from the data it is handed is no leak, so hand it other data.
        for piece in term.pieces(_decoy(data)):
            for row in (piece.argument, *piece.epigraph_rows):
                yield from filter(_is_array, (*row.parts.values(), row.offset))
            if isinstance(piece.function, Opaque):
                yield from _leaves(piece.function.build, piece.argument.rows)


def _decoy(data: Data) -> Data:
    A, rng = data.A.copy(), np.random.default_rng(0)
    entries = A.data if sparse.issparse(A) else A
    entries *= rng.uniform(1, 2, entries.shape)
    return replace(data, A=A, y=rng.random(data.m), fingerprint=None)


def _is_built_in(term: Term) -> bool:
    return type(term).__module__.partition(".")[0] == __name__.partition(".")[0]


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" or sparse.issparse(value)


def _leaves(function: Callable[[Any], Any], size: int) -> Iterator[Matrix]:
    built = called(function, cp.Variable(size), cp.Variable())
    for tree in [built] if isinstance(built, cp.Expression) else listed(built):
        yield from (leaf.value for leaf in (*tree.constants(), *tree.parameters()) if leaf.value is not None)
