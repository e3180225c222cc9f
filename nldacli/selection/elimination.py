"""Backward elimination: test everything that is left, drop the least relevant, retrain, and repeat."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from nldacli.models.linear.discriminant import Discriminant


class Verdict(NamedTuple):
    statistic: float
    p_value: float
    details: dict[str, Any]


class Snapshot(NamedTuple):
    """A step's model, so that it can be reported on once everything is decided."""

    inputs: tuple[int, ...]
    hidden: tuple[int, ...]
    criterion_value: float | None
    model: Discriminant | None


class Test(Protocol):
    """A fitted model and a test of its parts, which are numbered from 0 as they were at the start."""

    kept: list[int]

    def verdicts(self) -> list[Verdict]:
        """One for each part that is kept."""

    def droppable_together(self, parts: list[int]) -> list[int]:
        """Of these irrelevant parts, least relevant first, those that can go in one step. The first always can."""

    def drop(self, parts: list[int]) -> None: ...

    def snapshot(self) -> Snapshot:
        """The model as it stands."""


@dataclass(frozen=True)
class Step:
    verdicts: dict[int, Verdict]
    dropped: list[int]
    model: Snapshot


@dataclass
class Elimination:
    steps: list[Step] = field(default_factory=list)
    selected: Sequence[int] = ()


def eliminate(
    test: Test, alpha: float, fewest: int, forced: Collection[int] = (), exhaustive: bool = False
) -> Elimination:
    """The selection is what is left once every free part is significant. `exhaustive` goes on, to rank those too."""
    result = Elimination()
    while True:
        verdicts = dict(zip(test.kept, test.verdicts(), strict=True))
        free = [part for part in verdicts if part not in forced]
        free.sort(key=lambda part: (-verdicts[part].p_value, verdicts[part].statistic))
        free = free[: max(0, len(verdicts) - fewest)]
        irrelevant = [part for part in free if verdicts[part].p_value > alpha]
        if not irrelevant and not result.selected:
            result.selected = list(verdicts)
        dropped = free[:1] if exhaustive else irrelevant and test.droppable_together(irrelevant)
        result.steps.append(Step(verdicts, dropped, test.snapshot()))
        if not dropped:
            return result
        test.drop(dropped)
