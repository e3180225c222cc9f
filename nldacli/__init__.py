"""Nonlinear discriminant analysis. The names in `__all__` are the public interface; the modules are private."""

from typing import Any

from nldacli.errors import DataWarning

__version__ = "0.1.0"
__all__ = [
    "CommitteeClassifier",
    "CommitteeRegressor",
    "DataWarning",
    "FisherDiscriminant",
    "InputSelector",
    "NLDAClassifier",
    "OPELMClassifier",
    "OPELMRegressor",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes seconds to import, and the commands seldom need it.
    if name == "InputSelector":
        from nldacli.api.selector import InputSelector

        return InputSelector
    if name in __all__:
        from nldacli.api import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module 'nldacli' has no attribute {name!r}")
