import numpy as np
import pandas as pd
import pytest
from tables import built_in, table_of

from nldacli.data.checks import check_table
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.data.splits import make_split


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(load):
    return lambda columns, **keys: load(pd.DataFrame(columns).to_csv(index=False), **keys)


def names(data):
    return [column.name for column in data.columns]


def noise(rng, rows, columns=3):
    return {f"x{index}": rng.normal(size=rows).round(3) for index in range(columns)}


def test_copies_stay_on_one_side_of_every_split(case):
    data = case("duplicate-rows.csv")
    assert "Copies of other rows: 180 of 240 rows" in data.warnings[0]
    assert len(data.warnings) == 1
    for kind in ("cv", "holdout"):
        split = make_split(data, kind, folds=5, test_share=0.25, seed=0, repeat=0, fold=0)
        assert not set(map(bytes, data.inputs[split.train])) & set(map(bytes, data.inputs[split.test]))


@pytest.mark.parametrize(("levels", "columns"), [(3, 10), (2, 16), (50, 3), (1000, 2)])
def test_copies_are_told_from_chance_among_few_values(rng, levels, columns):
    x = rng.integers(levels, size=(1000, columns))
    y = x.sum(axis=1) % 2
    assert check_table(table_of(x, y), {}).cases.groups is None
    groups = check_table(table_of(np.tile(x, (3, 1)), np.tile(y, 3)), {}).cases.groups.reshape(3, -1)
    assert (groups == groups[0]).all()


def test_rows_of_a_table_with_few_possible_rows_are_no_copies(rng):
    flags = np.hstack([np.eye(4)[rng.integers(4, size=2000)] for _ in range(4)])
    related = rng.normal(size=(5000, 1)) * 2 + rng.normal(size=(5000, 20)) > 0
    for x in (flags, related, flags[:, :2]):
        assert check_table(table_of(x, (x.sum(axis=1) + x[:, 0] > 4) | (x[:, 1] > 0)), {}).cases.groups is None


def test_an_oversampled_class_joins_the_users_groups(rng):
    x, y = rng.normal(size=(300, 4)), np.arange(300) < 10
    x[0, 0] = np.nan
    rows = np.r_[:300, np.repeat(np.arange(10), 5)]
    groups = check_table(table_of(x[rows], y[rows], groups=np.arange(350) // 2), {}).cases.groups
    assert (groups[300:] == groups[rows[300:]]).all()
    assert (groups[::2] == groups[1::2]).all()
    assert len(set(groups[10:300])) == 145


def test_a_repeated_id_is_no_input_and_names_the_key(case):
    data = case("repeated-id.csv")
    assert "patient_id" not in names(data)
    (warning,) = data.warnings
    assert "60 values in 240 rows" in warning
    assert "data.group=patient_id" in warning
    assert case("repeated-id.csv", id="patient_id").warnings == (warning,)
    assert case("repeated-id.csv", id="patient_id", group="patient_id").warnings == ()


@pytest.mark.parametrize(
    ("name", "spelling", "is_left_out"),
    [("PatientNo", "{}", True), ("subject", "{}", True), ("tag", "T{}", True), ("record", "{}", False)],
)
def test_repeated_ids_under_other_names(frame, rng, name, spelling, is_left_out):
    who = rng.permutation(np.repeat(np.arange(50), 6))
    inputs = {key: values[who] + rng.normal(0, 0.2, 300) for key, values in noise(rng, 50).items()}
    data = frame({name: [spelling.format(700 + each) for each in who], **inputs, "y": rng.integers(2, size=50)[who]})
    assert (name not in names(data)) == is_left_out
    assert [f"data.group={name}" in warning for warning in data.warnings] == [True]


def test_a_few_second_visits_are_noticed(frame, rng):
    data = frame({"id": np.r_[100:190, 100:110], **noise(rng, 100), "y": rng.integers(2, size=100)})
    assert "90 values in 100 rows" in data.warnings[0]


@pytest.mark.parametrize("name", ["shop", "shop_id"])
def test_a_category_of_many_levels_stays_an_input(frame, rng, name):
    level = rng.integers(1500, size=20_000)
    y = rng.logistic(size=20_000) < rng.normal(0, 2, 1500)[level]
    data = frame({name: [f"S{each}" for each in level], **noise(rng, 20_000, 2), "y": y})
    assert (len(data.columns[0].categories), data.warnings) == (1500, ())


def test_an_input_that_gives_the_class_is_named(case):
    (warning,) = case("target-copy.csv").warnings
    assert "'outcome_code' alone gives the class" in warning
    assert "data.drop" in warning


def test_a_strong_input_is_no_leak_but_a_sharp_cut_is(case, frame, rng):
    assert case("plain.csv").warnings == ()
    inputs = noise(rng, 120)
    assert frame({**inputs, "y": inputs["x1"] > 0.2}).warnings[0].startswith("'x1' alone")


@pytest.mark.parametrize("leak", ["amount", "gap", "word", "quantity"])
def test_other_ways_to_give_the_target_away(frame, rng, leak):
    y = rng.normal(size=600) if leak == "quantity" else (rng.random(600) < 0.05).astype(int)
    column = {
        "amount": y * rng.uniform(1, 9, 600),
        "gap": np.where(y, rng.normal(size=600), np.nan),
        "word": np.where(y, "paid", rng.choice(["open", "shut"], 600)),
        "quantity": np.exp(y),
    }[leak]
    (warning,) = frame({**noise(rng, 600), "later": column, "y": y}).warnings
    assert warning.startswith("'later' alone gives")


def test_noise_in_a_wide_table_gives_nothing_away(rng):
    assert check_table(table_of(rng.normal(size=(16, 20_000)), np.arange(16) % 2), {}).warnings == ()


@pytest.mark.parametrize(("shared", "told"), [(120, "120 of 120"), (5, "5 of 35"), (0, None)])
def test_test_rows_that_are_training_rows_are_counted(cases, load, write, shared, told):
    header, *rows = (cases / "plain.csv").read_text().splitlines(keepends=True)
    train, test = (rows, rows) if shared == 120 else (rows[:90], rows[90 - shared :])
    data = load(header + "".join(train), test_path=write(header + "".join(test), "test.csv"))
    found = [warning for warning in data.warnings if "also training rows" in warning]
    assert [told in warning for warning in found] == ([True] if told else [])


def test_a_missing_value_code_names_the_key(case):
    assert ["data.missing=-999" in text for text in case("sentinel.csv").warnings] == [True]
    assert case("sentinel.csv", missing="-999").warnings == ()


@pytest.mark.parametrize(
    ("usual", "odd", "codes"),
    [
        (range(1, 6), [98, 99], ["98", "99"]),
        (range(20, 80), [9999], ["9999"]),
        (range(20, 80), [-1] * 3, ["-1"]),
        (range(0, 5000, 7), [-9], ["-9"]),
        (range(20, 80), [1e30], ["1e+30"]),
        (range(20, 97), [99], []),
        (range(0, 8), [-1, 9], []),
    ],
)
def test_codes_are_told_from_ordinary_extremes(usual, odd, codes):
    x = np.array([*usual, *usual, *odd], float)[:, None]
    assert [text.split()[0] for text in check_table(table_of(x, np.arange(len(x)) % 2), {}).warnings] == codes


@pytest.mark.parametrize("name", ["iris", "pima", "pima-768", "thyroid-redrawn", "xor3d", "abalone", "sines"])
def test_no_false_alarm_on_the_built_in_sets(name):
    assert (built_in(name).warnings, built_in(name).cases.groups) == ((), None)


@pytest.mark.parametrize("file", ["panel/letter.csv", "panel/mammography.csv", "suite/kc1.csv.gz", "suite/spam.csv.gz"])
def test_no_false_alarm_where_real_rows_coincide(reference_data, file):
    assert load_dataset(DataSource(path=reference_data / file)).warnings == ()


def test_one_999_among_thousands_of_counts_is_no_code_but_several_are():
    x = np.random.default_rng(0).poisson(20, size=(30, 600)).astype(float)
    x[0, 0] = x[:3, 1] = 999
    (warning,) = check_table(table_of(x, np.arange(30) % 2), {}).warnings
    assert "'x1'" in warning
    assert "'x0'" not in warning
