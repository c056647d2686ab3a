"""Any model as a scikit-learn regressor."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from inspect import Parameter, getmembers, isfunction, signature
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import inputs, variants
from .analysis import cross_validate
from .analysis.folds import Folds
from .arrays import Array, MatrixLike
from .extras import require
from .model import Model
from .modelling.composition import listed
from .results import Path, Solution
from .terms.base import Term
from .terms.losses import Loss
from .terms.uncertainty import Uncertainty

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

Terms = Term | Callable[..., Any] | Iterable[Term | Callable[..., Any]]

_VARIANTS = {
    name: function
    for name, function in getmembers(variants, isfunction)
    if function.__module__ == variants.__name__ and not name.startswith("_")
}
_TERMS = ("loss", "penalties", "constraints", "uncertainty")
# The variants' arguments that are parameters, for which a list is a grid and not a value for each column.
_SWEPT = {"gamma", "gamma_l1", "gamma_tv", "l1_ratio", "radius", "delta", "level", "bound", "total"}


class Regressor(RegressorMixin, BaseEstimator):
    """Fit a named `variant`, or a function like one, or the `Model` of the terms given.

    Any other keyword is an argument of the variant or a parameter of a term, such as `gamma`, and
    can be searched by `GridSearchCV`. It means what it does in the model: scikit-learn's alpha for
    the lasso is gamma/m. `fit` sets `coef_`, `intercept_` and `solution_`. For a matrix y they have
    a row for each of its columns, and `solution_` is a `Path`.

    >>> lasso = ls.Regressor("lasso", gamma=5.0, constraints=[ls.Nonnegative()]).fit(A, y)
    >>> lasso.coef_ > 0
    array([ True, False, False, False,  True])
    """

    _passed: frozenset[str]

    def __new__(cls, *_: object, **keywords: object) -> Self:
        # A clone needs the keywords that the caller gave, and not those that a subclass adds on their way here.
        regressor = super().__new__(cls)
        regressor._passed = frozenset(keywords)
        return regressor

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1.0 stored neither.
        super().__setstate__({"standardize": False, "_passed": frozenset(state.get("_parameters", ()))} | state)

    def __init__(
        self,
        variant: str | Callable[..., Model] | None = None,
        *,
        loss: Loss | None = None,
        penalties: Terms | None = None,
        constraints: Terms | None = None,
        uncertainty: Uncertainty | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        tolerance: float = 1e-6,
        **parameters: object,
    ) -> None:
        self.variant, self.loss, self.penalties, self.constraints = variant, loss, penalties, constraints
        self.uncertainty, self.fit_intercept, self.standardize = uncertainty, fit_intercept, standardize
        self.solver, self.solver_options, self.tolerance = solver, solver_options, tolerance
        self._parameters = parameters

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_parameters", ()):
            return self._parameters[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, the model's own parameters included."""
        passed = {name: getattr(self, name) for name in sorted(self._passed) if hasattr(self, name)}
        return super().get_params(deep) | passed

    def set_params(self, **params: object) -> Self:
        """Set arguments, or parameters of the model that were not given to the constructor."""
        new = {name for name in params.keys() - self.get_params(deep=False).keys() if "__" not in name}
        if new and any(p.kind is Parameter.VAR_KEYWORD for p in signature(type(self).__init__).parameters.values()):
            inherited = {name for name in new if name in vars(self)}
            # Only `fit` can tell what a user's function makes of a keyword, but no model is random.
            is_ours = _is_ours(params.get("variant", self.variant))
            of_model = (new & self._model_keywords(params) if is_ours else new - {"random_state"}) - inherited
            self._parameters = self._parameters | {name: params[name] for name in of_model}
            self._passed |= inherited | of_model
        return super().set_params(**params)

    def _model_keywords(self, changes: Mapping[str, Any]) -> set[str]:
        """The variant's arguments and the terms' parameters, after these changes."""
        given = {name: changes.get(name, getattr(self, name)) for name in ("variant", *_TERMS)}
        terms = [term for kind in _TERMS for term in listed(given[kind]) if isinstance(term, Term)]
        arguments = {*list(signature(_builder(given["variant"])).parameters)[2:], *_TERMS, "intercept", "standardize"}
        return arguments - {"more", "sample_weight"} | {name for term in terms for name in term.parameters()}

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the model for A = X, and for each column of a matrix y."""
        keywords, settings = self._keywords(), self._settings()
        X, y = self._checked(X, y, multi_output=True)
        y = y[:, 0] if y.shape[1:] == (1,) else y
        model, parameters = self._model(X, y if y.ndim == 1 else y[:, 0], sample_weight, keywords)
        if y.ndim == 1:
            return self._keep(model.solve(**settings, **parameters))
        if _is_ours(self.variant) and not any(map(np.ndim, parameters.values())):
            path = model.sweep(y=y.T, progress=False, **settings, **parameters)
        else:  # a user's function may build y into its terms
            fits = [self._model(X, each, sample_weight, keywords)[0].solve(**settings, **parameters) for each in y.T]
            path = Path(tuple(fits), {"y": y.T.copy()}, (len(fits),))
        return self._keep(path)

    def _keywords(self) -> dict[str, Any]:
        """What the variant or its terms are given. A subclass may hold some of it under its own arguments."""
        of_subclass = self.get_params(deep=False).keys() & self._model_keywords({})
        names = (of_subclass | self._parameters.keys()) - {*_TERMS, "standardize"}
        return {name: getattr(self, name) for name in sorted(names)}

    def _settings(self) -> dict[str, Any]:
        return {"solver": self.solver, "solver_options": self.solver_options, "tolerance": self.tolerance}

    def _checked(self, X: Any, y: Any, multi_output: bool = False) -> tuple[Any, Array]:
        columns = X.columns if inputs.is_labelled(X) and X.ndim == 2 else None  # of any type, unlike feature names
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, y_numeric=True, multi_output=multi_output)
        if (columns := getattr(self, "feature_names_in_", columns)) is not None:
            X = _frame(X, columns)  # so that bounds, weights and groups can name columns
        return X, y.toarray() if sparse.issparse(y) else y

    def _model(self, X: Any, y: Any, sample_weight: Any, keywords: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
        """The model of these data, and the keywords that its variant does not take."""
        if hasattr(sample_weight, "to_numpy"):  # scikit-learn matches rows by position
            sample_weight = sample_weight.to_numpy()
        build = _builder(self.variant)
        taken = keywords.keys() & {*signature(build).parameters, "intercept"}
        optional = {name: getattr(self, name) for name in _TERMS}
        optional |= {
            "sample_weight": sample_weight,
            "standardize": inputs.flag(self.standardize, "standardize") or None,
        }
        arguments = {"intercept": self.fit_intercept} | {name: keywords[name] for name in taken}
        arguments |= {name: value for name, value in optional.items() if value is not None}
        return build(X, y, **arguments), {name: value for name, value in keywords.items() if name not in taken}

    def _keep(self, solution: Solution | Path) -> Self:
        self.solution_, self.coef_, self.intercept_ = solution, solution.x.copy(), copy(solution.intercept)
        return self

    def predict(self, X: MatrixLike) -> Array:
        """X @ coef_.T + intercept_."""
        check_is_fitted(self)
        order: Any = slice(None)
        if (
            inputs.is_labelled(X)
            and not hasattr(self, "feature_names_in_")
            and np.shape(X)[1:] == self.coef_.shape[-1:]
        ):
            # scikit-learn checks only labels that are text.
            order = inputs.label_order(X.columns, self.solution_.columns, "X", "columns")  # type: ignore[union-attr]
        checked = validate_data(self, X, accept_sparse="csr", dtype=float, reset=False)
        return checked[:, order] @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.target_tags.multi_output = True, not isinstance(self, RegressorCV)
        return tags


class RegressorCV(Regressor):
    """A `Regressor` that chooses its parameters by `cross_validate`, and is then fitted to all the rows.

    A parameter that is given a list is chosen from it, and one with no value from a grid of `points`.
    `cv` is read as scikit-learn reads it, so a number of folds does not shuffle. `one_se` takes the
    simplest model within a standard error of the best. `fit` also sets `best_params_`, each of them as
    an attribute such as `gamma_`, and `cross_validation_`.

    >>> ls.RegressorCV("lasso", cv=4, gamma=[10, 1, 0.1]).fit(A, y).gamma_
    0.1
    """

    def __init__(
        self,
        variant: str | Callable[..., Model] | None = None,
        *,
        cv: Folds | None = 5,
        error: str | Callable[..., float] | None = None,
        points: int = 50,
        one_se: bool = False,
        n_jobs: int | None = None,
        loss: Loss | None = None,
        penalties: Terms | None = None,
        constraints: Terms | None = None,
        uncertainty: Uncertainty | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        tolerance: float = 1e-6,
        **parameters: object,
    ) -> None:
        super().__init__(
            variant,
            loss=loss,
            penalties=penalties,
            constraints=constraints,
            uncertainty=uncertainty,
            fit_intercept=fit_intercept,
            standardize=standardize,
            solver=solver,
            solver_options=solver_options,
            tolerance=tolerance,
            **parameters,
        )
        self.cv, self.error, self.points, self.one_se, self.n_jobs = cv, error, points, one_se, n_jobs

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Choose the parameters and solve. `groups` labels the rows, for a splitter such as `GroupKFold`."""
        keywords, one_se = self._keywords(), inputs.flag(self.one_se, "one_se")
        grids: dict[str, Any] = {
            name: v for name, v in keywords.items() if name in _SWEPT and (v is None or np.iterable(v))
        }
        model, others = self._model(*self._checked(X, y), sample_weight, keywords | dict.fromkeys(grids))
        grids = {name: keywords[name] for name in keywords if name in others or name in model.specs} | grids
        grids = {name: None for name in model.specs if model.values()[name] is None} | grids
        folds = check_cv(self.cv).split(model.data.A, model.data.y, groups)
        options: dict[str, Any] = self._settings() | ({} if self.error is None else {"error": self.error})
        result = cross_validate(model, folds, points=self.points, n_jobs=self.n_jobs, **options, **grids)
        self.cross_validation_, self.best_params_ = result, dict(result.one_se if one_se else result.best)
        for name, value in self.best_params_.items():
            setattr(self, f"{name}_", value)
        if not one_se:
            return self._keep(result.solution)
        return self._keep(model.solve(**self._settings(), **grids | self.best_params_))


def _is_ours(variant: object) -> bool:
    return not callable(variant) or variant in _VARIANTS.values()


def _builder(variant: object) -> Callable[..., Model]:
    if variant is None or callable(variant):
        return variant or Model
    if not isinstance(variant, str) or variant not in _VARIANTS:
        raise ValueError(f"variant must be a function or one of {', '.join(_VARIANTS)}, not {variant!r}")
    return _VARIANTS[variant]


def _frame(X: Any, columns: Any) -> Any:
    import pandas as pd

    if not sparse.issparse(X):
        return pd.DataFrame(X, columns=columns, copy=False)
    return pd.DataFrame.sparse.from_spmatrix(X, columns=columns).fillna(0.0)  # its fill value is NaN
