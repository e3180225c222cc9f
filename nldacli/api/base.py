"""What the estimators share: the way from scikit-learn's arguments to the code that the commands use."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import ValidationError
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nldacli.api.arguments import TrainingRows, new_inputs, training_rows
from nldacli.data.dataset import Column
from nldacli.data.limits import MAX_CELLS
from nldacli.data.settings import explain
from nldacli.errors import InputError
from nldacli.models.archive import SavedModel, load_model, model_bytes
from nldacli.models.kinds import KINDS, check_model
from nldacli.models.predictor import Predictor, fit_predictor

Seed = int | np.random.RandomState | None


class Estimator(BaseEstimator):
    _kind: ClassVar[str]
    _predictor: Predictor
    _columns: tuple[Column, ...]
    _positions: list[int] | None = None  # of `_columns` in X, where identifiers and the like were left out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the bytes of a model file, so that it names nothing private and opens in later releases."""
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            saved = SavedModel(state.pop("_predictor"), state.pop("_columns"), None, (), (), {})
            state["_model_file"] = model_bytes(saved)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = vars(type(self)()) | state  # a parameter that is newer than the pickle gets its default
        if "_model_file" in state:
            saved = load_model(io.BytesIO(state.pop("_model_file")))
            state |= {"_predictor": saved.predictor, "_columns": saved.columns}
        super().__setstate__(state)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any, **about_y: bool) -> TrainingRows:
        if self.__sklearn_is_fitted__():
            del self._predictor
        return training_rows(self, sparse_to_dense(X), y, sample_weight, groups, **about_y)

    def _fit(
        self, training: TrainingRows, target: np.ndarray, classes: tuple[str, ...] | None, named: Mapping[str, Any]
    ) -> Self:
        """`named` are the options that refer to classes, by the names in `classes`."""
        given = self.get_params() | dict(named)
        state, threads = given.pop("random_state"), effective_n_jobs(given.pop("n_jobs", 1))
        positive = given.pop("positive", None)
        # As in a spec, an option counts as given only where it was changed.
        usual = type(self)().get_params()
        given = {name: value for name, value in given.items() if repr(value) != repr(usual.get(name))}
        try:
            options = KINDS[self._kind].options.model_validate({"kind": self._kind} | given)
        except ValidationError as error:
            raise InputError(f"{type(self).__name__}: {explain(error)}.") from None
        data, rows = training.dataset(target, classes, positive)
        position_of = {name: position for position, name in enumerate(training.names)}
        positions = [position_of[column.name] for column in data.columns]
        self._columns, self._positions = data.columns, positions if len(positions) < len(position_of) else None
        check_model(options, data)
        fit = fit_predictor(options, data, rows, int(check_random_state(state).randint(2**31)), threads=threads)
        self._predictor, self.details_ = fit.model, fit.details
        return self

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return new_inputs(self, sparse_to_dense(X), self._columns, self._positions)


def sparse_to_dense(X: Any) -> Any:
    """A SciPy sparse matrix as an array; anything else as it is."""
    if not issparse(X):
        return X
    if np.prod(X.shape, dtype=float) > MAX_CELLS:
        raise InputError(f"X has the shape {X.shape}, which is beyond the limit of {MAX_CELLS} cells.")
    return X.toarray()


class Classifier(ClassifierMixin, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            May hold NaN. A pandas or Polars frame is read as the commands read a file, and so may hold text.
        y : array of shape (rows,)
            The classes.
        sample_weight : array of shape (rows,), optional
            A whole-number weight counts as that many rows.
        groups : array of shape (rows,), optional
            A label for each row, such as its patient. The rows of a group stay together in every inner split.
        """
        training = self._training_rows(X, y, sample_weight, groups)
        check_classification_targets(training.y)
        self.classes_, labels = np.unique(training.y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_[0]}, and a classifier needs two or more.")
        priors, costs = self._by_name(self.priors, "priors"), self._by_name(self.costs, "costs")
        costs = costs and {actual: self._by_name(row, "costs") for actual, row in costs.items()}
        named = {"priors": priors, "costs": costs, "positive": self._positive_position()}
        return self._fit(training, labels, tuple(map(str, self.classes_)), named)

    def predict(self, X: Any) -> np.ndarray:
        """By the rule, priors and costs. Only `rule="bayes"` without costs always gives the likeliest class."""
        inputs = self._inputs(X)
        return self.classes_[self._predictor.predict(inputs).values]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        inputs = self._inputs(X)
        return np.asarray(self._predictor.predict(inputs).probabilities)

    def _positive_position(self) -> int | None:
        if self.positive is not None and self.positive not in (labels := self.classes_.tolist()):
            raise InputError(f"positive is {self.positive!r}, and the classes of y are {labels}.")
        return None if self.positive is None else labels.index(self.positive)

    def _by_name(self, values: Any, option: str) -> dict[str, Any] | None:
        """From a mapping of labels, or a sequence in the order of `classes_`."""
        if values is None:
            return None
        names = {label: str(label) for label in self.classes_}
        if isinstance(values, Mapping | pd.Series):
            return {names.get(label, str(label)): value for label, value in values.items()}
        if isinstance(values, pd.DataFrame):
            return self._by_name(values.to_dict("index"), option)
        if not np.iterable(values) or len(given := list(values)) != len(names):
            raise InputError(f"{option} must name the classes, or have an entry for each of the {len(names)}.")
        return dict(zip(names.values(), given, strict=True))
