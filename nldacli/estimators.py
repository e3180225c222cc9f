"""The module names in estimators that were pickled with format 1.

Such a pickle names this module before any other, so importing it makes the rest of the old names work. Later pickles
hold the bytes of a model file, and name nothing private.
"""

import sys
from types import ModuleType
from typing import Any

from nldacli.api.estimators import (  # noqa: F401
    CommitteeClassifier,
    CommitteeRegressor,
    NLDAClassifier,
    OPELMClassifier,
    OPELMRegressor,
)
from nldacli.api.linear import FisherDiscriminant  # noqa: F401
from nldacli.data.columns.encoding import Encoder, encoding_of_format_1
from nldacli.models.elm.layer import HiddenLayer
from nldacli.models.elm.model import ElmModel
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.network.shape import Shape


class ColumnCode:
    """Turns into the typed encoding as it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        encoding = encoding_of_format_1(**state)
        self.__dict__.update(vars(encoding))
        self.__class__ = type(encoding)  # type: ignore[assignment]


_MOVED: dict[str, tuple[type, ...]] = {
    "nldacli.data.encoding": (Encoder, ColumnCode),
    "nldacli.models.discriminant": (Discriminant,),
    "nldacli.models.network": (Shape,),
    "nldacli.models.elm": (ElmModel,),
    "nldacli.models.elm_layer": (HiddenLayer,),
}
for _name, _classes in _MOVED.items():
    _module = sys.modules.setdefault(_name, ModuleType(_name))
    vars(_module).update({moved.__name__: moved for moved in _classes})
