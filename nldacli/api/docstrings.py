"""The numpydoc entries that several estimators have in common. A docstring takes one in with a line `{name}`."""

import re
from textwrap import indent
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_SHARED = {
    "decision": """
rule : {"bayes", "balanced", "compromise", "nearest-mean"}, optional
    How probabilities become a class. "bayes" picks the likeliest class, "balanced" the best for balanced accuracy,
    and "compromise" the best for 0.7 × accuracy + 0.3 × balanced accuracy. "nearest-mean" picks the nearest
    projected class mean, and needs a model with `transform`. The default is "compromise" for a penalised network
    without `priors` or `costs`, and otherwise "bayes".
priors : mapping or sequence of float, optional
    The classes' shares where the model will be used, by label or in the order of `classes_`. They change the
    probabilities too. The default is the shares among the training rows.
costs : mapping of mappings, or array-like of shape (n_classes, n_classes), optional
    The cost of each error, by actual and then by predicted class. An error that is not named costs 1.
threshold : float, optional
    Call a row positive if its probability is above this. Give at most one of `threshold`, `sensitivity`,
    `alert_share`, `rule` and `costs`.
sensitivity : float, optional
    Use the cut-off that finds this share of the positive rows. It is chosen on rows that inner folds hold out, and
    is then `details_["threshold"]`. With n positive cases, it can be at most n / (n + 1).
alert_share : float, optional
    Use the cut-off that flags this share of all rows, chosen in the same way. Where tied rows keep either from its
    goal, `details_["attainable_share"]` is the nearest share that can be had.
positive : label, optional
    The class that these three are about. Of two, the default is the label that says yes, such as 1 or True, and
    otherwise the rarer.
order : sequence of labels, optional
    The classes from lowest to highest, if they have an order. By default, that of an ordered categorical y. Of two
    classes, the higher is positive.
""",
    "random_state": """
random_state : int, RandomState or None, default=None
    Seeds the fit. With a number, the same rows give the same model, in whatever order they come.
""",
    "blend": """
hidden : int, sequence of int or "auto", optional
    The widths of the networks' hidden layers.
parts : sequence of str, optional
    Those of `NLDAClassifier`. The default is all of them, or the network alone if `hidden` has widths or the
    penalty is 0.
activation : {"tanh", "logistic"}, default="tanh"
    The hidden units' function.
penalty : float or "auto", optional
    The strength of the penalty on the networks' weights. By default it is chosen on held-out training rows.
scaling : {"auto", "standard", "none"}, optional
    "standard" gives each input unit variance, "auto" also evens out skewed inputs, and "none" only centres.
precision : {"float64", "float32"}, optional
    Of the networks' training passes. The default is "float32" beside other parts, and otherwise "float64".
epochs : int, optional
    The most epochs at each penalty.
max_seconds : float, optional
    Stop training the networks after this time.
n_jobs : int, optional
    Threads that share one large fit, with the same result. −1 uses every core.
""",
    "horizons": """
horizons : float or sequence of float, optional
    The usual times of `predict_risk`. `predict`, `score` and `explain` are about the last. The default is a few
    round numbers within the follow-up.
""",
    "fitted_horizons": """
horizons_ : ndarray of shape (n_horizons,)
    The horizons, rising.
""",
    "neurons": """
neurons : int, default=100
    How many random neurons a network draws, before it is pruned.
preset : {"default", "paper", "toolbox"}, default="default"
    How they are drawn. "paper" has logistic neurons with weights from U[−5, 5], and no intercept.
    "toolbox" has those of OP-ELM's authors: tanh with weights from U[−5, 5], and an intercept.
neuron_types : sequence of {"linear", "logistic", "gaussian"}, optional
    The default is linear and logistic ones, or logistic ones alone with the other presets.
""",
    "committee": """
members : int, default=20
    How many networks are trained. The committee keeps those that lower its leave-one-out error.
""",
    "classes": """
classes_ : ndarray of shape (n_classes,)
    The labels, in the order of the columns of `predict_proba`. They are sorted even with an `order`, since
    scikit-learn's scores and wrappers assume so.
order_ : ndarray of shape (n_classes,) or None
    The labels from lowest to highest, if they have an order.
""",
    "linear": """
coef_ : ndarray of shape (1, n_terms) for two classes, else (n_classes, n_terms)
    The log-odds of the second class, or the classes' scores, are `terms @ coef_.T + intercept_`. Proportional
    odds has one row, and the sum is the log-odds of being above each class of `order_` but the last.
intercept_ : ndarray of shape (1,), (n_classes,) or (n_classes - 1,)
    The constant of that sum.
terms_ : ndarray of shape (n_terms,)
    The terms' names. A numeric column is one term, in its own units. If it had gaps in training, a gap counts as
    its median, plus a term "name=(missing)". A category has a term "name=level" for each level but the first.
""",
    "fitted": """
details_ : dict
    What the fit chose and measured, as in the columns of runs.csv: a penalty, a width, why training stopped.
feature_importances_ : ndarray of shape (n_features_in_,)
    How far the model's scores move when a column's values are shuffled, as shares that sum to 1. `RFE` and
    `SelectFromModel` use them. They describe the model; `InputSelector` tests which inputs matter.
n_features_in_ : int
    The number of columns of X.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X was a frame whose columns are named by strings.
""",
}


def public(estimator: Class) -> Class:
    """Complete the docstring, and have pickles name the class by the public module, which will stay."""
    estimator.__module__ = "nldacli"
    if estimator.__doc__:  # python -OO drops docstrings
        estimator.__doc__ = re.sub(
            r"(?m)^( *)\{(\w+)\}$", lambda line: indent(_SHARED[line[2]].strip(), line[1]), estimator.__doc__
        )
    return estimator
