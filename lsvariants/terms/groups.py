"""The group penalty, and the two ways to write its groups."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from typing import Any, Self, TypeAlias, cast

import numpy as np

from .. import inputs
from ..arrays import Array
from ..data import Data
from ..functions import GroupNorm
from ..labels import as_pandas, is_labelled, label_order, row_labels
from ..notation import Formula, Page, fill
from .base import term
from .matrices import column_positions
from .penalties import WeightedPenalty
from .pieces import Affine, Piece, selection

# Lists of columns, perhaps by name, or a label for each column.
Groups: TypeAlias = Iterable[Iterable[int | str] | Hashable] | Mapping[Any, Iterable[int | str] | Hashable]


@term
class GroupLasso(WeightedPenalty):
    """gamma·Σ_g weights_g·‖x_g‖₂.

    `groups` is a list (or dict) of lists of columns, which may overlap and may leave columns out and
    so unpenalised, or it is one label per column. Labels are taken in sorted order; `weights` may be
    a dict by label.

    >>> ls.Model(None, [3, 4, 1], penalties=[ls.GroupLasso(2.5, [[0, 1], [2]])]).solve().x.round(6)
    array([1.5, 2. , 0. ])
    """

    groups: Groups | None = None

    def check(self) -> None:
        groups: Any = as_pandas(self.groups, "groups")
        if is_labelled(groups) and row_labels(groups) is None:
            groups = groups.to_numpy()
        if isinstance(groups, np.matrix):
            groups = np.asarray(groups)
        if isinstance(groups, str) or not isinstance(groups, Iterable):
            raise TypeError(f"groups must be a list of lists of columns, or one label per column, not {groups!r}")
        if isinstance(groups, Mapping):
            groups = {label: _frozen(members) for label, members in groups.items()}
        else:
            groups = copy(groups) if is_labelled(groups) else tuple(map(_frozen, groups))
        self._set(groups=groups)
        super().check()

    def aligned(self, data: Data) -> Self:
        groups = _members_by_label(self.groups, data)
        weights: Any = self.weights
        if weights is not None:
            labels, first = list(groups), [members[0] for members in groups.values()]
            by_text = not isinstance(self.groups, Mapping) and isinstance(labels[0], str)
            if by_text and first != sorted(first) and np.ndim(weights) and row_labels(weights) is None:
                raise ValueError(
                    f"the order of the groups' labels is ambiguous: give {self.weights_keyword} as a dict by label"
                )
            weights = inputs.vector(
                weights, self.weights_keyword, len(labels), tuple(labels), of="groups", nonnegative=True, infinite=True
            )
        return self.changed(groups=tuple(tuple(members.tolist()) for members in groups.values()), weights=weights)

    @property
    def members(self) -> tuple[tuple[int, ...], ...]:
        """The columns of each group, once it is aligned."""
        return cast(tuple[tuple[int, ...], ...], self.groups)

    def excluded_rows(self) -> Array:
        return np.unique([column for g in super().excluded_rows() for column in self.members[g]]).astype(int)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        sizes = [len(members) for members in self.members]
        weights = self.finite_weights()
        factors = 1.0 if weights is None else np.repeat(weights, sizes)
        picks = selection(np.concatenate(self.members), data.n, factors)
        return [Piece(GroupNorm(sizes), Affine.of_x(picks, data.n), strength)]

    def written_unscaled(self, page: Page) -> list[Formula]:
        groups = page.define("groups", repr([list(members) for members in self.members]), r"\mathcal{G}")
        weights, norm = self.written_weights(page), r"\|x_g\|_2"
        if not weights.is_vector:
            return [weights * fill("sum(cp.norm2(x[g]) for g in #1)", rf"\sum_{{g \in #1}} {norm}", groups)]
        code = "sum(w * cp.norm2(x[g]) for w, g in zip(#2, #1))"
        return [fill(code, rf"\sum_{{g \in #1}} {{#2}}_g {norm}", groups, weights)]


def _frozen(entry: Any) -> Any:
    return tuple(entry) if isinstance(entry, Iterable) and not isinstance(entry, str) else entry


def _is_column_of_labels(groups: Any, data: Data) -> bool:
    """Whether these are n lists of one label each, and not n different columns, each in a group of its own."""
    if len(groups) != data.n or not all(isinstance(entry, tuple) and len(entry) == 1 for entry in groups):
        return False
    return {label for (label,) in groups} not in (set(range(data.n)), set(data.columns or ()))


def _members_by_label(groups: Any, data: Data) -> dict[Any, Array]:
    if is_labelled(groups):
        groups = np.ravel(groups.iloc[label_order(groups.index, data.columns, "groups", "columns")]).tolist()
    entries = dict(groups) if isinstance(groups, Mapping) else dict(enumerate(groups))
    if not entries:
        raise ValueError("groups is empty")
    if not isinstance(groups, Mapping) and _is_column_of_labels(groups, data):
        entries = {column: label for column, (label,) in entries.items()}
    lists = [isinstance(entry, tuple) for entry in entries.values()]
    if all(lists):
        members = {label: column_positions(entry, "groups", data) for label, entry in entries.items()}
        for label, columns in members.items():
            if not 0 < len(set(columns.tolist())) == len(columns):
                raise ValueError(f"groups[{label!r}] {'repeats a column' if len(columns) else 'is empty'}")
        return members
    if any(lists):
        raise ValueError("groups mixes lists of columns with single labels; write a group of one as [column]")
    if len(entries) != data.n:
        raise ValueError(f"groups has {len(entries)} labels, but A has {data.n} columns")
    by_label: dict[Any, list[int]] = {}
    for column, label in zip(column_positions(entries, "groups", data).tolist(), entries.values(), strict=True):
        if label is None or label != label:
            raise ValueError(f"groups has no label for column {column}")
        by_label.setdefault(label, []).append(column)
    return {label: np.array(by_label[label]) for label in sorted(by_label, key=lambda k: (isinstance(k, str), k))}
