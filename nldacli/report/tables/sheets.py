"""A table of text, and how figures are written in one. Every medium shows the same sheets."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nldacli.data.dataset import Row
from nldacli.results.reading import mean_and_sd, with_bounds
from nldacli.targets.metrics.interface import Metric
from nldacli.targets.table import METRICS

SHARES = (*(name for name, metric in METRICS.items() if metric.format == "share"), "recall", "precision")
TITLES = {name: metric.title for name, metric in METRICS.items()}
WARNING = "Warning: "  # a line that starts so is made to stand out
INTERVAL = re.compile(r"([-+]?\d\S*) \((\S+–\S+|\S+ to \S+)\)")  # a cell that `with_interval` wrote
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Sheet:
    name: str  # for its files
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1  # how many columns, from the left, are names and not figures

    @classmethod
    def prose(cls, name: str, title: str, lines: Iterable[str]) -> "Sheet":
        """Paragraphs, with no table."""
        return cls(name, title, (), (), "\n".join(visible(line) for line in lines if line))

    @classmethod
    def filled(
        cls,
        name: str,
        title: str,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        note: str = "",
        labels: int = 1,
    ) -> "Sheet":
        """Without the columns of figures that are empty."""
        kept = [index for index in range(len(header)) if index < labels or any(row[index] for row in rows)]
        return cls(name, title, [header[i] for i in kept], [[row[i] for i in kept] for row in rows], note, labels)


def column_parts(widths: Sequence[int], labels: int, room: int) -> Iterator[list[int]]:
    """The columns, by position, in parts that each fit the room and repeat the labels."""
    part = list(range(labels))
    for index in range(labels, len(widths)):
        if len(part) > labels and sum(widths[shown] for shown in part) + widths[index] > room:
            yield part
            part = list(range(labels))
        part.append(index)
    yield part


def better_of(column: str) -> str:
    """Which direction is better in a column of the results. Empty if neither is, or if it is no metric."""
    if column in METRICS:
        return METRICS[column].better or ""
    return "higher" if column in SHARES else ""


def visible(text: str) -> str:
    """With control characters spelt out, so that none can act on a terminal or reorder a line."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def figure(value: float, metric: str = "", sd: float = math.nan) -> str:
    if math.isnan(value):
        return ""
    parts = [value] if math.isnan(sd) else [value, sd]
    if metric in SHARES:
        return " ± ".join(f"{100 * part:.2f}" for part in parts)
    if metric in METRICS and METRICS[metric].format == "count":
        if value % 1 == 0 and not sd > 0:
            return f"{value:.0f}"
        return " ± ".join(f"{part:.1f}" for part in parts)
    if math.isinf(value):
        return "∞"
    if value and not 1e-2 <= abs(value) < 1e6:
        power = math.floor(math.log10(abs(value)))
        digits = " ± ".join(f"{part / 10.0**power:.2f}" for part in parts)
        return f"({digits})e{power}" if parts[1:] else f"{digits}e{power}"
    if metric in METRICS and METRICS[metric].format == "coefficient":
        return " ± ".join(f"{part:.2f}" for part in parts)
    decimals = 3 if abs(value) < 10 else 2 if abs(value) < 100 else 1
    return " ± ".join(f"{part:.{decimals}f}" for part in parts)


def with_interval(row: Row, metric: Metric, signed: bool = False, brief: bool = False) -> str:
    """A row's `estimate` with its `low` and `high`, in enough digits to tell them apart.

    So that a column of estimates lines up, an estimate has its usual decimals at least, unless it is to be `brief`.
    """
    (estimate, low, high), sign = with_bounds(row, metric.factor), "+" if signed else ""
    if math.isnan(estimate):
        return ""
    size = max(abs(value) for value in (estimate, low, high) if not math.isnan(value))
    if metric.format == "number" and size and not 1e-4 <= size < 1e6:
        texts = [f"{value:{sign}.2e}".replace("e-0", "e-").replace("e+0", "e") for value in (estimate, low, high)]
    else:
        usual = 2 if metric.format != "number" else 3 if size < 10 else 2 if size < 100 else 1
        needed = min(1 - math.floor(math.log10(high - low)), usual + 3) if high > low else 0
        decimals = max(needed, 1 if metric.format == "share" else usual)
        if metric.format == "coefficient":
            decimals = min(decimals, usual + 1)
        texts = [
            f"{estimate:{sign}z.{decimals if brief else max(decimals, usual)}f}",
            *(f"{value:{sign}z.{decimals}f}" for value in (low, high)),
        ]
    if math.isnan(low):
        return texts[0]
    return f"{texts[0]} ({texts[1]}{' to ' if signed or low < 0 else '–'}{texts[2]})"


def spread(rows: Sequence[Row], metric: str) -> str:
    mean, sd = mean_and_sd(rows, metric)
    return figure(mean, metric, sd)


def short(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def in_percent(share: float | None, decimals: int = 1) -> str:
    """Without the sign, which the heading has."""
    return "" if share is None or math.isnan(share) else f"{100 * share:.{decimals}f}"


def joined(items: Sequence[str], sign: str = ",") -> str:
    """As in "a, b and c"."""
    last = " and " if sign == "," else f"{sign} and "
    return last.join(filter(None, [f"{sign} ".join(items[:-1]), items[-1]]))
