import numpy as np
import pytest
from tables import options_of, rings

from nldacli.models.interface import Sample
from nldacli.models.network.shape import Shape
from nldacli.selection.inputs import Inputs
from nldacli.selection.options import SelectionOptions
from nldacli.selection.procedure import input_test, last_layer_test, select

SMALL = options_of(hidden=[6], penalty=1)
PUBLISHED = options_of(hidden=[4], penalty=0, members=1)


def inputs_of(x, labels, sizes=None):
    sizes = sizes or (1,) * x.shape[1]
    return Inputs(Sample(x, labels, 2), tuple(range(len(sizes))), sizes)


def kept(x, labels, sizes=None, forced=()):
    options = SelectionOptions(units="none", alpha=0.01)
    return select(inputs_of(x, labels, sizes), SMALL, options, forced, 0).inputs.kept


def test_noise_is_dropped_unless_it_is_forced_to_stay():
    assert kept(*rings(400, noise_inputs=3)) == (0, 1)
    assert kept(*rings(400, noise_inputs=3), forced=[3]) == (0, 1, 3)


def test_one_of_two_near_copies_survives():
    x, labels = rings(400)
    copy = x[:, 0] + 0.01 * np.random.default_rng(1).normal(size=400)
    assert kept(np.column_stack([x, copy]), labels) in [(0, 1), (1, 2)]


def test_a_categorys_columns_go_together():
    rng = np.random.default_rng(0)
    useful, useless = rng.integers(0, 3, (2, 400))
    labels = ((useful == 1) ^ (rng.random(400) < 0.1)).astype(int)
    assert kept(np.hstack([np.eye(3)[useless], np.eye(3)[useful]]), labels, sizes=(3, 3)) == (1,)


def test_the_resampling_test_holds_its_level_where_wald_does_not():
    def false_alarms(model, method):
        tests = (input_test(inputs_of(*rings(200, 4, seed)), model, method, seed) for seed in range(15))
        return np.mean([verdict.p_value <= 0.05 for test in tests for verdict in test.verdicts()[2:]])

    assert false_alarms(SMALL, "resampling") <= 0.1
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
    options = SelectionOptions(inputs="none", units=units)
    selection = select(inputs_of(*rings(400)), options_of(hidden=[6, 8], penalty=1), options, (), 0)
    assert set(selection.unit_steps) == layers
    assert 1 <= selection.hidden[-1] < 8
