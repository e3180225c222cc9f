"""Which of some new rows are not new to a model: its training rows, their subjects, and the time that they cover."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from nldacli.data.cases.likeness import Axes, ComparedTarget, squared_distances
from nldacli.data.cases.near_copies import find_near_copies
from nldacli.data.cases.structure import SubjectKey
from nldacli.data.cases.subjects import name_parts, names_a_person
from nldacli.data.cases.tags import Tags, calendar_times, codes_of, subject_names, times_of
from nldacli.data.dataset import Dataset
from nldacli.data.notation import format_number
from nldacli.errors import InputError, counted

_CELLS_AT_ONCE = 2**17
_CELLS_KEPT = 4_000_000
_CHANCE_OF_FALSE_ALARM = 0.01
_FEWEST_PAIRS = 8
_PAIRS_TO_DISPROVE = 20
TRAINING_ROWS = "training rows"


class NoNewRowsError(InputError):
    """A model has seen every case of a table."""

    reasons = ""  # how many rows are not new for each reason


@dataclass(frozen=True)
class SeenRows:
    """What it takes to know training rows again. People can be recognised from it, so no model file holds it."""

    hashes: np.ndarray  # of each row's inputs
    target: np.ndarray
    axes: Axes
    points: np.ndarray
    key: SubjectKey | None = None
    names: np.ndarray | None = None  # each row's value in the key's column
    clock: str | None = None  # of a series, the column of its times
    span: tuple[float, float] | None = None  # and the times that are not independent of it
    coinciding: float | None = None  # the share of rows that equal another by chance, where others are copies

    @classmethod
    def of(cls, data: Dataset) -> Self:
        cases = data.cases
        axes = Axes.of(data, int(np.clip(_CELLS_KEPT // len(data.inputs), 6, 32)))
        points = axes.points(data.inputs).astype(np.float16)
        seen = cls(lasting_hashes(data.inputs), data.target, axes, points, cases.key, cases.names)
        if cases.groups is not None and (cases.key is None or cases.key.certainty != "declared"):
            once_a_case = np.unique(seen.hashes + cases.groups, return_index=True)[1]
            seen = replace(seen, coinciding=_repeated_share(seen.hashes[once_a_case]))
        if cases.clock is None or cases.times is None:
            return seen
        return replace(seen, clock=cases.clock, span=(cases.times.min() - cases.gap, cases.times.max() + cases.gap))

    @classmethod
    def of_hashes(cls, hashes: np.ndarray) -> Self:
        nothing = np.empty(0, np.int64)
        return cls(hashes, nothing, Axes(nothing, nothing, nothing), np.empty((0, 0)))

    def to_bytes(self) -> bytes:
        facts: dict[str, object] = {"key": self.key and asdict(self.key), "coinciding": self.coinciding}
        facts |= {"clock": self.clock, "span": self.span}
        arrays = {"hashes": self.hashes, "target": self.target, "points": self.points, **asdict(self.axes)}
        if self.names is not None and self.names.dtype == object:
            facts["names"] = self.names.tolist()
        elif self.names is not None:
            arrays["names"] = self.names
        file = io.BytesIO()
        np.savez(file, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def read(cls, path: Path | io.BytesIO) -> Self:
        with np.load(path) as file:
            facts = json.loads(file["facts"].tobytes())
            names = np.array(facts["names"], object) if "names" in facts else file.get("names")
            axes = Axes(file["columns"], file["centres"], file["scales"])
            key = facts["key"] and SubjectKey(**facts["key"] | {"others": tuple(facts["key"].get("others", ()))})
            rest = facts["clock"], facts["span"], facts.get("coinciding")
            return cls(file["hashes"], file["target"], axes, file["points"], key, names, *rest)


def without_seen_rows(data: Dataset, tags: Tags, records: Mapping[str, SeenRows], start: int = 0) -> Dataset:
    """The data without those of its rows from `start` on that are not new. An error if none of them is.

    `records` are by what a message calls their rows.
    """
    rows = np.arange(start, len(data.inputs))
    new, tags = data.of_rows(rows), {name: values[rows] for name, values in tags.items()}
    reasons = [reason for noun, seen in records.items() for reason in _reasons(seen, noun, new, tags).items()]
    if start and (groups := data.cases.groups) is not None:
        reasons.append(("of one case with training rows", np.isin(groups[start:], groups[:start])))
    is_seen, counts = np.zeros(len(rows), bool), []
    for reason, applies in reasons:
        if count := np.count_nonzero(applies & ~is_seen):
            counts.append(f"{count} {'is' if count == 1 else 'are'} {reason}")
        is_seen |= applies
    if not counts:
        return data
    if is_seen.all():
        error = NoNewRowsError(
            f"{data.name}: none of the {counted(len(rows), 'row')} to be tested is new to the model: "
            f"{', and '.join(counts)}. Test it on other cases, or use the held-out figures of nlda train. If these are "
            "other cases after all, set data.independent=true."
        )
        error.reasons = ", and ".join(counts)
        raise error
    notice = f"Left out {is_seen.sum()} of {counted(len(rows), 'test row')}, as no new cases: {', and '.join(counts)}."
    data = data.of_rows(np.concatenate([np.arange(start), rows[~is_seen]]))
    return replace(data, notices=(*data.notices, notice))


def _reasons(seen: SeenRows, noun: str, new: Dataset, tags: Tags) -> dict[str, np.ndarray]:
    """For each way of not being new, the rows that it applies to."""
    points = seen.axes.points(new.inputs)
    reasons = {noun: equal_rows(seen.hashes, lasting_hashes(new.inputs), seen.coinciding)}
    if (subjects := _same_subjects(seen, new, points, tags)) is not None and seen.key is not None:
        source = "that was trained on" if noun == TRAINING_ROWS else f"among the {noun}"
        subject = "subject" if seen.key.others else f"'{seen.key.column}'"
        reasons[f"rows of a {subject} {source}"] = subjects
    elif seen.span is None:
        reasons[f"nearly equal to {noun}"] = _near_copies(seen, new, points, reasons[noun])
    if seen.span is not None and (times := _times(new, tags, seen.clock)) is not None:
        series = "training series" if noun == TRAINING_ROWS else noun
        reasons[f"within the time of the {series}, or right beside it"] = (seen.span[0] < times) & (
            times < seen.span[1]
        )
    return reasons


def _times(new: Dataset, tags: Tags, clock: str | None) -> np.ndarray | None:
    if new.cases.times is not None:
        return new.cases.times
    if clock is None or clock not in tags:
        return None
    dates = calendar_times(clock, new, tags)
    return times_of(tags[clock]) if dates is None else dates


def _repeated_share(hashes: np.ndarray) -> float:
    copies = np.unique(hashes, return_counts=True)[1]
    return float(copies[copies > 1].sum() / len(hashes))


def equal_rows(seen: np.ndarray, new: np.ndarray, coinciding: float | None = None) -> np.ndarray:
    """Where inputs take few values, new rows equal training rows too, as often as training rows equal each other."""
    distinct, pattern = np.unique(new, return_inverse=True)
    is_known = np.isin(distinct, seen)
    if not is_known.any() or (len(new) == len(seen) and new.sum() == seen.sum()):
        return is_known[pattern]
    repeated = _repeated_share(seen) if coinciding is None else coinciding
    if not repeated:
        return is_known[pattern]
    from scipy.special import bdtrc

    # Rows with equal inputs match or fail together, so each set of them is one trial.
    chance = min(repeated + 3 * np.sqrt(repeated * (1 - repeated) / len(seen)), 1)
    return is_known[pattern] & (bdtrc(is_known.sum() - 1, len(distinct), chance) < _CHANCE_OF_FALSE_ALARM)


def _same_subjects(seen: SeenRows, new: Dataset, points: np.ndarray, tags: Tags) -> np.ndarray | None:
    """None if the names do not tell. Two tables may each number their own patients from 1."""
    key = seen.key
    if key is None or seen.names is None or (names := subject_names(key, new, tags)) is None:
        return None
    both = np.concatenate([_as_texts(seen.names), _as_texts(names)])
    parts = [key.part]
    if key.certainty == "possible" and seen.names.dtype == object:
        parts = [None, *name_parts(np.concatenate([seen.names[:25], _as_texts(names[:25])]))]
    for part in parts:
        subjects = replace(key, part=part).read(both)
        old, own = np.split(codes_of(subjects), [len(seen.names)])
        is_shared = own <= old.max()  # the codes count up as names first occur
        if key.certainty == "declared":
            return is_shared
        if not is_shared.any() or (part is not None and old.max() < len(old) / 40):
            continue
        shared = np.flatnonzero(is_shared)
        if _are_alike(seen, np.unique(old, return_index=True)[1], own[shared], points[shared]):
            return is_shared
        is_a_subject = key.certainty == "found" or (part is None and names_a_person(key.column))
        starts_anew = _first_name(subjects[: len(old)]) == _first_name(subjects[len(old) :])
        if is_a_subject and not (starts_anew and len(shared) >= _PAIRS_TO_DISPROVE):
            return is_shared
    return np.zeros(len(names), bool) if key.certainty == "found" else None


def _as_texts(names: np.ndarray) -> np.ndarray:
    return names if names.dtype == object else np.array(list(map(format_number, names.tolist())), object)


def _first_name(names: np.ndarray) -> str:
    return min(filter(None, names.tolist()), key=lambda name: (len(name), name), default="")


def _are_alike(seen: SeenRows, firsts: np.ndarray, partners: np.ndarray, points: np.ndarray) -> bool:
    """Whether new rows are more like their `partners` than like other subjects with the same target.

    `firsts` has a training row for each subject.
    """
    if len(partners) < _FEWEST_PAIRS or not points.size:
        return False
    compared = ComparedTarget.of(seen.target).values[firsts]
    shuffled = np.random.default_rng(0).permutation(len(compared))
    order = shuffled[np.argsort(compared[shuffled], kind="stable")]
    others = np.empty(len(order), np.int64)
    others[order] = np.roll(order, 1)
    to_own, to_other = (squared_distances(points, seen.points[firsts[each]]) for each in (partners, others[partners]))
    return bool(np.mean(to_own < to_other) > 0.55 + 1.1 / np.sqrt(len(partners)))


def _near_copies(seen: SeenRows, new: Dataset, points: np.ndarray, is_equal: np.ndarray) -> np.ndarray:
    is_near, rows = np.zeros(len(points), bool), np.flatnonzero(~is_equal)
    if points.size and len(rows):
        compared = ComparedTarget.of(np.concatenate([seen.target, new.target[rows]]))
        both = np.vstack([seen.points, points[rows].astype(np.float16)]).astype(np.float32)
        if (groups := find_near_copies(both, compared, start=len(seen.points))) is not None:
            is_near[rows] = np.isin(groups[len(seen.points) :], groups[: len(seen.points)])
    return is_near


def lasting_hashes(inputs: np.ndarray) -> np.ndarray:
    """Of each row in single precision, so that a table that a spreadsheet has saved again still matches.

    Results folders hold these hashes: a change here makes them useless.
    """
    factors = _mixed(np.arange(1, inputs.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    sums, step = np.empty(len(inputs), np.uint64), max(1, _CELLS_AT_ONCE // inputs.shape[1])
    with np.errstate(over="ignore"):
        for start in range(0, len(inputs), step):
            block = inputs[start : start + step].astype(np.float32, order="C")
            block += np.float32(0)  # −0 becomes 0
            block[np.isnan(block)] = np.nan
            sums[start : start + step] = block.view(np.uint32) @ factors
    return _mixed(sums).view(np.int64)


def _mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
