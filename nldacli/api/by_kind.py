"""Estimators for any kind of model that a spec can name, including those without a class of their own."""

from collections.abc import Mapping
from typing import Any

from sklearn.utils.metaestimators import available_if

from nldacli.api.base import Projecting, Regressor, parameters
from nldacli.api.docstrings import public
from nldacli.models.kinds import KINDS


def _projects(estimator: "SpecClassifier") -> bool:
    return estimator.kind in KINDS and KINDS[estimator.kind].projects


@public
@parameters
class SpecClassifier(Projecting):
    """A classifier of any kind, described as in a spec. It has `transform` if the kind has a projection.

    Parameters
    ----------
    kind : str, default="fisher"
        The kind, such as "mlp", "elm" or "majority".
    options : mapping, optional
        The kind's other keys in a spec.
    {decision}
    {random_state}

    Attributes
    ----------
    {classes}
    {fitted}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nldacli import SpecClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SpecClassifier("elm", {"neurons": 20}, random_state=0).fit(X, y)
    >>> model.predict(X[[0, 149]])
    array([0, 2])
    """

    kind: str = "fisher"
    options: Mapping[str, Any] | None = None


# Not in the class's body, where the wrapper for set_output would hide the condition.
for _method in "transform", "canonical_analysis", "fit_transform":
    setattr(SpecClassifier, _method, available_if(_projects)(getattr(Projecting, _method)))


@public
@parameters
class SpecRegressor(Regressor):
    """A regressor of any kind, described as in a spec.

    Parameters
    ----------
    kind : str, default="op-elm"
        The kind, such as "elm" or "mean".
    options : mapping, optional
        The kind's other keys in a spec.
    {random_state}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from nldacli import SpecRegressor
    >>> line = SpecRegressor("elm", {"neuron_types": ["linear"]}).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> line.predict([[1.5]]).round(3)
    array([4.])
    """

    kind: str = "op-elm"
    options: Mapping[str, Any] | None = None
