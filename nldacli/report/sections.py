"""What the page shows of one results folder, in the order in which a paper's author needs it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from nldacli.report.figures.axes import axis_plots
from nldacli.report.figures.canvas import Picture, Plot, label, render, styled
from nldacli.report.figures.curves import curve_plots
from nldacli.report.figures.explanation import explanation_plots
from nldacli.report.figures.learning import learning_plots
from nldacli.report.figures.ranks import rank_plots
from nldacli.report.figures.risk_groups import risk_group_plots
from nldacli.report.figures.scores import confusion_plots, fit_plots, row_plots
from nldacli.report.figures.selection import choice_plots
from nldacli.report.figures.shifts import shift_plots
from nldacli.report.figures.subgroups import forest_plots
from nldacli.report.prose.method import method_sheet
from nldacli.report.prose.summary import summary_sheets
from nldacli.report.prose.tripod import tripod_sheet
from nldacli.report.prose.verdict import verdict_of
from nldacli.report.tables.axes import axis_sheets
from nldacli.report.tables.coefficients import ratio_sheets
from nldacli.report.tables.data import data_sheets
from nldacli.report.tables.details import class_sheets, cutoff_sheets, detail_sheets, horizon_sheets
from nldacli.report.tables.explanation import explanation_sheets, is_explanation
from nldacli.report.tables.intervals import Intervals
from nldacli.report.tables.scores import confusion_sheets, spread_sheet, training_sheet, window_sheets
from nldacli.report.tables.selection import finding_sheets, step_sheets
from nldacli.report.tables.sheets import Sheet
from nldacli.report.tables.shifts import answer_sheet, headline_sheet, input_sheet, lacks_outcome
from nldacli.report.tables.study import study_details, study_sheets
from nldacli.report.tables.subgroups import subgroup_sheets
from nldacli.results.reading import Results

_MOST_CLASSES_OPEN = 8  # with more, the tables by class are long, and only the first is shown without a click
_MOST_CONFUSIONS_OPEN = 4
_MOST_INPUTS_EXPLAINED = 20


class Section(NamedTuple):
    title: str
    sheets: Sequence[Sheet]
    pictures: Sequence[Picture] = ()
    folded: Sequence[Sheet] = ()  # shown on a click
    folded_title: str = ""
    parts: Sequence["Section"] = ()
    opens_with_pictures: bool = False


def study_section(study: Results, baseline: str | None) -> Section:
    with styled():
        pictures = [render(plot) for plot in rank_plots(study)]
    details = list(study_details(study))
    return Section(study.label, study_sheets(study, baseline), pictures, details, "Each pair, and the other metrics")


def named_section(results: Results, contrasts: Sequence[Sheet], for_paper: bool) -> Section:
    """For a table of a study. Each sheet and figure names it, as it may go into a paper beside those of the others."""

    def titled(sheet: Sheet) -> Sheet:
        if sheet.title.startswith((f"{results.label}:", f"{results.label},")) or not (sheet.title or sheet.header):
            return sheet
        return replace(sheet, title=f"{results.label}: {sheet.title or 'continued'}")

    def named(section: Section) -> Section:
        sheets, folded = list(map(titled, section.sheets)), list(map(titled, section.folded))
        return section._replace(sheets=sheets, folded=folded, parts=list(map(named, section.parts)))

    def render_named(plot: Plot) -> Picture:
        plot.figure.suptitle(": ".join(filter(None, [label(results.label), plot.figure.get_suptitle()])), weight="bold")
        return render(plot._replace(caption=f"{results.label}: {plot.caption}"))

    return named(folder_section(results, contrasts, for_paper, render_named))


def folder_section(
    results: Results, contrasts: Sequence[Sheet], for_paper: bool = True, finish: Callable[[Plot], Picture] = render
) -> Section:
    """`for_paper` adds the data, the method and the checklist, which a page of many folders does without."""

    def drawn(*plots: Callable[[Results], Iterable[Plot]]) -> list[Picture]:
        with styled():
            return [finish(plot) for draw in plots for plot in draw(results)]

    if lacks_outcome(results):
        notes = Sheet.prose("notes", "", results.data["notices"])
        sheets = [headline_sheet(results), answer_sheet(results), input_sheet(results), notes]
        return Section(results.label, sheets, drawn(shift_plots))
    axis_tables = list(axis_sheets(results, _MOST_INPUTS_EXPLAINED))
    axes = Section("Discriminant axes", axis_tables, drawn(axis_plots), opens_with_pictures=True)
    if is_explanation(results):
        sheets = list(explanation_sheets(results, _MOST_INPUTS_EXPLAINED))[::-1]
        inputs = Section("Inputs and reasons", sheets, drawn(explanation_plots))
        return Section(results.label, [], parts=[axes, inputs] if axes.sheets or axes.pictures else [inputs])
    intervals = Intervals(results)
    by_class, confusions = list(class_sheets(intervals)), list(confusion_sheets(results))
    is_short = len(results.classes) <= _MOST_CLASSES_OPEN and len(confusions) <= _MOST_CONFUSIONS_OPEN
    shown, folded = (by_class[:1] + confusions, by_class[1:]) if is_short else (by_class[:1], by_class[1:] + confusions)
    details = [*contrasts, *horizon_sheets(intervals), *detail_sheets(intervals), *window_sheets(results)]
    cutoffs, chosen = list(cutoff_sheets(intervals)), verdict_of(intervals).model
    steps, subgroups = list(step_sheets(results)), list(subgroup_sheets(intervals, chosen))
    runs = [] if results.split == "external" else [training_sheet(results)]
    if intervals.models and len(results.table("runs")) > len(results.models):
        runs.append(spread_sheet(results))
    parts = [
        Section("Selection", list(finding_sheets(results)), drawn(choice_plots), steps, "Each step"),
        Section("Results", details, drawn(risk_group_plots, curve_plots, fit_plots)),
        Section("Cut-offs", cutoffs[:1], (), cutoffs[1:], "More tables of cut-offs"),
        Section("Subgroups", subgroups, drawn(lambda _: forest_plots(intervals, chosen))),
        Section("Ratios", list(ratio_sheets(results))),
        Section("By class", shown, drawn(confusion_plots), folded, "More tables by class"),
        axes,
    ]
    if for_paper and intervals.models:
        parts += [
            Section("Data", list(data_sheets(results)), drawn(shift_plots)),
            Section("Method", [method_sheet(results)]),
        ]
    parts.append(Section("The models", runs, drawn(learning_plots, row_plots)))
    if for_paper and intervals.models:
        parts.append(Section("TRIPOD+AI checklist", [tripod_sheet(results)]))
    summary = summary_sheets(results, for_page=True) if intervals.models else [spread_sheet(results, "summary")]
    filled = [part for part in parts if part.sheets or part.pictures or part.folded]
    return Section(results.label, summary, parts=filled)
