import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from nldacli import InputSelector
from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.errors import InputError
from nldacli.models.interface import Sample
from nldacli.models.network.options import NldaOptions
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import problem_of
from nldacli.selection.signature.candidates import Candidates, Layout
from nldacli.selection.signature.choice import Signatures
from nldacli.selection.signature.search import find_signature
from nldacli.targets.classes import Classes
from nldacli.targets.quantities import Quantities


def candidates_of(x, y, weights=None, groups=None, owners=None):
    outcome = Classes(int(y.max()) + 1) if y.ndim == 1 else Quantities(y.shape[1])
    owners = np.arange(x.shape[1]) if owners is None else np.array(owners)
    return Candidates.of(Sample(x, y, outcome, weights, groups), Layout(owners, np.zeros(len(owners), bool)), 8, ())


def chosen(x, y, size, forced=(), **about):
    return set(find_signature(candidates_of(x, y, **about), size, forced).inputs)


def noise(rows, inputs, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, inputs))


def test_near_copies_of_a_strong_input_take_one_place_where_a_ranking_gives_them_all():
    x, y = noise(120, 5000), np.arange(120) % 2
    x[:, :4] += np.outer(y, [2.0, 1.3, 1.3, 1.3])
    x[:, 4:8] = x[:, :1] + 0.1 * x[:, 4:8]
    copies = {0, 4, 5, 6, 7}
    assert set(np.argsort(-abs(x.T @ (y - 0.5)))[:4]) <= copies
    found = chosen(x, y, 4)
    assert found - copies == {1, 2, 3}


def test_an_input_that_is_unrelated_alone_is_taken_for_the_noise_that_it_cancels():
    x, y = noise(150, 1000), np.arange(150) % 2
    x[:, 0] = x[:, 1] + 0.4 * x[:, 0] + 1.2 * y
    assert chosen(x, y, 2) == {0, 1}


def test_causes_that_hide_each_other_are_all_found():
    x = noise(120, 2000)
    y = x[:, :6].sum(axis=1, keepdims=True) + 0.5 * noise(120, 1, seed=1)
    assert chosen(x, y, 6) == set(range(6))


def test_every_class_gets_a_marker():
    x, y = noise(150, 500), np.arange(150) % 3
    x[:, :8] += 3 * (y == 0)[:, None]
    x[:, 8] += 1.5 * (y == 1)
    assert 8 in chosen(x, y, 3)


def test_a_square_and_a_pure_interaction_are_found_in_a_long_table():
    x = noise(500, 20)
    y = (x[:, 3] * x[:, 7] + x[:, 12] ** 2 + 0.3 * x[:, 0] > 1).astype(int)
    signature = find_signature(candidates_of(x, y), 3)
    assert set(signature.inputs) == {3, 7, 12} and signature.has_products


def test_with_no_noise_to_shrink_away_the_fit_is_weighted_least_squares():
    x, weights = noise(4000, 5), np.random.default_rng(1).uniform(0.2, 3, 4000)
    x[:, 1] += x[:, 0]
    y = x[:, :3] @ [[1.0], [-2.0], [1.0]] + noise(4000, 1, seed=2)
    signature = find_signature(candidates_of(x, y, weights), 3)
    roots = np.sqrt(weights)[:, None]
    design, target = (roots * (each - np.average(each, axis=0, weights=weights)) for each in (x[:, :3], y))
    expected = design @ np.linalg.lstsq(design, target, rcond=None)[0] / np.linalg.norm(target)
    assert np.linalg.norm(signature.fitted - expected) < 0.01


def test_weights_say_which_rows_count():
    x, y, is_early = noise(200, 50), np.arange(200) % 2, np.arange(200) < 100
    x[:, 0] += 2 * y * is_early
    x[:, 1] += 2 * y * ~is_early
    assert chosen(x, y, 1, weights=np.where(is_early, 10.0, 1.0)) == {0}
    assert chosen(x, y, 1, weights=np.where(is_early, 1.0, 10.0)) == {1}


def test_an_input_that_is_constant_within_cases_has_only_the_cases_for_evidence():
    groups = np.arange(400) // 20
    x, y = np.hstack([noise(400, 1), noise(20, 100, seed=1)[groups]]), groups % 2
    x[:, 0] += 0.8 * y
    assert chosen(x, y, 1) != {0}
    assert chosen(x, y, 1, groups=groups) == {0}


def test_constants_and_exact_copies_come_last_and_the_size_is_always_met():
    x, y = noise(60, 6), np.arange(60) % 2
    x[:, 0] += 2 * y
    x[:, 1], x[:, 2] = x[:, 0], 7.0
    assert {3, 4, 5} < chosen(x, y, 4) and len(chosen(x, y, 6)) == 6
    assert chosen(x, y, 2, forced=[2]) in ({0, 2}, {1, 2})
    assert len(chosen(noise(6, 40), np.arange(6) % 2, 35)) == 35


def test_the_model_of_a_signature_from_noise_does_not_claim_to_know():
    x, y = noise(2100, 1000), np.arange(2100) % 2
    columns = tuple(Column(str(number)) for number in range(1000))
    data = Dataset("noise", x, columns, y, ("y",), ("a", "b"), cases=Cases())
    problem = problem_of(data, np.arange(100), NldaOptions(kind="nlda"), SelectionOptions(size=8), 0)
    signatures = Signatures(problem, 8)
    inputs = sorted(signatures.of_size(8).inputs)
    assert log_loss(y[100:], signatures.fit(8).model.predict(x[100:, inputs]).probabilities) < 0.74


def test_the_selector_counts_a_category_once_and_gives_stability():
    x, y = noise(160, 30), np.arange(160) % 2
    frame = pd.DataFrame(x).add_prefix("x").assign(x0=x[:, 0] + 1.5 * y)
    frame["site"] = np.array(list("abcde"))[(x[:, 1] + 2 * y + 1).clip(0, 4).astype(int)]
    frame = frame.drop(columns="x1").mask(lambda table: noise(*table.shape, seed=3) > 2)
    selector = InputSelector(size=2, random_state=0).fit(frame, y)
    assert list(selector.transform(frame).columns) == ["x0", "site"]
    assert selector.stability_[selector.support_].min() > 0.8
    assert selector.stability_.sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"size": 0}, "size cannot be '0'"), ({"size": 5}, "only 4 inputs"), ({"size": 2, "fdr": 0.1}, "fdr cannot go")],
)
def test_a_size_that_cannot_be_met_is_an_error(settings, message):
    with pytest.raises(InputError, match=message):
        InputSelector(**settings).fit(noise(40, 4), np.arange(40) % 2)
