"""The failures that are explained to the user rather than traced, and the phrases that messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import SupportsIndex


class InputError(ValueError):
    """Bad input. The message names the file, the place and the remedy; the command exits with status 2."""


class DataUnavailableError(InputError):
    """A built-in data set that is neither at hand nor downloadable. The message says how to get it."""


class UnsuitedModelError(InputError):
    """A model for another kind of outcome than the table's. A study leaves it out on that table."""


class DataWarning(UserWarning):
    """Something in the data would make results too good, or wrong.

    `fit` gives it for copies of rows, a repeated id, an input that gives the target away, a missing-value code such
    as -999, and a column that it leaves out. Prediction gives it for rows far outside the training range.

    Examples
    --------
    >>> import warnings
    >>> from nldacli import DataWarning, FisherDiscriminant
    >>> X, y = [[31], [45], [52], [38], [-999], [60]], [0, 1, 1, 0, 0, 1]
    >>> with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
    ...     model = FisherDiscriminant().fit(X, y)
    >>> print(str(caught[0].message)[:52])
    Far from the other values, and so read as a gap with
    """


class TrainingError(RuntimeError):
    """One fit could not be finished. Other runs go on."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word or, failing that, lists some."""
    choices = list(known)
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices[:25])}{', …' if len(choices) > 25 else ''}."


def counted(number: SupportsIndex, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + ("es" if noun.endswith("s") else "s")
    return f"{number} {noun if number == 1 else plural}"


def quoted(names: Iterable[str], most: int = 6) -> str:
    """A list for a message, cut short where it is long."""
    shown = [f"'{name}'" if len(name) <= 60 else f"'{name[:57]}…'" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
