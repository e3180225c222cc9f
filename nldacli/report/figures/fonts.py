"""Finding fonts for labels in scripts that Matplotlib's own font lacks, such as Chinese."""

import os
from collections.abc import Iterator
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_USUAL = "DejaVu Sans"


def use_fonts_that_fit(figure: Figure) -> tuple[tuple[str, ...], str]:
    """Give the figure's texts fonts for all their characters. Returns the added fonts, and what none of them has."""
    texts = figure.findobj(Text)
    usual = font_manager.get_font(font_manager.findfont(_USUAL))
    lacking = _lacking(usual, frozenset("".join(text.get_text() for text in texts)))
    if not lacking:
        return (), ""
    families, lacking = _fonts_for(lacking)
    for text in texts:
        text.set_fontfamily([_USUAL, *families])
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
