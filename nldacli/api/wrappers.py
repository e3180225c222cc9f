"""The user's own labels, for a classifier that a wrapper of scikit-learn fits on the codes 0, 1, ….

VotingClassifier, cross_val_predict and others recode y, and tell the classifier nothing. If y held 1 and 2,
`positive=1` would then name the other class, and no argument of `fit` shows it. But they all clone the classifier
after they have recoded y, so the clone looks up the labels in the calls that are in progress.
"""

import sys
from collections.abc import Iterator
from types import FrameType

import numpy as np
from joblib import Parallel
from sklearn.base import MetaEstimatorMixin
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.preprocessing import LabelEncoder

_NAMES_OF_A_WRAPPER = ("self", "ensemble")  # the second in the workers of BaggingClassifier


# The labels, sorted so that a code is a position, and whether the wrapper makes many problems of two classes out of
# them. A plain tuple, since a pickle must name nothing private.
WrapperLabels = tuple[np.ndarray, bool]


def find_wrapper_labels() -> WrapperLabels | None:
    """Of the innermost wrapper whose fit is in progress, and whose labels differ from what it passes on."""
    for frame in _frames_of_callers():
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("sklearn.") or module == "sklearn.base":  # there `self` is what is being cloned
            continue
        for name, value in list(frame.f_locals.items()):
            is_wrapper = name in _NAMES_OF_A_WRAPPER and isinstance(value, MetaEstimatorMixin)
            labels = vars(value).get("classes_") if is_wrapper or isinstance(value, LabelEncoder) else None
            if isinstance(labels, np.ndarray):
                splits = isinstance(value, OneVsOneClassifier | OneVsRestClassifier | OutputCodeClassifier)
                if not _are_codes(labels) or (splits and len(labels) > 2):
                    return labels, splits and len(labels) > 2
    return None


def _are_codes(labels: np.ndarray) -> bool:
    return labels.tolist() == list(range(len(labels)))


def _frames_of_callers() -> Iterator[FrameType]:
    """Innermost first. joblib makes its later tasks in a thread of its own, for the thread that waits for them."""
    own = list(_frames_from(sys._getframe()))
    yield from own
    pools = _pools_of(own)
    for innermost in sys._current_frames().values() if pools else ():
        frames = list(_frames_from(innermost))
        if _pools_of(frames) & pools:
            yield from frames


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _pools_of(frames: list[FrameType]) -> set[int]:
    owners = (frame.f_locals.get("self") for frame in frames if frame.f_globals.get("__name__") == Parallel.__module__)
    return {id(owner) for owner in owners if isinstance(owner, Parallel)}
