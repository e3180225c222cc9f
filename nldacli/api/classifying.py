"""What the classifiers share: the user's labels and their order, decisions, and the discriminant axes."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Bunch
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nldacli.api.arguments import classes_of, training_rows
from nldacli.api.base import Estimator, Seed, parameters
from nldacli.api.sparse import is_large_and_sparse, sparse_to_dense, summarised_rows
from nldacli.api.wrappers import find_wrapper_labels
from nldacli.data.cases.overlap import lasting_hashes
from nldacli.data.columns.order import check_order
from nldacli.errors import InputError

Priors = Mapping[Any, float] | Sequence[float] | None
Costs = Mapping[Any, Mapping[Any, float]] | Sequence[Sequence[float]] | None


@parameters
class Classifier(ClassifierMixin, Estimator):
    _: KW_ONLY
    rule: str | None = None
    priors: Priors = None
    costs: Costs = None
    threshold: float | None = None
    sensitivity: float | None = None
    alert_share: float | None = None
    positive: Any = None
    order: Sequence[Any] | None = None
    random_state: Seed = None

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
        groups : array of shape (rows,) or "independent", optional
            A label for each row, such as its patient. The rows of a group stay together in every inner split. By
            default the groups are found as the commands find them; "independent" says that there are none.
        """
        if self._summarises_sparse and is_large_and_sparse(X):
            training, sparse = summarised_rows(self, X, y, sample_weight, groups)
        else:
            training, sparse = self._training_rows(X, y, sample_weight, groups), None
        check_classification_targets(training.y)
        self.classes_, labels = classes_of(training.y)
        priors, costs = self._by_name(self.priors, "priors"), self._by_name(self.costs, "costs")
        costs = costs and {actual: self._by_name(row, "costs") for actual, row in costs.items()}
        self._places = self._places_in_order(y)
        places, positive = self._places or list(range(len(self.classes_))), self._positive_position()
        if positive is None and len(self._places or ()) == 2:
            positive = places[1]
        named: dict[str, Any] = {"priors": priors, "costs": costs, "order": self._places}
        named["positive"] = None if positive is None else places.index(positive)
        names = tuple(map(str, self._user_labels()[places]))
        return self._fit(training, y, np.argsort(places)[labels], names, named, sparse)

    @property
    def order_(self) -> np.ndarray | None:
        check_is_fitted(self)
        return None if self._places is None else self._output_labels()

    def predict(self, X: Any) -> np.ndarray:
        """By the rule, priors and costs. Only `rule="bayes"` without costs always gives the likeliest class."""
        inputs = self._inputs(X)
        return self._output_labels()[self._predictor.predict(inputs).values]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        inputs = self._inputs(X)
        return self._as_in_classes(np.asarray(self._predictor.predict(inputs).probabilities))

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        about_classes = (self.positive, self.priors, self.costs, self.threshold, self.sensitivity, self.alert_share)
        if any(value is not None for value in (*about_classes, self.order)):
            wrapper = find_wrapper_labels() or self._wrapper
            if wrapper is not None:
                twin._wrapper = wrapper
        return twin

    def _output_labels(self) -> np.ndarray:
        return self.classes_[self._places or slice(None)]

    def _as_in_classes(self, values: np.ndarray) -> np.ndarray:
        """With a last axis in the order of `classes_`, which are sorted, as scikit-learn's scores assume."""
        return values if self._places is None else values[..., np.argsort(self._places)]

    def _places_in_order(self, y: Any) -> list[int] | None:
        labels, dtype = self._user_labels().tolist(), getattr(y, "dtype", None)
        if self.order is not None:
            if isinstance(self.order, str | Set) or not np.iterable(self.order):
                raise InputError(f"order must be a list of the classes, lowest first, and is {self.order!r}.")
            order = list(self.order)
            if all(label in order for label in labels):  # a training fold may lack a rare class
                order = [label for label in order if label in labels]
            names = [str(labels[labels.index(label)]) if label in labels else str(label) for label in order]
            check_order(names, list(map(str, labels)), "order")
            if not all(label in labels for label in order):
                raise InputError(f"order is {order}, and the classes of y are {labels}, of another type.")
        elif isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and len(labels) > 2:
            order = [label for label in dtype.categories if label in labels]
        else:
            return None
        return [labels.index(label) for label in order]

    def _user_labels(self) -> np.ndarray:
        """`classes_` as the user knows them, which a wrapper may have recoded."""
        if self._wrapper is None:
            return self.classes_
        (labels, splits_classes), given = self._wrapper, set(self.classes_.tolist())
        if not given <= set(range(len(labels))):
            return self.classes_
        if splits_classes and self.positive is not None:
            raise InputError(
                f"positive is {self.positive!r}, but the wrapper makes many problems of two classes, 0 and 1, out of "
                f"{labels.tolist()}. Leave it out: 1 is then positive in each."
            )
        # A fold may lack a class. What it has are then codes, unless they could be the labels themselves.
        return self.classes_ if splits_classes or given <= set(labels.tolist()) else labels[self.classes_.astype(int)]

    def _positive_position(self) -> int | None:
        labels = self._user_labels().tolist()
        if self.positive is not None and self.positive not in labels:
            raise InputError(f"positive is {self.positive!r}, and the classes of y are {labels}.")
        return None if self.positive is None else labels.index(self.positive)

    def _by_name(self, values: Any, option: str) -> dict[str, Any] | None:
        """From a mapping of labels, or a sequence in the order of `classes_`."""
        if values is None:
            return None
        names = {label: str(label) for label in self._user_labels()}
        if isinstance(values, Mapping | pd.Series):
            return {names.get(label, str(label)): value for label, value in values.items()}
        if isinstance(values, pd.DataFrame):
            return self._by_name(values.to_dict("index"), option)
        given = list(values) if np.iterable(values) else []
        if len(given) != len(names):
            raise InputError(f"{option} must name the classes, or have an entry for each of the {len(names)}.")
        return dict(zip(names.values(), given, strict=True))


class Projecting(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    def transform(self, X: Any) -> np.ndarray:
        """The discriminant projection: at most one column fewer than there are classes."""
        inputs = self._inputs(X)
        return self._predictor.transform(inputs)

    def canonical_analysis(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Bunch:
        """How well each discriminant axis parts the classes, where they lie on it, and what it is made of.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            All the training rows, which give the textbook figures, or else rows that the model has never seen.
        y : array of shape (rows,)
            Their classes.
        sample_weight : array of shape (rows,), optional
            As in `fit`.
        groups : array of shape (rows,) or "independent", optional
            As in `fit`.

        Returns
        -------
        sklearn.utils.Bunch
            The data frames `axes`, `centroids`, `loadings` and `projection`, like the files of `nlda train`.
        """
        from nldacli.experiment.axes import axis_tables, fold_axes, new_row_tables, saved_axes

        inputs, model, predictor = self._inputs(X), self._model, self._predictor
        given = training_rows(type(self)(), inputs if model.sparse else sparse_to_dense(X), y, sample_weight, groups)
        labels = pd.Index(self.classes_).get_indexer(given.y)
        if (labels < 0).any():
            raise InputError(f"y has the class {given.y[labels.argmin()]}, which the model does not know.")
        data, rows = given.dataset(labels, model.classes)
        kept = np.arange(len(inputs)) if sample_weight is None else np.flatnonzero(sample_weight)
        kept = kept[data.row_numbers - 1]
        data = replace(data, inputs=inputs[kept], columns=model.columns, row_numbers=kept + 1)
        if model.training is not None and model.training.is_of(lasting_hashes(data.inputs)):
            saved = saved_axes(predictor, data, rows, (model.options or {}).get("kind", ""))
            tables = axis_tables("", data, saved, [fold_axes(predictor, data, rows, rows)])
        else:
            tables = new_row_tables("", predictor, data, rows)
        frames = {name: pd.DataFrame(table).drop(columns="model") for name, table in tables.items()}
        for frame in (frame for frame in frames.values() if "class" in frame):
            frame["class"] = self.classes_[pd.Index(model.classes).get_indexer(frame["class"])]
        return Bunch(**frames)

    @property
    def _n_features_out(self) -> int:
        return self._predictor.model.vectors.shape[1]
