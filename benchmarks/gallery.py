"""Ordinary CVXPY scripts, each a loop over a Parameter: with Clarabel, and with method="lsvariants".

python benchmarks/gallery.py [name ...]

Each function returns a problem, its Parameter and that Parameter's values. The times include all compilation.
"""

import sys
from time import perf_counter

import cvxpy as cp
import numpy as np
from scipy import linalg, stats

import lsvariants  # noqa: F401

POINTS = 40
GALLERY = {}


def script(function):
    GALLERY[function.__name__] = lambda points=POINTS: function(np.random.default_rng(0), points)
    return function


def regression(rng, m, n, k=8):
    A = rng.standard_normal((m, n))
    return A, A[:, :k] @ rng.uniform(1, 2, k) + 0.5 * rng.standard_normal(m)


def market(rng, n):
    factors = rng.standard_normal((n, 8)) * 0.05
    return rng.uniform(0.01, 0.12, n), factors @ factors.T + np.diag(rng.uniform(0.01, 0.05, n))


def two_classes(rng, m, n):
    X, score = regression(rng, m, n)
    return X, np.sign(score + rng.standard_normal(m))


def strength():
    return cp.Parameter(nonneg=True, name="gamma")


def minimise(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


@script
def lasso(rng, points):
    (A, y), x, gamma = regression(rng, 100, 300), cp.Variable(300), strength()
    return minimise(cp.sum_squares(A @ x - y) + gamma * cp.norm1(x)), gamma, np.geomspace(300, 3, points)


@script
def elastic_net_with_intercept(rng, points):
    (A, y), x, b, gamma = regression(rng, 400, 60), cp.Variable(60), cp.Variable(), strength()
    cost = cp.norm(A @ x + b - y) ** 2 / 800 + gamma * (0.8 * cp.norm(x, 1) + 0.1 * cp.sum_squares(x))
    return minimise(cost), gamma, np.geomspace(2, 0.005, points)


@script
def group_lasso_as_a_python_sum(rng, points):
    (A, y), x, gamma = regression(rng, 150, 120), cp.Variable(120), strength()
    groups = sum(cp.norm(x[k : k + 4]) for k in range(0, 120, 4))
    return minimise(cp.sum_squares(A @ x - y) / 2 + gamma * groups), gamma, np.geomspace(400, 4, points)


@script
def lasso_with_a_budget(rng, points):
    (A, y), x, budget = regression(rng, 200, 80), cp.Variable(80), strength()
    return minimise(cp.sum_squares(A @ x - y), cp.norm1(x) <= budget), budget, np.linspace(0.5, 13, points)


@script
def basis_pursuit_denoising(rng, points):
    (A, y), x, noise = regression(rng, 80, 200), cp.Variable(200), strength()
    return minimise(cp.norm1(x), cp.norm(A @ x - y) <= noise), noise, np.geomspace(30, 3, points)


@script
def markowitz(rng, points):
    (mu, S), w, gamma = market(rng, 100), cp.Variable(100), strength()
    problem = cp.Problem(cp.Maximize(mu @ w - gamma * cp.quad_form(w, S)), [cp.sum(w) == 1, w >= 0])
    return problem, gamma, np.geomspace(0.1, 100, points)


@script
def portfolio_with_costs(rng, points):
    (mu, S), w, gamma = market(rng, 80), cp.Variable(80), strength()
    gain = mu @ w - gamma * cp.quad_form(w, S) - 0.01 * cp.norm1(w - 1 / 80) - 0.02 * cp.sum(cp.neg(w))
    return cp.Problem(cp.Maximize(gain), [cp.sum(w) == 1, cp.norm1(w) <= 1.6]), gamma, np.geomspace(1, 100, points)


@script
def target_return(rng, points):
    (mu, S), w, target = market(rng, 100), cp.Variable(100, bounds=[0, 0.1]), cp.Parameter(name="target")
    return minimise(cp.quad_form(w, S), cp.sum(w) == 1, mu @ w >= target), target, np.linspace(0.06, 0.11, points)


@script
def daily_forecasts(rng, points):
    (mu, S), w, forecast = market(rng, 80), cp.Variable(80), cp.Parameter(80, name="forecast")
    problem = cp.Problem(cp.Maximize(forecast @ w - 5 * cp.quad_form(w, S)), [cp.sum(w) == 1, cp.abs(w) <= 0.05])
    return problem, forecast, mu - 0.05 + 0.003 * rng.standard_normal((points, 80)).cumsum(axis=0)


@script
def sparse_support_vector_machine(rng, points):
    (X, labels), w, b, gamma = two_classes(rng, 300, 40), cp.Variable(40), cp.Variable(), strength()
    hinge = cp.sum(cp.pos(1 - cp.multiply(labels, X @ w - b))) / 300
    return minimise(hinge + gamma * cp.norm1(w)), gamma, np.geomspace(0.3, 0.01, points)


@script
def support_vector_machine(rng, points):
    (X, labels), w, b, C = two_classes(rng, 300, 30), cp.Variable(30), cp.Variable(), strength()
    hinge = cp.sum(cp.maximum(0, 1 - cp.multiply(labels, X @ w + b)))
    return minimise(cp.sum_squares(w) / 2 + C * hinge), C, np.geomspace(0.003, 1, points)


@script
def squared_hinge(rng, points):
    (X, labels), w, gamma = two_classes(rng, 300, 40), cp.Variable(40), strength()
    loss = cp.sum_squares(cp.pos(1 - cp.multiply(labels, X @ w)))
    return minimise(loss + gamma * cp.norm1(w)), gamma, np.geomspace(200, 2, points)


@script
def pinball(rng, points):
    (A, y), x, b, gamma = regression(rng, 300, 30), cp.Variable(30), cp.Variable(), strength()
    r = y - A @ x - b
    return minimise(cp.sum(cp.maximum(0.8 * r, -0.2 * r)) + gamma * cp.norm1(x)), gamma, np.geomspace(40, 1, points)


@script
def huber_regression(rng, points):
    (A, y), x, threshold = regression(rng, 400, 40), cp.Variable(40), strength()
    y[::10] += 20
    return minimise(cp.sum(cp.huber(A @ x - y, threshold))), threshold, np.geomspace(10, 0.3, points)


@script
def kalman_smoothing(rng, points):
    steps, F, G = 200, np.array([[1, 0.1], [0, 0.99]]), np.array([[0.005], [0.1]])
    y = np.sin(np.arange(steps) / 15) + 0.2 * rng.standard_normal(steps) + 3 * (rng.random(steps) < 0.05)
    x, w, tau = cp.Variable((2, steps + 1)), cp.Variable((1, steps)), strength()
    dynamics = [x[:, t + 1] == F @ x[:, t] + G @ w[:, t] for t in range(steps)]
    cost = cp.sum_squares(w) + tau * cp.sum(cp.huber(x[0, :-1] - y, 0.5))
    return minimise(cost, *dynamics), tau, np.geomspace(0.1, 30, points)


@script
def predictive_control(rng, points):
    F, G = np.eye(6) + 0.05 * rng.standard_normal((6, 6)), 0.3 * rng.standard_normal((6, 2))
    x, u, start = cp.Variable((6, 26)), cp.Variable((2, 25)), cp.Parameter(6, name="start")
    constraints = [x[:, 0] == start, x[:, 1:] == F @ x[:, :-1] + G @ u, cp.norm(u, "inf", axis=0) <= 1]
    starts = 2 + 0.1 * rng.standard_normal((points, 6)).cumsum(axis=0)
    return minimise(cp.sum_squares(x) + 0.1 * cp.sum_squares(u), *constraints), start, starts


@script
def multi_task(rng, points):
    A, X, gamma = rng.standard_normal((80, 40)), cp.Variable((40, 5)), strength()
    Y = A[:, :6] @ rng.standard_normal((6, 5)) + 0.5 * rng.standard_normal((80, 5))
    cost = cp.norm(A @ X - Y, "fro") ** 2 + gamma * cp.mixed_norm(X, 2, 1)
    return minimise(cost), gamma, np.geomspace(400, 8, points)


@script
def complex_sparse_recovery(rng, points):
    A = np.exp(2j * np.pi * rng.random((40, 100)))
    y = A[:, :5] @ np.exp(1j * np.arange(5)) + 0.1 * rng.standard_normal(40)
    x, gamma = cp.Variable(100, complex=True), strength()
    return minimise(cp.sum_squares(A @ x - y) + gamma * cp.norm1(x)), gamma, np.geomspace(80, 2, points)


@script
def in_painting(rng, points):
    image = np.kron(rng.random((4, 4)), np.ones((5, 5))) + 0.05 * rng.standard_normal((20, 20))
    known, U, gamma = rng.random(image.shape) < 0.6, cp.Variable(image.shape), strength()
    cost = cp.sum_squares(cp.multiply(known, U - image)) + gamma * cp.tv(U)
    return minimise(cost), gamma, np.geomspace(0.5, 0.02, points)


@script
def filter_design(rng, points):
    frequencies = np.linspace(0, np.pi, 300)
    C, h, ripple = np.cos(np.outer(frequencies, np.arange(21))), cp.Variable(21), strength()
    passing, stopping = C[frequencies <= 0.3 * np.pi], C[frequencies >= 0.4 * np.pi]
    problem = minimise(cp.max(cp.abs(stopping @ h)), cp.abs(passing @ h - 1) <= ripple)
    return problem, ripple, np.geomspace(0.1, 0.005, points)


@script
def step_denoising(rng, points):
    y, x, gamma = (
        np.repeat(rng.standard_normal(10), 100) + 0.3 * rng.standard_normal(1000),
        cp.Variable(1000),
        strength(),
    )
    return minimise(cp.sum_squares(x - y) + gamma * cp.tv(x)), gamma, np.geomspace(50, 0.3, points)


@script
def trend_filtering(rng, points):
    y, x, gamma = np.abs(np.arange(400) % 160 - 80) / 20 + 0.3 * rng.standard_normal(400), cp.Variable(400), strength()
    cost = 0.5 * cp.sum_squares(y - x) + gamma * cp.norm(cp.diff(x, 2), 1)
    return minimise(cost), gamma, np.geomspace(1000, 1, points)


@script
def nonnegative_deconvolution(rng, points):
    kernel, x, gamma = stats.norm.pdf(np.arange(-10, 11), scale=2), cp.Variable(200, nonneg=True), strength()
    y = linalg.convolution_matrix(kernel, 200) @ (rng.random(200) < 0.05) + 0.01 * rng.standard_normal(220)
    cost = cp.sum_squares(cp.convolve(kernel, x) - y) + gamma * cp.sum(x)
    return minimise(cost), gamma, np.geomspace(0.3, 0.001, points)


@script
def unmixing_pixel_by_pixel(rng, points):
    spectra, x, pixel = rng.random((150, 25)), cp.Variable(25), cp.Parameter(150, name="pixel")
    pixels = rng.dirichlet(np.full(25, 0.2), points) @ spectra.T + 0.02 * rng.standard_normal((points, 150))
    return minimise(cp.sum_squares(spectra @ x - pixel), x >= 0, cp.sum(x) == 1), pixel, pixels


@script
def sparse_logistic_regression(rng, points):
    (X, labels), w, gamma = two_classes(rng, 150, 20), cp.Variable(20), strength()
    loss = cp.sum(cp.logistic(-cp.multiply(labels, X @ w)))
    return minimise(loss + gamma * cp.norm1(w)), gamma, np.geomspace(30, 0.5, points)


def loop(name, **how):
    """The seconds that the loop takes, and its optimal values."""
    problem, parameter, grid = GALLERY[name]()
    start, optima = perf_counter(), []
    for value in grid:
        parameter.value = value
        optima.append(problem.solve(**how))
    return perf_counter() - start, np.array(optima)


def main(names):
    print("| script | Clarabel (s) | lsvariants (s) | ratio | largest difference |\n|---|---|---|---|---|")
    ratios = []
    for name in names or GALLERY:
        runs = [(loop(name, solver=cp.CLARABEL), loop(name, method="lsvariants")) for _ in range(3)]
        (plain, theirs), (quick, ours) = (min(side, key=lambda run: run[0]) for side in zip(*runs, strict=True))
        ratios.append(plain / quick)
        difference = np.abs(ours - theirs).max() / np.abs(theirs).max()
        print(
            f"| {name.replace('_', ' ')} | {plain:.3f} | {quick:.3f} | {ratios[-1]:.1f}× | {difference:.0e} |",
            flush=True,
        )
    print(f"\nGeometric mean {stats.gmean(ratios):.1f}×, least {min(ratios):.2f}×")


if __name__ == "__main__":
    main(sys.argv[1:])
