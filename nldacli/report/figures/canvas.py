"""What all figures share: a palette that colour-blind readers can tell apart, backed by markers and dashes."""

import io
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from nldacli.report.tables.sheets import visible

# Okabe and Ito's, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "o^sDvP"
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 2)))
_USUAL_STYLES = {"nlda": 0, "logistic": 1, "linear": 1, "cox": 1, "fisher": 2, "additive": 3}
_LONGEST_LABEL = 36
_PRINT_DPI = 300
_SCREEN_DPI = 130
PAGE_WIDTH = 7.2  # inches: two columns of a journal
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
    "svg.hashsalt": "nlda",  # otherwise the file differs each time
}
_USUAL_FONT = "DejaVu Sans"


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


class Picture(NamedTuple):
    name: str
    caption: str
    preview: bytes  # a PNG for the page
    files: dict[str, bytes]  # for print, by their suffixes


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the caption says so, in plain words
        yield


def render(plot: Plot, for_print: bool = True) -> Picture:
    """The files for print take five times as long as the preview. Without them, the preview is the one file."""

    def saved(form: str, dpi: int, metadata: dict[str, None]) -> bytes:
        content = io.BytesIO()
        plot.figure.savefig(content, format=form, dpi=dpi, metadata=metadata)
        return content.getvalue()

    caption = plot.caption
    added_fonts, undrawn = use_fonts_that_fit(plot.figure)
    if undrawn:
        caption += f" {NO_FONT}"
    ConstrainedLayoutEngine().execute(plot.figure)
    plot.figure.set_layout_engine(None)  # with one, each file would be drawn twice
    preview = saved("png", _SCREEN_DPI, {"Software": None})
    if not for_print:
        return Picture(plot.name, caption, preview, {"png": preview})
    files = {"png": saved("png", _PRINT_DPI, {"Software": None}), "svg": saved("svg", _PRINT_DPI, {"Date": None})}
    # Type 42 can hold only TrueType outlines, which an added font may not have.
    with matplotlib.rc_context({"pdf.fonttype": 3} if added_fonts else {}):
        files["pdf"] = saved("pdf", _PRINT_DPI, {"CreationDate": None})
    return Picture(plot.name, caption, preview, files)


def panels(count: int, height: float = 3.3, across: int | None = None) -> tuple[Figure, list[Axes]]:
    across = across or (2 if count == 4 else min(count, 3))
    down = math.ceil(count / across)
    height *= 1 if across <= 2 else 0.8
    figure = Figure((5.6 if across == 1 else PAGE_WIDTH, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def model_styles(models: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each model's colour and dashes. Give it all the models of the results, and not only those that are drawn.

    The usual models look the same in all results. The others take the styles that are left, in order.
    """
    models = list(models)
    owners = {_USUAL_STYLES[model]: model for model in reversed(models) if model in _USUAL_STYLES}
    places = {model: place for place, model in owners.items()}
    free = (place for place in itertools.count() if place not in owners)
    return {model: line_style(places[model] if model in places else next(free)) for model in models}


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


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    text, half = visible(text), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def name_rows(panel: Axes, names: Sequence[str]) -> None:
    """For a panel with a row for each name, from the top down."""
    panel.set_yticks(range(len(names)), [label(name) for name in names])
    panel.set_ylim(len(names) - 0.4, -0.6)


def legend_below(figure: Figure, handles: Mapping[str, Any] | None = None) -> None:
    """`handles` are by their names. By default they are what has a label in the first panel."""
    drawn, names = figure.axes[0].get_legend_handles_labels() if handles is None else (handles.values(), list(handles))
    texts = [label(name) for name in names]
    across = max(1, int(figure.get_figwidth() / (0.75 + 0.07 * max(map(len, texts)))))
    figure.set_figheight(figure.get_figheight() + 0.18 * (math.ceil(len(texts) / across) - 1))
    figure.legend(
        drawn, texts, loc="outside lower center", ncols=min(across, len(texts)), markerscale=1.6, handlelength=3
    )


def use_fonts_that_fit(figure: Figure) -> tuple[tuple[str, ...], str]:
    """Give the figure's texts fonts for all their characters. Returns the added fonts, and what none of them has."""
    texts = figure.findobj(Text)
    usual = font_manager.get_font(font_manager.findfont(_USUAL_FONT))
    lacking = _lacking(usual, frozenset("".join(text.get_text() for text in texts)))
    if not lacking:
        return (), ""
    families, lacking = _fonts_for(lacking)
    for text in texts:
        text.set_fontfamily([_USUAL_FONT, *families])
    return families, "".join(sorted(lacking))


@cache
def _fonts_for(lacking: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    families = []
    for font in _installed_fonts():
        if (left := _lacking(font, lacking)) != lacking:
            font_manager.fontManager.addfont(os.fsdecode(font.fname))  # Matplotlib's list may be older than the font
            families.append(font.family_name)
            if not (lacking := left):
                break
    return tuple(families), lacking


def _installed_fonts() -> Iterator[FT2Font]:
    """Upright sans-serif fonts first, as far as the names of their files tell."""

    def unlikeness(path: str) -> tuple[int, str]:
        return sum(word in path.lower() for word in ("serif", "mono", "bold", "italic", "light", "thin")), path

    for path in sorted(font_manager.findSystemFonts(), key=unlikeness):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):  # that one is all boxes
            yield font


def _lacking(font: FT2Font, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(char for char in characters if char.isprintable() and not font.get_char_index(ord(char)))
