"""What the estimators share: the way from scikit-learn's arguments to the code that the commands use."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from nldacli.data.dataset import Column, Dataset
from nldacli.data.loading import table_inputs
from nldacli.data.readers.frames import read_frame
from nldacli.data.settings import explain
from nldacli.errors import InputError
from nldacli.models.archive import SavedModel, load_model, model_bytes
from nldacli.models.kinds import KINDS, check_model
from nldacli.models.predictor import Predictor, fit_predictor

Seed = int | np.random.RandomState | None

_MOST_MEAN_REPEATS = 20  # larger whole-number weights stay weights, to spare memory
_AS_MATRIX: dict[str, Any] = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}


class Estimator(BaseEstimator):
    _kind: ClassVar[str]
    _predictor: Predictor

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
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

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, **about_y: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Checked arrays, without the rows of weight 0."""
        if self.__sklearn_is_fitted__():
            del self._predictor
        matrix, columns = table_inputs(read_frame("X", X)) if isinstance(X, pd.DataFrame) else (X, None)
        matrix, y = check_X_y(matrix, y, **_AS_MATRIX, **about_y, estimator=self)
        validate_data(self, X if columns else matrix, skip_check_array=True)
        self._columns = columns or tuple(Column(str(number + 1)) for number in range(matrix.shape[1]))
        if sample_weight is None:
            return matrix, y, None
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != (len(y),):
            raise InputError(f"sample_weight has the shape {weights.shape}, and there are {len(y)} rows.")
        if weights.min() < 0 or not weights.any():
            raise InputError("sample_weight cannot be negative, nor can every weight be zero.")
        return matrix[weights > 0], y[weights > 0], weights[weights > 0]

    def _fit(
        self,
        inputs: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray | None,
        classes: tuple[str, ...] | None,
        named: Mapping[str, Any],
    ) -> Self:
        """`named` are the options that refer to classes, by the names in `classes`."""
        given = self.get_params() | dict(named)
        state, threads = given.pop("random_state"), effective_n_jobs(given.pop("n_jobs", 1))
        positive = given.pop("positive", None)
        try:
            options = KINDS[self._kind].options.model_validate({"kind": self._kind} | given)
        except ValidationError as error:
            raise InputError(f"{type(self).__name__}: {explain(error)}.") from None
        rows = _canonical_order(inputs, target)
        if weights is not None and (weights == weights.round()).all() and weights.mean() <= _MOST_MEAN_REPEATS:
            rows, weights = np.repeat(rows, weights[rows].astype(int)), None
        data = Dataset("X", inputs, self._columns, target, ("y",), classes, weights=weights, positive=positive)
        check_model(options, data)
        fit = fit_predictor(options, data, rows, int(check_random_state(state).randint(2**31)), threads=threads)
        self._predictor, self.details_ = fit.model, fit.details
        return self

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
        elif any(column.categories for column in self._columns):
            raise InputError("The model was fitted on a DataFrame with categories, and so needs a DataFrame.")
        else:
            return validate_data(self, X, reset=False, **_AS_MATRIX)
        table = read_frame("X", X.set_axis([column.name for column in self._columns], axis=1))
        return check_array(table_inputs(table, self._columns)[0], **_AS_MATRIX, estimator=self)


def _canonical_order(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Rows sorted by their bytes, so that the inner folds do not depend on the order in which they came."""
    by_target = np.lexsort(target.reshape(len(target), -1).T)
    as_bytes = inputs.view(np.dtype((np.void, inputs.itemsize * inputs.shape[1])))[:, 0]
    return by_target[np.argsort(as_bytes[by_target], kind="stable")]


class Classifier(ClassifierMixin, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X may hold NaN and, as a DataFrame, text. A whole-number weight counts as that many rows."""
        inputs, y, weights = self._training_rows(X, y, sample_weight)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_[0]}, and a classifier needs two or more.")
        priors, costs = self._by_name(self.priors, "priors"), self._by_name(self.costs, "costs")
        costs = costs and {actual: self._by_name(row, "costs") for actual, row in costs.items()}
        named = {"priors": priors, "costs": costs, "positive": self._positive_position()}
        return self._fit(inputs, labels, weights, tuple(map(str, self.classes_)), named)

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
