import numpy as np
import pytest
from selections import selection_of, table_of
from tables import options_of, rings, sample_of

from nldacli.models.network.shape import Shape
from nldacli.selection.architecture import choose_architecture, last_layer_test
from nldacli.selection.methods.table import METHODS
from nldacli.selection.options import SelectionOptions
from nldacli.selection.retraining import EncodedInputs

SMALL = options_of(hidden=[6], penalty=1)
PUBLISHED = options_of(hidden=[4], penalty=0, members=1)


def inputs_of(x, labels):
    count = x.shape[1]
    return EncodedInputs(sample_of(x, labels, 2), tuple(range(count)), (1,) * count, tuple((i,) for i in range(count)))


def kept(x, labels, categories=(), **options):
    table = table_of(x, labels, categories)
    return selection_of(table, options_of("fisher"), inputs="wilks", alpha=0.01, **options).columns


def slope(noise_inputs=0):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 2 + noise_inputs))
    return x, x[:, 0] + x[:, 1] + rng.normal(size=400) > 0


def test_noise_is_dropped_unless_it_is_forced_to_stay():
    assert kept(*slope(noise_inputs=3)) == (0, 1)
    assert kept(*slope(noise_inputs=3), keep="x3") == (0, 1, 3)


def test_one_of_two_near_copies_survives():
    x, labels = slope()
    copy = x[:, 0] + 0.01 * np.random.default_rng(2).normal(size=400)
    assert kept(np.column_stack([x, copy]), labels) in [(0, 1), (1, 2)]
    assert kept(np.column_stack([x, copy]), labels, clusters="auto") == (0, 1, 2)


def test_a_categorys_columns_go_together():
    rng = np.random.default_rng(0)
    useful, useless = rng.integers(0, 3, (2, 400))
    labels = ((useful == 1) ^ (rng.random(400) < 0.1)).astype(int)
    assert kept(1.0 * np.column_stack([useless, useful]), labels, categories=(0, 1)) == (1,)


def test_the_conditional_test_holds_its_level_where_wald_does_not():
    def false_alarms(model, method):
        untested = (selection_of(table_of(*rings(200, 4, seed)), model, seed, inputs="none") for seed in range(15))
        tests = (METHODS[method].load()(selection.problem) for selection in untested)
        return np.mean([verdict.p_value <= 0.05 for test in tests for verdict in test.verdicts()[2:]])

    assert false_alarms(SMALL, "conditional") <= 0.1
    assert false_alarms(PUBLISHED, "wald") > 0.25


def test_wilks_holds_its_level_on_held_out_rows_alone():
    def false_alarms(holds_out):
        tables = (inputs_of(rings(300, 3, seed)[0], np.arange(300) % 2) for seed in range(25))
        tests = (last_layer_test(table, PUBLISHED, Shape((5, 4)), holds_out, 0) for table in tables)
        return np.mean([verdict.p_value <= 0.05 for test in tests for verdict in test.verdicts()])

    assert false_alarms(True) <= 0.1
    assert false_alarms(False) > 0.8


@pytest.mark.parametrize(("units", "layers"), [("holdout-wilks", {2}), ("wilks", {1, 2})])
def test_units_are_eliminated_from_a_network_that_is_too_wide(units, layers):
    model = options_of(hidden=[6, 8], penalty=1)
    problem = selection_of(table_of(*rings(400)), model, inputs="none").problem
    found = choose_architecture(problem, (0, 1), SelectionOptions(units=units))
    assert set(found.unit_steps) == layers
    assert 1 <= found.hidden[-1] < 8
