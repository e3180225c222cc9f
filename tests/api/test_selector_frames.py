import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from nldacli import InputSelector, NLDAClassifier


def patients():
    rng = np.random.default_rng(0)
    ward, dose = rng.choice(["north", "south", "east"], 300), rng.normal(size=300)
    history = rng.choice(["Gout", "Asthma", "Smoking", "Gout, Asthma", "Smoking, Gout", "Smoking, Asthma"], 300)
    frame = pd.DataFrame({"ward": ward, "noise": rng.normal(size=300), "dose": dose, "history": history})
    return frame, dose + 2 * (ward == "north") + 2 * frame.history.str.contains("Gout") + rng.normal(size=300) > 1.5


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_text_passes_through_a_pipeline(output):
    X, y = patients()
    selector = InputSelector(0.001, kind="logistic", random_state=0).set_output(transform=output)
    pipeline = make_pipeline(selector, NLDAClassifier(hidden=(2,), members=1, penalty=1, random_state=0)).fit(X, y)
    assert list(selector.get_feature_names_out()) == ["ward", "dose", "history"]
    pd.testing.assert_frame_equal(selector.transform(X), X.drop(columns="noise"))
    assert pipeline.score(X, y) > 0.8
    assert selector.p_values_.shape == (4,)
    assert "history=Gout" in set(selector.verdicts_.input)


def test_a_frame_of_numbers_gives_an_array():
    X, y = patients()
    assert InputSelector(0.001, test="marginal").fit_transform(X[["noise", "dose"]], y).shape == (300, 1)
    assert isinstance(InputSelector(test="marginal").fit_transform(X[["noise", "dose"]], y), np.ndarray)
