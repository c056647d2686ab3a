"""The data and the grids of the speed benchmarks."""

from dataclasses import dataclass

import numpy as np

import lsvariants as ls

SIZES = {"small": (100, 20), "tall": (2000, 100), "wide": (100, 500)}
POINTS = 50


def add_data_options(parser):
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--distribution", choices=["gaussian", "student", "uniform"], default="gaussian")


def data(m, n, seed, distribution="gaussian"):
    """Neighbouring columns correlate at 0.5, x has a few runs of equal entries, and the noise is a third of Ax."""
    rng = np.random.default_rng(seed)
    draw = {
        "gaussian": rng.standard_normal,
        "student": lambda size: rng.standard_t(5, size),
        "uniform": lambda size: rng.uniform(-np.sqrt(3), np.sqrt(3), size),
    }[distribution]
    A = draw((m, n))
    for j in range(1, n):
        A[:, j] = 0.5 * A[:, j - 1] + np.sqrt(0.75) * A[:, j]
    x = np.zeros((n // 4, 4))
    runs = rng.choice(n // 4, max(min(m, n) // 20, 2), replace=False)
    x[runs] = rng.choice([-1, 1], (len(runs), 1)) * rng.uniform(0.5, 2, (len(runs), 1))
    signal = A @ x.ravel()
    return A, signal + signal.std() / 3 * draw(m)


@dataclass
class Job:
    variant: str
    swept: str
    fixed: dict
    grid: np.ndarray

    def model(self, A, y):
        return getattr(ls, self.variant)(A, y, **self.fixed)


def jobs(A, y):
    """For every variant with a parameter, 50 values over the two decades below the start of its path."""
    n, down = A.shape[1], np.geomspace(1, 0.01, POINTS)
    plain = np.linalg.lstsq(A, y)[0]
    misfit = np.linalg.norm(A @ plain - y)

    def from_start(variant, swept, **fixed):
        start = getattr(ls, variant)(A, y, **fixed).grids(1, **{swept: None})[1][swept][0]
        return Job(variant, swept, fixed, start * down)

    return {
        "ridge": Job("ridge", "gamma", {}, np.linalg.norm(A, 2) ** 2 * down),
        "lasso": from_start("lasso", "gamma"),
        "linf": from_start("linf", "gamma"),
        "elastic_net": from_start("elastic_net", "gamma", l1_ratio=0.5),
        "group_lasso": from_start("group_lasso", "gamma", groups=np.arange(n).reshape(-1, 4).tolist()),
        "fused_lasso": from_start("fused_lasso", "gamma_l1", gamma_tv=0.05 * np.abs(A.T @ y).max()),
        "total_variation": from_start("total_variation", "gamma"),
        "trend filter": from_start("total_variation", "gamma", order=2),
        "simplex": Job("simplex", "total", {}, np.abs(plain).sum() * down),
        "norm_ball": Job("norm_ball", "radius", {}, np.linalg.norm(plain) * down),
        "huber": Job("huber", "delta", {}, (np.abs(A @ plain - y).max() if len(y) > n else y.std()) * down),
        "basis_pursuit": Job("basis_pursuit", "bound", {}, misfit + (np.linalg.norm(y) - misfit) * down),
        "robust_frobenius": from_start("robust_frobenius", "radius"),
        "robust_columnwise": from_start("robust_columnwise", "radius"),
        "robust_chebyshev": from_start("robust_chebyshev", "radius"),
        "robust_entrywise": from_start("robust_entrywise", "radius"),
    }
