"""Interrupts, threads, options and limits, as they reach a conic solver."""

import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import catalogue
import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import lsvariants as ls

A, y = catalogue.data()
OWN = ls.Model(A, y, penalties=[lambda x: 8 * cp.sum(cp.logistic(3 * x))])

INTERRUPTED = """
import os, signal, sys, threading, time
import numpy as np
import lsvariants as ls
from cvxpy.reductions.solvers.solving_chain import SolvingChain

def interrupt(after):
    threading.Thread(target=lambda: (time.sleep(after), os.kill(os.getpid(), signal.SIGINT)), daemon=True).start()

rng = np.random.default_rng(0)
"""
IN_A_SOLVER = """
calls, solve = [], SolvingChain.solve_via_data
def watched(*arguments):
    calls.append(os.spawnlp(os.P_NOWAIT, "sh", "sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}"))
    return solve(*arguments)
SolvingChain.solve_via_data = watched
model = ls.least_absolute(rng.standard_normal((1200, 150)), rng.standard_normal(1200))
try:
    model.solve(solver=sys.argv[1], solver_options=eval(sys.argv[2]))
except KeyboardInterrupt:
    print("interrupted after", len(calls))
"""
IN_WORKERS = """
from lsvariants.solving.paths import parallel
rounds, run = [], parallel.in_parallel
def watched(*arguments):
    if len(rounds) == 2:
        interrupt(0.05)
    rounds.append(1)
    return run(*arguments)
parallel.in_parallel = watched
model, Y = ls.lasso(rng.standard_normal((30, 8)), np.zeros(30), 1.0), rng.standard_normal((20_000, 30))
try:
    model.sweep(y=Y, n_jobs=2, solver="CLARABEL")
except KeyboardInterrupt as error:
    path = model.partial_path
    assert path is error.path and 12 <= len(path) < len(Y)
    assert np.allclose(path.x, model.sweep(y=path.values["y"]).x)
    print("kept")
"""


def printed(script, *arguments):
    run = subprocess.run([sys.executable, "-c", INTERRUPTED + script, *arguments], capture_output=True, text=True)
    return run.stdout + run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("solver", "endless"),
    [
        ("SCS", {"eps": 1e-15, "max_iters": 10**7}),
        ("OSQP", {"eps_abs": 1e-15, "eps_rel": 1e-15, "max_iter": 10**7}),
        ("ECOS", {"abstol": 1e-15, "reltol": 1e-15}),
    ],
)
def test_ctrl_c_in_a_solver_is_not_retried(solver, endless):
    if solver not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    assert "interrupted after 1" in printed(IN_A_SOLVER, solver, repr(endless))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupted_parallel_sweep_keeps_its_points():
    assert "kept\n" in printed(IN_WORKERS)


def test_solving_in_threads_leaves_the_warnings_alone():
    ls.lasso(A, y, 1.0).solve()
    with warnings.catch_warnings():
        before = list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda gamma: ls.lasso(A, y, gamma).solve(), np.arange(1.0, 40)))
        assert warnings.filters == before


def test_a_time_limit_ends_the_attempts():
    with pytest.raises(ls.InaccurateError, match="time limit of 1e-09 s") as raised:
        OWN.solve(solver_options={"time_limit": 1e-9})
    assert raised.value.best.attempts == ("CLARABEL: user_limit",)


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS", "OSQP"])
def test_a_mistyped_option_is_named(solver):
    model = ls.lasso(A, y, 1.0)
    with pytest.raises(ValueError, match=f"{solver} refused.*max_itre"):
        model.solve(solver=solver, solver_options={"max_itre": 5})
    assert model.solve(solver=solver).polished


@pytest.mark.parametrize("options", [{"use_indirect": True}, {"eps": 1e-6}, {"verbose": True}, {"warm_start": False}])
def test_options_that_cvxpy_translates(options):
    fit = ls.lasso(A, y, 1.0).solve(solver="SCS", solver_options=options)
    np.testing.assert_allclose(fit.x, ls.lasso(A, y, 1.0).solve().x)


@pytest.mark.parametrize(
    ("solver", "loose"),
    [
        ("ECOS", {"abstol": 1e-2, "reltol": 1e-2, "feastol": 1e-2}),
        ("SCS", {"eps": 1e-2}),
        ("CLARABEL", {"tol_gap_abs": 1e-2, "tol_gap_rel": 1e-2, "tol_feas": 1e-2}),
    ],
)
def test_a_loose_solver_is_not_believed(solver, loose):
    if solver not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    least = OWN.problem.solve("CLARABEL")
    fit = OWN.solve(solver=solver, solver_options=loose, polish=False)
    assert 1e-9 < fit.objective / least - 1 <= 1.01 * fit.optimality + 1e-8


def test_forty_thousand_columns_need_no_table_of_parameters():
    n = 40_000
    B = sparse.random_array((200, n), density=1e-3, rng=0, format="csr")
    model = ls.elastic_net(B, np.ones(200), 0.1, penalty_weights=np.linspace(1, 2, n))
    tracemalloc.start()
    model.summary(reduce=False)
    model.problem.get_problem_data("CLARABEL")
    with pytest.raises(ValueError, match="cannot solve"):
        model.solve(solver="SCIPY", reduce=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**29
