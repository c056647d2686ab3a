"""Six classic first-kind integral equations (Hansen, Regularization Tools), by the midpoint rule: A and the true x."""

import numpy as np


def _midpoints(low, high, n):
    return low + (high - low) * (np.arange(n) + 0.5) / n, (high - low) / n


def shaw(n):
    t, h = _midpoints(-np.pi / 2, np.pi / 2, n)
    kernel = (np.add.outer(np.cos(t), np.cos(t)) * np.sinc(np.add.outer(np.sin(t), np.sin(t)))) ** 2
    return h * kernel, 2 * np.exp(-6 * (t - 0.8) ** 2) + np.exp(-2 * (t + 0.5) ** 2)


def heat(n):
    t, h = _midpoints(0, 1, n)
    lag = np.abs(np.subtract.outer(t, t)) + h / 2
    return h * np.tril(np.exp(-0.25 / lag) / np.sqrt(4 * np.pi * lag**3)), np.exp(-(((t - 0.2) / 0.07) ** 2))


def deriv2(n):
    t, h = _midpoints(0, 1, n)
    return h * np.minimum.outer(t, t) * (np.maximum.outer(t, t) - 1), t


def phillips(n):
    def bump(t):
        return (1 + np.cos(np.pi * t / 3)) * (np.abs(t) < 3)

    t, h = _midpoints(-6, 6, n)
    return h * bump(np.subtract.outer(t, t)), bump(t)


def baart(n):
    t, h = _midpoints(0, np.pi, n)
    return h * np.exp(np.outer(t / 2, np.cos(t))), np.sin(t)


def foxgood(n):
    t, h = _midpoints(0, 1, n)
    return h * np.hypot.outer(t, t), t


PROBLEMS = [shaw, heat, deriv2, phillips, baart, foxgood]


def observed(problem, n, level, seed=0):
    """A, y with noise of this size relative to the signal's, the true x, and the noise's standard deviation."""
    A, truth = problem(n)
    noise = level * np.sqrt(np.mean((A @ truth) ** 2))
    return A, A @ truth + noise * np.random.default_rng(seed).standard_normal(n), truth, noise
