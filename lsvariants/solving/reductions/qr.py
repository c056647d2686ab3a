"""Replace the matrix of a 2-norm by its R factor: with A = QR, ‖Ax − c‖ = ‖(Rx − Qᵀc, ‖c − QQᵀc‖)‖."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import lapack

from ...arrays import TINY, Array
from ..linalg.maps import Dense, Map
from ..linalg.threads import blas_threads_for
from ..linalg.work import BLAS
from ..problem import Block, Point, Problem

CHUNK_ENTRIES = 2**18  # a chunk of rows stays in the cache, and A is never copied whole
KEPT_ENTRIES = 2**22  # of Q; a larger one is made again if it is needed
PANEL = 16  # columns in each of LAPACK's blocks of reflectors, and the most blocks


class Rotation:
    """`rows_of(slice)` gives some rows of A, dense. A tall R ends in a row of zeros, for what A misses of c."""

    def __init__(self, rows_of: Callable[[slice], Array], shape: tuple[int, int], c: Array, is_dense: bool) -> None:
        self._rows_of, self.shape, self._is_dense = rows_of, shape, is_dense
        self._kept: list[tuple[slice, Array, Array]] = []
        self.R = np.zeros((min(shape[0], shape[1] + 1), shape[1]))
        self._last = c, self._rotated(c, keep=shape[0] * shape[1] <= KEPT_ENTRIES)[0]

    def apply(self, c: Array) -> Array:
        """What stands for c beside R, or for each row of a matrix of them."""
        if c.ndim == 2:
            return self._rotated(c.T, keep=self._is_dense)[0].T
        if not np.array_equal(c, self._last[0]):
            # A second right-hand side announces many, so from now on Q is worth its memory.
            self._last = c, self._rotated(c, keep=self._is_dense)[0]
        return self._last[1]

    def invert(self, u: Array, c: Array) -> Array:
        """The multiplier of A's rows that u stands for beside R."""
        (rotated, missed), rank = self._rotated(c, keep=True), min(self.shape)
        share = u[-1] / (rotated[-1] + TINY) if len(u) > rank and rotated[-1] else 0.0
        head, v = u[:rank], np.empty(self.shape[0])
        for (rows, V, T), part in zip(reversed(self._kept), reversed(missed), strict=True):
            stack = lapack.dgemqrt(V, T, np.append(head, share * part)[:, None])[0][:, 0]
            head, v[rows] = np.split(stack, [len(stack) - (rows.stop - rows.start)])
        return v

    def _reflectors(self) -> Iterator[tuple[slice, Array, Array]]:
        """Householder QR of the R so far stacked on the next chunk of rows."""
        (m, n), rank = self.shape, min(self.shape)
        R, step = np.zeros((0, n)), max(CHUNK_ENTRIES // n, 8 * n)
        for start in range(0, m, step):
            rows = slice(start, min(start + step, m))
            stack = np.empty((len(R) + rows.stop - start, n), order="F")
            stack[: len(R)], stack[len(R) :] = R, self._rows_of(rows)
            with blas_threads_for(BLAS * stack.size * rank):
                V, T, _ = lapack.dgeqrt(min(rank, max(PANEL, rank // PANEL)), stack, overwrite_a=True)
            R = np.triu(V[:rank])
            yield rows, V[:, :rank], T
        self.R[:rank] = R

    def _rotated(self, c: Array, keep: bool) -> tuple[Array, list[Array]]:
        """c beside R, and what each chunk's Q misses of it."""
        if keep and not self._kept:
            self._kept = list(self._reflectors())
        head, missed, columns = np.zeros((0, c[0].size)), [], c.reshape(len(c), -1)
        for rows, V, T in self._kept or self._reflectors():
            stack = np.vstack([head, columns[rows]]) if len(head) else columns[rows]
            rotated = lapack.dgemqrt(V, T, stack, trans="T")[0]
            head = rotated[: V.shape[1]]
            missed.append(rotated[V.shape[1] :])
        lengths = np.sqrt(sum(np.einsum("ij,ij->j", part, part) for part in missed))
        return np.vstack([head, lengths])[: len(self.R)].reshape(-1, *c.shape[1:]), missed


class Triangular:
    """Show the solver a dense 2-norm loss in triangular form, which halves the entries that it must factorise.

    It serves wide matrices and working sets of columns. A tall A was rotated before it was scaled.
    """

    def __init__(self) -> None:
        self._rotations: WeakKeyDictionary[Map, tuple[Rotation, Map]] = WeakKeyDictionary()

    @staticmethod
    def _suits(block: Block) -> bool:
        is_round = block.fits_data and block.function.rotation_invariant and not np.ndim(block.weight)
        return is_round and block.D.is_dense and not block.rotated

    def accepts(self, problem: Problem) -> bool:
        return any(map(self._suits, problem.blocks))

    def apply(self, problem: Problem) -> Problem:
        self._original = problem
        return problem.with_blocks([self._rotated(block) if self._suits(block) else block for block in problem.blocks])

    def _rotated(self, block: Block) -> Block:
        D, body = block.D, block.body
        if D not in self._rotations:
            rotation = Rotation(D.matrix[:body].__getitem__, (body, D.shape[1]), block.c[:body], is_dense=True)
            self._rotations[D] = rotation, Dense(np.vstack([rotation.R, D.matrix[body:]]))
        rotation, R = self._rotations[D]
        return replace(block, D=R, c=np.append(rotation.apply(block.c[:body]), block.c[body:]), centre=0.0)

    def invert(self, point: Point) -> Point:
        multipliers = list(point.u)
        for k, block in enumerate(self._original.blocks):
            if self._suits(block):
                rotation = self._rotations[block.D][0]
                head, rest = np.split(point.u[k], [len(rotation.R)])
                multipliers[k] = np.append(rotation.invert(head, block.c[: block.body]), rest)
        return self._original.point(point.x, multipliers)
