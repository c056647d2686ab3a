"""Fused runs, and the sharing of force where several terms pin the same entries."""

from itertools import product

import numpy as np
import pytest
from catalogue import data
from scipy.optimize import isotonic_regression, linprog

import lsvariants as ls
from lsvariants.solving.active_set.flow import Line
from lsvariants.solving.active_set.newton import NewtonSystem


def random_line(seed, count=7):
    rng = np.random.default_rng(seed)
    holds, links = (rng.random((2, count)) * (rng.random(count) < 0.8) for _ in range(2))
    links[:, -1] = 0
    return rng.standard_normal(count) * rng.uniform(0.1, 1), holds, links


def overload(directions, need, holds, links):
    """What moving the entries these ways gains, less what their holds and the broken links resist."""

    def resistance(limits, moves):
        return limits[0] @ np.maximum(moves, 0) + limits[1] @ np.maximum(-moves, 0)

    return need @ directions - resistance(holds, directions) - resistance(links, -np.diff(directions, append=0))


@pytest.mark.parametrize("seed", range(60))
def test_a_line_has_a_flow_just_when_a_linear_program_finds_one_and_else_gives_the_best_cut(seed):
    need, holds, links = random_line(seed)
    line, identity = Line(need, holds, links), np.eye(len(need))
    limits = [(-down, up) for up, down in np.hstack([holds, links]).T]
    balance = np.hstack([identity, identity - np.eye(len(need), k=-1)])
    assert line.is_overloaded != linprog(np.zeros(len(limits)), A_eq=balance, b_eq=need, bounds=limits).success
    if line.is_overloaded:
        best = max(overload(np.array(ways), need, holds, links) for ways in product((-1, 0, 1), repeat=len(need)))
        assert overload(line.directions(most=7), need, holds, links) == pytest.approx(best, abs=1e-12)
        assert 0 < overload(line.directions(most=1), need, holds, links) <= best + 1e-12
    else:
        flow = line.flow()
        for value, (low, high) in zip([*(need - np.diff(flow, prepend=0)), *flow], limits, strict=True):
            assert low - 1e-14 <= value <= high + 1e-14


A, y = data(40, 120)
START = np.abs(A.T @ y).max()
OVERLAPPING = {
    "fused": ([ls.TotalVariation(0.1 * START, name="smooth"), ls.L1()], []),
    "nonnegative fused": ([ls.TotalVariation(0.1 * START, name="smooth"), ls.L1()], [ls.Nonnegative()]),
    "nonnegative lasso": ([ls.L1()], [ls.Nonnegative()]),
    "boxed variation": ([ls.TotalVariation()], [ls.Box(0, 0.4)]),
    "monotone lasso": ([ls.L1()], [ls.Monotone()]),
    "variation on the simplex": ([ls.TotalVariation()], [ls.Simplex(5.0)]),
}


@pytest.mark.parametrize("name", OVERLAPPING)
@pytest.mark.parametrize("spread", [0, 1], ids=["even", "mixed units"])
def test_overlapping_pins_take_few_steps_to_the_solvers_answer(name, spread, monkeypatch):
    penalties, constraints = OVERLAPPING[name]
    units = 10 ** np.random.default_rng(0).uniform(-spread, spread, 120)
    model = ls.Model(A * units, y, penalties=penalties, constraints=constraints, intercept=True)
    grid, steps, step = START * np.geomspace(1, 0.02, 60), [], NewtonSystem.step
    with monkeypatch.context() as patch:
        patch.setattr(NewtonSystem, "step", lambda *arguments: steps.append(1) or step(*arguments))
        path = model.sweep(gamma=grid)
    assert len(steps) < 4 * len(grid) and path.optimality.max() < 1e-12
    plain = model.sweep(gamma=grid[::10], solver="CLARABEL", reduce=False, polish=False)
    np.testing.assert_allclose(path.objective[::10], plain.objective, rtol=1e-7)


@pytest.mark.parametrize("length", [50, 20_000])
def test_a_monotone_lasso_of_a_signal_is_its_isotonic_fit_shrunk(length):
    signal = np.linspace(-2, 2, length) + np.random.default_rng(0).standard_normal(length)
    rising = isotonic_regression(signal).x
    for fit in ls.lasso(None, signal, constraints=[ls.Monotone()]).sweep(gamma=[1.0, 0.9, 0.5]):
        shrunk = np.sign(rising) * np.maximum(np.abs(rising) - fit.parameters["gamma"], 0)
        np.testing.assert_allclose(fit.x, shrunk, rtol=1e-9, atol=0)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("loss", [ls.SquaredLoss(), ls.L2Loss(), ls.Huber(5.0)], ids=repr)
def test_at_the_start_of_its_path_total_variation_is_exactly_flat(seed, loss):
    first = ls.Model(*data(30, 120, seed), loss=loss, penalties=[ls.TotalVariation()]).sweep(points=2)[0]
    assert len(set(first.x)) == 1


@pytest.mark.parametrize("seed", range(8))
def test_groups_that_are_fused_to_zero_vanish_exactly(seed):
    rng = np.random.default_rng(seed)
    signal = np.repeat(rng.choice([0, 0, 1, -1], 10), 5) + 0.4 * rng.standard_normal(50)
    groups = ls.GroupLasso(0.4, np.arange(50) // 2, name="groups")
    X = ls.Model(None, signal, penalties=[ls.TotalVariation(), groups]).sweep(points=15).x
    assert (X == 0).any() and np.abs(X[X != 0]).min() > 1e-13


@pytest.mark.parametrize("gamma", [0.3, 5.0, 300.0])
def test_a_long_signal_needs_no_solver_and_meets_its_optimality_conditions(gamma):
    rng = np.random.default_rng(0)
    signal = np.repeat(rng.standard_normal(40), 500) + 0.5 * rng.standard_normal(20_000)
    fit = ls.total_variation(None, signal, gamma).solve()
    tension, jumps = np.cumsum(fit.x - signal) / gamma, np.sign(np.diff(fit.x, append=fit.x[-1]))
    assert fit.solver == "continuation" and np.abs(tension).max() <= 1 + 1e-9 and abs(tension[-1]) <= 1e-9
    np.testing.assert_allclose(tension[jumps != 0], jumps[jumps != 0], rtol=1e-9)
    named = ls.total_variation(None, signal, gamma).solve(solver="CLARABEL")
    assert named.solver == "CLARABEL" and named.objective == pytest.approx(fit.objective, rel=1e-12)
