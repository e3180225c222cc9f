"""The estimators for one quantity or several. A parameter means what the spec option of its name means."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from nldacli.api.base import BlendParameters, ElmParameters, Estimator, Seed, parameters
from nldacli.api.docstrings import public
from nldacli.targets.interface import USUAL_LEVEL


@parameters
class Regressor(RegressorMixin, Estimator):
    _: KW_ONLY
    random_state: Seed = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            May hold NaN. A pandas or Polars frame is read as the commands read a file, and so may hold text.
        y : array of shape (rows,) or (rows, outputs)
            The quantities to predict.
        sample_weight : array of shape (rows,), optional
            A whole-number weight counts as that many rows.
        groups : array of shape (rows,) or "independent", optional
            A label for each row, such as its patient. The rows of a group are left out together. By default the
            groups are found as the commands find them; "independent" says that there are none.
        """
        training = self._training_rows(X, y, sample_weight, groups, multi_output=True, y_numeric=True)
        self._is_flat = training.y.ndim == 1
        return self._fit(training, y, training.y.astype(float).reshape(len(training.y), -1), None, {})

    def predict(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        values = self._predictor.predict(inputs).values
        return values[:, 0] if self._is_flat else values

    def predict_interval(self, X: Any, level: float = USUAL_LEVEL) -> np.ndarray:
        """An interval for each row's value, which is wider where the model's held-out errors were larger.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            The rows to predict.
        level : float, default=0.9
            The share of new values that their intervals should enclose.

        Returns
        -------
        ndarray of shape (rows, 2), or (rows, outputs, 2) if y had columns
            Low and high.
        """
        inputs, predictor = self._inputs(X), self._predictor
        values = predictor.predict(inputs, level=predictor.checked_level(level)).values
        bounds = values[:, predictor.outcome.size :].reshape(len(values), -1, 2)
        return bounds[:, 0] if self._is_flat else bounds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@public
@parameters
class NLDARegressor(BlendParameters, Regressor):
    """The blend for one quantity or several: small networks, combined with simpler parts on held-out rows.

    A parameter that is left at None adapts to the table. `details_` has each part's share of the weight, as
    `weight_network`, `weight_linear` and so on.

    Parameters
    ----------
    {blend}
    {random_state}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    The noise grows with the input, and so do the intervals:

    >>> import numpy as np
    >>> from nldacli import NLDARegressor
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(1, 5, 1000)
    >>> model = NLDARegressor(random_state=0).fit(x[:, None], rng.normal(x**2, 0.3 * x))
    >>> model.predict([[2.0], [4.0]]).round()
    array([ 4., 16.])
    >>> model.predict_interval([[2.0], [4.0]], level=0.9).round()
    array([[ 3.,  5.],
           [14., 18.]])
    """


@public
@parameters
class OPELMRegressor(ElmParameters, Regressor):
    """Random neurons, ranked by least-angle regression and pruned by leave-one-out error.

    Parameters
    ----------
    {neurons}
    {random_state}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from nldacli import OPELMRegressor
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> model = OPELMRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[-1.0], [0.5]]).round(2)
    array([-0.84,  0.48])
    """


@public
@parameters
class CommitteeRegressor(ElmParameters, Regressor):
    """The best combination of several OP-ELMs, for one quantity or several.

    Parameters
    ----------
    {neurons}
    {committee}
    tune : bool, default=True
        With the default preset, also use five small networks whose hidden weights are tuned. They usually lower the
        error, and the fit takes two to three times as long.
    {random_state}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from nldacli import CommitteeRegressor
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> model = CommitteeRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[-1.0], [0.5]]).round(2)
    array([-0.84,  0.48])
    """

    _kind = "committee"

    _: KW_ONLY
    members: int = 20
    tune: bool = True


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
