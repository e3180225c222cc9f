"""The HTML report: one file that needs nothing else, with its figures, Markdown and LaTeX saved beside it."""

import base64
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader
from joblib import Parallel, delayed

from nldacli.report.figures.canvas import NO_FONT, render
from nldacli.report.latex import as_latex
from nldacli.report.sections import Section, folder_section, named_section
from nldacli.report.tables.sheets import INTERVAL, WARNING, Sheet, visible
from nldacli.results.reading import Results
from nldacli.results.replacing import Content, write_output

_FOLDERS_WORTH_WORKERS = 4
_MOST_FOLDERS_FOR_A_PAPER = 5


def parts_folder(page: Path) -> Path:
    """Where the figures and tables of a page are saved as files of their own."""
    return page.with_name(f"{page.stem}-files")


def write_page(
    path: Path,
    leading: Sequence[Section],
    folders: Sequence[Results],
    contrasts: Sequence[Sheet],
    for_print: bool = True,
) -> list[str]:
    """`contrasts` go with a lone folder. Returns the notes to show to the user."""
    workers = Parallel(-1 if len(folders) >= _FOLDERS_WORTH_WORKERS else 1)
    for_paper = len(folders) <= _MOST_FOLDERS_FOR_A_PAPER
    plain_section = partial(folder_section, finish=partial(render, for_print=for_print))
    makers = [(named_section if results.is_in_study else plain_section, results) for results in folders]
    sections = [*leading, *workers(delayed(make)(results, contrasts, for_paper) for make, results in makers)]
    files: dict[str, Content] = {}
    beside, taken, lacks_font = parts_folder(path).name, set[str](), False
    for section in sections:
        prefix = f"{section.title}-" if len(sections) > 1 else ""
        for part in (section, *section.parts):
            for sheet in (*part.sheets, *part.folded):
                name = _file_name(prefix + sheet.name, taken)
                files[f"{beside}/tables/{name}.md"] = as_markdown(sheet)
                files[f"{beside}/tables/{name}.tex"] = as_latex(sheet)
            for picture in part.pictures:
                name = _file_name(prefix + picture.name, taken, "figure ")
                files |= {f"{beside}/figures/{name}.{suffix}": content for suffix, content in picture.files.items()}
                lacks_font |= NO_FONT in picture.caption
    templates = Environment(loader=PackageLoader("nldacli.report", ""), autoescape=True, trim_blocks=True)
    templates.filters |= {"visible": visible, "base64": lambda content: base64.b64encode(content).decode()}
    templates.globals |= {"interval": INTERVAL, "warning": WARNING}
    title = folders[0].label if len(folders) == 1 else "nlda report"
    files[path.name] = templates.get_template("page.html").render(title=title, sections=sections)
    return write_output(path, files) + ([NO_FONT] if lacks_font else [])


def _file_name(wanted: str, taken: set[str], kind: str = "") -> str:
    name = re.sub(r"[^\w.+=-]+", "-", wanted).strip(".-").encode()[:200].decode(errors="ignore")
    while kind + name.casefold() in taken:
        name += "+"
    taken.add(kind + name.casefold())
    return name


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
