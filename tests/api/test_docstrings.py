"""Every public name has a numpydoc entry for each parameter and fitted attribute, and an example that runs."""

import doctest
import inspect
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.base import is_regressor
from tables import rings

import nldacli

CLASSES = [name for name in nldacli.__all__ if hasattr(getattr(nldacli, name), "fit")]


def entries(documented, section):
    found = re.search(rf"(?ms)^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", inspect.getdoc(documented) or "")
    return set(re.findall(r"(?m)^(\w+) : .+\n    \S", found[1])) if found else set()


def parameters(function):
    return set(inspect.signature(function).parameters) - {"self"}


@pytest.mark.parametrize("name", [name for name in nldacli.__all__ if name != "DataWarning"])
def test_each_parameter_has_an_entry(name):
    assert entries(getattr(nldacli, name), "Parameters") == parameters(getattr(nldacli, name))


@pytest.mark.parametrize("name", CLASSES)
def test_each_fitted_attribute_has_an_entry(name):
    X, y = rings(60)
    model = getattr(nldacli, name)()
    if hasattr(model, "predict_risk"):
        y = pd.DataFrame({"time": abs(X[:, 0]), "event": y == 1})
    model.fit(pd.DataFrame(X, columns=["a", "b"]), X[:, 0] if is_regressor(model) else y)
    fitted = {key for key in dir(model) if re.fullmatch(r"[a-z]\w*_", key) and hasattr(model, key)}
    assert entries(type(model), "Attributes") == fitted


@pytest.mark.parametrize("name", nldacli.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(nldacli, name)), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted and not failed


def test_the_guide_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide, names = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", guide)), names)
    assert names["reasons"].shape == (3, 3 + 13) and isinstance(names["best"], nldacli.FisherDiscriminant)
