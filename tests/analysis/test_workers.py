"""Folds and right-hand sides give the serial results on joblib's workers and on a Dask cluster."""

import catalogue
import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lsvariants as ls

A, y = catalogue.data()
Y = y + np.random.default_rng(1).standard_normal((5, len(y)))


def constrained():
    gap = 0.25
    return ls.lasso(A, y, 1.0, intercept=True, constraints=[lambda x: x[0] + gap <= x[2]])


def assert_same_path(model, **grids):
    serial, shared = model.sweep(**grids), model.sweep(**grids, n_jobs=2)
    assert shared.shape == serial.shape and list(shared.values) == list(serial.values)
    assert_allclose(shared.x, serial.x, atol=1e-9)
    assert_allclose(shared.intercept, serial.intercept, atol=1e-9)
    for name, values in serial.values.items():
        assert_array_equal(shared.values[name], values)


def assert_serial_results():
    serial = constrained().sweep(gamma=[1.0])
    assert serial.x[0, 2] - serial.x[0, 0] == pytest.approx(0.25)
    one, two = (ls.cross_validate(constrained(), 4, gamma=[9, 3, 1], n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_allclose(two.errors, one.errors, rtol=1e-12)
    assert two.best == one.best
    assert_same_path(constrained(), gamma=[3, 1], y=Y)
    assert_same_path(ls.lasso(A, y, 1.0), y=np.tile(Y, (4, 1)) * np.arange(1, 21)[:, None])  # enough to be stacked


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_local_workers(backend):
    with joblib.parallel_config(backend):
        assert_serial_results()


def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        with distributed.get_task_stream(client) as tasks, joblib.parallel_config("dask"):
            assert_serial_results()
        ran = " ".join(str(task["key"]) for task in tasks.data)
        assert "_held_out_errors" in ran and "solved_points" in ran


def test_any_grid_is_shared_and_fixed_values_are_kept():
    with joblib.parallel_config("threading"):
        assert_same_path(ls.robust_columnwise(A, y, np.linspace(0, 1, 8)), y=Y)
        assert_same_path(ls.fused_lasso(A, y), gamma_l1=[1, 2, 3], gamma_tv=0.5, y=Y[0])
        assert_same_path(ls.lasso(A, y, 1.0), y=Y[:1])


def test_solved_points_survive_a_failure():
    model = ls.basis_pursuit(A, y)
    with pytest.raises(ls.InfeasibleError, match="smallest") as failure:
        model.sweep(bound=[5, 0.1, 0.2, 4], n_jobs=2)
    assert_array_equal(failure.value.path.values["bound"], [5, 4])
    assert_allclose(model.partial_path.x, model.sweep(bound=[5, 4]).x, atol=1e-9)
