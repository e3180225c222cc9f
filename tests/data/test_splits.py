import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.data.splits import assign_folds, check_split, hold_out, make_split
from nldacli.errors import InputError


def dataset(sizes, groups=None, **fields):
    fields["cases"] = Cases(groups)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return Dataset("d", np.zeros((len(labels), 1)), (Column("x"),), labels, ("y",), (*"abcde"[: len(sizes)],), **fields)


def split(data, kind, fold=0, repeat=0, seed=0):
    return make_split(data, kind, folds=5, test_share=0.25, seed=seed, repeat=repeat, fold=fold)


def test_folds_partition_the_rows_and_share_out_each_class():
    data = dataset([50, 10, 25])
    splits = [split(data, "cv", fold) for fold in range(5)]
    assert sorted(np.concatenate([each.test for each in splits])) == list(range(85))
    for each in splits:
        assert np.bincount(data.target[each.test]).tolist() == [10, 2, 5]
        assert_array_equal(each.train, np.setdiff1d(np.arange(85), each.test))


def test_holdout_is_stratified():
    data = dataset([80, 8, 12])
    assert np.bincount(data.target[split(data, "holdout").test]).tolist() == [20, 2, 3]


@pytest.mark.parametrize("kind", ["cv", "holdout"])
def test_a_split_depends_on_seed_and_repeat_alone(kind):
    data = dataset([30, 30])
    draws = [split(data, kind, **keys).test.tolist() for keys in ({}, {}, {"seed": 1}, {"repeat": 1})]
    assert draws[0] == draws[1] != draws[2] != draws[3] != draws[0]


def test_the_datas_own_test_rows_serve_the_test_split_only():
    data = Dataset("d", np.zeros((30, 1)), (Column("x"),), np.zeros((30, 1)), ("y",), None, test_start=20)
    assert split(data, "test").test.tolist() == list(range(20, 30))
    assert split(data, "train").test.tolist() == split(data, "test").train.tolist() == list(range(20))
    for kind, size in (("cv", 4), ("holdout", 5)):
        drawn = split(data, kind)
        assert (len(drawn.test), sorted([*drawn.train, *drawn.test])) == (size, list(range(20)))


@given(st.lists(st.integers(1, 12), min_size=2, max_size=4), st.integers(0, 99), st.booleans())
def test_every_class_is_trained_on_and_no_group_is_cut(sizes, seed, grouped):
    rows = 40 + sum(sizes)
    data = dataset([40, *sizes], groups=np.random.default_rng(seed).integers(25, size=rows) if grouped else None)
    groups = data.cases.groups if grouped else np.arange(rows)
    for drawn in [split(data, "holdout", seed=seed), *(split(data, "cv", fold, seed=seed) for fold in range(5))]:
        assert len(drawn.test) > 0
        assert len(set(data.target[drawn.train])) == len(data.classes)
        assert not set(groups[drawn.train]) & set(groups[drawn.test])


def test_groups_of_unequal_size_give_even_folds():
    groups = np.repeat(np.arange(22), [10] * 2 + [1] * 20)
    folds = assign_folds(None, 40, 4, np.random.default_rng(0), groups)
    assert np.bincount(folds).tolist() == [10] * 4


def test_groups_of_a_rare_class_are_spread():
    labels = (np.arange(100) % 20 == 0).astype(int)
    folds = assign_folds(labels, 100, 5, np.random.default_rng(0), np.arange(100) // 4)
    assert sorted(folds[labels == 1]) == [0, 1, 2, 3, 4]


def test_small_classes_are_noticed():
    single, small = check_split(dataset([20, 1, 3]), "cv", folds=5, test_share=0.25)
    assert single.endswith("not tested: 'b'.")
    assert small.endswith("absent from some: 'c'.")


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        (dataset([5, 5]), "test", "no test rows"),
        (dataset([2, 2]), "cv", "needs 5 rows.*has 4"),
        (dataset([1, 1]), "holdout", "two rows or more"),
        (dataset([6, 6], groups=np.arange(12) % 3), "cv", "needs 5 cases.*has 3"),
    ],
)
def test_a_split_that_cannot_work_is_refused(data, kind, message):
    with pytest.raises(InputError, match=message):
        check_split(data, kind, folds=5, test_share=0.25)


def test_repeats_cut_a_few_unequal_groups_differently():
    groups = np.repeat(np.arange(10), np.arange(20, 40, 2))
    draws = [assign_folds(None, len(groups), 5, np.random.default_rng(seed), groups) for seed in range(5)]
    assert len({frozenset(frozenset(groups[folds == fold]) for fold in range(5)) for folds in draws}) == 5
    assert len({frozenset(groups[folds == 0]) for folds in draws}) >= 4
    assert max(np.bincount(folds).max() for folds in draws) < 1.3 * len(groups) / 5


def test_an_inner_hold_out_leaves_every_class_in_training():
    labels, groups = np.array([0, 1, 1, 1, 0, 2, 2, 2, 2, 2, 2, 2]), np.array([0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4])
    for seed in range(30):
        held_out = hold_out(labels, 0.4, np.random.default_rng(seed), groups)
        assert held_out.any()
        assert set(labels[~held_out]) == {0, 1, 2}


@pytest.mark.parametrize("group_count", [400, 15_000])
def test_groups_of_mixed_classes_are_stratified(group_count):
    rng = np.random.default_rng(0)
    labels, groups = rng.choice(3, 20_000, p=[0.9, 0.09, 0.01]), rng.integers(group_count, size=20_000)
    folds = assign_folds(labels, len(labels), 5, rng, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert np.ptp(np.bincount(folds[labels == 2])) <= 1
    assert np.bincount(folds) == pytest.approx(4000, rel=0.05)
