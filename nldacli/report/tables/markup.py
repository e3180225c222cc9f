"""Sheets as Markdown and as LaTeX."""

import re
from collections.abc import Sequence

from nldacli.report.tables.sheets import Sheet, visible

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "²": "$^2$", "∞": r"$\infty$", "·": r"$\cdot$"}
    | {"–": "--", "−": "$-$"}
)


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", visible(text))


def as_markdown(sheet: Sheet) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_markdown_text, cells))} |"

    parts = [f"**{_markdown_text(sheet.title)}**"] if sheet.title else []
    if sheet.header:
        rule = "|" + "---|" * sheet.labels + "--:|" * (len(sheet.header) - sheet.labels)
        parts.append("\n".join([line(sheet.header), rule, *map(line, sheet.rows)]))
    return "\n\n".join([*parts, *map(_markdown_text, sheet.note.splitlines())]) + "\n"


def _latex_text(text: str) -> str:
    return visible(text).translate(_LATEX)


def as_latex(sheet: Sheet) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    if not sheet.header:
        return "\n\n".join(map(_latex_text, sheet.note.splitlines())) + "\n"
    alignment = "l" * sheet.labels + "r" * (len(sheet.header) - sheet.labels)
    caption = " ".join([*([f"{sheet.title}."] if sheet.title else []), *sheet.note.splitlines()])
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}\centering",
        rf"\caption{{{_latex_text(caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}\toprule",
        line(sheet.header) + r" \midrule",
        *map(line, sheet.rows),
        r"\bottomrule\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
