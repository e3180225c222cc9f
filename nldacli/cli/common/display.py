"""Tables go to standard output; progress and notices go to standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import rich.progress
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from nldacli.cli.common.output import say
from nldacli.experiment.execution.progress import Display, Progress
from nldacli.report.prose.summary import summary_sheets, warning_lines
from nldacli.report.prose.verdict import verdict_of
from nldacli.report.tables.axes import axis_sheets
from nldacli.report.tables.coefficients import ratio_sheets
from nldacli.report.tables.details import class_sheets, cutoff_sheets, detail_sheets, horizon_sheets
from nldacli.report.tables.differences import contrast_sheets
from nldacli.report.tables.explanation import explanation_sheets, is_explanation
from nldacli.report.tables.intervals import Intervals
from nldacli.report.tables.scores import confusion_sheets, spread_sheet, training_sheet, window_sheets
from nldacli.report.tables.selection import finding_sheets, step_sheets
from nldacli.report.tables.sheets import Sheet
from nldacli.report.tables.shifts import lacks_outcome, screen_sheets
from nldacli.report.tables.study import study_details, study_sheets
from nldacli.report.tables.subgroups import subgroup_sheets
from nldacli.report.tables.verdicts import comparison_sheet
from nldacli.report.terminal import show
from nldacli.results.reading import Results

_MOST_CONFUSIONS = 8
_MOST_INPUTS = 10
_MOST_VERDICTS = 20
_SECONDS_BEFORE_FORECAST = 3


class Terminal(Display):
    def notify(self, text: str) -> None:
        say(text)

    def showing(self, progress: Progress) -> AbstractContextManager[object]:
        console, started = Console(stderr=True), time.monotonic()
        if not console.is_terminal:
            return nullcontext()
        return Live(
            console=console, transient=True, get_renderable=lambda: progress_line(progress, time.monotonic() - started)
        )


def progress_line(progress: Progress, seconds: float) -> Table:
    share = progress.share
    text = f"{progress.finished} of {progress.total} runs, {share:.0%} in {duration(seconds)}"
    if share > 0 and seconds >= _SECONDS_BEFORE_FORECAST:
        text += f", about {duration(seconds * (1 - share) / share)} left"
    line = Table.grid(padding=(0, 1))
    line.add_row(ProgressBar(1, share, width=20), text)
    return line


@contextmanager
def share_done(title: str) -> Iterator[Callable[[float], None]]:
    """A bar for one piece of work. Gives the function to call with the share that is done."""
    console = Console(stderr=True)
    with rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)


def duration(seconds: float) -> str:
    if seconds < 0.95:
        return f"{max(seconds, 0.1):.1f} s"
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def print_sheets(sheets: Iterable[Sheet]) -> None:
    """With a blank line between them, but for prose that leads into a table."""
    console, earlier = Console(), None
    for sheet in sheets:
        if earlier is not None and (earlier.header or not sheet.header):
            console.print()
        show(console, sheet)
        earlier = sheet


def print_results(results: Results, baseline: str | None = None, with_details: bool = False) -> None:
    """Any details come first, so that the summary is what stays on the screen."""
    if results.is_study:
        return print_sheets([*(study_details(results) if with_details else ()), *study_sheets(results, baseline)])
    if lacks_outcome(results):
        return print_sheets(screen_sheets(results, with_details))
    if is_explanation(results):
        return print_sheets([*axis_sheets(results, _MOST_INPUTS), *explanation_sheets(results, _MOST_INPUTS)])
    if results.table("verdicts") and not (with_details or baseline):
        screen = [*finding_sheets(results, _MOST_VERDICTS)]
        screen += [] if results.is_signature else [comparison_sheet(results)]  # a signature's curve has both models
        warnings = Sheet.prose("warnings", "", warning_lines(results))
        return print_sheets([*screen, warnings] if warnings.note else screen)
    intervals, sheets = Intervals(results), []
    if with_details or not intervals.models:  # a folder of format 1 has no intervals to make a summary from
        confusions = list(confusion_sheets(results))
        if len(confusions) > _MOST_CONFUSIONS:
            say(f"The confusion matrices are too many to print. They are in {results.folder / 'confusion.csv'}.")
            confusions = []
        sheets = [*step_sheets(results), *confusions, training_sheet(results), *axis_sheets(results, _MOST_INPUTS)]
    else:
        sheets = list(step_sheets(results))  # of a stepwise selection, whose steps are its answer
    sheets += finding_sheets(results)
    if with_details or not intervals.models:
        sheets += [spread_sheet(results), *class_sheets(intervals), *horizon_sheets(intervals)]
        sheets += [*detail_sheets(intervals), *window_sheets(results)]
        sheets += [*cutoff_sheets(intervals), *subgroup_sheets(intervals, verdict_of(intervals).model)]
        sheets += ratio_sheets(results)
    if with_details or baseline or not intervals.models:
        sheets += contrast_sheets([results], baseline)
    print_sheets([*sheets, *(summary_sheets(results) if intervals.models else ())])
