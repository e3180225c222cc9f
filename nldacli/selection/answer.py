"""The answer in words: a verdict on each input, and the reason where the test could not tell."""

from typing import Any

import numpy as np

from nldacli.selection.elimination import Elimination, Verdict
from nldacli.selection.methods.table import Method
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import Problem

IN_CLUSTER = "one of these matters"
MAY_BE_CHANCE = "may be chance"
STANDS_IN = "stands in for others"
NOT_SHOWN = "not shown to matter"
ADDS_LITTLE = "adds little"
SCREENED_OUT = "screened out"

LITTLE = 0.01  # of the loss of a model with no inputs
_OVERLAPPING = 0.8  # of an input's variance, predicted by the others
_FEW_EVENTS = 100
_FEW_ROWS = 200


def answer_rows(
    problem: Problem, steps: Elimination, method: Method, options: SelectionOptions
) -> list[dict[str, Any]]:
    """One for each input of the table, in its order, from a test whose first step decides."""
    rows, shortage, selected = {}, _shortage(problem), set(steps.selected)
    for part, verdict in steps.steps[0].verdicts.items():
        members, details = problem.parts[part], verdict.details
        word, reason = _words(verdict, part in steps.stand_ins, shortage)
        if details["q_value"] <= (options.fdr or options.alpha):
            word, reason = IN_CLUSTER if len(members) > 1 else method.found, None
        elif verdict.passes(options.alpha, options.fdr):  # by itself, but not among so many tests
            word, reason = MAY_BE_CHANCE, None
        for column in members:
            rows[column] = {
                "input": problem.data.columns[column].name,
                "cluster": problem.cluster_name(part),
                "verdict": word,
                "reason": reason,
                "selected": part in selected,
                "p_value": verdict.p_value,
                "q_value": details["q_value"],
                "direction": details.get("direction"),
            } | {key: details.get(key) for key in ("loss_rise", "loss_rise_low", "loss_rise_high", "null_loss")}
    return [rows[column] for column in sorted(rows)]


def _words(verdict: Verdict, stands_in: bool, shortage: str | None) -> tuple[str, str | None]:
    """For an input that did not pass. One that others can replace is never said to add little."""
    details = verdict.details
    if details.get("screened_out"):
        return SCREENED_OUT, None
    overlap = f"overlaps {details['closest']}" if details.get("closest") else None
    if stands_in:
        return STANDS_IN, overlap
    if details.get("overlap", 0) >= _OVERLAPPING:
        return NOT_SHOWN, overlap
    if details["loss_rise_high"] < LITTLE * details["null_loss"]:
        return ADDS_LITTLE, None
    return NOT_SHOWN, shortage


def _shortage(problem: Problem) -> str | None:
    """What there is too little of, if anything. The rows of a case count as one."""
    data, rows = problem.data, problem.rows
    units, noun = rows, "rows"
    if data.cases.units is not None:
        units, noun = data.cases.units[rows], "groups" if data.cases.blocks is None else "stretches of time"
    total = len(np.unique(units))
    if classes := data.classes:
        counts = [len(np.unique(units[data.target[rows] == label])) for label in range(len(classes))]
        if (fewest := min(counts)) < min(_FEW_EVENTS, total / (2 * len(counts))):
            return f"few events: {fewest} {noun} of class '{classes[counts.index(fewest)]}'"
    return f"few {noun}: {total}" if total < _FEW_ROWS else None
