"""LightGBM, XGBoost and CatBoost, which take categories and gaps in their own ways.

Each gets numbers as they are, NaN for a gap, and for a category the position of its level. It works quietly, on the
threads that it is given, and writes no file.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nldacli.models.interface import Sample


@dataclass(frozen=True)
class Booster:
    """An estimator of one of these packages, behind the methods of scikit-learn's.

    Attributes
    ----------
    fixed
        The parameters that are decided here, with their synonyms. A spec's values for them are ignored.
    unlisted
        Parameters of the learning that the class accepts without naming them.
    """

    estimator: Any
    categorical: tuple[int, ...]
    threads: int

    fixed: ClassVar[tuple[str, ...]]
    unlisted: ClassVar[tuple[str, ...]] = ()

    def fit(self, sample: Sample, target: np.ndarray) -> None:
        raise NotImplementedError

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._quietly(self.estimator.predict, x)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self._quietly(self.estimator.predict_proba, x)

    @staticmethod
    def _quietly(answer: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM 4.6 makes some up
            return answer(x)


class LightGBM(Booster):
    fixed = ("n_jobs", "num_threads", "verbose", "verbosity", "categorical_feature", "deterministic", "force_col_wise")
    unlisted = (
        *("bagging_fraction", "bagging_freq", "feature_fraction", "feature_fraction_bynode", "extra_trees"),
        *("cat_l2", "cat_smooth", "max_cat_threshold", "max_cat_to_onehot", "min_data_per_group"),
        *("lambda_l1", "lambda_l2", "path_smooth", "max_delta_step", "linear_tree", "linear_lambda"),
        *("min_data_in_leaf", "min_gain_to_split", "min_sum_hessian_in_leaf", "max_bin", "min_data_in_bin"),
        *("is_unbalance", "scale_pos_weight", "boost_from_average", "monotone_constraints", "zero_as_missing"),
        *("data_sample_strategy", "top_rate", "other_rate", "drop_rate", "max_drop", "skip_drop"),
        *("alpha", "fair_c", "poisson_max_delta_step", "tweedie_variance_power"),
    )

    def fit(self, sample: Sample, target: np.ndarray) -> None:
        # Otherwise it chooses its layout by a timing, and sums in an order that depends on the threads.
        self.estimator.set_params(n_jobs=self.threads, verbose=-1, deterministic=True, force_col_wise=True)
        self.estimator.fit(sample.x, target, sample_weight=sample.weights, categorical_feature=list(self.categorical))


class XGBoost(Booster):
    fixed = ("n_jobs", "nthread", "verbosity", "enable_categorical", "feature_types", "missing")
    unlisted = ("eta", "alpha", "lambda", "min_split_loss", "tweedie_variance_power", "huber_slope", "rate_drop")

    def fit(self, sample: Sample, target: np.ndarray) -> None:
        self.estimator.set_params(n_jobs=self.threads, verbosity=0)
        if self.categorical:
            types = np.full(sample.x.shape[1], "q")
            types[list(self.categorical)] = "c"
            self.estimator.set_params(enable_categorical=True, feature_types=types.tolist())
        self.estimator.fit(sample.x, target, sample_weight=sample.weights, verbose=False)


class CatBoost(Booster):
    fixed = (
        *("thread_count", "verbose", "silent", "logging_level", "cat_features"),
        *("allow_writing_files", "train_dir", "save_snapshot", "snapshot_file"),
    )

    def fit(self, sample: Sample, target: np.ndarray) -> None:
        self.estimator.set_params(thread_count=self.threads, logging_level="Silent", allow_writing_files=False)
        self.estimator.fit(self._pool(sample.x, label=target, weight=sample.weights))

    def predict(self, x: np.ndarray) -> np.ndarray:
        predicted = self.estimator.predict(self._pool(x), thread_count=self.threads)
        return predicted[:, 0] if predicted.shape[1:] == (1,) else predicted

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self.estimator.predict_proba(self._pool(x), thread_count=self.threads)

    def _pool(self, x: np.ndarray, **labels: np.ndarray | None) -> object:
        """A level must be a whole number, so a gap is a level of its own."""
        import pandas as pd
        from catboost import Pool

        frame = pd.DataFrame(x)
        for column in self.categorical:
            frame[column] = np.nan_to_num(x[:, column], nan=-1).astype(np.int64)
        return Pool(frame, cat_features=list(self.categorical), thread_count=self.threads, **labels)


_BOOSTERS: Mapping[str, type[Booster]] = {"lightgbm": LightGBM, "xgboost": XGBoost, "catboost": CatBoost}


def booster_of(estimator_class: type) -> type[Booster] | None:
    """Also for a class that is derived from one of theirs."""
    packages = (base.__module__.partition(".")[0] for base in estimator_class.__mro__)
    return next((_BOOSTERS[package] for package in packages if package in _BOOSTERS), None)


def handles_gaps(entry: Mapping[str, Any]) -> bool:
    """From a model's options as a spec has them, for a report, which may not import the package."""
    return entry.get("estimator", "").partition(".")[0] in _BOOSTERS and not entry.get("scaling")
