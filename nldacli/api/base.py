"""What the estimators share: the way from scikit-learn's arguments to the code that the commands use."""

import io
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nldacli.api.arguments import FitArguments, as_pandas, by_name, new_inputs, restore_levels, training_rows
from nldacli.api.sparse import checked_matrix, sparse_to_dense
from nldacli.api.wrappers import WrapperLabels
from nldacli.data.reference import reference_rows
from nldacli.data.settings import explain
from nldacli.errors import DataWarning, InputError, counted, suggest
from nldacli.explain.cases import RowReasons, distinct_names, positive_class, usual_reference
from nldacli.explain.coefficients import fault_messages
from nldacli.explain.formulas.scorer import Scorer
from nldacli.models.archive import SavedModel, load_model, model_bytes
from nldacli.models.kinds import KINDS, check_model
from nldacli.models.linear.sparse import SparseSummary
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor, fit_predictor
from nldacli.results.replacing import write_whole
from nldacli.targets.ordered import OrderedClasses

Seed = int | np.random.RandomState | None
Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False)
def parameters(estimator: Class) -> Class:
    """Write `__init__` from the class's fields and those it inherits. scikit-learn finds the parameters there."""
    dataclass(repr=False, eq=False)(estimator)
    return estimator


class Estimator(BaseEstimator):
    _kind: ClassVar[str]
    _summarises_sparse: ClassVar[bool] = False
    _model: SavedModel
    _positions: list[int] | None = None  # of the model's columns in X, where identifiers and the like were left out
    _wrapper: WrapperLabels | None = None
    _places: list[int] | None = None  # of the model's classes in `classes_`, where they have an order of their own

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as the file that `nldacli.load` and the commands read.

        Parameters
        ----------
        path : str or path-like
            The file to write, usually NAME.npz.
        """
        check_is_fitted(self)
        write_whole(Path(path), model_bytes(self._model))

    def explain(self, X: Any, reference: Any = None) -> pd.DataFrame:
        """Each row's reasons: how much each input moves its answer, as a Shapley value.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            The rows to explain.
        reference : array, sparse matrix or data frame, optional
            The rows that a row is compared with. More than 100 are summarised in 100. By default, the made-up rows
            in the model that stand for its training table.

        Returns
        -------
        pandas.DataFrame
            Like reasons.csv, with the index of X: `row` from 1, `class`, `base`, and a column for each input. `base`
            and the inputs add up to the log-odds of `class`, which is the positive one of two and otherwise the
            predicted one. For a quantity they add up to the prediction, with a row for each output.
        """
        inputs, model = self._inputs(X), self._model
        if reference is None:
            compared = usual_reference(model, inputs, "reference")
        else:
            compared = reference_rows(self._inputs(reference), model.columns)
        positive, threads = positive_class(model, compared), effective_n_jobs(getattr(self, "n_jobs", 1))
        explained = RowReasons.of(Scorer(model.predictor), inputs, np.arange(len(inputs)), compared, positive, threads)
        frame, id_name = as_pandas(X), model.read_options.get("id")
        ids = {id_name: frame[id_name].to_numpy()} if id_name and frame is not None and id_name in frame else {}
        columns = explained.columns(model, self._output_labels(), ids)
        return pd.DataFrame(columns, None if frame is None else frame.index[explained.rows])

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        rows = self._model.reference
        if rows is None or self._model.sparse is not None:
            raise AttributeError("A model of format 1, or of a large sparse matrix, has no feature_importances_.")
        scorer, inputs = Scorer(self._predictor), np.arange(rows.shape[1])
        donors, scores = np.random.default_rng(0).permutation(rows), scorer.scores(rows)
        squares = np.zeros(len(inputs))
        for part, swapped in scorer.swapped(rows, donors, inputs):
            changes = swapped - scores[part, None]
            if self._model.outcome.has_classes:  # a change common to all classes changes no probability
                changes -= changes.mean(axis=2, keepdims=True)
            squares += (changes**2).sum(axis=(0, 2))
        sizes = np.sqrt(np.bincount(self._positions or inputs, squares, self.n_features_in_))
        return sizes / (sizes.sum() or 1.0)

    def _output_labels(self) -> np.ndarray:
        return np.array(self._model.target_names)

    @property
    def _predictor(self) -> Predictor:
        return self._model.predictor

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the bytes of a model file, so that it names nothing private and opens in later releases."""
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            state["_model_file"] = model_bytes(state.pop("_model"))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = vars(type(self)()) | state  # a parameter that is newer than the pickle gets its default
        if "_model_file" in state:
            state["_model"] = load_model(io.BytesIO(state.pop("_model_file")))
        super().__setstate__(state)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any, **about_y: bool) -> FitArguments:
        if self.__sklearn_is_fitted__():
            del self._model
        return training_rows(self, sparse_to_dense(X), y, sample_weight, groups, **about_y)

    def _fit(
        self,
        training: FitArguments,
        y: Any,
        target: np.ndarray,
        classes: tuple[str, ...] | None,
        named: Mapping[str, Any],
        sparse: SparseSummary | None = None,
    ) -> Self:
        """`y` is as the user gave it. `named` are the options that refer to classes, by the names in `classes`."""
        given = self.get_params() | dict(named)
        state, threads = given.pop("random_state"), effective_n_jobs(given.pop("n_jobs", 1))
        data, rows = training.dataset(target, classes, given.pop("positive", None))
        if given.pop("order", None) and len(classes or ()) > 2:
            data = replace(data, stated_outcome=OrderedClasses.of(target, classes or ()))
        options = self._checked_options(given)
        position_of = {name: position for position, name in enumerate(training.names)}
        positions = [position_of[column.source] for column in data.columns]
        self._positions = None if positions == list(range(len(position_of))) else positions
        check_model(options, data)
        for notice in options.notices:
            warnings.warn(f"{type(self).__name__}: {notice}", DataWarning, stacklevel=3)
        fit = fit_predictor(options, data, rows, int(check_random_state(state).randint(2**31)), threads=threads)
        names = target_names(y, 1 if classes else target.shape[1], training.names)
        data = replace(data, target_names=names, read_options={"positive": data.positive_name})
        for message in fault_messages(fit.model, data.columns):
            warnings.warn(f"{type(self).__name__}: {message}", DataWarning, stacklevel=3)
        self.details_ = fit.details
        self._model = self._with_description(replace(SavedModel.of(fit.model, data, options), sparse=sparse))
        return self

    def _checked_options(self, given: dict[str, Any]) -> ModelOptions:
        kind, usual = given.pop("kind", None) or self._kind, type(self)().get_params()
        # As in a spec, an option counts as given only where it was changed.
        given = {name: value for name, value in given.items() if repr(value) != repr(usual.get(name))}
        given = dict(given.pop("options", {})) | given
        if kind not in (savable := [name for name, entry in KINDS.items() if entry.archive]):
            raise InputError(f"{type(self).__name__}: kind cannot be '{kind}'. {suggest(str(kind), savable)}")
        try:
            return KINDS[kind].options.model_validate(given | {"kind": kind})
        except ValidationError as error:
            raise InputError(f"{type(self).__name__}: {explain(error)}.") from None

    def _with_description(self, model: SavedModel) -> SavedModel:
        """With what `load` needs to give back this same estimator, as plain data."""
        given, features = self.get_params(), getattr(self, "feature_names_in_", None)
        whole = [name for name in ("random_state", "n_jobs") if isinstance(given.get(name), Integral)]
        python = {
            "estimator": type(self).__name__,
            "parameters": {name: int(given[name]) for name in whole},
            "details": {name: np.asarray(value).tolist() for name, value in self.details_.items()},
            "features": None if features is None else features.tolist(),
            "width": self.n_features_in_,
            "positions": self._positions,
        }
        if not model.outcome.has_classes:
            python["is_flat"] = self._is_flat
        else:
            python["label_type"] = str(self._user_labels().dtype)
            python["has_order"] = getattr(self, "order", None) is not None
            python["positive"] = None if self.positive is None else model.read_options["positive"]
        return replace(model, python=python)

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model = self._model
        if model.sparse is not None:
            return model.sparse.table(checked_matrix(self, X, reset=False))[:, self._positions or slice(None)]
        if model.python is None and hasattr(self, "feature_names_in_"):  # a command trained it
            X = by_name(X, self.feature_names_in_)
        X = restore_levels(sparse_to_dense(X), model)
        inputs = new_inputs(self, X, model.columns, self._positions, model.read_options.get("missing", ()))
        empty = np.count_nonzero(np.isnan(inputs).all(axis=1))
        if empty:  # scikit-learn needs an answer for every row, where a command gives none
            message = f"No input is known in {counted(empty, 'row')} of X. Such a row gets the answer for gaps alone."
            warnings.warn(message, DataWarning, stacklevel=3)
        return inputs


@parameters
class BlendParameters:
    """Of the blend for a quantity or a time to an event."""

    _kind: ClassVar[str] = "nlda"

    hidden: int | Sequence[int] | str | None = None
    _: KW_ONLY
    parts: Sequence[str] | str | None = None
    activation: str = "tanh"
    penalty: float | str | None = None
    scaling: str | None = None
    precision: str | None = None
    epochs: int | None = None
    max_seconds: float | None = None
    n_jobs: int | None = None


@parameters
class ElmParameters:
    _kind: ClassVar[str] = "op-elm"

    neurons: int = 100
    _: KW_ONLY
    preset: str = "default"
    neuron_types: Sequence[str] | None = None


def target_names(y: Any, count: int, inputs: Sequence[str]) -> tuple[str, ...]:
    """Those of a Series or a frame, so that the commands find the target in a table. Otherwise y, or y1, y2, …."""
    given: list[Any] = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(set(given)) != count or not all(isinstance(name, str) and name for name in given):
        given = ["y"] if count == 1 else [f"y{number + 1}" for number in range(count)]
    return tuple(distinct_names(given, inputs, "target"))
