"""The model file: a NumPy archive of plain arrays, and one JSON text that says how they fit together. No pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nldacli.data.columns.encoding import CategoryEncoding, Encoder, NumberEncoding, ReferenceEncoding, ScoreEncoding
from nldacli.data.dataset import Column, Dataset
from nldacli.data.notation import Notation
from nldacli.data.reference import made_up_rows
from nldacli.errors import InputError
from nldacli.models.decisions import Decision
from nldacli.models.kinds import KINDS
from nldacli.models.linear.sparse import SparseSummary
from nldacli.models.old_formats import convert_part
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor
from nldacli.models.provenance import AnswerSummary, TrainingRows, Update
from nldacli.models.spread import Spread
from nldacli.models.steps import PriorShift, Recalibration, Thresholds
from nldacli.targets.interface import Outcome
from nldacli.targets.table import OUTCOMES

FORMAT_VERSION = 3
MOST_BYTES = 2**32


@dataclass(frozen=True)
class SavedModel:
    """A predictor, and what is needed to read a new table for it and to name its answers."""

    predictor: Predictor
    columns: tuple[Column, ...]
    classes: tuple[str, ...] | None
    target_names: tuple[str, ...]
    file_columns: tuple[str, ...]
    read_options: Mapping[str, Any]
    training: TrainingRows | None = None  # None in format 1, like the next two
    reference: np.ndarray | None = None  # made-up rows that stand for the training table in explanations
    options: Mapping[str, Any] | None = None  # the kind, and the options that were set, as a spec has them
    python: Mapping[str, Any] | None = None  # what else an estimator needs to come back as it was saved
    sparse: SparseSummary | None = None  # makes `columns` from a large sparse matrix
    shares: np.ndarray | None = None  # of the classes, in the rows that it was last fitted to; None before format 3
    answers: tuple[AnswerSummary, ...] = ()  # for held-out rows, or for those of the last update
    updates: tuple[Update, ...] = ()  # the first one first

    @classmethod
    def of(cls, predictor: Predictor, data: Dataset, options: ModelOptions | None = None) -> Self:
        """For a predictor that was fitted on all training rows of `data`."""
        names = data.columns, data.classes, data.target_names, data.file_columns
        inputs = data.inputs[: data.test_start]
        groups = None if data.cases.groups is None else data.cases.groups[: data.test_start]
        training, reference = TrainingRows.of(data), made_up_rows(inputs, data.columns, groups)
        chosen = None if options is None else options.model_dump(mode="json", exclude_defaults=True)
        weights = None if data.weights is None else data.weights[: data.test_start]
        shares = data.outcome.expected_without_inputs(data.target[: data.test_start], weights) if data.classes else None
        return cls(predictor, *names, data.read_options, training, reference, chosen, shares=shares)

    def at_horizons(self, horizons: Sequence[float]) -> Self:
        return replace(self, predictor=self.predictor.at_horizons(horizons))

    @property
    def outcome(self) -> Outcome:
        return self.predictor.outcome

    @property
    def gap_marks(self) -> list[float]:
        """The numbers, such as −999, that stood for a gap in the training table."""
        options = self.read_options
        return Notation(options.get("decimal") or ".", tuple(options.get("missing", ()))).missing_numbers


# These names and the classes' fields are the format: a change needs a new version, and a conversion in old_formats.py.
_PARTS: dict[str, Any] = {
    "model": SavedModel,
    "column": Column,
    "predictor": Predictor,
    "encoder": Encoder,
    "number-encoding": NumberEncoding,
    "category-encoding": CategoryEncoding,
    "score-encoding": ScoreEncoding,
    "reference-encoding": ReferenceEncoding,
    "decision": Decision,
    "prior-shift": PriorShift,
    "thresholds": Thresholds,
    "recalibration": Recalibration,
    "spread": Spread,
    "sparse-summary": SparseSummary,
    "training-rows": TrainingRows,
    "answer-summary": AnswerSummary,
    "update": Update,
    **OUTCOMES,
    **{name: part for kind in KINDS.values() for name, part in (kind.archive or {}).items()},
}
_PART_NAMES = {part: name for name, part in _PARTS.items()}


def model_bytes(model: SavedModel) -> bytes:
    # One flat array a type: a table of thousands of columns would otherwise have as many files in the archive.
    pools: dict[str, list[np.ndarray]] = {"float64": [np.empty(0)], "int64": [np.empty(0, np.int64)]}
    ends = dict.fromkeys(pools, 0)

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            pool = "float64" if value.dtype.kind == "f" else "int64"
            pools[pool].append(value.astype(pool).ravel())
            ends[pool] += value.size
            return {"array": pool, "start": ends[pool] - value.size, "shape": value.shape}
        if is_dataclass(value):
            return {"part": _PART_NAMES[type(value)]} | {
                f.name: describe(getattr(value, f.name)) for f in fields(value)
            }
        if isinstance(value, Mapping):
            return {"mapping": dict(value)}
        return [describe(item) for item in value] if isinstance(value, tuple) else value

    layout = np.frombuffer(json.dumps(describe(model)).encode(), np.uint8)
    arrays: dict[str, Any] = {pool: np.concatenate(parts) for pool, parts in pools.items()}
    file = io.BytesIO()
    np.savez_compressed(file, format_version=np.array(FORMAT_VERSION), layout=layout, **arrays)
    return file.getvalue()


def load_model(path: Path | io.BytesIO) -> SavedModel:
    try:
        with zipfile.ZipFile(path) as packed:
            if sum(member.file_size for member in packed.infolist()) > MOST_BYTES:
                raise InputError(f"{path} unpacks to more than {MOST_BYTES // 2**30} GB, the limit for a model.")
        if isinstance(path, io.BytesIO):
            path.seek(0)
        with np.load(path, allow_pickle=False) as archive:
            if (version := int(archive["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} is a model of a newer format, version {version}; this nlda reads up to "
                    f"{FORMAT_VERSION}. Upgrade nlda."
                )
            pools = {pool: archive[pool] for pool in ("float64", "int64")}
            return SavedModel(**vars(_rebuild(json.loads(archive["layout"].tobytes()), pools, version)))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(
            f"{path} is truncated, damaged or not a model file. Give a file from the models/ of a results folder; "
            "running nlda train again restores it."
        ) from None


def _rebuild(value: Any, pools: Mapping[str, np.ndarray], version: int) -> Any:
    if isinstance(value, list):
        return tuple(_rebuild(item, pools, version) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return pools[value["array"]][value["start"] :][: int(np.prod(value["shape"]))].reshape(value["shape"])
    if "mapping" in value:
        return value["mapping"]
    name, own = value["part"], {key: _rebuild(item, pools, version) for key, item in value.items() if key != "part"}
    return _PARTS[name](**own) if version == FORMAT_VERSION else convert_part(name, own, _PARTS)
