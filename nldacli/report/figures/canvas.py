"""What all figures share: a palette that colour-blind readers can tell apart, backed by markers and dashes."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from nldacli.report.figures.fonts import use_fonts_that_fit
from nldacli.report.tables.sheets import visible

# Okabe and Ito's, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "o^sDvP"
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 2)))
_LONGEST_LABEL = 36
NO_FONT = (
    "Some characters in the figures' labels are drawn as boxes, because no font on this machine has them. Install one "
    "that does, such as Noto Sans CJK for Chinese, Japanese and Korean, and draw the figures again."
)
_STYLE: Any = {
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,
}


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the caption says so, in plain words
        yield


def render(plot: Plot) -> Picture:
    png, pdf, caption = io.BytesIO(), io.BytesIO(), plot.caption
    added_fonts, undrawn = use_fonts_that_fit(plot.figure)
    if undrawn:
        caption += f" {NO_FONT}"
    ConstrainedLayoutEngine().execute(plot.figure)
    plot.figure.set_layout_engine(None)  # with one, each file would be drawn twice
    plot.figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    # Type 42 can hold only TrueType outlines, which an added font may not have.
    with matplotlib.rc_context({"pdf.fonttype": 3} if added_fonts else {}):
        plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(plot.name, caption, png.getvalue(), pdf.getvalue())


def panels(count: int, height: float = 3.3) -> tuple[Figure, list[Axes]]:
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    figure = Figure((5.6 if count == 1 else 3.9 * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.4}


def point_style(index: int) -> dict[str, Any]:
    colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
    return {
        "color": colour,
        "marker": marker,
        "linestyle": "none",
        "markersize": 3.5,
        "alpha": 0.7,
        "markeredgewidth": 0,
    }


def label(text: str) -> str:
    text, half = visible(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def legend_below(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    texts = [label(name) for name in names]
    across = max(1, int(figure.get_figwidth() / (0.75 + 0.07 * max(map(len, texts)))))
    figure.set_figheight(figure.get_figheight() + 0.18 * (math.ceil(len(texts) / across) - 1))
    figure.legend(
        handles, texts, loc="outside lower center", ncols=min(across, len(texts)), markerscale=1.6, handlelength=3
    )
