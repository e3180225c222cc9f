from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tables import options_of, table_of

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column
from nldacli.data.splits import check_split, make_split, usual_split
from nldacli.errors import InputError
from nldacli.models.predictor import fit_predictor

MOMENTS = [datetime(2019, 11, 3, 0, 5) + timedelta(days=37 * step, hours=5 * step) for step in (3, 0, 7, 1, 5, 2, 9, 4)]


def dated(texts):
    return "when,x,y\n" + "".join(f'"{text}",{row}.5,{"ab"[row % 2]}\n' for row, text in enumerate(texts))


def folds_of(data, folds=4):
    check_split(data, "time", folds=folds, test_share=0)
    return [make_split(data, "time", folds=folds, test_share=0, seed=0, repeat=0, fold=fold) for fold in range(folds)]


def in_time(rows=200, **fields):
    rng = np.random.default_rng(0)
    times = rng.integers(40, size=rows).astype(float)
    return table_of(rng.lognormal(size=(rows, 3)), rng.integers(2, size=rows), **{"times": times} | fields)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M:%S.000",
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%d-%b-%y %H:%M",
        "%d%b%Y %H:%M",
        "%A, %B %dth, %Y at %I:%M%p",
    ],
)
def test_dates_are_read_as_people_write_them(load, form):
    data = load(dated(moment.strftime(form) for moment in MOMENTS), time="when")
    assert (data.cases.times - data.cases.times[0]).tolist() == [
        (moment - MOMENTS[0]).total_seconds() for moment in MOMENTS
    ]
    assert (data.columns, usual_split(data)) == ((Column("x"),), "time")


@pytest.mark.parametrize(
    "rising",
    [
        ["9", "10", "10.5", "200"],
        ["20191231", "20200101", "20200102", "20210101"],
        ["11.2019", "12.2019", "01.2020", "10.2020"],
        ["Dec 2019", "January 2020", "2020-02", "Sept 2020"],
        ["2019Q4", "Q1 2020", "2020-Q2", "2021 Q1"],
        ["2020-01-02 00:30+02:00", "2020-01-01 23:00Z", "2020-01-01 20:00-0330", "2020-01-02"],
        ["12:30 AM", "9 am", "12:15 PM", "13:00"],
    ],
)
def test_other_spellings_keep_their_order(load, rising):
    assert (np.diff(load(dated(rising), time="when").cases.times) > 0).all()


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/01/2020", "03/02/2020"], r"line 3, column 'when': '03/02/2020' is an ambiguous.*date_order to dmy.*mdy"),
        (["15/03/21", "17/04/20"], "ambiguous.*dmy.*ymd"),
        (["13/01/2020", "14/01/2020", "01/13/2020"], "line 4.*another order"),
        (["2020-01-01", "2020-02-30"], "line 3.*not a date"),
        (["2020-01-01", "NA"], "line 3.*no time"),
        (["31012020", "01022020", "02022020"], "year last"),
    ],
)
def test_a_doubtful_date_is_a_message(load, texts, message):
    with pytest.raises(InputError, match=message):
        load(dated(texts * 2), time="when")


def test_the_key_settles_the_order(load):
    text = dated(["01/02/2020", "02/01/2020"] * 2)
    assert [np.diff(load(text, time="when", date_order=order).cases.times)[0] / 86400 for order in ("dmy", "mdy")] == [
        -30,
        30,
    ]


def test_windows_expand_and_every_test_row_is_later():
    data = in_time()
    splits = folds_of(data)
    for split, following in zip(splits, [*splits[1:], None], strict=True):
        assert data.cases.times[split.train].max() < data.cases.times[split.test].min()
        assert 30 <= len(split.test) <= 50
        assert_array_equal(np.union1d(split.train, split.test), following.train if following else np.arange(200))


def test_a_group_that_was_trained_on_is_not_tested():
    data = in_time(groups=np.arange(200) % 150)
    for split in folds_of(data):
        assert not set(data.cases.groups[split.train]) & set(data.cases.groups[split.test])
    assert "Not tested" in check_split(data, "time", folds=4, test_share=0)[1]
    followed_throughout = in_time(groups=np.arange(200) % 8)
    for split in folds_of(followed_throughout):
        assert len(split.test)
        assert not set(split.train % 8) & set(split.test % 8)
        assert followed_throughout.cases.times[split.train].max() < followed_throughout.cases.times[split.test].min()
    with pytest.raises(InputError, match="none can be tested"):
        folds_of(in_time(groups=np.zeros(200, int)))


def test_the_first_window_holds_every_class():
    data = in_time(times=np.arange(200.0))
    assert folds_of(replace(data, target=(np.arange(200) % 100 == 99).astype(int)))[0].train.max() == 99
    with pytest.raises(InputError, match="'1' first occurs too late"):
        folds_of(replace(data, target=(np.arange(200) > 197).astype(int)))
    with pytest.raises(InputError, match=r"Set data\.time"):
        folds_of(replace(data, cases=Cases()))


@pytest.mark.parametrize("kind", ["logistic", "fisher"])
def test_no_later_row_reaches_a_fitted_step(load, kind):
    """Later rows get other values, gaps, categories and classes, and the fitted model stays the same to the bit."""

    def first_fold(change):
        rng = np.random.default_rng(0)
        rows = [[day, round(rng.lognormal(), 3), "pq"[rng.integers(2)], "ab"[day % 3 == 0]] for day in range(100)]
        for row in rows[50:] if change else ():
            row[1:] = ["" if row[0] % 5 == 0 else 1000 * row[1], "a new level", "ab"[row[0] % 7 == 0]]
        data = load("day,x,c,y\n" + "".join(",".join(map(str, row)) + "\n" for row in rows[::-1]), time="day")
        train = make_split(data, "time", folds=1, test_share=0, seed=0, repeat=0, fold=0).train
        assert data.cases.times[train].max() == 49
        model = fit_predictor(options_of(kind), data, train, 0).model
        levels = data.columns[1].categories
        probe = np.array([[0.5, levels.index("p")], [np.nan, levels.index("q")], [500, np.nan]])
        return model.predict(probe).probabilities

    assert_array_equal(first_fold(False), first_fold(True))
