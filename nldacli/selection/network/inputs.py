"""A problem's inputs, encoded for a single network or for Fisher's discriminant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from nldacli.models.interface import Sample
from nldacli.selection.problem import Problem


@dataclass(frozen=True)
class Inputs:
    """Encoded rows, in which each part has a span of adjacent columns."""

    sample: Sample
    kept: tuple[int, ...]  # the parts' numbers
    sizes: tuple[int, ...]  # the lengths of their spans
    sources: tuple[tuple[int, ...], ...]  # their columns in the table
    is_series: bool = False  # whether the sample's groups are blocks, in order of time

    @classmethod
    def of(cls, problem: Problem, parts: Sequence[tuple[int, ...]]) -> Self:
        encoder, sample = problem.encoded
        spans = encoder.spans
        encoded = [[place for column in part for place in spans[column]] for part in parts]
        x = np.take(sample.x, np.concatenate(encoded), axis=1)
        kept, sizes = tuple(range(len(parts))), tuple(map(len, encoded))
        return cls(replace(sample, x=x), kept, sizes, tuple(parts), problem.data.cases.blocks is not None)

    @property
    def spans(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    @property
    def table_columns(self) -> tuple[int, ...]:
        return tuple(column for part in self.sources for column in part)

    @property
    def cases_a_row(self) -> float:
        groups = self.sample.groups
        return 1.0 if groups is None else len(np.unique(groups)) / len(groups)

    def columns_of(self, parts: Sequence[int]) -> list[int]:
        return [column for kept, span in zip(self.kept, self.spans, strict=True) if kept in parts for column in span]

    def without(self, parts: Sequence[int]) -> "Inputs":
        sample = replace(self.sample, x=np.delete(self.sample.x, self.columns_of(parts), axis=1))
        left = [entry for entry in zip(self.kept, self.sizes, self.sources, strict=True) if entry[0] not in parts]
        kept, sizes, sources = zip(*left, strict=True)
        return Inputs(sample, kept, sizes, sources, self.is_series)


class EncodedTest:
    """What the tests on encoded inputs share. One part is dropped at a time."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.kept = inputs, list(inputs.kept)

    def droppable_together(self, parts: list[int]) -> list[int]:
        return parts[:1]

    def drop(self, parts: list[int]) -> None:
        self.inputs = self.inputs.without(parts)
        self.kept = list(self.inputs.kept)
