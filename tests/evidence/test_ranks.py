import numpy as np
import pytest
from scipy import stats

from nldacli.evidence import ranks


@pytest.mark.parametrize("decimals", [0, 6])
def test_friedmans_test_is_scipys_with_and_without_ties(decimals):
    losses = (np.random.default_rng(0).normal(size=(12, 4)) + np.linspace(0, 1, 4)).round(decimals)
    found, expected = ranks.friedman_test(losses), stats.friedmanchisquare(*losses.T)
    assert (found.chi_squared, found.chi_squared_p_value) == pytest.approx(tuple(expected))
    corrected = 11 * expected.statistic / (12 * 3 - expected.statistic)
    assert (found.f_statistic, found.p_value) == pytest.approx((corrected, stats.f.sf(corrected, 3, 33)))


@pytest.mark.parametrize("losses", [[[1, 2, 3], [1, 2, 3], [1, 3, 2]], [[1, 1, 3], [1, 2, 3], [2, 1, 3], [1, 3, 2]]])
def test_friedmans_p_is_exact_in_a_small_study(losses):
    def spread(*tables, axis):
        return (sum(stats.rankdata(table, axis=axis) for table in tables) ** 2).sum(axis=axis)

    exact = stats.permutation_test(losses, spread, permutation_type="pairings", alternative="greater")
    assert ranks.friedman_test(np.array(losses, float)).p_value == pytest.approx(exact.pvalue)


def test_two_tables_that_agree_are_no_certainty():
    assert ranks.friedman_test(np.array([[1.0, 2, 3], [4, 5, 6]])).p_value == pytest.approx(1 / 6)
    assert ranks.friedman_test(np.ones((5, 3))) is None


@pytest.mark.parametrize(
    ("tables", "decimals", "method"), [(20, 9, "exact"), (9, 0, stats.PermutationMethod()), (300, 1, "approx")]
)
def test_wilcoxons_test_is_scipys(tables, decimals, method):
    differences = np.random.default_rng(1).normal(0.3, 2, tables).round(decimals)
    expected = stats.wilcoxon(differences[differences != 0], method=method).pvalue
    assert ranks.signed_rank_p_value(differences) == pytest.approx(expected)


def test_holms_adjustment_never_reorders():
    assert ranks.holm_adjusted([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_a_failure_loses_and_rounding_ties():
    losses = np.array([[0.1 + 0.2, 0.3], [1, np.inf], [np.inf, np.inf], [2, 1], [1, 3]])
    (pair,) = ranks.compare_pairs(losses)
    assert (pair.wins, pair.ties, pair.losses) == (2, 2, 1)
    assert ranks.ranks_within_tables(losses)[:, 0].tolist() == [1.5, 1, 1.5, 2, 1]
    assert ranks.compare_pairs(np.ones((3, 2)))[0].p_value == 1


def test_no_run_joins_two_models_that_differ():
    differs = np.zeros((6, 6), bool)
    differs[0, 3] = differs[1, 4] = True
    differs[:5, 5] = True
    assert list(ranks.runs_without_difference(differs | differs.T)) == [(0, 2), (1, 3), (2, 4)]


@pytest.mark.parametrize("models", [2, 3, 5, 12])
def test_the_tables_needed_are_the_fewest_that_can_show_a_difference(models):
    def best_p_value(tables):
        return min(pair.holm_p_value for pair in ranks.compare_pairs(np.tile(np.arange(models), (tables, 1))))

    needed = ranks.tables_needed(models)
    assert best_p_value(needed) < ranks.LEVEL <= best_p_value(needed - 1)
