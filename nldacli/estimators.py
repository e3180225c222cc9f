"""The estimators' names in pickles of format 1, which name this module before any other.

Later pickles hold the bytes of a model file, and name nothing private.
"""

from typing import Any

import nldacli
from nldacli.api.base import Estimator, target_names
from nldacli.models.archive import SavedModel
from nldacli.models.old_formats import convert_predictor, restore_pickled_names

restore_pickled_names()


def _become_current(self: Estimator, state: dict[str, Any]) -> None:
    self.__class__ = type(self).__bases__[0]
    old, columns = state.pop("_predictor", None), state.pop("_columns", ())
    self.__setstate__(state)
    if old is not None:
        predictor, names = convert_predictor(old), tuple(column.name for column in columns)
        classes = tuple(map(str, self.classes_)) if predictor.classifies else None
        targets = target_names(None, 1 if classes else predictor.outcome.size, names)
        saved = SavedModel(predictor, columns, classes, targets, names, {}, options={"kind": self._kind})
        self._model = self._with_description(saved)


def __getattr__(name: str) -> type:
    """A stand-in for the public estimator, which turns into it as it is unpickled."""
    if name not in nldacli.__all__:
        raise AttributeError(name)
    return type(name, (getattr(nldacli, name),), {"__setstate__": _become_current})
