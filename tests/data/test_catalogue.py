import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nldacli.data.builtin.catalogue import BUILT_IN_NAMES, describe_datasets
from nldacli.data.dataset import Column
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.errors import DataUnavailableError, InputError


def built_in(name, **keys):
    return load_dataset(DataSource(name=name, **keys))


def entry_of(name):
    return next(entry for entry in describe_datasets() if entry.name == name)


@pytest.mark.parametrize("name", BUILT_IN_NAMES)
def test_each_set_is_as_described(name, request, monkeypatch):
    if entry_of(name).availability == "download":
        monkeypatch.setenv("NLDA_DATA", str(request.getfixturevalue("reference_data")))
        assert entry_of(name).availability == "in NLDA_DATA"
    entry, data = entry_of(name), built_in(name, gap_codes=False)
    assert (data.name, data.outcome.task, data.test_start) == (name, entry.task, entry.test_start)
    assert (*data.inputs.shape, data.classes and len(data.classes)) == (entry.rows, entry.inputs, entry.classes)
    assert np.isfinite(data.inputs).all()


def test_iris_has_fishers_values():
    iris = built_in("iris")
    assert iris.inputs[[34, 37]].tolist() == [[4.9, 3.1, 1.5, 0.2], [4.9, 3.6, 1.4, 0.1]]
    assert_allclose(iris.inputs.sum(axis=0), [876.5, 458.6, 563.7, 179.9])


def test_a_bundled_set_needs_no_heavy_import():
    code = (
        "import sys; from nldacli.data import loading, splits; loading.load_dataset(loading.DataSource(name='iris'));"
        "print({'pandas', 'pyarrow', 'sklearn', 'pooch'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_columns_of_a_built_in_set_can_be_chosen():
    data = built_in("iris", target="petal_width", drop="sepal_width")
    assert (data.outcome.task, [column.name for column in data.columns]) == (
        "regression",
        ["sepal_length", "petal_length", "species"],
    )


def test_generated_sets_follow_their_formulas():
    xor = built_in("xor3d")
    assert np.bincount(xor.target[:500]).tolist() == [125] * 4
    assert_allclose((np.abs(xor.inputs) - 1).std(), 0.3, atol=0.01)
    for label in range(4):
        corners, counts = np.unique(np.sign(xor.inputs[xor.target == label]), axis=0, return_counts=True)
        assert_array_equal(*(corners[counts > 240] * [[1], [-1]]))
    friedman = built_in("friedman")
    a, b, c, d, e = friedman.inputs.T[:5]
    noise = friedman.target[:, 0] - (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)
    assert_allclose([noise.mean(), noise.std()], [0, 1], atol=0.02)


def test_the_stand_in_for_thyroid_is_labelled():
    data = built_in("thyroid", features=["age", "TSH"])
    assert (data.name, data.columns) == ("thyroid-redrawn", (Column("age"), Column("TSH")))
    assert "stands in for thyroid" in data.notices[0]
    assert "NLDA_DATA" in data.notices[0]
    assert [np.bincount(part).tolist() for part in np.split(data.target, [3772])] == [[93, 191, 3488], [73, 177, 3178]]


def test_both_thyroid_sets_hold_the_same_patients(reference_data, monkeypatch):
    monkeypatch.setenv("NLDA_DATA", str(reference_data))
    official, redrawn = (np.c_[data.inputs, data.target] for data in map(built_in, ["thyroid", "thyroid-redrawn"]))
    assert_array_equal(official[np.lexsort(official.T)], redrawn[np.lexsort(redrawn.T)])


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [("thyroid", "ann-test.data", "SHA-256"), ("stock", "stock.arff", "is not the data set 'stock'")],
)
def test_a_wrong_file_is_an_error(write, monkeypatch, name, file, message):
    monkeypatch.setenv("NLDA_DATA", str(write("1 2\n3 4\n", file).parent))
    with pytest.raises(InputError, match=message):
        built_in(name)


def test_what_cannot_be_had_says_how_to_get_it():
    with pytest.raises(DataUnavailableError, match=r"NLDA_OFFLINE.*openml.org/d/572.*bank8FM.arff"):
        built_in("bank")
    with pytest.raises(InputError, match="Did you mean 'iris'"):
        built_in("irsi")
