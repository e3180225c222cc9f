"""Nonlinear discriminant analysis. The names in `__all__` are the public interface; the modules are private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nldacli.errors import DataWarning

__version__ = "0.3.0"
__all__ = [
    "CommitteeClassifier",
    "CommitteeRegressor",
    "DataWarning",
    "FisherDiscriminant",
    "InputSelector",
    "LogisticClassifier",
    "NLDAClassifier",
    "NLDARegressor",
    "NLDASurvival",
    "OPELMClassifier",
    "OPELMRegressor",
    "SpecClassifier",
    "SpecRegressor",
    "SpecSurvival",
    "load",
    "run",
]

if TYPE_CHECKING:
    from nldacli.api.classifiers import CommitteeClassifier, NLDAClassifier, OPELMClassifier, SpecClassifier
    from nldacli.api.experiments import run
    from nldacli.api.linear import FisherDiscriminant, LogisticClassifier
    from nldacli.api.loading import load
    from nldacli.api.regressors import CommitteeRegressor, NLDARegressor, OPELMRegressor, SpecRegressor
    from nldacli.api.selector import InputSelector
    from nldacli.api.survival import NLDASurvival, SpecSurvival

_MODULES = ("classifiers", "linear", "regressors", "survival", "selector", "loading", "experiments")


def __getattr__(name: str) -> Any:
    # scikit-learn takes seconds to import, and the commands seldom need it.
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"nldacli.api.{module}"), name, None):
            return found
    raise AttributeError(f"module 'nldacli' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
