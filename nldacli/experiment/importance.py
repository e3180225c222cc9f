"""The model and the rows on which `explain` measures importance. They are never rows that this model has seen."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nldacli.data.cases.finding import CaseSearch
from nldacli.data.cases.overlap import lasting_hashes
from nldacli.data.dataset import Dataset
from nldacli.data.new_rows import read_labelled
from nldacli.data.source import DataSource
from nldacli.data.splits import Split, SplitKind, check_split, make_split
from nldacli.errors import InputError
from nldacli.experiment.new_cases import load_new_cases
from nldacli.experiment.runs import timed_fit
from nldacli.experiment.selection_run import PRUNED, SELECTED
from nldacli.explain.cases import FEWEST_ROWS
from nldacli.models.archive import SavedModel
from nldacli.models.kinds import KINDS
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor
from nldacli.results.folder import read_manifest

_WINDOWS = 2  # of a series: the last of them is its last third
_TEST_SHARE = 1 / 3


class Refit(NamedTuple):
    """How to make a model like the saved one, to which some rows of its training table are new."""

    options: ModelOptions
    data: Dataset
    split: Split


@dataclass(frozen=True)
class ImportanceTest:
    tested: Dataset
    refit: Refit | None = None

    @classmethod
    def plan(cls, table: Path, model_path: Path, saved: SavedModel, given: DataSource) -> "ImportanceTest":
        """An InputError says why importance cannot be measured on this table."""
        data, tags, source = read_labelled(table, saved, given)
        given_options = saved.options or {}
        if not (saved.training and saved.training.is_of(lasting_hashes(data.inputs)) and "kind" in given_options):
            test = cls(load_new_cases(table, model_path, saved, given))
        elif _has_chosen_inputs(model_path):
            raise InputError(
                "The model's inputs were chosen on these same rows. Give other rows, or see the effects in the "
                "verdicts of select-architecture."
            )
        else:
            names = [column.name for column in data.columns]
            search = CaseSearch(data, tags, source.model_copy(update={"features": names}))
            search.find_cases()
            kind = KINDS[given_options["kind"]].options  # an update can give a cut-off to a kind that takes none
            options = kind.model_validate({key: given_options[key] for key in given_options.keys() & kind.model_fields})
            split = _third_held_out(search.data)
            test = cls(search.data.of_rows(split.test), Refit(options, search.data, split))
        if (count := len(test.tested.inputs)) < FEWEST_ROWS:
            raise InputError(f"It needs {FEWEST_ROWS} new rows with a target, and has {count}.")
        return test

    def predictor(self, saved: Predictor, threads: int) -> Predictor:
        """The model to which the tested rows are new."""
        return saved if self.refit is None else timed_fit(*self.refit, seed=0, threads=threads)[0].model


def _third_held_out(data: Dataset) -> Split:
    kind: SplitKind = "holdout" if data.cases.times is None else "time"
    check_split(data, kind, folds=_WINDOWS, test_share=_TEST_SHARE)
    return make_split(data, kind, folds=_WINDOWS, test_share=_TEST_SHARE, seed=0, repeat=0, fold=_WINDOWS - 1)


def _has_chosen_inputs(model_path: Path) -> bool:
    """Then a refit would not make the held-out rows new, since they took part in the choice."""
    with suppress(InputError, KeyError):
        spec = read_manifest(model_path.resolve().parent.parent)["spec"]
        return "selection" in spec or "repeated_selection" in spec
    return model_path.stem in (SELECTED, PRUNED)
