"""How format_1.pickle.gz was made: run this with the package and the test catalogue of commit 33c7a5a on the path."""

import gzip
import pickle
from pathlib import Path

import catalogue
import numpy as np
import pandas as pd
from scipy import sparse

import lsvariants as ls

A, y = catalogue.data()
frame, weights = pd.DataFrame(A, columns=list("abcdefgh")), np.resize([1.0, 2.0, 0.0], len(y))
terms = {name: term for name, term in catalogue.terms(A).items() if not name.startswith("own")}
models = {name: catalogue.model_with(A, y, term) for name, term in terms.items()}
models["frame"] = ls.lasso(frame, y, 2.0, penalty_weights=np.arange(8.0), sample_weight=weights, intercept=True)
models["sparse"] = ls.huber(sparse.csr_array(A), y, 0.5, penalties=[ls.L1(1.0)])
models["denoising"] = ls.total_variation(None, y, 1.0)
lasso, robust = models["l1"], models["frobenius"]
results = {
    "path": lasso.sweep(points=4),
    "right-hand sides": lasso.sweep(y=[y, -y]),
    "cross-validation": ls.cross_validate(lasso, 3, gamma=[10, 1]),
    "gcv": ls.gcv(lasso, gamma=[10, 1]),
    "discrepancy": ls.discrepancy(lasso, 1.0),
    "pareto": ls.pareto(lasso, points=3),
    "ranges": ls.coefficient_ranges(lasso),
    "worst case": ls.worst_case(robust, robust.solve()),
    "worst scenario": ls.worst_case(models["scenarios"], np.ones(8)),
    "monte carlo": ls.monte_carlo(robust, [robust.solve()], samples=5),
    "comparison": ls.compare(lasso, ["CLARABEL"], repeats=1, progress=False),
}
regressors = [
    ls.Regressor("lasso", gamma=2.0).fit(A, y),
    ls.Regressor(loss=ls.Huber(0.5), penalties=[ls.L1(1.0)], constraints=[ls.Box(-1, 1)]).fit(A, y),
]
stored = {
    "models": {name: (model, model.solve(), model.code()) for name, model in models.items()},
    "results": results,
    "regressors": [(regressor, regressor.predict(A)) for regressor in regressors],
}
Path(__file__).with_name("format_1.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored)))
