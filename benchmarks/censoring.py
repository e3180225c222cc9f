"""Intervals and tests under heavy censoring: python benchmarks/censoring.py coverage|selection [--tables N]

coverage: how often the 95 % intervals of fixed, slightly miscalibrated risks enclose the figure of a huge sample,
which is uncensored for all but the concordance. selection: how often an input without effect has p ≤ 0.05.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from markdown_table import print_table
from threadpoolctl import threadpool_limits

from nldacli.data.dataset import Column, Dataset
from nldacli.evidence.intervals import Interval, interval
from nldacli.evidence.sampling import Repeat, Sampler
from nldacli.models.kinds import KINDS
from nldacli.selection.checks import settle_options
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import problem_of
from nldacli.selection.procedure import select
from nldacli.targets.metrics.interface import AnsweredRows
from nldacli.targets.survival import Survival

OUTCOME = Survival(2, (1.0, 3.0), (1.0, 3.0))
DESIGNS = {"1000 rows": (1000, 1), "400 rows": (400, 1), "250 families of 4": (1000, 4)}
NULL_INPUTS = ("noise", "follows a cause", "sets the censoring", "rare flag")


def censored(times: np.ndarray, leaving: np.ndarray) -> np.ndarray:
    return np.column_stack([np.minimum(times, leaving), times <= leaving])


def answered(rng: np.random.Generator, rows: int, family: int, is_censored: bool = True) -> AnsweredRows:
    """About 82 % are censored, and an eighth is followed to the last horizon. A family shares its risk and more."""
    x, frailty = (rng.normal(size=rows // family).repeat(family) for _ in range(2))
    times = rng.exponential(np.exp(2.4 - 0.9 * x - 0.6 * frailty))
    leaving = rng.exponential(1.8, rows) if is_censored else np.full(rows, 4.0)
    risks = -np.expm1(-np.exp(x - 2.3)[:, None] * OUTCOME.horizons)
    return AnsweredRows(
        OUTCOME, censored(times, leaving), risks, None, np.ones(rows), None, np.arange(rows) // family % 5
    )


def figures(rows: AnsweredRows, family: int) -> dict[tuple[str, str], Interval]:
    positions, found = np.arange(len(rows.actual)), {}
    sampler = Sampler([Repeat(positions, rows)], len(positions), positions // family if family > 1 else None)
    events = {f"by {horizon:g}": rows.event(label) for label, horizon in enumerate(OUTCOME.horizons)}
    for metric in OUTCOME.metrics:
        for name, part in ({"overall": rows} if metric.scope == "rows" else events).items():
            if figure := sampler.figure(metric, [part]):
                found[metric.heading, name] = interval(metric, figure)
    return found


def one_sample(design: str, seed: int) -> dict[tuple[str, str], Interval]:
    rows, family = DESIGNS[design]
    return figures(answered(np.random.default_rng(seed), rows, family), family)


def coverage(run: Callable, tables: int) -> None:
    rng = np.random.default_rng(2**31)
    truth = figures(answered(rng, 500_000, 1, is_censored=False), 1)
    truth["Concordance", "overall"] = figures(answered(rng, 500_000, 1), 1)["Concordance", "overall"]
    cells: dict[str, dict[str, str]] = {" ".join(key): {} for key in truth}
    for design in DESIGNS:
        samples = list(run(partial(one_sample, design), range(tables)))
        for key, true in truth.items():
            hits = [each[key].low <= true.estimate <= each[key].high for each in samples if key in each]
            cells[" ".join(key)][design] = f"{100 * np.mean(hits):.1f}"
    print_table("Coverage, %", cells)


def p_values(test: str, kind: str, seed: int) -> list[float]:
    """Of the null inputs, and then of a weak cause. About 77 % of the 500 rows are censored."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, 6))
    x[:, 3] = rng.random(500) < 0.04
    x[:, 1] += x[:, 5] if test == "conditional" else 0
    times = rng.weibull(1.3, 500) * np.exp(1.5 - 0.2 * x[:, 4] - 0.7 * x[:, 5])
    target = censored(times, rng.exponential(1.3 * np.exp(0.8 * x[:, 2])))
    columns = tuple(Column(f"x{number}") for number in range(6))
    data = Dataset("", x, columns, target, ("time", "event"), None, stated_outcome=Survival.of(target, ()))
    model = KINDS[kind].options(kind=kind)
    options = settle_options(SelectionOptions(inputs=test, units="none", clusters="none"), data, model)
    with threadpool_limits(1):
        first = select(problem_of(data, np.arange(500), model, options, seed), options).input_steps.steps[0]
    return [verdict.p_value for verdict in first.verdicts.values()][:5]


def selection(run: Callable, tables: int) -> None:
    cells = {}
    for test, kind, count in (
        ("marginal", "cox", tables),
        ("conditional", "cox", tables // 2),
        ("conditional", "nlda", tables // 5),
    ):
        found = np.array(list(run(partial(p_values, test, kind), range(count)))) <= 0.05
        shares = [*found[:, :4].mean(axis=0), found[:, :4].mean(), found[:, 4].mean()]
        names = (*NULL_INPUTS, "all four", "a weak cause")
        cells[f"{test}, {kind}, {count} tables"] = {n: f"{100 * s:.1f}" for n, s in zip(names, shares, strict=True)}
    print_table("p ≤ 0.05, %", cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "selection"])
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        {"coverage": coverage, "selection": selection}[arguments.what](
            partial(pool.map, chunksize=10), arguments.tables
        )


if __name__ == "__main__":
    main()
