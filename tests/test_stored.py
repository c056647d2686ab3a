"""What a released version pickled still opens, whole."""

import gzip
import pickle
from dataclasses import fields
from pathlib import Path

import catalogue
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

STORED = pickle.loads(gzip.decompress((Path(__file__).parent / "stored" / "format_1.pickle.gz").read_bytes()))
A, y = catalogue.data()


@pytest.mark.parametrize("name", STORED["models"])
def test_a_model_solves_as_it_did(name):
    model, stored, code = STORED["models"][name]
    fit = model.solve()
    assert_allclose(fit.x, stored.x, atol=1e-7)
    assert fit.objective == pytest.approx(stored.objective, rel=1e-9)
    assert model.code() == code and repr(model) and model.latex()
    assert list(dict(stored.duals)) == list(fit.duals) == list(stored.conditions().index)
    misfit = "loss" if "loss" in fit.duals else "fit_bound"
    assert_allclose(stored.duals[misfit], fit.duals[misfit], atol=1e-6)


@pytest.mark.parametrize("name", STORED["results"])
def test_a_result_has_every_field_and_property(name):
    result = STORED["results"][name]
    for kept in result, pickle.loads(pickle.dumps(result)):
        for member in {item.name for item in fields(kept)} | {name for name in dir(kept) if name[0] != "_"}:
            getattr(kept, member)
        assert repr(kept)
        if hasattr(kept, "to_pandas"):
            assert len(kept.to_pandas())
        if hasattr(kept, "_repr_html_"):
            assert "<table" in kept._repr_html_()


def test_a_path_keeps_its_points():
    path, model = STORED["results"]["path"], STORED["models"]["l1"][0]
    assert_allclose(path.x, model.sweep(gamma=path.values["gamma"]).x, atol=1e-9)
    assert_allclose(path[2].residual, A @ path.x[2] - y, atol=1e-12)


@pytest.mark.parametrize(("regressor", "predicted"), STORED["regressors"])
def test_a_regressor_predicts_and_fits_again(regressor, predicted):
    assert_allclose(regressor.predict(A), predicted, rtol=1e-12)
    assert_allclose(clone(regressor).fit(A, y).predict(A), predicted, atol=1e-8)
