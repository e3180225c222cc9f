"""Estimators for a time to an event, with scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nldacli.api.arguments import checked_weights, follow_up_target
from nldacli.api.base import BlendParameters, Estimator, Seed, parameters
from nldacli.api.docstrings import public
from nldacli.errors import InputError
from nldacli.models.archive import SavedModel
from nldacli.models.options import ModelOptions
from nldacli.targets.metrics.censored import concordance
from nldacli.targets.metrics.interface import AnsweredRows
from nldacli.targets.survival import Survival


@parameters
class SurvivalEstimator(Estimator):
    _is_flat = False

    _: KW_ONLY
    horizons: Sequence[float] | float | None = None
    random_state: Seed = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            May hold NaN. A pandas or Polars frame is read as the commands read a file, and so may hold text.
        y : data frame or structured array
            A frame with the columns `time` and `event`, or scikit-survival's array of an event and a time.
        sample_weight : array of shape (rows,), optional
            A whole-number weight counts as that many rows.
        groups : array of shape (rows,) or "independent", optional
            A label for each row, such as its family. The rows of a group are left out together. By default the
            groups are found as the commands find them; "independent" says that there are none.
        """
        target = _checked_target(y)
        training = self._training_rows(X, target, sample_weight, groups, multi_output=True)
        horizons = () if self.horizons is None else _checked_times(self.horizons)
        training = replace(training, outcome_of=partial(Survival.at, horizons=horizons))
        return self._fit(training, pd.DataFrame(columns=["time", "event"]), training.y, None, {})

    @property
    def horizons_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self._model.outcome.horizons)

    def predict_risk(self, X: Any, times: Any = None) -> np.ndarray:
        """The probability that the event has happened by each time.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            The rows to predict.
        times : float or sequence of float, optional
            In any order, and within the follow-up of the training rows. The default is `horizons_`.

        Returns
        -------
        ndarray of shape (rows, times)
        """
        inputs, predictor = self._inputs(X), self._predictor
        if times is None:
            return predictor.predict(inputs).values
        distinct, places = np.unique(_checked_times(times), return_inverse=True)
        return predictor.at_horizons(distinct.tolist()).predict(inputs).values[:, places]

    def predict(self, X: Any) -> np.ndarray:
        """The risk by the last of `horizons_`. As in scikit-survival, a higher number means an earlier event."""
        return self.predict_risk(X)[:, -1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance of `predict` with y. NaN if no two rows can be compared."""
        risks, target = self.predict_risk(X), _checked_target(y)
        if len(risks) != len(target):
            raise InputError(f"X has {len(risks)} rows, and y must have as many.")
        weights = np.ones(len(risks)) if sample_weight is None else checked_weights(sample_weight, len(risks))
        found = concordance(AnsweredRows(self._model.outcome, target, risks, None, weights))
        return np.nan if found is None else found.value

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _output_labels(self) -> np.ndarray:
        return np.array(self._model.outcome.output_names(self._model.target_names, ()))

    def _checked_options(self, given: dict[str, Any]) -> ModelOptions:
        return super()._checked_options({name: value for name, value in given.items() if name != "horizons"})

    def _with_description(self, model: SavedModel) -> SavedModel:
        model = super()._with_description(replace(model, read_options={"event_codes": {"0": False, "1": True}}))
        python = dict(model.python or {})
        if self.horizons is not None:
            python["parameters"]["horizons"] = _checked_times(self.horizons)
        return replace(model, python=python)


def _checked_target(y: Any) -> np.ndarray:
    target = follow_up_target(y)
    if target is None:
        raise InputError(
            "The fit requires y to be passed, but the target y is None."
            if y is None
            else "y must be a frame with the columns time and event, or a structured array of an event and a time."
        )
    return target


def _checked_times(times: Any) -> list[float]:
    values = np.atleast_1d(np.asarray(times, float))
    if values.ndim > 1 or not values.size or not (values >= 0).all():
        raise InputError("Times and horizons must be one number or a sequence of them, and none below 0.")
    return values.tolist()


@public
@parameters
class NLDASurvival(BlendParameters, SurvivalEstimator):
    """The blend for a time to an event, some of which are censored. Its hazards need not be proportional.

    A parameter that is left at None adapts to the table.

    Parameters
    ----------
    {blend}
    {horizons}
    {random_state}

    Attributes
    ----------
    {fitted_horizons}
    {fitted}

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from nldacli import NLDASurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 1))
    >>> event, leaving = rng.exponential(np.exp(-X[:, 0])), rng.uniform(0, 4, 400)
    >>> y = pd.DataFrame({"time": np.minimum(event, leaving), "event": event <= leaving})
    >>> low, high = NLDASurvival(random_state=0).fit(X, y).predict_risk([[-1.0], [1.0]], times=[0.5, 2])
    >>> bool(low[0] < 0.3 < 0.6 < high[0])
    True
    """


@public
@parameters
class SpecSurvival(SurvivalEstimator):
    """A model of any kind for a time to an event, described as in a spec.

    Parameters
    ----------
    kind : str, default="cox"
        The kind, such as "cox" or "kaplan-meier".
    options : mapping, optional
        The kind's other keys in a spec.
    {horizons}
    {random_state}

    Attributes
    ----------
    {fitted_horizons}
    {fitted}

    Examples
    --------
    >>> import pandas as pd
    >>> from nldacli import SpecSurvival
    >>> y = pd.DataFrame({"time": [1, 2, 3, 4], "event": [True, False, True, False]})
    >>> SpecSurvival("kaplan-meier").fit([[0], [1], [0], [1]], y).predict_risk([[0]], times=[1, 3])
    array([[0.25 , 0.625]])
    """

    kind: str = "cox"
    options: Mapping[str, Any] | None = None
