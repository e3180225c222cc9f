"""The inputs that a selection chooses among: as columns of a table, and encoded for a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from nldacli.models.interface import Sample


@dataclass(frozen=True)
class Inputs:
    """Encoded rows, and which of the table's inputs their columns belong to."""

    sample: Sample
    kept: tuple[int, ...]
    sizes: tuple[int, ...]

    @property
    def spans(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    def columns_of(self, inputs: Sequence[int]) -> list[int]:
        return [column for kept, span in zip(self.kept, self.spans, strict=True) if kept in inputs for column in span]

    def without(self, inputs: Sequence[int]) -> "Inputs":
        sample = replace(self.sample, x=np.delete(self.sample.x, self.columns_of(inputs), axis=1))
        kept, sizes = zip(
            *(pair for pair in zip(self.kept, self.sizes, strict=True) if pair[0] not in inputs), strict=True
        )
        return Inputs(sample, kept, sizes)


class EncodedTest:
    """What the tests on encoded inputs share. One part is dropped at a time."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.kept = inputs, list(inputs.kept)

    def droppable_together(self, parts: list[int]) -> list[int]:
        return parts[:1]

    def drop(self, parts: list[int]) -> None:
        self.inputs = self.inputs.without(parts)
        self.kept = list(self.inputs.kept)
