"""Multiply a model's penalties, and pick among them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from ..data import Data
from ..model import Model
from ..terms import Unscaled
from ..terms.base import Role, Term, term
from ..terms.pieces import Piece


@term
class FixedStrength(Unscaled):
    """A penalty whose strength is a constant, not a parameter."""

    strength: float = 1.0

    def pieces(self, data: Data) -> list[Piece]:
        return self.penalty.scaled_pieces(data, self.strength)


def multiplied(penalty: Any, factor: float) -> Term:
    """factor·penalty. A gamma that has no value yet stays without one."""
    if isinstance(penalty, Unscaled):
        return FixedStrength(penalty.penalty, float(factor) * getattr(penalty, "strength", 1.0), name=penalty.name)
    return penalty if penalty.gamma is None else penalty.changed(gamma=float(factor) * penalty.gamma)


def require_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model such as ls.lasso(A, y), not a {type(model).__name__}")
    return model


def simplicity(model: Model, values: Mapping[str, Array]) -> Array:
    """For each parameter (row) and point (column), a rank that is higher where x is more restricted."""
    ranks = []
    for name, array in values.items():
        sign = -1 if model.specs[name].role in (Role.BOUND, Role.LEVEL, Role.THRESHOLD) else 1
        rank = np.unique(sign * array.reshape(len(array), -1).sum(axis=1), return_inverse=True)[1]
        ranks.append(rank / max(rank.max(), 1))
    return np.array(ranks)


def least(scores: Array, ranks: Array) -> int:
    """The point with the lowest score; of several, the simplest."""
    return int(np.lexsort((-ranks.sum(axis=0), scores))[0])


def point_at(values: Mapping[str, Any], position: int) -> dict[str, Any]:
    return {name: array[position] if array.ndim > 1 else float(array[position]) for name, array in values.items()}
