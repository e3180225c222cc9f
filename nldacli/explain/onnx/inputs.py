"""From a table's raw columns to a model's encoded inputs, inside the graph.

Columns of one type are treated together, so that the number of steps hardly grows with the width of the table.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.columns.answers import SEPARATORS, read_answers
from nldacli.data.columns.encoding import CategoryEncoding, Encoder, NumberEncoding, ScoreEncoding
from nldacli.data.columns.gap_codes import USUAL_CODES, recoded_numbers
from nldacli.data.columns.ranges import limits, unseen_codes
from nldacli.data.dataset import Column
from nldacli.explain.coefficients import known_levels
from nldacli.explain.onnx.graph import Graph, Tensor


class _Piece(NamedTuple):
    values: Tensor  # (rows, some of the encoded inputs)
    places: np.ndarray  # which of them


def encoded_inputs(
    graph: Graph, raw: Mapping[str, Tensor], columns: Sequence[Column], encoder: Encoder, gap_marks: Sequence[float]
) -> Tensor:
    """(rows, encoded inputs). `raw` are the table's columns by name.

    `gap_marks` are the numbers that stand for a gap in every column, as NaN does.
    """
    numbers, categories, pieces = [], [], []
    for column, code, span in zip(columns, encoder.codes, encoder.spans, strict=True):
        tensor = raw[column.source] if column.categories is not None else _number(raw[column.source], column)
        if isinstance(code, NumberEncoding):
            numbers.append((tensor, column, code, span))
        elif isinstance(code, CategoryEncoding):
            categories.append((_level_numbers(tensor, column, known_levels(code)), code, span))
        else:  # −1 picks the last row of scores, which is that of a gap
            assert isinstance(code, ScoreEncoding)
            found = graph.add("Gather", code.scores, _level_numbers(tensor, column, known_levels(code)))
            pieces.append(_Piece(found, np.array(span)))
    pieces += _numbers(graph, gap_marks, *zip(*numbers, strict=True)) if numbers else []
    pieces += _categories(graph, *zip(*categories, strict=True)) if categories else []
    together = graph.side_by_side([piece.values for piece in pieces])
    places = np.concatenate([piece.places for piece in pieces])
    return together if (np.diff(places) == 1).all() else together[:, np.argsort(places)]


def _number(cells: Tensor, column: Column) -> Tensor:
    """(rows,) a numeric input from its table's column."""
    if column.answer is not None:
        return _answer_flag(cells, column, column.answer)
    graph, values = cells.graph, cells
    for old, new in recoded_numbers(column).items():
        values = graph.add("Where", graph.add("Equal", cells, old), new, values)
    if column.flag_of is not None:
        return graph.add("Equal", values, column.gap_codes[0]).as_numbers()
    return values


def _answer_flag(cells: Tensor, column: Column, answer: str) -> Tensor:
    spelt = {"": "", answer: answer} | _other_spellings(column)
    if not column.separator:
        spelt = {cell: cell for cell in ("0", "1", "0.0", "1.0", f"{answer}.0")} | spelt
    flags = read_answers(list(spelt.values()), column)[0][:-1, column.answers.index(answer)]
    whole: dict[str, Any] = {"keys_strings": list(spelt), "values_floats": flags.tolist(), "default_float": np.nan}
    listed = cells.graph.add("LabelEncoder", cells, domain="ai.onnx.ml", **whole).as_numbers()
    if not column.separator:
        return listed
    # As in a table, another separator serves too, unless it stands within an answer.
    marks = [column.separator, *(mark for mark in SEPARATORS if mark not in "".join(column.answers))]
    separator, quote = f"(?:{'|'.join(map(_literal, marks))})", r"""[\s'"]*"""
    pattern = rf"(?is)(.*{separator}|[\[{{])?{quote}{_literal(answer)}{quote}({separator}.*|[\]}}])?"
    found = cells.graph.add("RegexFullMatch", cells, pattern=pattern).as_numbers()
    return cells.graph.add("Where", listed.is_nan(), found, listed)


def _literal(text: str) -> str:
    """For RE2, which refuses some of the escapes that `re.escape` writes."""
    return re.sub(r"[!-/:-@\[-^`{-~]", r"\\\g<0>", text)


def _other_spellings(column: Column) -> dict[str, str]:
    """What `data.recode` and value labels make of a cell."""
    labels = {code: label.strip() for code, label in column.value_labels if code not in (column.categories or ())}
    recoded = dict(column.recoded)
    return {code: recoded.get(label, label) for code, label in labels.items()} | recoded


def _numbers(
    graph: Graph,
    gap_marks: Sequence[float],
    raw: Sequence[Tensor],
    columns: Sequence[Column],
    codes: Sequence[NumberEncoding],
    spans: Sequence[range],
) -> list[_Piece]:
    values = graph.side_by_side([tensor.with_axis(1) for tensor in raw])
    is_gap = values.is_nan()
    for marks in _gap_numbers(columns, gap_marks):
        is_gap = graph.add("Or", is_gap, graph.add("Equal", values, marks))
    filled = graph.add("Where", is_gap, np.array([code.fill for code in codes]), values.clip(*limits(columns)))

    def scaled(numbers: Tensor, chosen: Sequence[int], part: int) -> _Piece:
        """`part` is 0 for the columns' values, and 1 for their flags."""
        centre, scale = np.array([(codes[index].centre[part], codes[index].scale[part]) for index in chosen]).T
        return _Piece((numbers - centre) / scale, np.array([spans[index][part] for index in chosen]))

    pieces = []
    if straight := [index for index, code in enumerate(codes) if code.knots is None]:
        pieces.append(scaled(filled[:, straight], straight, 0))
    if bent := {index: code.knots for index, code in enumerate(codes) if code.knots is not None}:
        pieces.append(scaled(_interpolated(filled[:, list(bent)], list(bent.values())), list(bent), 0))
    if flagged := [index for index, code in enumerate(codes) if code.width == 2]:
        pieces.append(scaled(is_gap.as_numbers()[:, flagged], flagged, 1))
    return pieces


def _gap_numbers(columns: Sequence[Column], gap_marks: Sequence[float]) -> np.ndarray:
    """(any number of rows, columns): what stands for a gap in each column, filled up with NaN."""
    marks = [
        [*gap_marks, *column.gap_codes, *np.compress(applies, USUAL_CODES)] if column.flag_of is None else []
        for column, applies in zip(columns, unseen_codes(columns).T, strict=True)
    ]
    return np.array(list(zip_longest(*marks, fillvalue=np.nan)), np.float64)


def _interpolated(values: Tensor, knots: Sequence[np.ndarray]) -> Tensor:
    """np.interp for each column: its first knot's value, plus the rise over the part of each segment that is passed."""
    longest = max(2, *(points.shape[1] for points in knots))
    padded = np.array([np.pad(points, ((0, 0), (0, longest - points.shape[1])), "edge") for points in knots])
    across, up = padded[:, 0], padded[:, 1]
    slopes = np.diff(up) / np.where(np.diff(across) > 0, np.diff(across), 1.0)
    passed = values.with_axis(2).clip(across[:, :-1], across[:, 1:]) - across[:, :-1]
    return (passed * slopes).sum(axis=2, keepdims=False) + up[:, 0]


def _level_numbers(labels: Tensor, column: Column, levels: np.ndarray) -> Tensor:
    """(rows,) each label's place among the levels that the model was trained on, or −1."""
    names = [(column.categories or ())[int(level)] for level in levels]
    place_of = {name: place for place, name in enumerate(names)}
    place_of |= {cell: place_of.get(label, -1) for cell, label in _other_spellings(column).items()}
    places: dict[str, Any] = {
        "keys_strings": list(place_of),
        "values_int64s": list(place_of.values()),
        "default_int64": -1,
    }
    return labels.graph.add("LabelEncoder", labels, domain="ai.onnx.ml", **places)


def _categories(
    graph: Graph, numbers: Sequence[Tensor], codes: Sequence[CategoryEncoding], spans: Sequence[range]
) -> list[_Piece]:
    owners = np.repeat(np.arange(len(codes)), [code.width for code in codes])
    found = graph.side_by_side([tensor.with_axis(1) for tensor in numbers])[:, owners]
    flagged = np.concatenate([np.arange(len(code.levels))[-code.width :] for code in codes])
    shares, scale = np.concatenate([code.shares for code in codes]), np.concatenate([code.scale for code in codes])
    values = (graph.add("Equal", found, flagged).as_numbers() - shares) / scale
    return [_Piece(graph.add("Where", graph.add("Less", found, 0), 0.0, values), np.concatenate(spans))]
