"""The Newton step of active_set/newton.py, for a stack of small problems in one batched solve."""

import numpy as np

from ...arrays import EPS, Array
from .stack import Stack, is_kinked

DEPENDENT = 100 * EPS  # on the diagonal of the equalities, so that dependent ones leave every matrix invertible


def newton_step(
    stack: Stack, X: Array, r: Array, z: list[Array], u: list[Array], active: list[Array], noise: Array
) -> tuple[Array, list[Array], list[Array]]:
    """x, z and u at the optimum on these faces. r is Σ Dᵀu, and `noise` what rounding explains of it."""
    blocks, size = stack.template.blocks, X.shape[1]
    fixing = [k for k, b in enumerate(blocks) if is_kinked(b.function) and b.D.is_one_to_one]
    general = [k for k, b in enumerate(blocks) if is_kinked(b.function) and not b.D.is_one_to_one]
    is_fixed, targets = np.zeros(X.shape, dtype=bool), X.copy()
    for k in fixing:
        at = _entries(stack, k)
        is_fixed[:, at] |= active[k]
        targets[:, at] = np.where(active[k], stack.offsets[k] / blocks[k].D.values + 0.0, targets[:, at])
    misses = [active[k] * (stack.offsets[k] - X @ stack.matrices[k].T) for k in general]
    is_identity = np.hstack([is_fixed, *(~active[k] for k in general)])
    step = _solved(stack, general, is_identity, np.hstack([np.where(is_fixed, targets - X, -r), *misses]))
    X = np.where(is_fixed, targets, X + step[:, :size])
    X[np.abs(X) < noise] = 0.0  # the dust of an exact fit
    z, u, start = [X @ M.T - c for M, c in zip(stack.matrices, stack.offsets, strict=True)], list(u), size
    for k, block in enumerate(blocks):
        if block.function.is_quadratic:
            u[k] = stack.weights[k] * z[k]
        elif k in general:
            u[k], start = u[k] + step[:, start : start + len(block.c)], start + len(block.c)
        if k in general or k in fixing:
            z[k] *= ~active[k]
    _complete(stack, fixing, u, active, noise)
    return X, z, u


def _entries(stack: Stack, k: int) -> Array | slice:
    D = stack.template.blocks[k].D
    return slice(None) if D.is_diagonal else D.columns


def _solved(stack: Stack, general: list[int], is_identity: Array, right: Array) -> Array:
    """[[H, Eᵀ], [E, 0]] for each problem, with a row of the identity for each fixed entry and each inactive row."""
    size, total = stack.template.size, right.shape[1]
    K = np.zeros((1, total, total))
    K[0, size:, :size] = np.vstack([np.zeros((0, size)), *(stack.matrices[k] for k in general)])
    K[0, :size, size:], K[0, size:, size:] = K[0, size:, :size].T, -DEPENDENT * np.eye(total - size)
    for block, M, weight in zip(stack.template.blocks, stack.matrices, stack.weights, strict=True):
        if block.function.is_quadratic:
            weight = weight[:1] if (weight == weight[0]).all() else weight
            K = K if len(K) >= len(weight) else np.repeat(K, len(weight), axis=0)
            if block.D.is_selection:
                K[:, range(size), range(size)] += (weight * np.ones(len(M))) @ M**2
            else:
                K[:, :size, :size] += weight[:, :, None] * block.D.dense_gram
    if len(K) == 1 and (is_identity == is_identity[0]).all():
        return np.linalg.solve(np.where(is_identity[0, :, None], np.eye(total), K[0]), right.T).T
    return np.linalg.solve(np.where(is_identity[:, :, None], np.eye(total), K), right[:, :, None])[:, :, 0]


def _complete(stack: Stack, fixing: list[int], u: list[Array], active: list[Array], noise: Array) -> None:
    """The rows that fix an entry take up its gradient in turn. What is left pushes them all past their limits."""
    wanted = -sum(each @ M for each, M in zip(u, stack.matrices, strict=True)) + np.zeros(noise.shape)
    for k in fixing:
        block, at = stack.template.blocks[k], _entries(stack, k)
        taken = block.function.nearest_multiplier(u[k] + active[k] * wanted[:, at] / block.D.values, stack.weights[k])
        wanted[:, at] -= (taken - u[k]) * block.D.values
        u[k] = taken
    wanted *= np.abs(wanted) > noise
    for k in fixing:
        u[k] += active[k] * wanted[:, _entries(stack, k)] / stack.template.blocks[k].D.values
