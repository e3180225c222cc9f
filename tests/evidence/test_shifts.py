import numpy as np
import pytest
from scipy.stats import chi2_contingency

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.evidence.shifts import answer_shift, input_shifts, likelihood_ratio_test
from nldacli.models.provenance import AnswerSummary, TrainingRows

LEVELS = 150
COLUMNS = (*map(Column, ("normal", "skewed", "common flag", "gappy")), Column("town", tuple(map(str, range(LEVELS)))))


def inputs(rng, rows, visits=1):
    """A subject keeps all but the first input."""
    count = rows // visits
    own = [rng.lognormal(size=count), rng.random(count) < 0.97, np.where(rng.random(count) < 0.1, np.nan, 1)]
    return np.column_stack(
        [rng.normal(size=rows), *np.repeat([*own, rng.integers(LEVELS, size=count)], visits, axis=1)]
    )


def changes(old, new, visits=1, new_groups=False):
    groups = [np.arange(len(each)) // visits if visits > 1 else None for each in (old, new)]
    training = TrainingRows.of(Dataset("", old, COLUMNS, old[:, :1], ("y",), None, cases=Cases(groups[0])))
    new[~np.isin(new[:, -1], old[:, -1]), -1] = LEVELS
    shifts = input_shifts(training, new, COLUMNS, Cases(groups[1] if new_groups else None), len(new))
    return {column.name: shift.change for column, shift in zip(COLUMNS, shifts, strict=True) if shift.has_moved}


def test_the_test_of_two_shares_is_scipys():
    old, new = np.array([[30.0, 170], [3, 400]]), np.array([[90.0, 310], [6, 50]])
    expected = [chi2_contingency(pair, lambda_="log-likelihood").pvalue for pair in zip(old, new, strict=True)]
    np.testing.assert_allclose(likelihood_ratio_test(old, new), expected)


@pytest.mark.parametrize(
    ("rows", "visits", "new_groups"), [(100, 1, False), (600, 1, False), (600, 10, False), (600, 10, True)]
)
def test_without_a_drift_few_tables_name_an_input(rows, visits, new_groups):
    rng = np.random.default_rng(0)
    found = [changes(inputs(rng, rows, visits), inputs(rng, 1000, visits), visits, new_groups) for _ in range(60)]
    assert sum(map(bool, found)) <= 3


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        (0, lambda values: 1.5 * values, "wider"),
        (0, lambda values: values / 1.5, "narrower"),
        (0, lambda values: values - 0.5, "lower"),
        (1, lambda values: np.where(np.arange(1000) < 50, np.nan, values), "more gaps"),
        (2, lambda values: values * (np.arange(1000) > 150), "lower"),
        (3, lambda values: np.nan_to_num(values, nan=1), "fewer gaps"),
        (4, lambda values: np.where(np.arange(1000) < 200, 7, values), "other shares"),
        (4, lambda values: np.where(np.arange(1000) < 100, -1, values), "new levels"),
    ],
)
def test_only_the_input_that_has_moved_is_named_and_with_its_change(column, change, words):
    rng = np.random.default_rng(0)
    old, new = inputs(rng, 800), inputs(rng, 1000)
    new[:, column] = change(new[:, column])
    assert changes(old, new) == {COLUMNS[column].name: words}


def test_a_share_has_moved_only_beyond_what_the_saved_model_differs_from_those_of_the_folds():
    def flagged(share, slack=0.0):
        return AnswerSummary("called yes", 1, share, np.sqrt(share * (1 - share)), 1000, 1000, None, slack)

    assert answer_shift(flagged(0.1), flagged(0.18), 2)[1]
    assert not answer_shift(flagged(0.1, slack=0.06), flagged(0.18), 2)[1]
    assert answer_shift(flagged(0.1, slack=0.06), flagged(0.25), 2)[1]
