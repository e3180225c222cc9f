"""Sheets as LaTeX that compiles in a plain article and stays on its pages."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from nldacli.report.tables.sheets import INTERVAL, Sheet, column_parts, visible

_GAP = 2
_LINE = 80  # characters that an article's line holds
_MOST_ACROSS = 110  # characters; a wider table would shrink too far to be read
_MOST_IN_A_NAME, _MOST_IN_A_HEADING = 32, 13  # characters on one line
_MOST_DOWN = 40  # lines; a longer float would run off its page

_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικλμνξπρστυφχψω"}
_GREEK |= {"λ": "lambda"}  # Unicode spells it without the b
_GREEK |= {letter: _GREEK[letter.lower()].capitalize() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
_MATHS = {"±": "pm", "∞": "infty", "·": "cdot", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "√": "surd"}
_MATHS |= {"∆": "Delta", "∑": "Sigma", "✓": "surd"}
_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {"–": "--", "—": "---", "−": "$-$", "…": r"\dots{}", "′": "$'$", "″": "$''$", "\u2009": r"\,", "\u202f": r"\,"}
    | {"‘": "`", "’": "'", "“": "``", "”": "''", "\u200b": ""}
    | {sign: f"$\\{name}$" for sign, name in _MATHS.items()}
    | {sign: f"$^{plain}$" for sign, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
    | {sign: f"$_{plain}$" for sign, plain in zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)}
)
_GREEK_RUN = re.compile("[\u0370-\u03ff]+")
_LONGEST_SYMBOL = 3  # more Greek letters in a row are a word


def _symbols(run: re.Match[str]) -> str:
    is_symbol = len(run[0]) <= _LONGEST_SYMBOL and set(run[0]) <= set(_GREEK)
    return "$" + "".join(f"\\{_GREEK[letter]}" for letter in run[0]) + "$" if is_symbol else run[0]


def _text(text: str) -> str:
    text = unicodedata.normalize("NFC", visible(text))
    text = re.sub(r"(?<![^\s(])-(?=\d)", "−", text)
    text = re.sub(r"(?<![^\s(])'(?=\S)", "‘", text)
    pieces = re.split("(?<=-)(?=-)", text)  # two hyphens are not a dash
    return _GREEK_RUN.sub(_symbols, "{}".join(piece.translate(_SIGNS) for piece in pieces))


def as_latex(sheet: Sheet) -> str:
    if sheet.header:
        body = "\n".join([r"\providecommand{\resizebox}[3]{#3}", *_tables(sheet)])
        needs = [r"% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to the line."]
    else:
        body, needs = "\n\n".join(map(_text, sheet.note.splitlines())), []
    if not body.isascii():
        needs.append(r"% Needs \usepackage[T1]{fontenc} or, for a script other than Latin, a font that has it.")
    return "\n".join([*needs, body]) + "\n"


def _tables(sheet: Sheet) -> Iterator[str]:
    """Columns and rows that do not fit go into further tables."""
    cells = _cells_in_lines(sheet)
    widths = [max(len(line) for cell in column for line in cell) for column in zip(*cells, strict=True)]
    caption = " ".join([*([f"{sheet.title}."] if sheet.title else []), *sheet.note.splitlines()])
    for columns in column_parts([width + _GAP for width in widths], sheet.labels, _MOST_ACROSS):
        header, *rows = (_lines([row[index] for index in columns]) for row in cells)
        alignment = "".join("l" if index < sheet.labels else "r" for index in columns)
        for lines in _pages(rows):
            yield r"\begin{table}[htbp]\centering"
            yield rf"\caption{{{_text(caption)}}}"
            yield r"\small\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
            yield rf"\begin{{tabular}}{{{alignment}}}\toprule"
            yield from [*header, r"\midrule", *lines]
            yield r"\bottomrule\end{tabular}}"
            yield r"\end{table}"
            caption = f"{sheet.title}, continued." if sheet.title else "Continued."


def _cells_in_lines(sheet: Sheet) -> list[list[list[str]]]:
    """Of the header and each row. In a wide table, names and headings are wrapped, and an interval goes below."""
    rows = [sheet.header, *sheet.rows]
    if sum(max(map(len, column)) + _GAP for column in zip(*rows, strict=True)) <= _LINE:
        return [[[cell] for cell in row] for row in rows]
    body = [[_broken(cell, index < sheet.labels) for index, cell in enumerate(row)] for row in sheet.rows]
    header = []
    for index, heading in enumerate(sheet.header):
        width = max((len(line) for row in body for line in row[index]), default=0)
        header.append(_wrapped(heading, max(width, _MOST_IN_A_HEADING)))
    return [header, *body]


def _broken(cell: str, is_name: bool) -> list[str]:
    found = None if is_name else INTERVAL.fullmatch(cell)
    return [found[1], f"({found[2]})"] if found else _wrapped(cell, _MOST_IN_A_NAME)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(visible(text), width, break_long_words=width >= _MOST_IN_A_NAME) or [""]


def _lines(cells: Sequence[list[str]]) -> list[str]:
    depth = max(map(len, cells))
    padded = (cell + [""] * (depth - len(cell)) for cell in cells)
    return [" & ".join(map(_text, line)) + r" \\" for line in zip(*padded, strict=True)]


def _pages(rows: Sequence[list[str]]) -> Iterator[list[str]]:
    page: list[str] = []
    for lines in rows:
        if page and len(page) + len(lines) > _MOST_DOWN:
            yield page
            page = []
        page += lines
    yield page
