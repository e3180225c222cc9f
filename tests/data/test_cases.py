from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dependent_tables import KINDS
from sklearn.neighbors import NearestNeighbors
from tables import built_in, noise, table_of, visits

from nldacli.data.cases import likeness
from nldacli.data.cases.finding import find_cases
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.data.splits import check_split, make_split, usual_split
from nldacli.errors import InputError

SHARED = Path(__file__).parents[1] / "cases"


def cases_of(x, y, **fields):
    return find_cases(table_of(x, y, **fields), {}, DataSource(name="table")).cases


def folds_of(data):
    kind = usual_split(data)
    check_split(data, kind, folds=5, test_share=0)
    return [make_split(data, kind, folds=5, test_share=0, seed=0, repeat=0, fold=fold) for fold in range(5)]


def is_whole(groups, subjects):
    return bool((pd.Series(groups).groupby(np.asarray(subjects)).nunique() == 1).all())


def names(data):
    return [column.name for column in data.columns]


def test_copies_stay_on_one_side_of_every_split(case):
    data = case("duplicate-rows.csv")
    assert "Copies of other rows: 180 of 240 rows" in data.notices[-1]
    for kind in ("cv", "holdout"):
        split = make_split(data, kind, folds=5, test_share=0.25, seed=0, repeat=0, fold=0)
        assert not set(map(bytes, data.inputs[split.train])) & set(map(bytes, data.inputs[split.test]))


@pytest.mark.parametrize(("levels", "columns"), [(3, 10), (2, 16), (50, 3), (1000, 2)])
def test_copies_are_told_from_chance_among_few_values(rng, levels, columns):
    x = rng.integers(levels, size=(1000, columns))
    y = x.sum(axis=1) % 2
    assert cases_of(x, y).groups is None
    groups = cases_of(np.tile(x, (3, 1)), np.tile(y, 3)).groups.reshape(3, -1)
    assert (groups == groups[0]).all()


def test_rows_of_a_table_with_few_possible_rows_are_no_copies(rng):
    flags = np.hstack([np.eye(4)[rng.integers(4, size=2000)] for _ in range(4)])
    related = rng.normal(size=(5000, 1)) * 2 + rng.normal(size=(5000, 20)) > 0
    for x in (flags, related, flags[:, :2]):
        assert cases_of(x, (x.sum(axis=1) + x[:, 0] > 4) | (x[:, :2].sum(axis=1) > 0)).groups is None


def test_an_oversampled_class_joins_the_users_groups(rng):
    x, y = rng.normal(size=(300, 4)), np.arange(300) < 10
    x[0, 0] = np.nan
    rows = np.r_[:300, np.repeat(np.arange(10), 5)]
    groups = cases_of(x[rows], y[rows], groups=np.arange(350) // 2).groups
    assert (groups[300:] == groups[rows[300:]]).all()
    assert (groups[::2] == groups[1::2]).all()
    assert len(set(groups[10:300])) == 145


@pytest.mark.parametrize("keys", [{}, {"id": "patient_id"}, {"drop": "patient_id"}])
def test_a_repeated_id_is_the_case_and_no_input(case, keys):
    data = case("repeated-id.csv", **keys)
    assert ("patient_id" in names(data), data.cases.count(np.arange(240))) == (False, 60)
    assert case("repeated-id.csv", independent=True, **keys).cases.groups is None


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        *[("PatientNo", "{0}"), ("subject", "{0}"), ("tag", "T{0}"), ("record", "{0}")],
        *[("sample", form) for form in ("P{0}_v{1}", "{1}-P{0}", "TCGA-02-{0}-{1}C", "M{0}r{1}", "P{0} ({1}).png")],
    ],
)
def test_subjects_are_found_under_other_names_and_inside_names(frame, rng, name, spelling):
    who, columns = visits(rng, noise=0.7)
    visit = pd.Series(who).groupby(who).cumcount()
    data = frame({name: [spelling.format(*pair) for pair in zip(700 + who, visit, strict=True)], **columns})
    assert name not in names(data)
    assert is_whole(data.cases.groups, who)
    assert is_whole(who, data.cases.groups)


def test_a_few_donors_with_many_rows_each_are_subjects(frame, rng):
    who, columns = visits(rng, subjects=12, each=50, noise=0.7)
    assert frame({"donor": [f"D{each}" for each in who], **columns}).cases.count(np.arange(600)) == 12


def test_a_few_numbered_subjects_are_told_from_grades(frame, rng):
    who, columns = visits(rng, subjects=12, each=30, noise=0.6)
    assert is_whole(frame({"speaker": who + 1, **columns}).cases.groups, who)
    graded = {f"x{i}": (who + rng.normal(0, 0.6, len(who))).round(2) for i in range(6)}
    assert "grade" in names(frame({"grade": who + 1, **graded, "y": who > 5}))


def test_a_subject_is_found_in_the_middle_of_a_long_name(frame, rng):
    who, columns = visits(rng, noise=0.8)
    files = [f"2021-{row % 12}-{row % 29}_M{each}_run{row}.raw" for row, each in enumerate(who)]
    assert is_whole(frame({"file": files, **columns}).cases.groups, who)


def test_an_age_that_stays_the_same_is_no_id(frame, rng):
    who, columns = visits(rng, subjects=70, noise=5)
    own = {"age": rng.integers(30, 80, 70)[who]} | {name: rng.normal(size=70).round(3)[who] for name in "abc"}
    data = frame(own | {"x": columns["x0"], "y": columns["y"]})
    assert "age" in names(data)
    assert data.cases.count(np.arange(280)) == 70


@pytest.mark.parametrize("events", [0.04, 0.4])
def test_a_rounded_measurement_that_decides_the_target_names_no_subject(frame, rng, events):
    height = rng.normal(size=500).round(1)
    assert frame({"height": height, **noise(rng, 500), "y": height < np.quantile(height, events)}).cases.groups is None


def test_counted_rows_have_the_cases_of_the_expanded_table(frame, rng):
    table = pd.DataFrame({**noise(rng, 100), "y": np.arange(100) % 2, "n": rng.integers(1, 4, 100)})
    counted, expanded = frame(table, count="n"), frame(table.loc[table.index.repeat(table.n)].drop(columns="n"))
    np.testing.assert_array_equal(counted.cases.groups, expanded.cases.groups)
    assert len(set(counted.cases.groups)) == 100


def test_a_few_rows_that_follow_a_formula_are_not_made_up(frame, rng):
    x, y = rng.normal(size=(1000, 4)), np.arange(1000) < 200
    x[:40] = np.outer(rng.normal(size=40), [1, 2, -1, 3])
    assert len(frame(pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y)).inputs) == 1000


def test_a_few_second_visits_are_noticed(frame, rng):
    data = frame({"id": np.r_[100:190, 100:110], **noise(rng, 100), "y": rng.integers(2, size=100)})
    assert data.cases.count(np.arange(100)) == 90


def test_inputs_that_stay_the_same_name_a_subject(frame, rng):
    who, columns = visits(rng, noise=50)
    steady = {name: rng.normal(100, 10, 50).round(1)[who] for name in ("height", "weight")}
    data = frame(steady | columns)
    assert is_whole(data.cases.groups, who)
    assert names(data)[:2] == ["height", "weight"]


def test_two_kinds_of_people_that_link_the_table_ask_which_is_new(frame, rng):
    people = {name: rng.integers(40, size=300) for name in ("customer_id", "user_id")}
    with pytest.raises(InputError, match=r"link most of the table. Set data\.group"):
        frame({**people, **noise(rng, 300), "y": rng.integers(2, size=300)})


@pytest.mark.parametrize(("name", "levels", "rows"), [("shop_id", 1500, 20_000), ("airport", 60, 1500)])
def test_a_category_of_many_levels_stays_an_input(frame, rng, name, levels, rows):
    level = rng.integers(levels, size=rows)
    y = rng.logistic(size=rows) < rng.normal(0, 2, levels)[level]
    data = frame({name: [f"S{each}" for each in level], "height": level**2 % 997, **noise(rng, rows, 2), "y": y})
    assert (len(data.columns[0].categories), data.cases.groups) == (levels, None)


def test_replicates_without_an_id_are_joined(frame, rng):
    who, columns = visits(rng, noise=0.1)
    cases = frame(columns).cases
    assert is_whole(cases.groups, who)
    assert cases.count(np.arange(200)) >= 40


@pytest.mark.parametrize("form", ["grades", "categories", "gaps"])
def test_replicates_are_found_without_complete_measurements(frame, rng, form):
    who = rng.permutation(np.repeat(np.arange(50), 4))
    x = pd.DataFrame(rng.normal(size=(50, 24))[who] + rng.normal(0, 0.15, (200, 24))).add_prefix("x")
    table = {
        "grades": x.round(),
        "categories": x.map(lambda value: "ab"[value > 0]),
        "gaps": x.round(2).mask(rng.random(x.shape) < 0.35),
    }[form]
    groups = frame(table.assign(y=who % 2)).cases.groups
    assert (pd.Series(groups).groupby(who).nunique() == 1).mean() > 0.9


def test_a_few_profiles_of_flags_are_no_replicates():
    for rng in map(np.random.default_rng, range(6)):
        y, profiles = rng.integers(4, size=400), np.where(rng.random((4, 40)) < 0.5, 0.08, 0.9)
        assert "nearly" not in cases_of(1.0 * (rng.random((400, 40)) < profiles[y]), y // 2).noun


@pytest.mark.parametrize("classes", [2, 8, 20])
def test_well_separated_classes_are_no_subjects(rng, classes):
    y = np.arange(320) % classes
    assert cases_of(rng.normal(size=(320, 5)) + 4 * rng.normal(size=(classes, 5))[y], y).units is None


def test_the_approximate_neighbours_are_mostly_the_true_ones(rng, monkeypatch):
    points = rng.normal(size=(3000, 5)).astype(np.float32)
    true = NearestNeighbors().fit(points).kneighbors(n_neighbors=4)[1]
    assert (likeness.nearest_of_all(points, 4).nearest == true).mean() > 0.999
    monkeypatch.setattr(likeness, "_EXACT_UP_TO", 500)
    assert (likeness.nearest_to(points, np.arange(50), 4).nearest == true[:50]).mean() > 0.99
    assert (likeness.nearest_of_all(points, 4).nearest == true).mean() > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_oversampling_is_undone(frame, seed):
    table = KINDS["oversampled"](np.random.default_rng(seed), 0).table
    real = np.count_nonzero(table["y"] == 0), len(frame(table, independent=True).inputs)
    data = frame(table)
    original_rows = table.index[data.row_numbers - 1]
    assert np.count_nonzero(data.target == 0) == real[0]
    assert real[1] == len(table) > len(data.inputs)
    # The table's index counts the real rows first.
    assert np.mean(original_rows < len(data.inputs)) > 0.97


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_running_number_is_no_input(frame, is_shuffled):
    table = pd.read_csv(SHARED / "sorted-serial.csv")
    table = table.sample(frac=1, random_state=0) if is_shuffled else table
    assert "lab" not in names(frame(table))
    assert "lab" in names(frame(table, keep="lab"))


@pytest.mark.parametrize("flaw", ["repeats", "gaps", "prefix"])
def test_a_running_number_need_not_be_perfect(frame, rng, flaw):
    numbers = {
        "repeats": 100 + np.cumsum(np.arange(160) % 40 > 0),
        "gaps": np.where(np.arange(160) % 40, 100 + np.arange(160), np.nan),
        "prefix": 20_190_000 + np.cumsum(rng.integers(1, 300, 160)),
    }[flaw]
    table = pd.read_csv(SHARED / "sorted-serial.csv").assign(lab=numbers)
    assert "lab" not in names(frame(table.sample(frac=1, random_state=0)))


def test_copies_are_found_though_they_were_numbered_anew(frame, rng):
    rows = rng.integers(100, size=200)
    table = pd.DataFrame({**noise(rng, 100), "y": np.arange(100) % 2}).iloc[rows]
    assert is_whole(frame({"lab": 500 + np.arange(200), **table.to_dict("list")}).cases.groups, rows)


def test_a_measurement_by_which_the_file_is_sorted_stays(frame, rng):
    income = np.sort(rng.lognormal(12, 1, 150).round())
    assert "income" in names(frame({"income": income, **noise(rng, 150), "y": rng.random(150) < income / 5e5}))


@pytest.mark.parametrize("form", ["dated", "shuffled", "undated", "numbered", "counted", "stamped", "seconds"])
def test_a_series_is_tested_forward_after_a_gap(frame, form):
    table = pd.read_csv(SHARED / "series.csv")
    table = {
        "dated": table,
        "shuffled": table.sample(frac=1, random_state=0),
        "undated": table.drop(columns="date"),
        "counted": table.assign(date=np.arange(600)).rename(columns={"date": "obs"}).sample(frac=1, random_state=0),
        "numbered": table.assign(date=np.arange(600) / 2 + 9).rename(columns={"date": "day"}),
        "stamped": table.assign(date=1.6e9 + np.arange(600) ** 1.1).sample(frac=1, random_state=0),
        "seconds": table.assign(date=np.arange(600) ** 1.1)
        .rename(columns={"date": "Time (s)"})
        .sample(frac=1, random_state=0),
    }[form]
    data = frame(table)
    assert names(data) == [f"gauge{index}" for index in range(6)]
    assert 6 <= data.cases.count(np.arange(600)) <= 18
    for split in folds_of(data):
        assert table.index[split.test].min() - table.index[split.train].max() > 10


def test_stations_side_by_side_are_a_series(frame):
    table = pd.read_csv(SHARED / "series.csv")
    parts = [table[start::1][:150].assign(date=table["date"][:150].array, place=start) for start in range(0, 600, 150)]
    data = frame(pd.concat(parts).sort_values("date"), target="state")
    assert data.cases.clock == "date"


@pytest.mark.parametrize("is_named", [False, True])
def test_series_below_one_another_keep_their_whole_memory(frame, is_named):
    table = pd.read_csv(SHARED / "series.csv")
    table["date"] = np.tile(table["date"][:150], 4)
    if is_named:
        table = table.assign(place=np.arange(600) // 150).sample(frac=1, random_state=0)
    assert frame(table, target="state").cases.count(np.arange(600)) <= 18


def test_year_month_and_day_are_a_date(frame):
    table = pd.read_csv(SHARED / "series.csv").sample(frac=1, random_state=0)
    dates = pd.to_datetime(table.pop("date")).dt
    data = frame(table.assign(Year=dates.year, Month=dates.month, Day=dates.day), target="state")
    np.testing.assert_array_equal(np.argsort(data.cases.times), np.argsort(table.index))


def test_a_date_without_dependence_changes_nothing(frame, rng):
    dates = pd.date_range("2020-01-01", periods=300).strftime("%Y-%m-%d")
    data = frame({"date": dates, **noise(rng, 300), "y": rng.random(300) < np.linspace(0.1, 0.9, 300)})
    assert (data.cases.units, data.cases.times) == (None, None)


def test_a_time_of_follow_up_is_no_clock_though_the_time_of_a_reading_is(frame, rng):
    risks = rng.normal(size=(2000, 3))
    death, end = rng.exponential(np.exp(-risks.sum(axis=1))), rng.uniform(0, 3, 2000)
    cohort = pd.DataFrame(risks).add_prefix("x").assign(time=np.minimum(death, end), y=death < end)
    assert frame(cohort, drop="time").cases.times is None
    assert frame(cohort.sort_values("time"), drop="time").cases.times is None
    readings = pd.read_csv(SHARED / "series.csv").assign(date=rng.exponential(size=600).cumsum())
    readings = readings.rename(columns={"date": "time"}).sample(frac=1, random_state=0)
    assert frame(readings, drop="time").cases.clock == "time"


def test_an_input_that_restates_the_class_stops_the_command(case):
    with pytest.raises(InputError, match=r"'outcome_code' restates.*data\.drop=outcome_code.*data\.keep=outcome_code"):
        case("target-copy.csv")
    assert "outcome_code" in names(case("target-copy.csv", keep="outcome_code"))


def test_a_measurement_that_separates_the_classes_is_no_copy(frame, rng):
    inputs, y = noise(rng, 900), np.arange(900) % 2
    assert len(frame({**inputs, "y": inputs["x1"] > 0.2}).columns) == 3
    assert len(frame({**inputs, "length": rng.normal(10 * y).round(2), "y": y}).columns) == 4


@pytest.mark.parametrize("leak", ["amount", "gap", "word", "jittered", "quantity"])
def test_other_ways_to_give_the_target_away(frame, rng, leak):
    y = rng.normal(size=600) if leak == "quantity" else (rng.random(600) < 0.05).astype(int)
    column = {
        "amount": y * rng.uniform(1, 9, 600),
        "gap": np.where(y, rng.normal(size=600), np.nan),
        "word": np.where(y, "paid", rng.choice(["open", "shut"], 600)),
        "jittered": rng.normal(y, 0.01),
        "quantity": np.exp(y),
    }[leak]
    with pytest.raises(InputError, match="'later' restates"):
        frame({**noise(rng, 600), "later": column, "y": y})


def test_noise_in_a_wide_table_gives_nothing_away(rng):
    assert cases_of(rng.normal(size=(16, 20_000)), np.arange(16) % 2).units is None


@pytest.mark.parametrize("name", ["iris", "pima", "pima-768", "thyroid-redrawn", "xor3d", "abalone", "sines"])
def test_no_false_alarm_on_the_built_in_sets(name):
    data = built_in(name)
    assert data.cases.units is None
    assert not any(notice.startswith("Left out") for notice in data.notices)


@pytest.mark.parametrize(
    "file",
    ["panel/mammography.csv", "suite/kc1.csv.gz", "quantities/concrete.csv.gz", "suite/spam.csv.gz", "ann-train.data"],
)
def test_no_false_alarm_where_real_rows_coincide(reference_data, file):
    data = load_dataset(DataSource(path=reference_data / file))
    assert data.cases.units is None
    assert not any(notice.startswith("Left out") for notice in data.notices)


def test_each_of_many_sorted_classes_gets_several_stretches():
    rng, labels = np.random.default_rng(0), np.arange(480) // 32
    x = rng.normal(size=(480, 8)).cumsum(axis=0) + 5 * rng.normal(size=(15, 8))[labels]
    cases = cases_of(x, labels)
    assert cases.noun.startswith("a stretch of rows that follow")
    assert min(len(set(cases.groups[labels == label])) for label in range(15)) >= 4
