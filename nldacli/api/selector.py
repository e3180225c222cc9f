"""The tests of inputs as a scikit-learn selector."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from nldacli.api.arguments import as_pandas, classes_of, follow_up_target, training_rows
from nldacli.api.base import Seed, parameters
from nldacli.api.docstrings import public
from nldacli.api.sparse import sparse_to_dense
from nldacli.data.settings import explain
from nldacli.errors import InputError, suggest
from nldacli.models.kinds import KINDS, check_model
from nldacli.selection.checks import is_wide, settle_options
from nldacli.selection.options import SelectionOptions
from nldacli.targets.survival import Survival

_MOST_WHOLE_CLASSES = 20


@public
@parameters
class InputSelector(SelectorMixin, BaseEstimator):
    """Keeps the inputs that are shown to matter, by the default tests of `nlda select-architecture`.

    Parameters
    ----------
    alpha : float, default=0.05
        The level of each input's test. An input that fails is kept only if it stands in for others that overlap it
        and fail too.
    fdr : float, optional
        Keep the inputs whose q-value is at most this, in place of `alpha`. Use it on a table with many inputs.
    size : int, optional
        Keep a signature of exactly this many inputs, chosen to predict together, in place of any test. A category
        counts as one input. To learn how well it predicts, cross-validate a pipeline that holds the selector.
    test : {"auto", "conditional", "marginal"}, default="auto"
        "conditional" asks whether an input adds to the others, and "marginal" whether it is related to y when taken
        alone. "auto" is "marginal" with more inputs than rows or than 500, and otherwise "conditional".
    clusters : "auto", "none" or mapping of sequences, optional
        Inputs that are tested and kept together: near-copies, or named lists of column names or positions. The
        default is "auto" for the conditional test, and "none" for the marginal one.
    kind : str, optional
        The kind of model that the conditional test uses, such as "logistic". The default is "nlda".
    task : {"classification", "regression"}, optional
        By default y is a quantity if it has fractions, several columns or more than 20 distinct whole numbers.
    n_jobs : int, optional
        The threads of a fit. The default is one, and -1 is all cores.
    random_state : int, RandomState or None, default=None
        Seeds the folds, the model and the draws.

    Attributes
    ----------
    p_values_ : ndarray of shape (n_features_in_,)
        The inputs of a cluster share theirs. A column that is no input, such as an identifier, has 1.
        One that gives several inputs, such as a flag for each answer in its cells, has the least of theirs.
    q_values_ : ndarray of shape (n_features_in_,)
        Benjamini and Hochberg's adjustment of the p-values, in which a cluster counts once.
    stability_ : ndarray of shape (n_features_in_,)
        The share of random halves of the cases that choose each column. It is NaN without `size`, and the two above
        are NaN with it.
    support_ : ndarray of bool, of shape (n_features_in_,)
        Which columns are kept. It can be none.
    verdicts_ : DataFrame
        A row for each input, with the columns of verdicts.csv: its verdict, and its effect on held-out loss.
    test_ : str
        The test that was used, "conditional" or "marginal". With `size`, "none".
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose columns are named by strings.

    Examples
    --------
    >>> import numpy as np
    >>> from nldacli import InputSelector
    >>> X = np.random.default_rng(0).normal(size=(100, 1000))
    >>> y = np.arange(100) % 2
    >>> X[y == 1, :3] += 1.5
    >>> selector = InputSelector(fdr=0.05).fit(X, y)
    >>> selector.test_, selector.get_support(indices=True).tolist()
    ('marginal', [0, 1, 2])
    """

    _reads_labels = False
    alpha: float = 0.05
    fdr: float | None = None
    _: KW_ONLY
    size: int | None = None
    test: str = "auto"
    clusters: str | Mapping[str, Sequence[str | int]] | None = None
    kind: str | None = None
    task: str | None = None
    n_jobs: int | None = None
    random_state: Seed = None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Test the inputs.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            May hold NaN. A pandas or Polars frame is read as the commands read a file, and so may hold text.
        y : array of shape (rows,) or (rows, outputs)
            The classes, the quantities, or a time to an event as `NLDASurvival` takes it.
        groups : array of shape (rows,) or "independent", optional
            A label for each row, such as its patient. A group stays in one fold, and counts once as evidence.
            By default the cases are found as the commands find them; "independent" says that each row is one.
        """
        from nldacli.selection.problem import problem_of
        from nldacli.selection.procedure import select
        from nldacli.selection.signature.choice import Signatures

        if hasattr(self, "support_"):
            delattr(self, "support_")
        _check_choice("test", self.test, ["auto", "conditional", "marginal"])
        _check_choice("task", self.task, [None, "classification", "regression"])
        _check_choice("kind", self.kind, [None, *(name for name, kind in KINDS.items() if kind.archive)])
        follow_up = follow_up_target(y) if self.task is None else None
        target = y if follow_up is None else follow_up
        training = training_rows(self, sparse_to_dense(X), target, None, groups, multi_output=True)
        if follow_up is not None:
            training = replace(training, outcome_of=lambda target: Survival.of(target, ()))
        data, rows = training.dataset(*_target_and_classes(training.y, self.task))
        kind = self.kind or data.outcome.default_kind
        model = KINDS[kind].options(kind=kind)
        test = self.test
        if test == "auto" and self.size is None:
            test = "marginal" if is_wide(data) else "conditional"
        options = settle_options(self._options(test, training.names), data, model)
        if options.inputs == "conditional":
            check_model(model, data)
        seed = int(check_random_state(self.random_state).randint(2**31))
        problem = problem_of(data, rows, model, options, seed, effective_n_jobs(self.n_jobs))
        answer = select(problem, options, 0).answer if self.size is None else Signatures(problem, self.size).answer()

        position_of = {name: position for position, name in enumerate(training.names)}
        positions = [position_of[column.source] for column in data.columns]
        self.test_, self.verdicts_ = options.inputs, pd.DataFrame(answer, index=positions)
        by_column, columns = self.verdicts_.groupby(level=0), np.arange(self.n_features_in_)
        self.p_values_, self.q_values_, self.stability_ = np.full((3, len(columns)), np.nan)
        if self.size is None:
            whole = by_column[["p_value", "q_value"]].min().reindex(columns, fill_value=1.0)
            self.p_values_, self.q_values_ = whole.to_numpy().T.copy()
        else:
            self.stability_ = by_column["stability"].max().reindex(columns, fill_value=0.0).to_numpy()
        self.support_ = np.isin(columns, self.verdicts_.index[self.verdicts_["selected"]])
        self._reads_labels = any(column.reads_labels for column in data.columns)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected columns.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, inputs)
            With the columns that `fit` was given.

        Returns
        -------
        array, sparse matrix or data frame of shape (rows, selected inputs)
            A frame stays a frame if the selector was fitted on text or categories, which an array would lose.
        """
        if not self._reads_labels or (frame := as_pandas(X)) is None:
            return super().transform(X)
        validate_data(self, frame, reset=False, skip_check_array=True)
        return frame.iloc[:, self.get_support(indices=True)]

    def _options(self, test: str, names: Sequence[str]) -> SelectionOptions:
        def name_of(member: str | int) -> str:
            return names[member] if isinstance(member, int | np.integer) and 0 <= member < len(names) else str(member)

        clusters: Any = self.clusters
        if isinstance(clusters, Mapping):
            clusters = {name: [name_of(member) for member in members] for name, members in clusters.items()}
        try:
            return SelectionOptions(
                size=self.size, inputs=test, units="none", alpha=self.alpha, fdr=self.fdr, clusters=clusters
            )
        except ValidationError as error:
            raise InputError(f"InputSelector: {explain(error)}.") from None

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_choice(name: str, value: Any, choices: Sequence[str | None]) -> None:
    if value not in choices:
        raise InputError(f"InputSelector: {name} cannot be {value!r}. {suggest(str(value), filter(None, choices))}")


def _target_and_classes(y: np.ndarray, task: str | None) -> tuple[np.ndarray, tuple[str, ...] | None]:
    y = pd.DataFrame(y).infer_objects().to_numpy()
    if task is None and y.dtype.kind in "iuf":
        is_quantity = y.shape[1] > 1 or (y % 1 != 0).any() or len(np.unique(y)) > _MOST_WHOLE_CLASSES
        task = "regression" if is_quantity else None
    if task == "regression":
        return y.astype(float), None
    if y.shape[1] > 1:
        raise InputError(f"y has {y.shape[1]} columns, and classes must be in one.")
    classes, labels = classes_of(y[:, 0], "a test")
    return labels, tuple(map(str, classes))
