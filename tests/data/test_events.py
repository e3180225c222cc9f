"""Reading a time to an event: the event as people code it, and the tables that must not be misread."""

import numpy as np
import pandas as pd
import pytest

from nldacli.data.loading import load_dataset
from nldacli.data.new_rows import load_labelled
from nldacli.data.source import DataSource
from nldacli.errors import InputError

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"age": RNG.normal(60, 9, 120).round(), "dose": RNG.random(120).round(2)})
TABLE["time"], TABLE["status"] = RNG.exponential(20, 120).round(1), (RNG.random(120) < 0.4).astype(int)
HAPPENED = TABLE["status"].to_numpy()


@pytest.fixture
def read(tmp_path):
    def load(table=TABLE, **keys):
        table.to_csv(tmp_path / "t.csv", index=False)
        return load_dataset(DataSource(path=tmp_path / "t.csv", **{"target": "time", "event": "status"} | keys))

    return load


def coded(name, censored, event):
    return TABLE.drop(columns="status").assign(**{name: np.where(HAPPENED, event, censored)})


@pytest.mark.parametrize(
    ("name", "censored", "event"),
    [
        *[
            ("status", *pair)
            for pair in [(0, 1), (0.0, 1.0), (1, 2), ("alive", "Dead"), ("no", "yes"), ("FALSE", "TRUE")]
        ],
        *[
            ("status", *pair)
            for pair in [("0:LIVING", "1:DECEASED"), ("censored", "MI"), ("No recurrence", "Recurrence")]
        ],
        *[("censored", 1, 0), ("is_censored", "True", "False"), ("CNSR", 1, 0), ("alive", "yes", "no")],
        *[
            ("status", "lost", "dead"),
            ("censored", "alive", "dead"),
            ("PFS_STATUS", "0:DiseaseFree", "1:Recurred/Progressed"),
        ],
    ],
)
def test_an_event_is_read_as_people_code_it(read, name, censored, event):
    data = read(coded(name, censored, event), event=name)
    np.testing.assert_array_equal(data.target, TABLE[["time", "status"]])
    assert f"'{name}' is '{event}'" in data.summary


@pytest.mark.parametrize(
    ("name", "censored", "event"),
    [
        *[("cens", 0, 1), ("censored", 2, 1), ("status", "A", "B"), ("survival", 1, 0), ("event_free", 1, 0)],
        *[("status", "Functioning", "Graft lost"), ("status", "enrolled", "withdrawn")],
    ],
)
def test_a_doubtful_coding_is_an_error_that_names_the_key_which_settles_it(read, name, censored, event):
    with pytest.raises(InputError, match=r"data\.positive"):
        read(coded(name, censored, event), event=name)
    data = read(coded(name, censored, event), event=name, positive=str(event))
    np.testing.assert_array_equal(data.target[:, 1], HAPPENED)


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({"time": TABLE["time"].mask(TABLE.index == 3, -2)}, {}, "line 5.*the time -2 is negative"),
        ({"time": TABLE["time"].where(HAPPENED == 1)}, {}, "missing in most censored rows"),
        ({"status": 0}, {}, "no events"),
        ({"status": np.where(HAPPENED, "x", "")}, {}, "empty in .* no row is censored"),
        ({"status": HAPPENED * (1 + TABLE.index % 2)}, {"positive": "1"}, "competing risks"),
        ({"status": np.where(HAPPENED, "dead", "relapse")}, {}, "competing risks"),
        ({}, {"horizons": [10, 500]}, "horizon 500 is past the follow-up"),
        ({"time": TABLE["time"] + 1}, {"horizons": [0.5]}, "No event has happened by"),
        ({}, {"horizons": [10], "event": None}, "--event"),
        ({}, {"target": (), "time": "time"}, "data.time is for the date"),
        ({"cause": np.where(HAPPENED, "heart", "")}, {}, "'cause' restates"),
        (
            {"cause": np.where(HAPPENED, [f"organ {'abcdefghijkl'[row % 12]}" for row in range(120)], "")},
            {},
            "restates",
        ),
        ({"time": "2024-12-19"}, {}, "holds dates"),
        ({"tstart": (TABLE["time"] * RNG.random(120)).round(1)}, {}, "start and the stop"),
    ],
)
def test_bad_follow_up_gets_a_clear_message(read, changes, keys, message):
    with pytest.raises(InputError, match=message):
        read(TABLE.assign(**changes), **keys)


def test_rows_without_a_time_or_an_event_are_left_out_with_a_note(read):
    data = read(TABLE.assign(time=TABLE["time"].mask(TABLE.index == 3), status=["NA", *HAPPENED[1:]]))
    assert len(data.target) == 118
    assert "Left out 2 rows of t.csv with no value for 'time' or 'status'." in data.notices


@pytest.mark.parametrize("keys", [{}, {"drop": "from", "group": "id"}])
def test_periods_of_one_follow_up_are_refused_whatever_their_names(read, keys):
    periods = [
        TABLE.assign(time=TABLE["time"] / 2, status=0, **{"from": 0}),
        TABLE.assign(**{"from": TABLE["time"] / 2}),
    ]
    with pytest.raises(InputError, match="one row for each subject"):
        read(pd.concat(periods).sort_index(kind="stable").reset_index(names="id"), **keys)


def test_the_time_and_status_of_another_event_are_no_inputs(read):
    data = read(TABLE.assign(pfs_months=(TABLE["time"] * RNG.random(120)).round(1), pfs_status=TABLE.index % 2))
    assert [column.name for column in data.columns] == ["age", "dose"]


@pytest.mark.parametrize(
    ("time", "status"),
    [
        ("time", "status"),
        ("futime", "fustat"),
        ("OS.time", "OS"),
        ("tstop", "event"),
        ("time", "DEATH_EVENT"),
        ("days_to_stroke", "stroke"),
    ],
)
def test_an_evident_time_and_status_are_not_trained_as_input_and_target(read, time, status):
    table = TABLE.rename(columns={"time": time, "status": status})
    for target, other in (status, time), (time, status):
        with pytest.raises(InputError, match=f"--target {time} --event {status}"):
            read(table, target=target, event=None)
        assert not read(table, target=target, event=None, keep=other).warnings
    assert "--event" in read(table, target=status, event=None, task="classification").warnings[0]


@pytest.mark.parametrize(
    "table",
    [
        TABLE.rename(columns={"status": "smoking_status"}),
        TABLE.rename(columns={"time": "clotting_time"}),
        TABLE.assign(time=1.7e9 + TABLE["time"]),
        coded("status", "good", "bad"),
    ],
)
def test_other_times_and_statuses_raise_no_alarm(read, table):
    assert not read(table, target=(), event=None).warnings


def test_a_new_table_is_read_by_the_codes_of_training(read, tmp_path):
    trained = read(coded("status", 1, 2))
    TABLE.assign(status=1).to_csv(tmp_path / "new.csv", index=False)
    assert not load_labelled(tmp_path / "new.csv", trained).target[:, 1].any()
    TABLE.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match=r"has '0', and in training it had '1', '2'"):
        load_labelled(tmp_path / "new.csv", trained)
