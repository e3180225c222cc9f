"""The blend, the ELMs and any other kind as classifiers. A parameter means what the spec option of its name means."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

from sklearn.utils.metaestimators import available_if

from nldacli.api.base import ElmParameters, parameters
from nldacli.api.classifying import Classifier, Projecting
from nldacli.api.docstrings import public
from nldacli.models.kinds import KINDS


@public
@parameters
class NLDAClassifier(Projecting):
    """Nonlinear discriminant analysis: small networks trained on Fisher's criterion, combined with simpler parts.

    A parameter that is left at None adapts to the table and to the other parameters. `penalty=0` is the network of the
    thesis. For a model of several parts, `details_` has each one's share of the weight, as `weight_network`,
    `weight_linear` and so on.

    Parameters
    ----------
    hidden : int, sequence of int or "auto", optional
        The widths of the hidden layers. The last needs at least one unit fewer than there are classes. An empty
        sequence gives Fisher's linear discriminant.
    parts : sequence of {"network", "additive", "linear", "trees", "radial"}, optional
        The default is all of them. It is the network alone where you ask for a network of your own: with widths in
        `hidden`, with `members` or `validation_share`, or with no penalty.
    activation : {"tanh", "logistic"}, default="tanh"
        The hidden units' function.
    criterion : {"J1", "J2", "J3"}, default="J3"
        Which ratio of total to between-class scatter is minimised.
    penalty : float or "auto", optional
        The strength of the penalty on the weights. "auto" chooses it on held-out training rows, and is the default
        with the optimizer "lbfgs"; with another, the default is 0.
    members : int, optional
        How many networks are averaged. The default depends on the table's size, and is 1 without a penalty.
    scaling : {"auto", "standard", "none"}, optional
        "standard" gives each input unit variance, "auto" also evens out skewed inputs, and "none" only centres.
    precision : {"float64", "float32"}, optional
        Of the networks' training passes. The default is "float32" beside other parts, and otherwise "float64".
    optimizer : {"lbfgs", "gradient", "natural", "conjugate-gradient", "bfgs", "dfp", "newton"}, default="lbfgs"
        How the weights are trained.
    line_search : bool, optional
        Whether "gradient" and "natural" search along each direction, in place of a learning rate.
    inner_steps : int, optional
        The most steps of the weights in an epoch, that is, between two Fisher steps.
    learning_rate : float, optional
        The first rate, where there is no line search.
    schedule : {"thesis", "constant", "inverse", "relative"}, optional
        How the learning rate changes. "thesis" is η ← η(1 − η).
    information : {"full", "layer", "kronecker", "diagonal"}, default="full"
        The form of the natural gradient's information matrix.
    variant : {"polak-ribiere", "fletcher-reeves", "hestenes-stiefel"}, default="polak-ribiere"
        The formula of "conjugate-gradient".
    epochs : int, optional
        The most epochs.
    tolerance : float, optional
        Stop when the criterion changes by less than this.
    max_seconds : float, optional
        Stop training the networks after this time.
    target_value : float, optional
        Stop when the criterion reaches this value.
    validation_share : float, optional
        Hold out this share of the training rows, and stop when their error no longer improves.
    patience : int, default=20
        How many epochs without improvement on those rows end the training.
    {decision}
    n_jobs : int, optional
        Threads that share one large fit, with the same result. −1 uses every core.
    {random_state}

    Attributes
    ----------
    {classes}
    {fitted}

    Examples
    --------
    No line separates a disc from the ring around it:

    >>> from sklearn.datasets import make_circles
    >>> from nldacli import NLDAClassifier
    >>> X, y = make_circles(300, noise=0.1, factor=0.3, random_state=0)
    >>> model = NLDAClassifier(random_state=0).fit(X, y)
    >>> model.predict([[0.0, 0.2], [1.0, 0.0]])
    array([1, 0])
    """

    _kind = "nlda"
    _summarises_sparse = True

    hidden: int | Sequence[int] | str | None = None
    _: KW_ONLY
    parts: Sequence[str] | str | None = None
    activation: str = "tanh"
    criterion: str = "J3"
    penalty: float | str | None = None
    members: int | None = None
    scaling: str | None = None
    precision: str | None = None
    optimizer: str = "lbfgs"
    line_search: bool | None = None
    inner_steps: int | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    information: str = "full"
    variant: str = "polak-ribiere"
    epochs: int | None = None
    tolerance: float | None = None
    max_seconds: float | None = None
    target_value: float | None = None
    validation_share: float | None = None
    patience: int = 20
    n_jobs: int | None = None


@public
@parameters
class OPELMClassifier(ElmParameters, Classifier):
    """Random neurons, ranked and pruned by leave-one-out error, with calibrated class probabilities.

    Parameters
    ----------
    {neurons}
    {decision}
    {random_state}

    Attributes
    ----------
    {classes}
    {fitted}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nldacli import OPELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OPELMClassifier(random_state=0).fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2], [6.9, 3.1, 5.8, 2.2]])
    array([0, 2])
    """


@public
@parameters
class CommitteeClassifier(ElmParameters, Classifier):
    """The best combination of several OP-ELMs, with calibrated class probabilities.

    Parameters
    ----------
    {neurons}
    {committee}
    {decision}
    {random_state}

    Attributes
    ----------
    {classes}
    {fitted}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nldacli import CommitteeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CommitteeClassifier(random_state=0).fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2], [6.9, 3.1, 5.8, 2.2]])
    array([0, 2])
    """

    _kind = "committee"

    _: KW_ONLY
    members: int = 20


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
