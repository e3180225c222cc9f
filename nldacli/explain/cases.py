"""The reasons for a table's rows, as reasons.csv and an estimator's `explain` give them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nldacli.data.new_rows import NewRows
from nldacli.data.reference import reference_rows
from nldacli.errors import InputError, counted, suggest
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.reasons import Reasons, reasons_for
from nldacli.explain.tables import cell
from nldacli.models.archive import SavedModel

FEWEST_ROWS = 10  # from which anything is said about a table as a whole


def usual_reference(model: SavedModel, inputs: np.ndarray, option: str) -> np.ndarray:
    """The rows that stand for the training table. A model of format 1 has none, and gets those of this table."""
    if model.reference is not None:
        return model.reference
    if len(inputs) < FEWEST_ROWS:
        raise InputError(
            "Reasons compare a row with reference rows. This model, from an earlier release, holds none, and "
            f"{counted(len(inputs), 'row')} cannot serve as their own. Give the training table as {option}."
        )
    return reference_rows(inputs, model.columns)


def positive_class(model: SavedModel, reference: np.ndarray, label: str | None = None) -> int | None:
    """Of two classes: this label, or the one of training, or else the one that the model finds rarer."""
    if not model.classes or len(model.classes) != 2:
        return None
    if label is not None and label not in model.classes:
        raise InputError(f"data.positive: the model has no class '{label}'. {suggest(label, model.classes)}")
    if (label := label or model.read_options.get("positive")) in model.classes:
        return model.classes.index(label)
    return 1 if np.asarray(model.predictor.predict(reference).probabilities)[:, 1].mean() <= 0.51 else 0


@dataclass(frozen=True)
class RowReasons:
    """An entry for each row and what is explained of it: the positive or predicted class, or each numeric target."""

    rows: np.ndarray  # (entries,) positions in the table
    outputs: np.ndarray  # (entries,)
    reasons: Reasons

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        inputs: np.ndarray,
        rows: np.ndarray,
        reference: np.ndarray,
        positive: int | None,
        threads: int = 1,
        progress: Callable[[float], None] = lambda share: None,
    ) -> Self:
        if not scorer.classifies:
            rows, outputs = rows.repeat(scorer.explained), np.tile(np.arange(scorer.explained), len(rows))
        elif positive is None:
            outputs = scorer.predictor.predict(inputs, rows).values
        else:
            outputs = np.full(len(rows), positive)
        return cls(rows, outputs, reasons_for(scorer, inputs[rows], outputs, reference, threads, progress))

    def columns(self, model: SavedModel, labels: np.ndarray, first: dict[str, np.ndarray]) -> dict[str, Any]:
        """`labels` name the outputs. `first` are columns of the table, such as its id, to put in front."""
        own = {"row": self.rows + 1, "class": labels[self.outputs], "base": self.reasons.base}
        names = distinct_names([column.name for column in model.columns], own, "input")
        values = dict(zip(names, self.reasons.values.T, strict=True))
        leading = zip(distinct_names(first, own | values, "id"), first.values(), strict=True)
        return {name: texts[self.rows] for name, texts in leading} | own | values


def top_reasons(
    model: SavedModel, new: NewRows, count: int, threads: int, progress: Callable[[float], None]
) -> tuple[dict[str, np.ndarray], str]:
    """Columns for each row's largest reasons, of either sign: the input, its value and its effect. Also on what."""
    rows, outcome, columns = np.flatnonzero(new.has_input), model.outcome, {}
    if model.reference is None and len(rows) < FEWEST_ROWS:
        raise InputError(
            "Reasons compare a row with reference rows. This model, from an earlier release, holds none, and fewer "
            f"than {FEWEST_ROWS} rows cannot serve as their own. Use nlda explain with --reference."
        )
    reference = usual_reference(model, new.inputs[rows], "--reference")
    positive = positive_class(model, reference)
    outputs = [""] if outcome.has_classes else outcome.output_names(model.target_names, ())
    effects = np.zeros((len(new.inputs), len(outputs), len(model.columns)))
    if len(rows):
        found = RowReasons.of(Scorer(model.predictor), new.inputs, rows, reference, positive, threads, progress)
        effects[rows] = found.reasons.values.reshape(len(rows), -1, len(model.columns))[:, : len(outputs)]
    names = np.array([column.name for column in model.columns], object)
    for output, own in zip(outputs, effects.transpose(1, 0, 2), strict=True):
        for rank, inputs in enumerate(np.argsort(-abs(own), axis=1, kind="stable").T[:count], 1):
            effect, ending = own[np.arange(len(own)), inputs], f"{rank}_{output}" if outputs[1:] else rank
            values = [cell(model.columns[index], row[index]) for row, index in zip(new.inputs, inputs, strict=True)]
            columns[f"reason_{ending}"] = np.where(effect != 0, names[inputs], "")
            columns[f"value_{ending}"] = np.where(effect != 0, np.array(values, object), "")
            columns[f"effect_{ending}"] = np.where(effect != 0, effect, np.nan)
    words = outcome.explained_words(model.target_names, None if positive is None else (model.classes or ())[positive])
    rows_compared = "this table's rows" if model.reference is None else "the training rows"
    return columns, f"{words}, against {rows_compared}"


def distinct_names(names: Iterable[str], reserved: Iterable[str], role: str) -> list[str]:
    """A user's column that has the name of one of ours, such as `class`, becomes `class (input)`."""
    names, reserved = list(names), set(reserved)
    for place, name in enumerate(names):
        if name in reserved:
            while name in reserved or name in names:
                name += f" ({role})"
            names[place] = name
    return names
