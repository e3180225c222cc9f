import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from tables import built_in, confusion, fit, table_of

from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.errors import InputError


@pytest.mark.parametrize(
    ("name", "matrix"), [("iris", [[50, 0, 0], [0, 48, 2], [0, 1, 49]]), ("pima-768", [[396, 104], [74, 194]])]
)
def test_the_published_confusion_matrices(name, matrix):
    data = built_in(name, gap_codes=False)
    assert confusion(fit(data, "fisher", rule="nearest-mean").model, data).tolist() == matrix


def test_the_published_matrix_on_the_official_thyroid_split(reference_data, monkeypatch):
    monkeypatch.setenv("NLDA_DATA", str(reference_data))
    data = load_dataset(DataSource(name="thyroid"))
    found = confusion(fit(data, "fisher", rule="nearest-mean").model, data)
    assert found.tolist() == [[44, 27, 2], [1, 118, 58], [7, 773, 2398]]


def test_the_published_criteria_of_iris():
    figures = fit(built_in("iris"), "fisher").details
    published = {"rho_1": 0.969872, "rho_2": 0.222027, "J1": 4.643874, "J2": 1.031064, "J3": 0.838997}
    assert {key: figures[key] for key in published} == pytest.approx(published, abs=5e-7)


def test_posteriors_and_priors_agree_with_scikit_learn():
    data = built_in("pima-768", gap_codes=False)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(data.inputs, data.target).predict_proba(data.inputs)
    np.testing.assert_allclose(fit(data, "fisher").model.predict(data.inputs).probabilities, peer, atol=1e-8)
    odds = peer[:, 1] / peer[:, 0] * (500 / 268) * (0.1 / 0.9)
    shifted = fit(data, "fisher", priors=dict(zip(data.classes, (0.9, 0.1), strict=True))).model.predict(data.inputs)
    np.testing.assert_allclose(shifted.probabilities[:, 1], odds / (1 + odds), atol=1e-8)


def test_each_rule_and_costs_cut_the_posterior_where_they_should():
    data = built_in("pima-768")
    well, ill = data.classes
    risk = fit(data, "fisher").model.predict(data.inputs).probabilities[:, 1]
    for options, threshold in (({}, 0.5), ({"rule": "balanced"}, 268 / 768), ({"costs": {ill: {well: 4}}}, 0.2)):
        assert (fit(data, "fisher", **options).model.predict(data.inputs).values == (risk > threshold)).all()


def test_a_weight_counts_as_repeated_rows():
    iris, counts = built_in("iris"), np.random.default_rng(0).integers(1, 4, 150)
    weighted = fit(table_of(iris.inputs, iris.target, weights=counts.astype(float)), "fisher")
    repeated = fit(table_of(np.repeat(iris.inputs, counts, axis=0), np.repeat(iris.target, counts)), "fisher")
    assert weighted.details == pytest.approx(repeated.details)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"setosa": 1}}, "'versicolor' has none"),
        ({"costs": {"setossa": {"virginica": 2}}}, "Did you mean 'setosa'"),
    ],
)
def test_priors_and_costs_must_name_the_classes(options, message):
    with pytest.raises(InputError, match=message):
        fit(built_in("iris"), "fisher", **options)
