"""The arguments and options that commands share. It is imported for `--help`, and so is light."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nldacli.errors import InputError, suggest

if TYPE_CHECKING:
    from nldacli.data.source import DataSource

ABOUT_ROWS = ("id", "group", "time", "date_order", "independent", "weight", "count", "sampling_weights", "positive")

model_argument = click.argument("model", type=click.Path(path_type=Path))
table_argument = click.argument("table", type=click.Path(exists=True, path_type=Path))
level_option = click.option(
    "--level", type=float, metavar="SHARE", help="The share of new values that low and high enclose.  [default: 0.9]"
)


def set_option(text: str) -> Callable[..., Any]:
    return click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help=text)


def folder_option(text: str) -> Callable[..., Any]:
    return click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help=text)


def file_option(metavar: str, text: str, required: bool = True) -> Callable[..., Any]:
    file = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", metavar=metavar, required=required, type=file, help=text)


def tables_read(table: Path, given: "DataSource") -> list[Path]:
    return [table] if given.labels is None else [table, given.labels]


def how_to_read(table: Path, settings: tuple[str, ...], command: str, also: tuple[str, ...] = ()) -> "DataSource":
    """How to read a table for a saved model, from --set. `also` are other keys of `data` that the command takes."""
    from nldacli.data.source import READING_KEYS, DataSource
    from nldacli.experiment.spec.document import apply_setting, parse
    from nldacli.experiment.spec.parsing import check

    allowed = [f"data.{key}" for key in (*READING_KEYS, "missing", *also)]
    document = parse("data: {}", "--set")
    for setting in settings:
        steps = setting.partition("=")[0].strip().split(".")
        key = ".".join(steps[:2])  # the rest names a column, as in data.recode.sex
        if key not in allowed:
            raise InputError(f"--set {setting}: {command} can only set how to read. {suggest(key, allowed)}")
        apply_setting(document, setting)
    return check(DataSource, document.content["data"] | {"path": table}, document, ("data",))
