"""The table of the kinds of outcome."""

from nldacli.data.dataset import Dataset
from nldacli.targets.classes import Classes
from nldacli.targets.interface import Outcome
from nldacli.targets.quantities import Quantities

OUTCOMES: dict[str, type[Outcome]] = {
    Classes.task: Classes,
    Quantities.task: Quantities,
}


def outcome_of(data: Dataset) -> Outcome:
    return OUTCOMES[data.task].of(data)
