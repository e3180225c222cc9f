"""From the name in a spec to an estimator class. A spec may come from someone else, so it can build nothing else.

Importing a module runs it. So a module is imported only once the files, read as text, show that its package has
estimators and defines the class, and that the module has the name.
Parameters are plain values that cannot point outside the fit.
"""

import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from nldacli.errors import InputError

_METHODS = ("fit", "predict", "get_params", "set_params")
_SIGN_OF_ESTIMATORS = re.compile(rb"\bsklearn\b|\bdef fit\(|Classifier\b|Regressor\b")
# Without spaces, slashes or dotted names, a text is no path, address, command, import or second parameter.
_PLAIN_TEXT = re.compile(r"(?:[\w:=;,+@()\[\]-]|\.(?=\d))*", re.ASCII)
_PLACE = re.compile(r"(?:^|_)(?:path|file|filename|dir|directory|folder|memory|url|host|borders)s?(?:_|$)")
_PROGRAMS = ("setup", "conftest", "tests", "examples", "scripts")  # usual names of what runs as it is imported


@cache
def own_estimators(role: str) -> dict[str, type]:
    """scikit-learn's classifiers or regressors, which need no module in their names."""
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter=role))


@cache
def import_estimator(name: str) -> type:
    """An error's message goes on from one that gives the name."""
    *modules, class_name = parts = name.split(".")
    is_public = all(part.isidentifier() and not part.startswith("__") and part not in _PROGRAMS for part in parts)
    if not is_public or modules[0] in sys.stdlib_module_names:
        raise InputError("it is not an estimator class, such as lightgbm.LGBMClassifier.")
    module_name = ".".join(modules)
    package, module = _locate(modules)
    definition = re.compile(rb"\bclass %s\b" % class_name.encode())
    if not (_mentions(package, definition) and _mentions(module, re.compile(rb"\b%s\b" % class_name.encode()))):
        raise InputError(f"{module_name} defines no class '{class_name}'. Check its spelling and its module.")
    if not _mentions(package, _SIGN_OF_ESTIMATORS):
        raise InputError(f"it is not an estimator class: the package {modules[0]} has none.")
    try:
        found = getattr(importlib.import_module(module_name), class_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"it could not be imported ({type(error).__name__}: {error}).") from None
    if not isinstance(found, type) or not all(hasattr(found, method) for method in _METHODS):
        raise InputError(f"it is not an estimator class, which has the methods {', '.join(_METHODS)}.")
    return found


def _locate(modules: list[str]) -> tuple[ModuleSpec, ModuleSpec]:
    """The top package and the module. importlib's `find_spec` would import the packages between them."""
    package = module = importlib.util.find_spec(modules[0])
    if package is None or module is None:
        raise InputError(f"the package {modules[0]} is not installed. Check its spelling, or install it with pip.")
    for length, part in enumerate(modules[1:], 2):
        module = PathFinder.find_spec(part, list(module.submodule_search_locations or ()))
        if module is None:
            raise InputError(f"there is no module {'.'.join(modules[:length])}.")
    return package, module


def _source_files(module: ModuleSpec) -> Iterator[Path]:
    if module.submodule_search_locations is None and module.origin is not None and module.has_location:
        yield Path(module.origin)
    for folder in module.submodule_search_locations or ():
        yield from sorted(Path(folder).rglob("*.py"))


def _mentions(module: ModuleSpec, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(path.read_bytes()) for path in _source_files(module))


@cache
def package_version(package: str) -> str:
    """Empty for code that has none, such as a module of the user's."""
    return str(getattr(importlib.import_module(package), "__version__", ""))


@cache
def package_digest(package: str) -> str:
    """It changes with a new version, and with every edit of an estimator that is being developed."""
    digest, module = hashlib.sha256(package_version(package).encode()), importlib.util.find_spec(package)
    for path in _source_files(module) if module is not None and package != "sklearn" else ():
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check_plain(params: Mapping[str, object]) -> None:
    """Refuse a parameter that could make an estimator read or write a file, or reach another machine."""
    for key, value in params.items():
        is_place = isinstance(value, str) and _PLACE.search(str(key).lower())
        if is_place or not _is_plain(value):
            raise InputError(
                f"params cannot set {key} to '{value}'. They take numbers and single words, and no file, folder, "
                "address or name of code."
            )


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        check_plain(value)
        return all(map(_is_plain, value))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return not isinstance(value, str) or bool(_PLAIN_TEXT.fullmatch(value))
