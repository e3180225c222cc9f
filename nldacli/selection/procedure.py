"""The selection of inputs on one set of training rows. It works on arrays, and knows no spec or folder."""

from dataclasses import dataclass, field
from typing import Any

from nldacli.selection.answer import answer_rows
from nldacli.selection.elimination import Elimination, add_q_values, choose_at_once, eliminate
from nldacli.selection.methods.table import METHODS
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import Problem, TooFewCasesError
from nldacli.selection.signature.choice import Signatures


@dataclass
class Selection:
    problem: Problem
    columns: tuple[int, ...]  # those of the table that were selected
    input_steps: Elimination = field(default_factory=Elimination)
    answer: list[dict[str, Any]] = field(default_factory=list)  # a row for each input, if the first step decides


def select(problem: Problem, options: SelectionOptions, fewest: int = 1) -> Selection:
    """`options` have been through `checks.settle_options`. Without `fdr`, at least `fewest` parts are selected."""
    if options.size is not None:
        return Selection(problem, tuple(sorted(Signatures(problem, options.size).of_size(options.size).inputs)))
    selection = Selection(problem, tuple(range(len(problem.data.columns))))
    if (method := METHODS.get(options.inputs)) is not None:
        if problem.data.cases.count(problem.rows) < 2:
            raise TooFewCasesError("the training rows are all one case, and a test of inputs needs two or more")
        test, forced = method.load()(problem), set(problem.forced)
        if method.is_stepwise and options.fdr is None:
            steps = eliminate(test, options.alpha, fewest, forced, options.exhaustive)
        else:
            steps = choose_at_once(test, options.alpha, options.fdr, fewest, forced, options.exhaustive)
        for step in steps.steps:
            add_q_values(step.verdicts.values(), len(problem.parts))
        selection.input_steps, selection.columns = steps, problem.columns_of(steps.selected)
        if not method.is_stepwise:
            selection.answer = answer_rows(problem, steps, method, options)
    return selection
