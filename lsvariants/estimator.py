"""Any model as a scikit-learn regressor."""

from collections.abc import Callable, Mapping
from inspect import getmembers, isfunction, signature
from typing import TYPE_CHECKING, Any, Self

from scipy import sparse

from . import variants
from .arrays import Array
from .extras import require
from .model import Model

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

_VARIANTS = {
    name: function
    for name, function in getmembers(variants, isfunction)
    if function.__module__ == variants.__name__ and not name.startswith("_")
}


class Regressor(RegressorMixin, BaseEstimator):
    """Fit a named `variant`, or a function like one, or the `Model` of the terms given.

    Any other keyword is an argument of the variant or a parameter of a term, such as `gamma`, and
    can be searched by `GridSearchCV`. It means what it does in the model: scikit-learn's alpha for
    the lasso is gamma/m. `fit` sets `coef_`, `intercept_` and `solution_`.

    >>> lasso = ls.Regressor("lasso", gamma=5.0, constraints=[ls.Nonnegative()]).fit(A, y)
    >>> lasso.coef_ > 0
    array([ True, False, False, False,  True])
    """

    def __init__(
        self,
        variant: str | Callable[..., Model] | None = None,
        *,
        loss: Any = None,
        penalties: Any = None,
        constraints: Any = None,
        uncertainty: Any = None,
        fit_intercept: bool = True,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        tolerance: float = 1e-6,
        **parameters: Any,
    ) -> None:
        self.variant, self.loss, self.penalties, self.constraints = variant, loss, penalties, constraints
        self.uncertainty, self.fit_intercept = uncertainty, fit_intercept
        self.solver, self.solver_options, self.tolerance = solver, solver_options, tolerance
        self._parameters = parameters

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_parameters", ()):
            return self._parameters[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, the model's own parameters included."""
        return super().get_params(deep) | {name: getattr(self, name) for name in self._parameters}

    def set_params(self, **params: Any) -> Self:
        """Set arguments. A new name is taken as a parameter of the model, which `fit` checks."""
        known = self.get_params(deep=False)
        self._parameters = self._parameters | {name: value for name, value in params.items() if name not in known}
        return super().set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the model for A = X."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, y_numeric=True)
        if hasattr(self, "feature_names_in_"):  # so that bounds, weights and groups can name columns
            import pandas as pd

            X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=self.feature_names_in_)
        if hasattr(sample_weight, "to_numpy"):  # scikit-learn matches rows by position
            sample_weight = sample_weight.to_numpy()
        build, given = self._builder(), self.get_params(deep=False)
        own = {name: given[name] for name in self._parameters}
        arguments = {name: own.pop(name) for name in own.keys() & {*signature(build).parameters, "intercept"}}
        optional = {name: given[name] for name in ("loss", "penalties", "constraints", "uncertainty")}
        arguments |= {name: v for name, v in (optional | {"sample_weight": sample_weight}).items() if v is not None}
        model = build(X, y, **{"intercept": self.fit_intercept} | arguments)
        self.solution_ = model.solve(
            solver=self.solver, solver_options=self.solver_options, tolerance=self.tolerance, **own
        )
        self.coef_, self.intercept_ = self.solution_.x.copy(), self.solution_.intercept
        return self

    def _builder(self) -> Callable[..., Model]:
        if self.variant is None or callable(self.variant):
            return self.variant or Model
        if not isinstance(self.variant, str) or self.variant not in _VARIANTS:
            raise ValueError(f"variant must be a function or one of {', '.join(_VARIANTS)}, not {self.variant!r}")
        return _VARIANTS[self.variant]

    def predict(self, X: Any) -> Array:
        """X @ coef_ + intercept_."""
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=float, reset=False) @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
