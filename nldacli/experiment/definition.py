"""A spec together with its table: everything is checked, and nothing has been trained."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import nldacli
from nldacli.data.dataset import Dataset
from nldacli.data.loading import load_dataset
from nldacli.data.splits import KINDS_WITH_FOLDS, SplitKind, check_sklearn_split, check_split, usual_split
from nldacli.errors import InputError, UnsuitedModelError, suggest
from nldacli.experiment.runs import BEST_MEMBER, Draw, Job
from nldacli.experiment.spec.parsing import Evaluation, Model, Spec
from nldacli.models.kinds import check_model, kind_of

MOST_RUNS = 100_000
USUAL_REPEATS = 5  # of a split other than cross-validation, which has its folds
_RAREST_CODE = 0.1  # of the mean count of a value; the tails of a quantity are thinner
_DESCRIPTIONS = ("name", "summary", "notices", "warnings")
_PRESENTATION_FOLDERS = ("cli/", "report/")  # they show results and cannot change one


@dataclass(frozen=True)
class Experiment:
    spec: Spec
    data: Dataset
    models: list[Model]
    evaluation: Evaluation
    split: SplitKind
    data_hash: str
    notices: list[str]
    unsuited: Mapping[str, str]  # in a study, why each model that is for another kind of outcome is left out

    def draw(self, repeat: int, fold: int) -> Draw:
        """Settings that this kind of split ignores are zeroed, so that changing them repeats no run."""
        settings = self.evaluation
        folds = settings.folds if self.split in KINDS_WITH_FOLDS else 0
        share = settings.test_share if self.split == "holdout" else 0.0
        return Draw(self.split, folds, share, settings.seed, repeat, fold, settings.splitter == "sklearn")

    @property
    def folds(self) -> int:
        """How many splits one repeat has."""
        return self.evaluation.folds if self.split in KINDS_WITH_FOLDS else 1

    def draws(self, repeats: int) -> list[Draw]:
        return [self.draw(repeat, fold) for repeat in range(repeats) for fold in range(self.folds)]

    @property
    def final_draw(self) -> Draw:
        """All training rows, with the first run's seed."""
        kind: SplitKind = "test" if self.split == "test" else "train"
        return Draw(kind, 0, 0.0, self.evaluation.seed, 0, 0)

    def key(self, job: Job) -> str:
        return code_version() + _digest([type(job).__name__, job.settings(), self.data_hash, code_digest()])[:32]

    def facts(self, resolved: Mapping[str, Any]) -> list[Any]:
        """What defines the experiment of a resolved spec. More models or repeats add facts, and change none."""
        evaluation = resolved["evaluation"] | {"baseline": None}
        repeats = range(evaluation.pop("repeats"))
        others = {key: value for key, value in resolved.items() if key not in ("name", "data", "models")}
        return [self.data_hash, others | {"evaluation": evaluation}, *resolved["models"], *repeats]

    def check_size(self, runs: int) -> None:
        if runs > MOST_RUNS:
            message = f"the spec asks for {runs} runs; the limit is {MOST_RUNS}. Lower the repeats, or shorten a grid."
            raise self.spec.document.error(("evaluation", "repeats"), message)

    def data_mapping(self, folder: Path) -> dict[str, Any]:
        """The spec's `data`, with its paths relative to `folder`."""
        mapping = self.spec.data.model_dump(mode="json", exclude_defaults=True)
        for key in {"path", "test_path", "labels"} & set(mapping):
            path = Path(mapping[key]).resolve()
            with suppress(ValueError):  # on Windows, no relative path leads to another drive
                path = Path(os.path.relpath(path, folder.resolve()))
            mapping[key] = path.as_posix()
        return mapping

    @property
    def rows_hash(self) -> str:
        """A digest of what the splits depend on, besides the evaluation's settings."""
        cases = self.data.cases
        in_time = [each for each in (cases.times, cases.blocks) if each is not None]
        return _digest(self.data.test_start, [self.data.target, cases.groups, *in_time])


def open_experiment(spec: Spec) -> Experiment:
    document = spec.document
    data = _load_for_models(spec)
    models, evaluation, notices = spec.models(data.outcome), spec.section("evaluation", Evaluation), list(data.notices)
    split = usual_split(data) if evaluation.split == "auto" else evaluation.split
    try:
        notices += check_split(data, split, folds=evaluation.folds, test_share=evaluation.test_share)
        if evaluation.splitter == "sklearn":
            check_sklearn_split(data, split, evaluation.folds, evaluation.seed)
    except InputError as error:
        raise document.error(("evaluation", "split"), str(error)) from None
    names = [model.name for model in models]
    unsuited: dict[str, str] = {}
    for model in models:
        try:
            check_model(model.options, data)
            if kind_of(model.options).has_best_member and model.name + BEST_MEMBER in names:
                raise InputError(f"its best member is reported as '{model.name}{BEST_MEMBER}'. Rename that model.")
        except InputError as error:
            message = f"{model.origin}: model '{model.name}': {error}"
            if not (spec.is_in_study and isinstance(error, UnsuitedModelError)) or len(unsuited) + 1 == len(models):
                raise InputError(message) from None
            unsuited[model.name] = message
        notices += [f"{model.origin}: {notice}" for notice in model.options.notices]
    if evaluation.baseline is not None and evaluation.baseline not in names:
        message = f"there is no model '{evaluation.baseline}'. {suggest(evaluation.baseline, names)}"
        raise document.error(("evaluation", "baseline"), message)
    if evaluation.baseline in unsuited:
        evaluation = evaluation.model_copy(update={"baseline": None})
    models = [model for model in models if model.name not in unsuited]
    return Experiment(spec, data, models, evaluation, split, _data_hash(data), list(dict.fromkeys(notices)), unsuited)


def _load_for_models(spec: Spec) -> Dataset:
    """Many whole numbers can be a quantity or the codes of classes. The spec's models may tell which."""
    kinds = [kind_of(model.options) for model in spec.models(None)]
    needs_classes = ["regression" not in kind.tasks for kind in kinds]
    if any(needs_classes) and (all(needs_classes) or not spec.is_in_study):  # a study may mix outcomes
        return load_dataset(spec.data, "classification")
    data = load_dataset(spec.data)
    may_discriminate = any(kind.projects for kind in kinds) and all("classification" in kind.tasks for kind in kinds)
    if may_discriminate and spec.data.task is None and not data.outcome.has_classes:
        counts = np.unique(data.target, return_counts=True)[1]
        if counts.min() >= max(2, _RAREST_CODE * counts.mean()):
            return load_dataset(spec.data, "classification")
    return data


def _data_hash(data: Dataset) -> str:
    """A digest of every field but those that only describe the table, so that a new field is never forgotten."""
    values = {field.name: getattr(data, field.name) for field in fields(data) if field.name not in _DESCRIPTIONS}
    values |= vars(values.pop("cases"))
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray) and value.dtype != object}
    return _digest({name: value for name, value in values.items() if name not in arrays}, list(arrays.values()))


@cache
def code_digest() -> str:
    """A digest of the code that computes results, so that runs of two versions are never mixed."""
    package = Path(nldacli.__file__).parent
    sources = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    computing = sorted(name for name in sources if not name.startswith(_PRESENTATION_FOLDERS))
    return _digest([(name, sources[name].read_text("utf-8")) for name in computing])


def code_version() -> str:
    """The start of every run's key, by which the runs of other versions are recognised."""
    return code_digest()[:8]


def _digest(plain: Any, arrays: Sequence[np.ndarray | None] = ()) -> str:
    digest = hashlib.sha256(json.dumps(plain, default=_as_plain).encode())
    for array in arrays:
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _as_plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else vars(value)
