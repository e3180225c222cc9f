"""The rows of a labelled table on which a saved model may be judged: those of cases that it never saw."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from nldacli.data.cases.finding import CaseSearch
from nldacli.data.cases.overlap import TRAINING_ROWS, SeenRows, equal_rows, lasting_hashes, without_seen_rows
from nldacli.data.cases.structure import Cases
from nldacli.data.cases.subjects import names_a_person
from nldacli.data.cases.tags import Tags
from nldacli.data.dataset import Dataset
from nldacli.data.new_rows import Labelled, read_labelled
from nldacli.data.source import DataSource
from nldacli.data.splits import Split, SplitKind, check_split, make_split
from nldacli.data.subgroups import with_centres
from nldacli.errors import InputError
from nldacli.evidence.sampling import FEWEST_GROUPS
from nldacli.experiment.runs import timed_fit
from nldacli.explain.cases import FEWEST_ROWS
from nldacli.models.archive import SavedModel, load_model
from nldacli.models.kinds import KINDS
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor
from nldacli.models.provenance import Fingerprint
from nldacli.results.folder import MODELS, PRUNED, SELECTED, is_results_folder, read_manifest
from nldacli.results.replacing import write_output

SEEN_ROWS = "training-rows.npz"  # in a results folder, and not in its models/, which people send on
_UPDATED_ROWS = ".seen-rows"  # after the name of an updated model
_WINDOWS = 2  # of a series: the last of them is its last third
_TEST_SHARE = 1 / 3


def seen_rows_file(data: Dataset, first_model: bytes) -> bytes:
    """Of the inputs that the folder's models use, which after a selection are all that a later table need have."""
    names = {column.name for column in load_model(io.BytesIO(first_model)).columns}
    data = data if len(names) == len(data.columns) else data.keeping(names)
    return SeenRows.of(data if data.test_start is None else data.of_rows(np.arange(data.test_start))).to_bytes()


def load_new_cases(table: Path, model_path: Path, saved: SavedModel, given: DataSource | None) -> Dataset:
    data, tags, source = find_cases_of(table, saved, given)
    hashes = lasting_hashes(data.inputs)
    known = known_rows(model_path, saved, hashes)
    if source.independent:
        counts = {noun: equal_rows(seen.hashes, hashes, seen.coinciding).sum() for noun, seen in known.records.items()}
        doubts = [
            f"data.independent keeps {count} {noun} among those tested, so the figures flatter the model."
            for noun, count in counts.items()
            if count
        ]
        return replace(data, warnings=(*data.warnings, *doubts))
    new = new_cases_of(Labelled(data, tags, source), known.records)
    return replace(new, notices=(*new.notices, *known.notices))


def new_cases_of(table: Labelled, seen: Mapping[str, SeenRows]) -> Dataset:
    """One or two sites allow no interval over sites. The cases are then those within them, such as their patients."""
    whole, tags, source = table
    data, site = without_seen_rows(whole, tags, seen), source.group
    if site is None or not are_too_few_sites(site, data.cases):
        return data
    is_new = np.isin(whole.row_numbers, data.row_numbers)
    tags = {name: values[is_new] for name, values in tags.items() if name != site}
    notice = (
        f"The rows have too few values of '{site}' to say how the model does in another. The intervals are for more "
        "cases from the same."
    )
    data = replace(with_centres(data), cases=Cases(times=data.cases.times), notices=(*data.notices, notice))
    return _with_cases(data, tags, source.model_copy(update={"group": None})).data


def are_too_few_sites(group: str, cases: Cases) -> bool:
    return cases.groups is not None and len(np.unique(cases.groups)) < FEWEST_GROUPS and not names_a_person(group)


def find_cases_of(table: Path, saved: SavedModel, given: DataSource | None) -> Labelled:
    """All labelled rows of a table, with their cases and the model's class of interest."""
    data, tags, source = read_labelled(table, saved, given)
    decision = saved.predictor.decision
    if decision is not None and decision.positive is not None and (given is None or given.positive is None):
        data = replace(data, positive=decision.positive)
    return _with_cases(data, tags, source)


def _with_cases(data: Dataset, tags: Tags, source: DataSource) -> Labelled:
    search = CaseSearch(data, tags, source.model_copy(update={"features": [column.name for column in data.columns]}))
    search.find_cases()
    return Labelled(search.data, search.tags, source)


class KnownRows(NamedTuple):
    records: dict[str, SeenRows]  # by what a message calls their rows
    notices: list[str]  # on those that could not be found


def known_rows(model_path: Path, saved: SavedModel, hashes: np.ndarray) -> KnownRows:
    """What a model has seen: from the files around it or, failing that, from the little that its own file says.

    `hashes` are those of the table that is being read.
    """

    def find(fingerprint: Fingerprint) -> SeenRows | None:
        stored = next((seen for seen in _stored(model_path, fingerprint) if fingerprint.is_of(seen.hashes)), None)
        return stored or (SeenRows.of_hashes(hashes) if fingerprint.is_of(hashes) else None)

    known, training = KnownRows({}, []), saved.training
    if training is not None and (seen := find(training)) is not None:
        known.records[TRAINING_ROWS] = seen
    elif training is not None and training.hashes is not None:
        known.records[TRAINING_ROWS] = SeenRows.of_hashes(training.hashes)
    else:
        known.notices.append(
            f"{model_path.name} holds no training rows, and {SEEN_ROWS} is not in a results folder around it. So these "
            "rows are taken for new cases."
        )
    for number, update in enumerate(saved.updates, 1):
        if (seen := find(update)) is not None:
            known.records[f"rows of update {number} ({update.table})"] = seen
        else:
            known.notices.append(
                f"{model_path.name} was updated on {update.table}, and its {_UPDATED_ROWS} file is not beside it. So "
                "a part of that table would be taken for new cases."
            )
    return known


def write_seen_rows(model_path: Path, records: Iterable[SeenRows]) -> list[str]:
    """Beside an updated model, all that it has seen. Returns the notes to show to the user."""
    folder, file = model_path.parent, io.BytesIO()
    if folder.resolve().name == MODELS and is_results_folder(folder.resolve().parent):
        folder = folder.resolve().parent
    with ZipFile(file, "w") as archive:
        for name, seen in {_member(Fingerprint(len(s.hashes), int(s.hashes.sum()))): s for s in records}.items():
            archive.writestr(ZipInfo(name), seen.to_bytes())
    path = folder / (model_path.stem + _UPDATED_ROWS)
    note = f"{path} tells later commands which cases the model has seen. People can be recognised from it."
    return [*write_output(path, {path.name: file.getvalue()}), note]


def _member(fingerprint: Fingerprint) -> str:
    return f"{fingerprint.count}_{fingerprint.checksum}.npz"


def _stored(model_path: Path, fingerprint: Fingerprint) -> Iterator[SeenRows]:
    """The records that may be of these rows. They are found by their content, since a model may be renamed."""
    folder = model_path.resolve().parent
    files = [path for each in (folder, folder.parent) for path in sorted(each.glob(f"*{_UPDATED_ROWS}"))]
    for path in filter(Path.is_file, [folder.parent / SEEN_ROWS, *files]):
        try:
            if path.name == SEEN_ROWS:
                yield SeenRows.read(path)
                continue
            with ZipFile(path) as archive:
                if _member(fingerprint) in archive.namelist():
                    yield SeenRows.read(io.BytesIO(archive.read(_member(fingerprint))))
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise InputError(f"{path} is damaged. Run the command that wrote it again, or remove it.") from None


class Refit(NamedTuple):
    """How to make a model like the saved one, to which some rows of its training table are new."""

    options: ModelOptions
    data: Dataset
    split: Split


@dataclass(frozen=True)
class ImportanceTest:
    """The model and the rows on which `explain` measures importance."""

    data: Dataset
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
        if (count := len(test.data.inputs)) < FEWEST_ROWS:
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
