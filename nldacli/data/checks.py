"""The check of a table before any training, for what would make its results too good or wrong."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from nldacli.data.cases.copies import find_copies, joined_groups, row_hashes
from nldacli.data.columns.identifiers import IDENTIFIER_NAME, PERSON, PERSON_IDENTIFIER_NAME
from nldacli.data.dataset import Dataset
from nldacli.data.notation import format_number
from nldacli.data.readers.table import counted, quoted

_ROWS_SAMPLED = 10_000
_SMALL_TABLE = 500
_MANY_COLUMNS = 500
_CELLS_AT_ONCE = 1 << 20
_FEWEST_IDS = 10  # a column with fewer values is a site or a batch rather than an id
_GIVES_THE_TARGET = 0.96  # a resemblance, as _Neighbours defines it
_SHARES_THE_TARGET = 0.9
_SHARES_THE_INPUTS = 0.5
_MISSING_CODE = re.compile(r"-[1789]|-?(9+[6789]|7{2,}|8{2,}|9+\.9+)|-999\.25|-3276[78]|32767|65535|-?214748364[78]")
_WITH_TIMES = (
    " A split by time then tests only the rows of new ids. If the model will meet the same ids again in use, name the "
    "column in data.drop instead."
)
_HUGE = 1e20  # fill values such as 1e30 and 9.97e36


def check_table(data: Dataset, identifiers: Mapping[str, np.ndarray], insisted: Collection[str] = ()) -> Dataset:
    """The data with its warnings, with copies of a row in one group, and without inputs that are repeated ids.

    `identifiers` are columns that name rows and are no inputs, as numbers. Columns in `insisted` stay inputs.
    """
    identifiers = {
        name: np.where(values == "", np.nan, np.unique(values.astype(str), return_inverse=True)[1])
        for name, values in identifiers.items()
        if IDENTIFIER_NAME.fullmatch(name) or PERSON.fullmatch(name)
    }
    hashes = row_hashes(data.inputs)
    originals = find_copies(data.inputs, data.target, hashes)
    warnings = _overlap_warnings(data, hashes, originals)
    rows = np.arange(data.test_start or len(data.inputs))
    if originals is not None:
        rows = rows[originals[: len(rows)] == rows]  # or else every column would seem to be a repeated id
        training = originals[: data.test_start]
        if copies := np.count_nonzero(training != np.arange(len(training))):
            warnings.append(
                f"Copies of other rows: {copies} of {counted(len(training), 'row')}. A row and its copies stay on one "
                "side of every split made here. If they are a mistake or come from oversampling, delete them."
            )
    groups = joined_groups(data.cases.groups, originals)
    ids, leaks = _ids_and_leaks(data, rows)
    position = {column.name: index for index, column in enumerate(data.columns)}
    left_out = [name for name, is_certain in ids.items() if is_certain and name not in insisted]
    if len(left_out) == len(data.columns):
        left_out = []
    for name, values in {**identifiers, **{name: data.inputs[:, position[name]] for name in ids}}.items():
        is_input = name in position and name not in left_out
        for warning in _repeated_id_warnings(name, values[rows], None if groups is None else groups[rows], is_input):
            warnings.append(warning + ("" if data.cases.times is None else _WITH_TIMES))
    warnings += _leak_warnings(data, leaks) + _missing_code_warnings(data)
    data = replace(data, cases=replace(data.cases, groups=groups), warnings=(*data.warnings, *warnings))
    if not left_out:
        return data
    notice = f"Left out {quoted(left_out)}: an identifier (data.features keeps a column)."
    return replace(data.keeping(position.keys() - left_out), notices=(*data.notices, notice))


def _overlap_warnings(data: Dataset, hashes: np.ndarray, originals: np.ndarray | None) -> list[str]:
    if (start := data.test_start) is None:
        return []
    warnings = []
    whole = hashes + row_hashes(data.target.reshape(len(hashes), -1), data.inputs.shape[1])
    train, test = whole[:start], whole[start:]
    values, counts = np.unique(train, return_counts=True)
    shared = int(np.sum(values[np.searchsorted(values[:-1], test)] == test))
    # Test rows meet training rows by chance about as often as training rows meet each other.
    expected = len(test) * counts[counts > 1].sum() / start
    is_beyond_chance = shared > 2 * expected + 3 * np.sqrt(expected) + 2 or np.array_equal(
        np.sort(train), np.sort(test)
    )
    if not is_beyond_chance:
        shared = 0 if originals is None else int(np.sum(originals[start:] < start))
    if shared:
        warnings.append(
            f"Test rows that are also training rows: {shared} of {len(test)}. The results on them are too good. "
            "Delete them from one of the tables, or give another data.test_path."
        )
    if data.cases.groups is not None and (
        both := len(np.intersect1d(data.cases.groups[:start], data.cases.groups[start:]))
    ):
        warnings.append(
            f"Groups with both training and test rows: {both}. The results may be too good for new groups "
            "(data.group, data.test_path)."
        )
    return warnings


def _repeated_id_warnings(name: str, values: np.ndarray, groups: np.ndarray | None, is_input: bool) -> list[str]:
    """No warning if the rows of each id are in one group already."""
    order = np.argsort(values)
    is_repeat = np.diff(values[order]) == 0
    if not (is_repeat if groups is None else is_repeat & (np.diff(groups[order]) != 0)).any():
        return []
    rows = np.count_nonzero(~np.isnan(values))
    return [
        f"'{name}' looks like a repeated id: {counted(rows - np.count_nonzero(is_repeat), 'value')} in {rows} rows. "
        "Rows that share it fall on both sides of a split, so the results may be far too good. "
        f"Set data.group={name} to keep them together.{' It is still used as an input.' if is_input else ''}"
    ]


@dataclass(frozen=True)
class _Neighbours:
    """How alike the targets of neighbouring rows are, once rows are sorted by an input. One entry for each input.

    A resemblance is 1 where neighbours have the same target, and 0 where they differ as much as any two rows.
    """

    levels: np.ndarray  # distinct values
    tied_pairs: np.ndarray  # neighbours with the same value
    tied_resemblance: np.ndarray
    resemblance: np.ndarray
    usual_difference: float


def _neighbours(inputs: np.ndarray, target: np.ndarray) -> _Neighbours:
    """The rows must come in random order, so that ties are in no order of their own."""
    if target.ndim == 1:
        shares = np.bincount(target) / len(target)
        usual, unavoidable = float(1 - shares @ shares), int(np.count_nonzero(shares)) - 1
    else:
        ranks = np.searchsorted(np.sort(target[:, 0]), target[:, 0]) / len(target)
        usual, unavoidable = float(np.abs(np.diff(ranks)).mean()), 1
    sums = []
    for block in np.array_split(inputs.T, 1 + inputs.size // _CELLS_AT_ONCE):
        order = np.argsort(block, kind="stable")
        values = np.take_along_axis(block, order, axis=1)
        is_tied = values[:, 1:] == values[:, :-1]
        differences = np.diff(target[order]) != 0 if target.ndim == 1 else np.abs(np.diff(ranks[order]))
        known = np.count_nonzero(~np.isnan(block), axis=1)
        sums.append([known, is_tied.sum(axis=1), differences.sum(axis=1, where=is_tied), differences.sum(axis=1)])
    known, tied, tied_difference, difference = np.concatenate(sums, axis=1)
    usual = max(usual, 1e-12)
    resemblance = 1 - (difference - unavoidable) / (usual * (len(target) - 1))
    return _Neighbours(known - tied, tied, 1 - tied_difference / (usual * np.maximum(tied, 1)), resemblance, usual)


def _ids_and_leaks(data: Dataset, rows: np.ndarray) -> tuple[dict[str, bool], list[str]]:
    """The inputs that seem to be repeated ids, each with whether that is certain, and those that give the target."""
    if len(rows) < _FEWEST_IDS:
        return {}, []
    rows = _sample(data, rows)
    inputs = data.inputs[rows]
    found = _neighbours(inputs, data.target[rows])
    # The more inputs there are, the more rows it takes before a perfect one is no accident.
    fewest_pairs = (7 + np.log(len(data.columns))) / found.usual_difference
    numbers = [index for index, column in enumerate(data.columns) if column.categories is None]
    measured = [index for index in numbers if found.levels[index] > 2][:30]
    ids, leaks = {}, []
    for index, column in enumerate(data.columns):
        name, is_category, pairs = column.name, column.categories is not None, found.tied_pairs[index]
        if is_category and found.levels[index] > _FEWEST_IDS:  # the order of levels means nothing
            is_leak = pairs >= max(fewest_pairs, len(rows) / 2) and found.tied_resemblance[index] > _GIVES_THE_TARGET
        else:
            is_leak = len(rows) >= fewest_pairs and found.resemblance[index] > _GIVES_THE_TARGET
            is_leak = is_leak and (is_category or not _is_merely_strong(inputs[:, index], data.target[rows]))
        if pairs and found.levels[index] >= _FEWEST_IDS and not (inputs[:, index] % 1 > 0).any():
            is_named = bool(IDENTIFIER_NAME.fullmatch(name) or PERSON.fullmatch(name))
            same_target = pairs >= fewest_pairs and found.tied_resemblance[index] > _SHARES_THE_TARGET
            same_inputs = False
            if pairs >= _FEWEST_IDS and (is_named or is_category or same_target):
                others = inputs[:, [other for other in measured if other != index]]
                same_inputs = _resemblance_within_ties(inputs[:, index], others) > _SHARES_THE_INPUTS
            if PERSON_IDENTIFIER_NAME.fullmatch(name) or (is_named and (same_target or same_inputs)):
                ids[name] = True
            elif same_inputs and found.levels[index] >= 2 * _FEWEST_IDS and (is_category or not is_leak):
                ids[name] = is_category and same_target
        if is_leak and name not in ids and len(data.columns) > 1:
            leaks.append(name)
    # Whatever is constant within a patient looks like the patient's id. One doubtful column is enough to name.
    doubtful = [name for name in ids if not ids[name]][:1]
    return {name: True for name in ids if ids[name]} or dict.fromkeys(doubtful, False), leaks


def _is_merely_strong(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether the classes are heaps whose thin tails happen not to overlap in a small table.

    A derived input looks different: a few values, a wide gap between the classes, or a sharp cut through a heap.
    """
    if target.ndim > 1 or len(values) > _SMALL_TABLE:
        return False
    order = np.argsort(values)
    ordered, borders = values[order], np.flatnonzero(np.diff(target[order]))
    spans = ordered[10:] - ordered[:-10]
    is_thin = spans[np.clip(borders - 4, 0, len(spans) - 1)].mean() > 2 * np.median(spans) > 0
    return bool(is_thin and np.diff(ordered)[borders].sum() < np.ptp(ordered) / 4)


def _sample(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Rows in random order. Of a large table some only, but of a rare class all."""
    rows = np.random.default_rng(0).permutation(rows)
    if data.classes is None or len(rows) <= _ROWS_SAMPLED:
        return rows[:_ROWS_SAMPLED]
    labels = data.target[rows]
    kept_share = _ROWS_SAMPLED / len(data.classes) / np.maximum(np.bincount(labels), 1)
    return np.random.default_rng(1).permutation(rows[np.arange(len(rows)) < kept_share[labels] * len(rows)])


def _resemblance_within_ties(values: np.ndarray, others: np.ndarray) -> float:
    """The intraclass correlation of the median column of `others`, among rows with equal `values`."""
    order = np.argsort(values, kind="stable")
    tied = np.abs(np.diff(others[order], axis=0))[np.diff(values[order]) == 0]
    usual = np.abs(np.diff(others, axis=0))
    within, overall = (np.nansum(each, axis=0) / np.maximum(np.isfinite(each).sum(axis=0), 1) for each in (tied, usual))
    ratios = within[overall > 0] / overall[overall > 0]
    return float(1 - np.median(ratios) ** 2) if len(ratios) > 1 else 0.0


def _leak_warnings(data: Dataset, names: list[str]) -> list[str]:
    if not names:
        return []
    subject = f"{quoted(names)} alone" if len(names) == 1 else f"Each of {quoted(names)} alone"
    return [
        f"{subject} gives the {'target' if data.classes is None else 'class'} of nearly every row. If it was recorded "
        "after the outcome or derived from it, the results are too good: name it in data.drop."
    ]


def _missing_code_warnings(data: Dataset) -> list[str]:
    columns_with: dict[str, list[str]] = {}
    extremes = zip(np.fmin.reduce(data.inputs).tolist(), np.fmax.reduce(data.inputs).tolist(), strict=True)
    candidates = [
        (column.name, values)
        for column, values, ends in zip(data.columns, data.inputs.T, extremes, strict=True)
        if column.categories is None and any(map(_could_be_a_code, ends))
    ]
    if data.classes is None:
        candidates += zip(data.target_names, data.target.T, strict=False)
    for name, values in candidates:
        for code in _missing_codes(values):
            # Among thousands of skewed columns, some have 999 as their largest value by chance.
            if not (0 < code < _HUGE and len(data.columns) > _MANY_COLUMNS and np.count_nonzero(values == code) == 1):
                columns_with.setdefault(format_number(code), []).append(name)
    return [
        f"{code} lies far from the other values of {quoted(names)}, and is used as a number. "
        f"If it stands for a missing value, set data.missing={code}."
        for code, names in list(columns_with.items())[:6]
    ]


def _could_be_a_code(value: float) -> bool:
    return abs(value) >= _HUGE or bool(_MISSING_CODE.fullmatch(format_number(value)))


def _missing_codes(values: np.ndarray) -> list[float]:
    """Values such as -999 or 99 at either end of a column, if a gap sets them apart from the rest."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes = []
    for sign in (1, -1):
        outward, sizes = (distinct, counts) if sign == 1 else (-distinct[::-1], counts[::-1])
        for taken in range(1, min(3, len(distinct) - 2) + 1):  # 97, 98 and 99 may all be codes
            if not _could_be_a_code(sign * float(outward[-taken])):
                break
            rest, gap = outward[:-taken], outward[-taken] - outward[-taken - 1]
            extent, steps = rest[-1] - rest[0], np.diff(rest)
            is_far = gap > 2 * extent or (gap > 4 * steps[-10:].max() and sizes[-taken:].sum() >= 3)
            is_the_only_negative = sign == -1 and rest[-1] <= 0 and outward[-taken] >= 7
            if is_far or is_the_only_negative:
                codes += (sign * outward[-taken:]).tolist()
                break
    return codes
