from pathlib import Path

import click

from nldacli.errors import InputError

_BESIDE_RESULTS = "*"


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--html",
    metavar="[FILE]",
    is_flag=False,
    flag_value=_BESIDE_RESULTS,
    help="Also write a page with figures, and PNG, PDF, SVG, Markdown and LaTeX files.  [default: DIR/report.html]",
)
@click.option(
    "--details",
    "with_details",
    is_flag=True,
    help="Print every table: confusion, discriminant axes, calibration, cut-offs, differences and training.",
)
@click.option(
    "--axes",
    nargs=2,
    type=click.IntRange(1),
    metavar="I J",
    help="Write the page, with the rows also on this pair of discriminant axes.",
)
@click.option("--baseline", metavar="MODEL", help="The model to compare the others with.  [default: the first]")
@click.option(
    "--published",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Compare with the figures in this CSV file, and write DIR/comparison.csv. Claims in NAME-claims.yaml, "
    "beside NAME.csv, are tested into DIR/claims.csv.",
)
def report(
    folders: tuple[Path, ...],
    html: str | None,
    with_details: bool,
    axes: tuple[int, int] | None,
    baseline: str | None,
    published: Path | None,
) -> None:
    """Show results again, without training.

    DIR is a results folder, or has some below it; the default is results/. Several folders are compared.
    """
    from nldacli.cli.common.display import print_results, print_sheets
    from nldacli.cli.common.output import say, say_notes
    from nldacli.report.prose.summary import case_line
    from nldacli.report.reproduction import compare_with_published
    from nldacli.report.tables.differences import contrast_sheets
    from nldacli.report.tables.explanation import is_explanation
    from nldacli.report.tables.scores import overview_sheet
    from nldacli.report.tables.sheets import Sheet
    from nldacli.report.tables.shifts import lacks_outcome
    from nldacli.results.folder import PAGE
    from nldacli.results.reading import find_results

    folders = folders or (Path("results"),)
    if axes and axes[0] == axes[1]:
        raise InputError("--axes takes two different axes, such as 1 3.")
    html = html or (_BESIDE_RESULTS if axes else None)
    page = None if html is None else folders[0] / PAGE if html == _BESIDE_RESULTS else _named_page(Path(html))
    every = find_results(folders)
    studies = [results for results in every if results.is_study]
    members = [member for study in studies for member in study.members()]
    every = [results for results in every if not results.is_study] + (members if published else [])
    unscored = [results for results in every if is_explanation(results) or lacks_outcome(results)]
    found = [results for results in every if results not in unscored]
    contrasts = list(contrast_sheets(found, baseline)) if found else []
    overview = [overview_sheet(found), *contrasts] if len(found) > 1 else []
    summary: list[Sheet] = []
    details: list[Sheet] = []
    for study in () if published else studies:
        print_results(study, baseline, with_details)
    if published is not None:
        summary, details, written, notes = compare_with_published(published, found, folders[0])
        print_sheets(summary)
        say_notes(notes)
        say(f"The details are in {' and '.join(map(str, written))}.")
    elif overview and not with_details:
        print_sheets(overview)
    else:
        for results in found or unscored:
            if cases := case_line(results):
                say(cases)
            print_results(results, None if overview else baseline, with_details)
        print_sheets(overview)
    if page is not None:
        from nldacli.report.page import parts_folder, write_page
        from nldacli.report.sections import Section, study_section

        leading = [Section("Published", summary, (), details, "Every figure and claim")] if summary else []
        if overview:
            shown, folded = ([], overview) if summary else (overview, [])
            leading.append(Section("Comparison", shown, (), folded, "All models, and their differences"))
        leading += [study_section(study, baseline) for study in studies]
        shown_folders = [*found, *unscored, *([] if published else members)]
        for results in shown_folders:
            results.asked_axes = axes
        say_notes(write_page(page, leading, shown_folders, [] if overview or studies else contrasts))
        say(f"The page is {page}; its figures and tables are in {parts_folder(page)}.")


def _named_page(page: Path) -> Path:
    """A file that never was a report is more likely named by mistake than meant to be moved aside."""
    from nldacli.report.page import parts_folder
    from nldacli.results.replacing import read_record

    if page.is_dir() or (page.exists() and page.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"--html takes the page to write, such as report.html, and {page} is something else.")
    if page.exists() and page.stat().st_size and not (read_record(page) or (parts_folder(page) / "tables").is_dir()):
        raise InputError(f"{page} is not a page that nlda wrote. Give --html another file, or remove that one.")
    return page
