"""Eliminate the active first differences and single entries together, however many of them overlap.

Active differences link the entries into runs. A run with a fixed entry cannot move, and its multipliers
are not unique: at zero, an ℓ1 penalty, a bound and total variation are all active on the same entries.
Dropping one row would only hand its multiplier to the next, so we ask what they can take between them.
"""

import numpy as np

from ...arrays import EPS, Array, largest
from ...functions import Face
from ...inputs import LARGEST_ENTRY
from ..linalg.basis import Basis, RunBasis
from ..problem import Block, Problem, Step
from .elimination import Elimination
from .equations import equations_of
from .flow import BOTH_WAYS, Line


def _has_kinks(block: Block) -> bool:
    return block.function.is_row_by_row and block.function.kinked_at_zero


def _overlap(problem: Problem, faces: list[Face], fixing: list[int]) -> bool:
    """Whether some entry may be at a kink of two of these blocks, as it never is at both ends of a box."""
    if len(fixing) < 2 or not all(problem.blocks[k].function.is_constraint for k in fixing):
        return len(fixing) > 1
    entries = np.concatenate([problem.blocks[k].D.columns[faces[k].active] for k in fixing])
    return bool(np.count_nonzero(np.bincount(entries)) < len(entries))


def runs_of(problem: Problem, faces: list[Face], drops_singly: bool) -> "Runs | None":
    """The runs, if the active rows on a few entries are all of those two kinds and have anything to share."""
    linking, fixing = None, []
    for k, (block, face) in enumerate(zip(problem.blocks, faces, strict=True)):
        D = block.D
        if D.is_difference and _has_kinks(block) and not block.has_offset and linking is None:
            linking = k
        elif D.is_one_to_one and _has_kinks(block):
            fixing.append(k)
        elif D.is_stencil and face.active.size:
            return None
    if fixing and drops_singly or linking is None and not _overlap(problem, faces, fixing):  # a flow drops stretches
        return None
    runs = Runs(problem, faces, linking, fixing)
    return runs if runs.is_consistent and len(runs.basis.free) >= sum(map(len, runs.equalities)) else None


class Runs(Elimination):
    """Gradients are measured in the units of the entries that are equal, where a link passes them on unchanged."""

    def __init__(self, problem: Problem, faces: list[Face], linking: int | None, fixing: list[int]) -> None:
        self.problem, self.linking, blocks, size = problem, linking, problem.blocks, problem.size
        others = [k for k in range(len(blocks)) if k != linking and k not in fixing]
        self.equalities = [
            equality for k in others for equality in equations_of(k, blocks[k].D, faces[k]) if len(equality)
        ]
        is_first, self.flat = np.ones(size, dtype=bool), np.ones(size)
        # For each of these blocks, the entry of each row, and the gradient on it from a multiplier of 1.
        self.rows: dict[int, tuple[Array | slice, Array]] = {}
        if linking is not None:
            D = blocks[linking].D
            is_first[faces[linking].active + 1], self.flat = False, D.flat
            self.rows[linking] = slice(D.shape[0]), D.first * D.flat[: D.shape[0]]
        self.starts, self.run = is_first.nonzero()[0], is_first.cumsum() - 1
        self.levels, self.is_fixed, demands = np.zeros(len(self.starts)), np.zeros(len(self.starts), dtype=bool), []
        for k in fixing:
            block, active = blocks[k], faces[k].active
            entries = slice(size) if block.D.is_diagonal else block.D.columns
            self.rows[k] = entries, block.D.values * self.flat[entries]
            runs = self.run[entries][active]
            demands.append((runs, block.c[active] / self.rows[k][1][active] + 0.0 if block.has_offset else 0.0))
            self.is_fixed[runs], self.levels[runs] = True, demands[-1][1]
        self.is_consistent = not any(blocks[k].has_offset for k in fixing) or all(
            (self.levels[runs] == level).all() for runs, level in demands
        )
        self.anchored = self.is_fixed[self.run]
        moving = (~self.anchored).nonzero()[0]
        self._moving = None if is_first[moving].all() else RunBasis(moving, is_first[moving], self.flat)
        self.basis = self._moving or Basis(moving, size)

    def placed(self, x: Array, faces: list[Face]) -> Array:
        levels = np.where(self.is_fixed, self.levels, x[self.starts] / self.flat[self.starts])
        return self.flat * levels[self.run]

    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        need = -self.problem.stationarity([face.u + du for face, du in zip(faces, step.du, strict=True)]) * self.flat
        if self.linking is not None and self._moving:
            entries, gains = self.rows[self.linking]
            step.du[self.linking] += self._moving.flow(need)[entries] / gains
        # A larger need means that the step has failed, as the certificate will say.
        if np.count_nonzero(self.is_fixed) and largest(need) < LARGEST_ENTRY:
            self._share(step, faces, need * self.anchored, noise * self.flat, room)

    def _share(self, step: Step, faces: list[Face], need: Array, noise: Array, room: int) -> None:
        """Share the gradient among the rows at the kinks of anchored entries, or drop the stretches that must move."""
        plenty = 2 * (np.abs(need).sum() + noise.max()) * BOTH_WAYS  # no multiplier has to change by as much
        at_entries, links, leeways = np.zeros((2, len(need))), np.zeros((2, len(need))), {}
        for k, (entries, gains) in self.rows.items():
            block, face = self.problem.blocks[k], faces[k]
            at_kink = self.anchored[entries] & (face.z + step.dz[k] == 0)
            if k == self.linking:
                at_kink &= self.anchored[1 : len(at_kink) + 1]
            leeway = block.function.nearest_multiplier(face.u + plenty / gains, block.weight) - face.u
            leeways[k] = at_kink, leeway * at_kink
            (links if k == self.linking else at_entries)[:, entries] += np.abs(leeways[k][1] * gains)
            noise[entries] += 4 * EPS * np.abs(face.u * gains)
            if np.count_nonzero(at_kink) > np.count_nonzero(at_kink[face.active]):
                step.active[k] = at_kink.nonzero()[0]
        line = Line(need, at_entries + noise, links)
        if line.is_overloaded:
            directions = line.directions(room)
            across = np.append(directions[:-1] - directions[1:], 0.0)
            for k, (at_kink, leeway) in leeways.items():
                ways = (across if k == self.linking else directions)[self.rows[k][0]]
                step.dropped[k] = rows = (at_kink & (ways != 0)).nonzero()[0]
                step.du[k][rows] = np.where(ways[rows] > 0, *leeway[:, rows])
            return
        flow = line.flow()
        need -= flow
        need[1:] += flow[:-1]
        for k, (entries, gains) in self.rows.items():
            if k == self.linking:
                step.du[k] += flow[entries] / gains
                continue
            (at_kink, _), block, u = leeways[k], self.problem.blocks[k], faces[k].u
            du = (block.function.nearest_multiplier(u + need[entries] / gains, block.weight) - u) * at_kink
            step.du[k] += du
            need[entries] -= du * gains
