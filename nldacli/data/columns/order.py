"""The order of a target's classes: from `data.order`, or from a format that declares one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.columns.fields import Labels
from nldacli.data.columns.targets import Target
from nldacli.data.notation import clean, is_blank, is_number
from nldacli.data.readers.table import Table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted, suggest
from nldacli.targets.classes import Classes
from nldacli.targets.ordered import OrderedClasses


def check_order(order: Sequence[str], classes: Sequence[str], key: str) -> None:
    """It must name each class once, and nothing else."""
    if repeated := [name for name, count in Counter(order).items() if count > 1]:
        raise InputError(f"{key} names {quoted(repeated)} more than once. Name each class once, lowest first.")
    absent = [name for name in classes if name not in order]
    if invented := [name for name in order if name not in classes]:
        remedy = suggest(invented[0], absent) if absent else "Take it out."
        if len(order) == 1:
            remedy = "Give a list in brackets, as in [low, medium, high]."
        raise InputError(f"{key} names {quoted(invented)}, which no row has as its class. {remedy}")
    if absent:
        gaps = " If it is a gap, list it in data.missing." if key == "data.order" and any(map(is_blank, absent)) else ""
        raise InputError(f"{key} lacks {quoted(absent)}. Name every class, from the lowest to the highest.{gaps}")


def asked_task(source: DataSource) -> str | None:
    """`data.order` says that the target holds classes, whatever its values look like."""
    if not source.order:
        return source.task
    if source.task not in (None, Classes.task, OrderedClasses.task):
        raise InputError(f"data.order is for classes, and data.task is {source.task}. Remove one of them.")
    return OrderedClasses.task


def put_in_order(target: Target, task: str, table: Table, name: str, source: DataSource) -> tuple[Target, str]:
    """The target with its classes from lowest to highest, and its task, if it has an order."""
    classes, value_labels = target.classes or (), table.value_labels.get(name, {})
    is_declared = name in table.orders and source.task is None
    if not classes or not (is_declared or task == OrderedClasses.task):
        return target, task

    def as_classes(entries: Sequence[str]) -> list[str]:
        labels = Labels(tuple(map(clean, entries)), np.arange(len(entries)))
        by_name, by_code = labels.positions_in(classes), labels.renamed(value_labels).positions_in(classes)
        places = np.where(by_name >= 0, by_name, by_code)
        return [classes[place] if place >= 0 else entry for entry, place in zip(entries, places, strict=True)]

    notices = target.notices
    if source.order:
        order = as_classes(source.order)
        check_order(order, classes, "data.order")
    else:
        codes = [code for code in (*value_labels, *classes) if is_number(code)]
        entries = table.orders.get(name) or sorted(codes, key=lambda code: float(code.replace(",", ".")))
        recoded = [source.recodings.get(name, {}).get(entry, entry) for entry in entries]
        order = [each for each in dict.fromkeys(as_classes(recoded)) if each in classes]
        if len(order) < len(classes):
            unplaced = f"The place of {quoted(each for each in classes if each not in order)} in the order of '{name}'"
            raise InputError(f"{unplaced} is not known. Set data.order, or data.task=classification for no order.")
        if is_declared and len(order) > 2:
            notices = [
                *notices,
                f"'{name}' is ordered, as the file says. To ignore that, set data.task=classification.",
            ]
    if len(order) == 2 and not source.order:  # two classes have no use for an order
        return target, Classes.task
    ranks = np.array([order.index(each) for each in classes])
    ordered = replace(target, values=ranks[target.values], classes=tuple(order), notices=notices)
    return ordered, OrderedClasses.task if len(order) > 2 else Classes.task
