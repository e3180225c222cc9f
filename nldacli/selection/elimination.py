"""From tests to a choice: step by step, dropping the least relevant part and retraining, or at the first step."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from nldacli.models.linear.discriminant import Discriminant


class Verdict(NamedTuple):
    statistic: float
    p_value: float
    details: dict[str, Any]  # further columns of inputs.csv or units.csv

    def passes(self, alpha: float, fdr: float | None) -> bool:
        return self.p_value <= alpha if fdr is None else self.details["q_value"] <= fdr


class Snapshot(NamedTuple):
    """A step's model, so that it can be reported on once everything is decided."""

    inputs: tuple[int, ...]  # columns of the table, in the order in which the model takes them
    hidden: tuple[int, ...]
    criterion_value: float | None
    model: Discriminant | None


class Test(Protocol):
    """A fitted model and a test of its parts, which keep the numbers that they had at the start."""

    kept: list[int]

    def verdicts(self) -> list[Verdict]:
        """One for each part that is kept."""

    def droppable_together(self, parts: list[int]) -> list[int]:
        """Of these parts, which did not pass and come least relevant first, those that can go in one step."""

    def drop(self, parts: list[int]) -> None: ...

    def snapshot(self) -> Snapshot:
        """The model as it stands."""


@dataclass(frozen=True)
class EliminationStep:
    verdicts: dict[int, Verdict]
    dropped: list[int]
    model: Snapshot


@dataclass
class Elimination:
    steps: list[EliminationStep] = field(default_factory=list)
    selected: Sequence[int] = ()
    stand_ins: Collection[int] = ()  # did not pass, but are needed once the others that did not pass have gone


def eliminate(
    test: Test, alpha: float, fewest: int, forced: Collection[int] = (), exhaustive: bool = False
) -> Elimination:
    """The selection is what is left once every free part is significant. `exhaustive` goes on, to rank those too."""
    result = Elimination()
    while True:
        verdicts = dict(zip(test.kept, test.verdicts(), strict=True))
        free = _least_relevant_first(verdicts, forced)[: max(0, len(verdicts) - fewest)]
        irrelevant = [part for part in free if verdicts[part].p_value > alpha]
        if not irrelevant and not result.selected:
            result.selected = list(verdicts)
        dropped = free[:1] if exhaustive else irrelevant and test.droppable_together(irrelevant)
        result.steps.append(EliminationStep(verdicts, dropped, test.snapshot()))
        if not dropped:
            return result
        test.drop(dropped)


def choose_at_once(
    test: Test, alpha: float, fdr: float | None, fewest: int, forced: Collection[int] = (), exhaustive: bool = False
) -> Elimination:
    """The selection is what passes the first step.

    At a level `alpha`, the test's stand-ins stay too, and the best parts make up the number `fewest`. With `fdr`
    they do not, since each could be a false discovery.
    """
    verdicts = dict(zip(test.kept, test.verdicts(), strict=True))
    add_q_values(verdicts.values(), len(verdicts))
    failed = [part for part in _least_relevant_first(verdicts, forced) if not verdicts[part].passes(alpha, fdr)]
    dropped = test.droppable_together(failed) if fdr is None else failed
    stand_ins = set(failed) - set(dropped)
    if fdr is None:
        dropped = dropped[: len(verdicts) - fewest]
    selected = sorted(set(verdicts) - set(dropped))
    if not exhaustive or len(verdicts) == 1:
        return Elimination([EliminationStep(verdicts, dropped, test.snapshot())], selected, stand_ins)
    weakest = _least_relevant_first(verdicts, forced)[:1]
    first = EliminationStep(verdicts, weakest, test.snapshot())
    test.drop(weakest)
    return Elimination([first, *eliminate(test, alpha, 1, forced, exhaustive).steps], selected, stand_ins)


def add_q_values(verdicts: Collection[Verdict], tested: int) -> None:
    """Benjamini and Hochberg's, among `tested` parts. Those that have no verdict here count as p = 1."""
    from scipy.stats import false_discovery_control

    p_values = [verdict.p_value for verdict in verdicts] + [1.0] * (tested - len(verdicts))
    for verdict, q_value in zip(verdicts, false_discovery_control(p_values).reshape(-1).tolist(), strict=False):
        verdict.details["q_value"] = q_value


def _least_relevant_first(verdicts: dict[int, Verdict], forced: Collection[int]) -> list[int]:
    free = [part for part in verdicts if part not in forced]
    return sorted(free, key=lambda part: (-verdicts[part].p_value, verdicts[part].statistic))
