"""The HTML report: one file that needs nothing else, with its figures and tables also saved beside it."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader
from joblib import Parallel, delayed

from nldacli.report.figures.canvas import Picture, render, styled
from nldacli.report.figures.explanation import explanation_plots
from nldacli.report.figures.learning import learning_plots
from nldacli.report.figures.scores import score_plots
from nldacli.report.figures.selection import choice_plots
from nldacli.report.tables.explanation import explanation_sheets, is_explanation
from nldacli.report.tables.markup import as_latex, as_markdown
from nldacli.report.tables.scores import confusion_sheets, score_sheets
from nldacli.report.tables.selection import finding_sheets, step_sheets
from nldacli.report.tables.sheets import Sheet, visible
from nldacli.results.files import write_whole
from nldacli.results.reading import Results

_FOLDERS_WORTH_WORKERS = 4
_MOST_CONFUSIONS_OPEN = 4
_MOST_INPUTS_EXPLAINED = 20


class Section(NamedTuple):
    title: str
    sheets: Sequence[Sheet]
    pictures: Sequence[Picture] = ()
    folded: Sequence[Sheet] = ()  # shown on a click
    folded_title: str = ""


def folder_section(results: Results, contrasts: Sequence[Sheet]) -> Section:
    if is_explanation(results):
        return _explanation_section(results)
    with styled():
        plots = (plot for draw in (choice_plots, learning_plots, score_plots) for plot in draw(results))
        pictures = [render(plot) for plot in plots]
    sheets = [*finding_sheets(results), *score_sheets(results), *contrasts]
    confusions = list(confusion_sheets(results))
    if len(confusions) <= _MOST_CONFUSIONS_OPEN:
        return Section(results.label, [*sheets, *confusions], pictures, list(step_sheets(results)), "Each step")
    return Section(results.label, sheets, pictures, confusions, "Confusion matrices")


def _explanation_section(results: Results) -> Section:
    with styled():
        pictures = [render(plot) for plot in explanation_plots(results)]
    return Section(results.label, list(explanation_sheets(results, _MOST_INPUTS_EXPLAINED))[::-1], pictures)


def write_page(path: Path, leading: Sequence[Section], folders: Sequence[Results], contrasts: Sequence[Sheet]) -> Path:
    """`contrasts` go with a lone folder. Returns the folder of the separate files."""
    workers = Parallel(-1 if len(folders) >= _FOLDERS_WORTH_WORKERS else 1)
    sections = [*leading, *workers(delayed(folder_section)(results, contrasts) for results in folders)]
    files, taken = path.with_name(f"{path.stem}-files"), set[str]()
    for section in sections:
        prefix = f"{section.title}-" * (len(sections) > 1)
        for sheet in (*section.sheets, *section.folded):
            name = _file_name(prefix + sheet.name, taken)
            write_whole(files / "tables" / f"{name}.md", as_markdown(sheet))
            write_whole(files / "tables" / f"{name}.tex", as_latex(sheet))
        for picture in section.pictures:
            name = _file_name(f"{prefix}{picture.name}", taken, "figure ")
            write_whole(files / "figures" / f"{name}.png", picture.png)
            write_whole(files / "figures" / f"{name}.pdf", picture.pdf)
    templates = Environment(loader=PackageLoader("nldacli.report", ""), autoescape=True, trim_blocks=True)
    templates.filters |= {"visible": visible, "base64": lambda content: base64.b64encode(content).decode()}
    title = folders[0].label if len(folders) == 1 else "nlda report"
    write_whole(path, templates.get_template("page.html").render(title=title, sections=sections))
    return files


def _file_name(wanted: str, taken: set[str], kind: str = "") -> str:
    name = re.sub(r"[^\w.+=-]+", "-", wanted).strip(".-").encode()[:200].decode(errors="ignore")
    while kind + name.casefold() in taken:
        name += "+"
    taken.add(kind + name.casefold())
    return name
