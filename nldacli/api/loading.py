"""From a model file to a fitted estimator."""

import os
from collections.abc import Sequence
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from nldacli.api import classifiers, linear, regressors
from nldacli.api.base import Estimator
from nldacli.api.classifiers import SpecClassifier
from nldacli.api.regressors import SpecRegressor
from nldacli.api.survival import NLDASurvival, SpecSurvival
from nldacli.data.dataset import source_names
from nldacli.data.readers.layout import positions
from nldacli.explain.coefficients import linear_form
from nldacli.models.archive import SavedModel
from nldacli.models.elm.model import ElmModel
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.terms import Blend
from nldacli.results.reading import open_model

# In each family, the estimator for any kind comes first.
_CLASSIFIERS: Sequence[Any] = (
    SpecClassifier,
    classifiers.NLDAClassifier,
    linear.FisherDiscriminant,
    linear.LogisticClassifier,
    classifiers.OPELMClassifier,
    classifiers.CommitteeClassifier,
)
_SURVIVAL = (SpecSurvival, NLDASurvival)
_REGRESSORS = (SpecRegressor, regressors.NLDARegressor, regressors.OPELMRegressor, regressors.CommitteeRegressor)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model file as a fitted estimator.

    Parameters
    ----------
    path : str or path-like
        A file from the models/ of a results folder, or one that an estimator's `save` wrote. It holds no pickle, so
        opening it runs no code.

    Returns
    -------
    estimator
        Of the class for the model's kind, with the parameters that it was fitted with. A kind without a class of its
        own gives a `SpecClassifier`, `SpecRegressor` or `SpecSurvival`. A file of format 1 does not record its
        options, so the parameters are then the defaults.

    Notes
    -----
    A model that a command trained finds its inputs in a frame by name, as `nlda predict` does. Its labels are
    numbers or booleans if all of them are spelt as such, and otherwise strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nldacli import FisherDiscriminant, load
    >>> X, y = load_iris(return_X_y=True)
    >>> FisherDiscriminant(rule="balanced").fit(X, y).save("iris.npz")
    >>> model = load("iris.npz")
    >>> model
    FisherDiscriminant(rule='balanced')
    >>> model.predict(X[[0, 149]])
    array([0, 2])
    """
    saved = open_model(Path(path))
    python, estimator = saved.python or {}, _unfitted(saved)
    names = list(source_names(saved.columns))
    place_of = {name: place for place, name in enumerate(names)}
    places = [place_of[column.source] for column in saved.columns]
    is_numbered = set(names) <= set(positions(len(saved.file_columns)))  # the table had no header
    estimator._model, estimator.details_ = saved, dict(python.get("details", {}))
    estimator._positions = python.get("positions", None if len(places) == len(names) else places)
    estimator.n_features_in_ = python.get("width", len(names))
    if (features := python.get("features", None if is_numbered else names)) is not None:
        estimator.feature_names_in_ = np.array(features, object)
    if not saved.outcome.has_classes:
        estimator._is_flat = python.get("is_flat", len(saved.target_names) == 1)
    else:
        estimator.classes_ = typed_labels(saved.classes or (), python.get("label_type"))
        labels = dict(zip(saved.classes or (), estimator.classes_.tolist(), strict=True))
        if saved.outcome.is_ordered or python.get("has_order"):
            estimator.set_params(order=estimator.classes_.tolist() if python.get("has_order", True) else None)
            estimator.classes_, sorted_places = np.unique(estimator.classes_, return_inverse=True)
            estimator._places = sorted_places.tolist()
        positive = python.get("positive") if python else saved.read_options.get("positive")
        if positive is not None and (python or getattr(saved.predictor.decision, "cutoff", None) is not None):
            estimator.set_params(positive=labels[positive])
    return estimator.set_params(**python.get("parameters", {}))


def typed_labels(names: Sequence[str], label_type: str | None = None) -> np.ndarray:
    """The labels as this NumPy type, or else as the narrowest one that spells every label as it was typed."""
    if label_type == "bool" or (label_type is None and set(names) <= {"False", "True"}):
        return np.array(names) == "True"
    if label_type is not None:
        return np.array(names).astype(label_type)
    for number in int, float:
        with suppress(ValueError):
            labels = np.array([number(name) for name in names])
            if list(map(str, labels.tolist())) == list(names) and labels.dtype != object and np.isfinite(labels).all():
                return labels
    return np.array(names, object)


def _unfitted(saved: SavedModel) -> Estimator:
    options = {"kind": _likeliest_kind(saved), **(saved.options or {})}
    family = _CLASSIFIERS if saved.outcome.has_classes else _SURVIVAL if saved.outcome.horizons else _REGRESSORS
    kind, (general, *named) = options.pop("kind"), family
    own = {each._kind: each for each in named}.get(kind)
    if own is not None and (saved.python or {}).get("estimator") != general.__name__:
        return own(**{name: value for name, value in options.items() if name in signature(own).parameters})
    shared = {name: options.pop(name) for name in list(options) if name in signature(general).parameters}
    return general(kind, options or None, **shared)


def _likeliest_kind(saved: SavedModel) -> str:
    """For a file that does not say. Kinds that give the same class of model cannot be told apart."""
    model = saved.predictor.model
    if isinstance(model, Blend) and not model.terms:
        return "majority" if saved.outcome.has_classes else "mean"
    if isinstance(model, ElmModel):
        return "committee"
    return "fisher" if isinstance(model, Discriminant) and linear_form(saved.predictor) else "nlda"
