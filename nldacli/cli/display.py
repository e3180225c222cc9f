"""Tables go to standard output; progress and notices go to standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from nldacli.report.tables.differences import contrast_sheets
from nldacli.report.tables.scores import confusion_sheets, score_sheets
from nldacli.report.tables.selection import finding_sheets, step_sheets
from nldacli.report.tables.sheets import Sheet, visible
from nldacli.report.terminal import show
from nldacli.results.reading import Results

_MOST_CONFUSIONS = 8
_MOST_CLASSES = 30


def say(text: str) -> None:
    click.echo("\n".join(map(visible, text.split("\n"))), err=True)


class Terminal:
    notify = staticmethod(say)

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[], None]]:
        console = Console(stderr=True)
        columns = ("Runs", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            yield partial(bar.advance, bar.add_task("", total=total))


def print_sheets(sheets: Iterable[Sheet]) -> None:
    console = Console()
    for sheet in sheets:
        show(console, sheet)


def print_results(results: Results, baseline: str | None = None) -> None:
    """The details first, so that the summary is what stays on the screen."""
    contrasts, confusions = list(contrast_sheets([results], baseline)), list(confusion_sheets(results))
    if len(confusions) > _MOST_CONFUSIONS or len(results.classes or ()) > _MOST_CLASSES:
        say(f"The confusion matrices are too many to print. See {results.folder / 'confusion.csv'}, or report --html.")
        confusions = []
    summary, training = score_sheets(results)
    print_sheets([*step_sheets(results), *confusions, training, *finding_sheets(results), summary, *contrasts])
