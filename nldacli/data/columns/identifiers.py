"""Recognising columns that are neither quantities nor categories: identifiers, codes, dates and the like."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from nldacli.data.columns.fields import Field, Labels
from nldacli.data.columns.inference import ABBREVIATED, WITH_UNIT
from nldacli.data.notation import is_number
from nldacli.errors import quoted

IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row[\W_]?(names?|number|id)?|#)|.*[a-z]I[Dd]")
PERSON = re.compile(
    r"(?i:(pat(ient)?|subj(ect)?|participant|person|individual|respondent|student|customer|client|user|animal|mouse"
    r"|rat|donor|speaker|volunteer)"
    r"[\W_]?(id|no|nr|num|number|code)?)"
)
PERSON_IDENTIFIER_NAME = re.compile(rf"(?i:id|pid|mrn|usubjid|(?=.*(id|no|nr|num|number|code)$){PERSON.pattern})")
POSTCODE_NAME = re.compile(r"(?i:zip|plz|(zip|post|postal)[\W_]?code)")

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\2(\d\d|\d{4})|[A-Za-z]{3,9} \d\d?, \d{4})"
    r"([ T]\d\d?:.*)?"
)
DATES = "dates, which are neither numbers nor categories (data.time splits by them)"
# Numbers in a form that we do not read, and what the user can do about it.
_COMPOUND_NUMBERS = {
    re.compile(r"[\d.,]+ ?[/x×] ?[\d.,]+"): "two numbers in one cell, such as {}; give each a column of its own",
    ABBREVIATED: "abbreviated amounts, such as {}; write them in full",
}
# These could as well be the levels of a true category, so they only explain a column that is left out anyway.
_OTHER_FORMS = {
    re.compile(r"[\d.,]+ ?[-–] ?[\d.,]+"): "ranges or codes, such as {} (data.categorical keeps a column)",
    re.compile(r"\d+:\d\d(:[\d.]+)?( ?[AaPp][Mm])?"): "times, such as {}; convert them to numbers",
    re.compile(rf"(?=.*[^\d.,\s()-]){WITH_UNIT.pattern}"): "numbers in several units, such as {}; convert them to one",
}
_ENOUGH_ROWS = 10  # fewer can all differ, or count up, by chance
_MANY_LEVELS = 1000
_FEW_LEVELS = 20


def reason_to_leave_out(name: str, field: Field, alone: bool) -> str | None:
    """Why a column is no input, or None. `alone` says that the table has no other."""
    identifier = "an identifier or row number (data.keep keeps a column)"
    if _INDEX_NAME.fullmatch(name):
        return identifier
    is_named = bool(IDENTIFIER_NAME.fullmatch(name))
    if isinstance(field, Labels):
        rows, levels = np.count_nonzero(field.codes >= 0), len(field.names)
        if all(map(_DATE.fullmatch, field.names)):
            return DATES
        examples = field.names[:_MANY_LEVELS]
        words = [text for text in examples if not is_number(text)]
        are_distinct = rows >= _ENOUGH_ROWS and levels > 0.9 * rows
        are_mostly_distinct = are_distinct or levels > max(_FEW_LEVELS, rows / 2)
        if words and not is_named:
            if (are_mostly_distinct or levels > 5 * _FEW_LEVELS) and (form := compound_form(words)):
                return form
            if are_mostly_distinct and (form := _common_form(words, _OTHER_FORMS)):
                return form
            if len(words) < 0.9 * len(examples) and are_mostly_distinct:
                return f"codes, such as {quoted(words[:1])} (data.categorical keeps a column)"
        if are_distinct and not words and not is_named:
            return "codes with leading zeros, nearly all different (data.numeric reads a column as numbers)"
        return identifier if are_distinct or ((is_named or levels > _MANY_LEVELS) and levels > rows / 2) else None
    present = field[~np.isnan(field)]
    enough = len(present) >= _ENOUGH_ROWS
    counts_rows = enough and not alone and present.min() in (0, 1) and np.ptp(present) == len(present) - 1
    if not (is_named or counts_rows) or (present != np.round(present)).any():
        return None
    distinct = np.count_nonzero(np.diff(np.sort(present))) + 1
    return identifier if distinct == len(present) or (is_named and distinct > len(present) / 2) else None


def compound_form(labels: Sequence[str]) -> str | None:
    """What to say of labels that are really numbers, such as 120/80."""
    return _common_form(labels[:_MANY_LEVELS], _COMPOUND_NUMBERS)


def _common_form(texts: Sequence[str], forms: Mapping[re.Pattern[str], str]) -> str | None:
    for pattern, reason in forms.items():
        alike = [text for text in texts if pattern.fullmatch(text)]
        if len(alike) > 0.7 * len(texts):
            return reason.format(quoted(alike[:1]))
    return None
