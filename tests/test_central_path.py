"""Each barrier's central path, with no pivoting before it, against plain CVXPY."""

import numpy as np
import pytest
from scipy import sparse

import lsvariants as ls
from lsvariants.solving.continuation import Continuation

rng = np.random.default_rng(0)
A, WIDE = rng.standard_normal((90, 30)), rng.standard_normal((30, 144))
y = A[:, :5].sum(axis=1) + rng.standard_normal(90)
IMAGE = np.kron(rng.random((3, 3)), np.ones((4, 4))).ravel() + 0.05 * rng.standard_normal(144)
BAND = sparse.diags_array([1.0, 2, 1], offsets=[0, 1, 2], shape=(142, 144), format="csr")
ISOTROPIC = ls.TotalVariation(shape=(12, 12), isotropic=True)
MODELS = {
    "∞-norm loss": lambda: ls.Model(A, y, loss=ls.LinfLoss(), penalties=ls.L1()),
    "∞-norm loss in a box": lambda: ls.Model(
        A, y, loss=ls.LinfLoss(), penalties=ls.Ridge(), constraints=ls.Box(0, 0.7)
    ),
    "∞-norm penalty": lambda: ls.linf(A, y / 100, intercept=True),
    "banded ∞-norm loss": lambda: ls.Model(BAND, BAND @ IMAGE, loss=ls.LinfLoss(), penalties=ls.Ridge()),
    "two hinges to a row": lambda: ls.Model(A, y, loss=ls.Deadzone(0.5), penalties=ls.L1()),
    "equality": lambda: ls.Model(
        A, y, loss=ls.Quantile(0.7), penalties=ls.L1(), constraints=ls.Equality(A[:2], [1, 2])
    ),
    "cones": lambda: ls.Model(None, IMAGE, penalties=ISOTROPIC),
    "cones under dense data": lambda: ls.Model(WIDE, WIDE @ IMAGE, penalties=ISOTROPIC),
    "ball": lambda: ls.Model(None, IMAGE, penalties=ISOTROPIC, constraints=ls.NormBall(5.0)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_central_path_ends_at_the_solution(name, monkeypatch):
    monkeypatch.setattr(Continuation, "pivoted", lambda *arguments: None)
    model = MODELS[name]()
    path = model.sweep(gamma=[0.2, 0.1, 0.07])
    assert set(path.solver) == {"continuation"} and all(fit.polished for fit in path)
    for fit in path:
        model.parameters["gamma"].value = fit.parameters["gamma"]
        assert fit.objective == pytest.approx(model.problem.solve("CLARABEL", ignore_dpp=True), rel=1e-6)
