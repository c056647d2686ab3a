"""Replace a tall matrix by its R factor: with A = QR, ‖Ax − c‖² = ‖Rx − Qᵀc‖² + ‖c − QQᵀc‖²."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import lapack

from ...arrays import Array

CHUNK_ENTRIES = 2**18  # a chunk of rows stays in the cache, and A is never copied whole
KEPT_ENTRIES = 2**22


class Compression:
    """`rows_of(slice)` gives some rows of A, dense. R has a last row of zeros for the part of c that A misses."""

    def __init__(self, rows_of: Callable[[slice], Array], shape: tuple[int, int], c: Array, is_dense: bool) -> None:
        self._rows_of, self.shape, self._is_dense = rows_of, shape, is_dense
        self._kept: list[tuple[slice, Array, Array]] = []
        self.R = np.zeros((shape[1] + 1, shape[1]))
        self._last = c, self._project(c, keep=shape[0] * shape[1] <= KEPT_ENTRIES)

    def offset(self, c: Array) -> Array:
        """What stands for c beside R."""
        if not np.array_equal(c, self._last[0]):
            # A second right-hand side announces many, so from now on Q is worth its memory.
            self._last = c, self._project(c, keep=self._is_dense)
        return self._last[1]

    def unrotated(self, u: Array) -> Array:
        """The shortest v with Aᵀv = Rᵀu."""
        units = np.where(self.R.any(axis=0), np.linalg.norm(self.R, axis=0), 1.0)
        x = np.linalg.lstsq(self.R / units, u)[0] / units
        return np.concatenate([self._rows_of(rows) @ x for rows in self._chunks()])

    def _chunks(self) -> list[slice]:
        m, n = self.shape
        step = max(CHUNK_ENTRIES // n, 8 * n)
        return [slice(start, min(start + step, m)) for start in range(0, m, step)]

    def _reflectors(self) -> Iterator[tuple[slice, Array, Array]]:
        """Householder QR of the R so far stacked on the next chunk of rows."""
        n = self.shape[1]
        R = np.zeros((0, n))
        for rows in self._chunks():
            stack = np.empty((len(R) + rows.stop - rows.start, n), order="F")
            stack[: len(R)], stack[len(R) :] = R, self._rows_of(rows)
            V, T, _ = lapack.dgeqrt(min(n, 16), stack, overwrite_a=True)
            R = np.triu(V[:n])
            yield rows, V, T
        self.R[:n] = R

    def _project(self, c: Array, keep: bool) -> Array:
        if keep and not self._kept:
            self._kept = list(self._reflectors())
        n, head, missed = self.shape[1], np.zeros(0), 0.0
        for rows, V, T in self._kept or self._reflectors():
            rotated = lapack.dgemqrt(V, T, np.append(head, c[rows])[:, None], trans="T")[0][:, 0]
            head, missed = rotated[:n], missed + rotated[n:] @ rotated[n:]
        return np.append(head, np.sqrt(missed))
