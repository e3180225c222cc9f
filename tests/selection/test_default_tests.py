"""The conditional and the marginal test as a whole. Their level and power are in benchmarks/calibration.py."""

import numpy as np
import pytest
from scipy import stats
from selections import LINEAR, LOGISTIC, classes_from, first_p_values, selection_of, table_of

from nldacli.selection import answer
from nldacli.selection.methods import conditional
from nldacli.selection.problem import near_copies


def verdicts(selection):
    return [row["verdict"] for row in selection.answer]


def test_a_trend_a_curve_and_a_product_are_found_even_by_a_linear_model_but_a_proxy_is_not():
    rng = np.random.default_rng(0)
    a, b, c, d, *noise = rng.normal(size=(6, 1200))
    x = np.column_stack([a, b, c, d, b**2 + 0.7 * noise[0], noise[1]])
    selection = selection_of(table_of(x, classes_from(0.7 * a + b**2 - 1 + 1.5 * c * d, rng)), alpha=0.01)
    assert selection.columns == (0, 1, 2, 3)


def test_the_evidence_for_a_curve_does_not_fade_with_the_number_of_products():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 30))
    y = classes_from(0.6 * x[:, 0] ** 2 - 0.6, rng)
    few, many = (first_p_values(selection_of(table_of(x[:, :count], y)))[0] for count in (2, 30))
    assert many < 4 * few < 0.01


def test_irrelevant_inputs_pass_no_more_often_than_the_level_with_grouped_rows_and_a_rare_class():
    def p_values(seed):
        rng, groups = np.random.default_rng(seed), np.repeat(np.arange(60), 5)
        a, of_group, hidden = rng.normal(size=(3, 60))[:, groups]
        x = np.column_stack([a, of_group, a**2 + rng.normal(size=300), rng.lognormal(size=300), rng.random(300) < 0.05])
        data = table_of(x, classes_from(a + 2 * hidden - 2.5, rng), groups=groups)
        return first_p_values(selection_of(data, seed=seed, fdr=0.1))[1:]

    assert np.mean(np.array([p_values(seed) for seed in range(15)]) <= 0.05) <= 0.1


def test_categories_gaps_and_constants():
    rng = np.random.default_rng(0)
    useful, useless = rng.integers(0, 6, (2, 500))
    y = classes_from(useful % 2 * 2.0 - 1, rng)
    telling_gaps = np.where(rng.random(500) < 0.1 + 0.3 * y, np.nan, rng.normal(size=500))
    data = table_of(np.column_stack([useful, useless, telling_gaps, np.ones(500), np.full(500, np.nan)]), y, (0, 1))
    for method in ("conditional", "marginal"):
        assert selection_of(data, inputs=method, alpha=0.01).columns == (0, 2)


def test_near_copies_matter_together_or_stand_in_for_each_other():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 400))
    data = table_of(np.column_stack([a, b, np.exp((a + 0.05 * noise) / 3)]), classes_from(1.5 * a, rng))
    together = selection_of(data)
    assert together.columns == (0, 2)
    assert verdicts(together)[::2] == [answer.IN_CLUSTER] * 2
    apart = selection_of(data, clusters="none")
    assert apart.columns in [(0,), (2,)]
    assert set(verdicts(apart)[::2]) == {answer.STANDS_IN, answer.NOT_SHOWN}
    assert [row["reason"] for row in apart.answer][::2] == ["overlaps x2", "overlaps x0"]


def test_a_total_and_its_parts_are_not_all_dropped():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    assert len(selection_of(table_of(np.column_stack([a, b, a + b]), classes_from(2 * a - b, rng))).columns) == 2


def test_a_recoded_category_is_a_copy_and_a_coarser_one_is_not():
    levels = np.random.default_rng(0).integers(0, 6, 300)
    data = table_of(1.0 * np.column_stack([levels, levels // 3, (levels + 2) % 6]), levels % 2, (0, 1, 2))
    assert list(near_copies(data, np.arange(300)).values()) == [("x0", "x2")]


def test_only_enough_events_show_that_an_input_adds_little():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(5000, 2))
    assert verdicts(selection_of(table_of(x, classes_from(x[:, 0], rng)))) == ["matters", answer.ADDS_LITTLE]
    rare = selection_of(table_of(x[:300], np.arange(300) < 9)).answer[1]
    assert (rare["verdict"], rare["reason"]) == (answer.NOT_SHOWN, "few events: 9 rows of class '1'")


def test_the_effect_is_the_true_rise_in_squared_error():
    x = np.random.default_rng(0).normal(size=(1000, 3))
    row = selection_of(table_of(x[:, :2], 0.5 * x[:, 0] + x[:, 2]), LINEAR).answer[0]
    assert row["loss_rise_low"] < 2 * 0.5**2 < row["loss_rise_high"] < 0.8


def wide_table():
    y, x = np.arange(100) % 2, np.random.default_rng(0).normal(size=(100, 300))
    x[:, :3] += 1.3 * y[:, None]
    return table_of(x, y)


def test_fdr_selects_by_benjamini_and_hochberg():
    selection = selection_of(wide_table(), fdr=0.1)
    q_values = stats.false_discovery_control(first_p_values(selection))
    np.testing.assert_allclose([row["q_value"] for row in selection.answer], q_values)
    assert selection.columns == tuple(np.flatnonzero(q_values <= 0.1))
    assert verdicts(selection)[:3] == ["related"] * 3
    assert selection_of(wide_table(), fdr=0.1, keep="x99").columns == tuple(sorted([*selection.columns, 99]))


def test_screening_never_sees_the_rows_that_its_model_is_tested_on(monkeypatch):
    shown, rank = [], conditional.rank_by_marginal_test
    monkeypatch.setattr(
        conditional, "rank_by_marginal_test", lambda p, rows, parts: shown.append(rows) or rank(p, rows, parts)
    )
    problem = selection_of(wide_table(), inputs="none").problem
    folds = conditional._HeldOutRows(problem, list(range(300))).cross_fit.folds
    assert len(folds) == len(shown) == 5
    for fold, rows in zip(folds, shown, strict=True):
        assert len(fold.columns) == 30
        assert sorted([*fold.held, *rows]) == list(range(100))


def test_exhaustive_ranks_every_input_and_chooses_the_same():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    data = table_of(x, classes_from(x @ [2, 1, 0, 0], rng))
    ranked = selection_of(data, exhaustive=True)
    assert ranked.columns == selection_of(data).columns == (0, 1)
    assert [step.dropped for step in ranked.input_steps.steps][2:] == [[1], []]


@pytest.mark.parametrize("method", ["conditional", "marginal"])
def test_weights_decide_which_rows_count(method):
    rng = np.random.default_rng(0)
    x, is_heavy = rng.normal(size=(600, 2)), np.arange(600) < 300
    y = classes_from(1.5 * np.where(is_heavy, x[:, 0], x[:, 1]), rng)
    data = table_of(x, y, weights=np.where(is_heavy, 1, 1e-3))
    assert selection_of(data, inputs=method, alpha=0.01).columns == (0,)


def test_a_category_that_the_encoder_scores_by_the_target_is_not_flattered():
    levels = np.random.default_rng(0).permutation(900) % 300
    data = table_of(1.0 * levels[:, None], np.arange(900) % 2, (0,))
    (verdict,) = selection_of(data).input_steps.steps[0].verdicts.values()
    assert verdict.details["p_learned"] > 0.01


@pytest.mark.parametrize("target", ["two classes", "three classes", "a quantity"])
def test_the_marginal_test_allows_for_the_inputs_that_are_kept(target):
    rng = np.random.default_rng(0)
    batch, cause = rng.integers(3, size=300), rng.normal(size=(300, 2))
    signal = 1.5 * (batch - 1) + 1.2 * (cause[:, 0] - cause[:, 1]) + rng.logistic(size=300)
    y = {"two classes": signal > 0.5, "three classes": np.digitize(signal, [-1, 1]), "a quantity": signal}[target]
    followers = batch[:, None] + rng.normal(size=(300, 600))
    data = table_of(np.column_stack([batch, cause, followers]), y, categories=[0])
    model = LINEAR if target == "a quantity" else LOGISTIC
    assert np.mean(first_p_values(selection_of(data, model, inputs="marginal"))[3:] < 0.05) > 0.9
    selection = selection_of(data, model, inputs="marginal", keep=["x0"])
    p_values = first_p_values(selection)
    assert p_values[:3].max() < 1e-4
    assert 0.02 < np.mean(p_values[3:] < 0.05) < 0.075
    expected = [None] * 3 if target == "three classes" else [None, "up", "down"]
    assert [row["direction"] for row in selection.answer[:3]] == expected


def test_nothing_is_found_where_a_kept_input_gives_the_class():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    data = table_of(np.column_stack([y, y[:, None] + rng.normal(size=(100, 200))]), y)
    assert selection_of(data, keep=["x0"]).columns == (0,)
