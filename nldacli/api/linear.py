"""The linear models as scikit-learn estimators, with their coefficients in the data's own units."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nldacli.api.base import parameters
from nldacli.api.classifying import Classifier, Projecting
from nldacli.api.docstrings import public
from nldacli.explain.coefficients import Coefficients, coefficients_of
from nldacli.explain.tables import coefficient_rows


class _Linear(Classifier):
    @property
    def coef_(self) -> np.ndarray:
        found = self._coefficients()
        return (found.slopes[:, :1] if found.is_cumulative else self._as_in_scikit_learn(found.slopes)).T

    @property
    def intercept_(self) -> np.ndarray:
        found = self._coefficients()
        return found.intercepts if found.is_cumulative else self._as_in_scikit_learn(found.intercepts)

    @property
    def terms_(self) -> np.ndarray:
        return np.array([term.name for term in self._coefficients().terms], object)

    def _coefficients(self) -> Coefficients:
        check_is_fitted(self)
        coefficients = coefficients_of(self._predictor, self._model.columns)
        if coefficients is None:
            raise AttributeError("Proportional odds that were recalibrated have no coefficients.")
        return coefficients

    def _as_in_scikit_learn(self, scores: np.ndarray) -> np.ndarray:
        """Two classes have one score, the difference of theirs."""
        scores = self._as_in_classes(scores)
        return np.diff(scores) if scores.shape[-1] == 2 else scores


@public
class FisherDiscriminant(Projecting, _Linear):
    """Fisher's linear discriminant, in the data's own units.

    Parameters
    ----------
    {decision}
    {random_state}

    Attributes
    ----------
    {classes}
    {linear}
    scalings_ : ndarray of shape (n_terms, n_axes)
        Fisher's vectors: `transform` gives `(terms - their training means) @ scalings_`. For a table of numbers
        they have unit length, and are otherwise those of scikit-learn's LinearDiscriminantAnalysis.
    {fitted}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nldacli import FisherDiscriminant
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FisherDiscriminant().fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2], [6.9, 3.1, 5.8, 2.2]])
    array([0, 2])
    >>> model.transform(X).shape
    (150, 2)
    """

    _kind = "fisher"

    @property
    def scalings_(self) -> np.ndarray:
        return self._coefficients().vectors


@public
@parameters
class LogisticClassifier(_Linear):
    """Logistic regression, by default with a ridge that is chosen on inner folds. It is `kind: logistic` in a spec.

    With ordered classes it is the proportional-odds model.

    Parameters
    ----------
    penalty : float, optional
        The ridge on standardised inputs, which is scikit-learn's 1/C. 0 is plain maximum likelihood.
    reference : mapping, optional
        With `penalty=0`, the level of a category that the others are compared with, by the column's name.
    {decision}
    {random_state}

    Attributes
    ----------
    {classes}
    {linear}
    {fitted}

    Examples
    --------
    The odds of the outcome triple with each unit of dose:

    >>> import numpy as np
    >>> from nldacli import LogisticClassifier
    >>> rng = np.random.default_rng(0)
    >>> dose = rng.normal(size=(20_000, 1))
    >>> is_ill = np.log(3) * dose[:, 0] + rng.logistic(size=20_000) > 0
    >>> model = LogisticClassifier(random_state=0).fit(dose, is_ill)
    >>> np.exp(model.coef_).round()
    array([[3.]])
    """

    _kind = "logistic"

    penalty: float | None = None
    reference: Mapping[str, str] | None = None

    def ratios(self) -> pd.DataFrame:
        """The odds ratios, as in coefficients.csv. With `penalty=0` they have 95 % intervals.

        Returns
        -------
        pandas.DataFrame
            A row for each intercept, and for each term and class but the one that the others are set against.
        """
        check_is_fitted(self)
        return pd.DataFrame(coefficient_rows(self._model, None))
