"""I ⊗ D: one small matrix that acts on each of many consecutive vectors."""

from functools import cached_property

import numpy as np

from ....arrays import Array
from .base import Map


class Repeated(Map):
    def __init__(self, one: Map, copies: int) -> None:
        self.one, self.copies, self.shape = one, copies, (copies * one.shape[0], copies * one.shape[1])
        self.is_stencil, self.is_selection, self.is_one_to_one = one.is_stencil, one.is_selection, one.is_one_to_one
        self.is_diagonal, self.entries = one.is_diagonal, copies * one.entries

    def dot(self, x: Array) -> Array:
        X = x.reshape(self.copies, -1)
        return self.values * x if self.is_diagonal else (X @ self.one.array.T).ravel()

    def adjoint(self, u: Array) -> Array:
        U = u.reshape(self.copies, -1)
        return self.values * u if self.is_diagonal else (U @ self.one.array).ravel()

    @cached_property
    def table(self) -> tuple[Array, Array]:  # type: ignore[override]
        columns, values = self.one.table
        starts = self.one.shape[1] * np.arange(self.copies)[:, None, None]
        return (starts + columns).reshape(self.shape[0], -1), np.tile(values, (self.copies, 1))

    @cached_property
    def columns(self) -> Array:  # type: ignore[override]
        return (self.one.shape[1] * np.arange(self.copies)[:, None] + self.one.columns).ravel()

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return self.one.values[None].repeat(self.copies, axis=0).ravel()

    @cached_property
    def magnitudes(self) -> Map:
        return Repeated(self.one.magnitudes, self.copies)
