"""Tables whose rows are not independent cases, each with a way to draw truly new ones.

With an effect of 0, no input says anything about a new case.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtri

NEW_ROWS = 20_000


class Simulated(NamedTuple):
    table: pd.DataFrame  # the target, y, is last
    new: pd.DataFrame  # other subjects or later times
    keys: dict = {}  # noqa: RUF012  # of the spec's data
    stratum: np.ndarray | None = None  # of the new rows, where they are ranked within a site or a time


def _frame(x, y, **first):
    return pd.DataFrame(first | {f"x{index}": column.round(2) for index, column in enumerate(x.T)} | {"y": y})


def _outcome(rng, x, effect, share):
    latent = effect * (x[:, 0] + x[:, 1]) / np.sqrt(2) + rng.normal(size=len(x))
    return (latent > -ndtri(share) * np.hypot(effect, 1)).astype(int)


def _in_some_order(rng, table):
    order = rng.choice(["as made", "shuffled", "by class"])
    if order == "shuffled":
        return table.sample(frac=1, random_state=rng)
    return table.sort_values("y", kind="stable") if order == "by class" else table


def independent(rng, effect):
    rows, width, share = rng.integers(100, 600), rng.integers(3, 16), rng.uniform(0.15, 0.5)
    x = rng.normal(size=(rows + NEW_ROWS, width))
    frame = _frame(x, _outcome(rng, x, effect, share))
    return Simulated(_in_some_order(rng, frame[:rows]), frame[rows:])


def _visits(rng, effect, noise):
    subjects, width, share = rng.integers(40, 130), rng.integers(6, 16), rng.uniform(0.25, 0.5)
    own = rng.normal(size=(subjects + NEW_ROWS, width))
    most = rng.integers(2, 7)
    visits = np.r_[rng.integers(rng.choice([1, most]), most + 1, subjects), np.ones(NEW_ROWS, int)]
    who = np.repeat(np.arange(len(own)), visits)
    frame = _frame(own[who] + noise * rng.normal(size=(len(who), width)), _outcome(rng, own, effect, share)[who])
    return frame[who < subjects].copy(), frame[who >= subjects], who[who < subjects]


def visits(rng, effect):
    table, new, who = _visits(rng, effect, rng.uniform(0.05, 0.8))
    name, form = rng.choice(["patient", "subject_id", "code", "record"]), rng.choice(["P{:03}", "{}"])
    table.insert(0, name, [form.format(100 + each) for each in who])
    return Simulated(_in_some_order(rng, table), new)


def visit_names(rng, effect):
    table, new, who = _visits(rng, effect, rng.uniform(0.05, 0.8))
    form, visit = (
        rng.choice(["P{0}_v{1}", "S-{0:03}-{1}", "scan{1}.case{0}", "M{0}r{1}"]),
        table.groupby(who).cumcount(),
    )
    table.insert(0, "sample", [form.format(*pair) for pair in zip(who, visit + 1, strict=True)])
    return Simulated(_in_some_order(rng, table), new)


def replicates(rng, effect):
    table, new, _ = _visits(rng, effect, rng.uniform(0, 0.35))
    return Simulated(_in_some_order(rng, table), new)


def oversampled(rng, effect):
    rows, width, share = rng.integers(200, 500), rng.integers(4, 16), rng.uniform(0.08, 0.25)
    x = rng.normal(size=(rows + NEW_ROWS, width)).round(2)
    y = _outcome(rng, x, effect, share)
    rare = x[:rows][y[:rows] == 1]
    nearest = np.argsort(((rare[:, None] - rare) ** 2).sum(axis=2), axis=1)[:, 1:6]
    parents = rng.integers(len(rare), size=int((rows - 2 * len(rare)) * rng.uniform(0.3, 1)))
    others = nearest[parents, rng.integers(5, size=len(parents))]
    made = rare[parents] + rng.random((len(parents), 1)) * (rare[others] - rare[parents])
    table = _frame(np.vstack([x[:rows], made]), np.r_[y[:rows], np.ones(len(made), int)])
    table.iloc[rows:, :-1] = made.round(rng.choice([2, 3, 12]))
    return Simulated(_in_some_order(rng, table), _frame(x[rows:], y[rows:]))


def sorted_serial(rng, effect):
    table, new, *_ = independent(rng, effect)
    table = table.sort_values("y", kind="stable", ascending=rng.random() < 0.5)
    table.insert(0, "lab", 700 + np.cumsum(rng.integers(1, rng.integers(2, 12), len(table))))
    return Simulated(_in_some_order(rng, table), new)


def _slow(rng, rows, width, memory):
    steps = rng.normal(size=(rows + 500, width)) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], steps, axis=0)[500:]


def series(rng, effect):
    rows, width, memory = rng.integers(400, 1200), rng.integers(3, 9), rng.uniform(0.9, 0.98)
    x = _slow(rng, rows + NEW_ROWS, width, memory)
    latent = effect * (x[:, 0] + x[:, 1]) / np.sqrt(2) + _slow(rng, len(x), 1, memory)[:, 0]
    y = latent + rng.uniform(0, 0.4) * rng.normal(size=len(x)) > rng.uniform(0, 0.4)
    frame = _frame(x + rng.uniform(0, 0.3) * rng.normal(size=x.shape), y.astype(int))
    table, windows = frame[:rows].copy(), np.arange(NEW_ROWS) // (rows // 6)
    if rng.random() < 0.8:
        table.insert(0, "date", pd.date_range("2021-03-01", periods=rows).strftime("%Y-%m-%d"))
        table = _in_some_order(rng, table)
    return Simulated(table, frame[rows:], stratum=windows)


def _by_stratum(rng, effect, name, key, strata, rows, logits):
    """The share of events differs from one site or time to the next."""
    stratum = np.r_[np.sort(rng.integers(strata, size=rows)), rng.integers(strata, size=NEW_ROWS)]
    x = rng.normal(size=(len(stratum), rng.integers(2, 6)))
    y = effect * (x[:, 0] + x[:, 1]) / np.sqrt(2) + logits[stratum] + rng.normal(size=len(x)) > 0
    frame = _frame(x, y.astype(int))
    table = frame[:rows].copy()
    table.insert(0, name, stratum[:rows] + 1)
    return Simulated(_in_some_order(rng, table), frame[rows:], {key: name}, stratum[rows:] * 5 // strata)


def falling_share(rng, effect):
    weeks = rng.integers(20, 60)
    logits = np.linspace(rng.uniform(0, 0.8), -rng.uniform(0.6, 1.4), weeks)
    return _by_stratum(rng, effect, "week", "time", weeks, rng.integers(500, 1500), logits)


def sites(rng, effect):
    count = rng.integers(5, 13)
    logits = rng.uniform(0.3, 0.8) * rng.normal(size=count) - 0.5
    return _by_stratum(rng, effect, "site", "group", count, rng.integers(400, 1200), logits)


KINDS = {
    make.__name__.replace("_", " "): make
    for make in (independent, visits, visit_names, replicates, oversampled, sorted_serial, series, falling_share, sites)
}
