"""Test rows that are not new, since they or their subjects trained the model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import noise, table_of, visits

from nldacli.data.cases.overlap import TRAINING_ROWS, SeenRows, without_seen_rows
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.errors import InputError

SHARED = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(("shared", "tested"), [(5, 30), (0, 30), (120, 0)])
def test_test_rows_that_are_training_rows_are_left_out(cases, load, write, shared, tested):
    header, *rows = (cases / "plain.csv").read_text().splitlines(keepends=True)
    train, test = (rows, rows) if shared == 120 else (rows[:90], rows[90 - shared :])
    keys = {"test_path": write(header + "".join(test), "test.csv")}
    if not tested:
        with pytest.raises(InputError, match="none of the 120 rows"):
            load(header + "".join(train), **keys)
        return
    data = load(header + "".join(train), **keys)
    assert len(data.inputs) - data.test_start == tested
    assert any("Left out 5 of 35" in notice for notice in data.notices) == bool(shared)


def test_training_rows_are_known_again_in_any_order_and_after_rounding(rng):
    x, y = rng.normal(size=(900, 4)), np.arange(900) % 2
    x[::7, 0] = np.nan
    seen = SeenRows.of(table_of(x[:500], y[:500]))
    assert len(without_seen_rows(table_of(x[:100:-1].round(13), y[:100:-1]), {}, {TRAINING_ROWS: seen}).inputs) == 400


@pytest.mark.parametrize("step", [2, 0.5, 0.2])
def test_new_rows_that_equal_training_rows_by_chance_stay(rng, step):
    old, new = (table_of(rng.normal(size=(2000, 4)) // step, np.arange(2000) % 2) for _ in range(2))
    assert without_seen_rows(new, {}, {TRAINING_ROWS: SeenRows.of(old)}) is new
    with pytest.raises(InputError, match="2000 are training rows"):
        without_seen_rows(old, {}, {TRAINING_ROWS: SeenRows.of(old)})


def test_copies_of_training_rows_are_no_coincidence(frame, rng):
    table = pd.DataFrame({**noise(rng, 300), "y": np.arange(300) < 40})
    seen = SeenRows.of(frame(table.iloc[np.r_[:250, np.arange(200) % 40]]))
    new = frame(table.iloc[np.r_[:20, 250:300]])
    assert len(without_seen_rows(new, {}, {TRAINING_ROWS: seen}).inputs) == 50


def test_a_cohort_with_replicates_of_its_own_is_new(frame, rng):
    old, new = (frame(visits(rng, noise=0.3)[1]) for _ in range(2))
    assert len(without_seen_rows(new, {}, {TRAINING_ROWS: SeenRows.of(old)}).inputs) > 180


def test_the_record_of_training_rows_is_read_as_written(tmp_path):
    seen = SeenRows.of(load_dataset(DataSource(path=SHARED / "visit-names.csv")))
    (tmp_path / "seen.npz").write_bytes(seen.to_bytes())
    again = SeenRows.read(tmp_path / "seen.npz")
    assert (again.key, again.names.tolist()) == (seen.key, seen.names.tolist())
    np.testing.assert_array_equal(again.points, seen.points)
