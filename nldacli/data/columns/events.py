"""The column that says whether a follow-up ended in the event, as people code it, and the time that goes with it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.columns.aggregates import summary_rows
from nldacli.data.columns.fields import Fields, Labels
from nldacli.data.columns.targets import Target, read_target
from nldacli.data.notation import format_number, is_blank, label_meaning, truth_of
from nldacli.data.source import DataSource
from nldacli.errors import InputError, counted, quoted, suggest
from nldacli.targets.survival import Survival

EventCodes = Mapping[str, bool]  # whether each label means that the event happened

DEATH_WORDS = {"dead", "died", "death", "deceased", "expired"}
EVENT_WORDS = DEATH_WORDS | {"event", "failed", "failure", "relapse", "relapsed", "recurred", "recurrence"}
EVENT_WORDS |= {"progressed", "progression"}
_NO_EVENT_WORDS = {"alive", "living", "survived", "survivor", "censored", "censor", "cens", "censoring"}
_NO_EVENT_WORDS |= {"ongoing", "diseasefree", "no", "not", "non", "none", "without", "free"}
# Beside a known event these are censoring. Otherwise they may be the event, as a lost graft or customer is.
_LEAVING_WORDS = {"lost", "withdrawn", "withdrew"}
# In a column's name, these say that 1 is no event. CNSR is the name in CDISC's data sets.
_REVERSING_WORDS = {"censored", "cnsr", "alive", "living", "survived"}
# These are in use both ways: `cens` is 1 for an event in R's GBSG2, and 0 for one elsewhere.
_DOUBTFUL_WORDS = {"cens", "censor", "censoring", "censorship", "censure", "active", "retained", "no", "not", "non"}
_DOUBTFUL_ALONE = {"survival", "surv", "free"}  # unless the name also says that it is a status or an event


def words_of(text: str) -> list[str]:
    """In lower case. A capital within a word starts another."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def says_event(label: str) -> bool | None:
    """What a label says in its own words, whatever its column is called."""
    words = set(words_of(label))
    if truth_of(label) is not None:
        return None
    if words & {"no", "not", "non"} and words & {"alive", "censored", "survived"}:
        return None if "alive" in words else True
    if words & DEATH_WORDS and not words & {"no", "not", "non"}:  # also if it was without the disease
        return True
    return False if words & (_NO_EVENT_WORDS | _LEAVING_WORDS) else True if words & EVENT_WORDS else None


def _one_is_event(column: str) -> bool | None:
    words = set(words_of(column))
    if words_of(column)[-1:] == ["free"]:  # event_free may say who is, or be short for event-free survival
        return None
    if words & _DOUBTFUL_WORDS or (words & _DOUBTFUL_ALONE and not words & (EVENT_WORDS | {"status"})):
        return None
    if words & _REVERSING_WORDS:
        return None if words & EVENT_WORDS else False
    return True


def _meaning(label: str) -> object:
    """The same for labels that name one ending."""
    if set(words_of(label)) <= DEATH_WORDS and words_of(label):
        return "dead"
    return label_meaning(label) if truth_of(label) is None else int(bool(truth_of(label)))


def event_codes(labels: Sequence[str], column: str, positive: str | None = None) -> dict[str, bool]:
    """For a column with these labels. `positive` is the one that the user says is the event."""
    said = {label: says_event(label) for label in labels}
    endings = {_meaning(label): label for label in labels if said[label] is not False}
    if len(endings) + (False in said.values()) > 2:
        raise InputError(
            f"'{column}' (data.event) has more values than an event and censoring: {quoted(labels)}. Several causes "
            "are competing risks, which nlda does not model: to count the others as censored would overstate each "
            f"risk. For the time to any of them, join them, as in data.recode={{{column}: {{{labels[-1]}: "
            f"{labels[-2]}}}}}. A value that means unknown goes in data.missing."
        )
    if positive is not None:
        if _meaning(positive) not in map(_meaning, labels):
            raise InputError(f"'{column}' has no value '{positive}' (data.positive). {suggest(positive, labels)}")
        return {label: _meaning(label) == _meaning(positive) for label in labels}
    censored = [label for label in labels if said[label] is False]
    is_clear = any(said.values()) or any(_NO_EVENT_WORDS.intersection(words_of(label)) for label in censored)
    if (censored and is_clear) or all(said.values()):
        if len(endings) > 1:
            raise InputError(
                f"'{column}' (data.event) has two kinds of event, {quoted(labels)}. These are competing risks, which "
                "nlda does not model. If one is no event, name the other with data.positive."
            )
        return {label: said[label] is not False for label in labels}
    meanings, one_is_event = set(map(_meaning, labels)), _one_is_event(column)
    if one_is_event is not None and (meanings <= {0, 1} or meanings == {-1, 1}):
        return {label: (_meaning(label) == 1) == one_is_event for label in labels}
    if one_is_event and meanings == {1, 2}:  # as R's survival package reads them
        return {label: _meaning(label) == 2 for label in labels}
    if meanings - {0} and all(said[label] or _meaning(label) == 0 for label in labels):
        return {label: bool(said[label]) for label in labels}
    raise InputError(
        f"It is not clear which of {quoted(labels)} in '{column}' (data.event) means that the event happened. Name it "
        f"with data.positive, as in data.positive={labels[-1]}."
    )


def _codes_as_trained(labels: Sequence[str], column: str, trained: EventCodes) -> dict[str, bool]:
    """For a new table, whose values alone could mislead: a column of 1 may be all events or none."""
    known = {_meaning(label): is_event for label, is_event in trained.items()}
    if 1 not in known and 0 not in known and {0, 1} == set(map(_meaning, labels)):
        return event_codes(labels, column)
    if known == {1: True}:
        known[0] = False
    said = {label: says_event(label) for label in labels}
    if any(map(says_event, trained)):  # another word for an event may be another cause
        said = {label: False if says is False else None for label, says in said.items()}
    codes = {label: known.get(_meaning(label), said[label]) for label in labels}
    if unknown := [label for label, is_event in codes.items() if is_event is None]:
        raise InputError(
            f"'{column}' has {quoted(unknown)}, and in training it had {quoted(list(trained))}, of which "
            f"{quoted([label for label in trained if trained[label]])} was the event. Set data.recode for another "
            "coding. Another cause would be a competing risk, which nlda does not model."
        )
    return {label: bool(is_event) for label, is_event in codes.items()}


def _event_labels(fields: Fields, column: str) -> Labels:
    """With gaps for NA and its like, and for a row of totals."""
    labels = fields.labels(column)
    used = labels.select(np.delete(np.arange(len(labels.codes)), summary_rows(fields))).names
    kept = {_meaning(label) for label in used if not is_blank(label) or label.lower() == "none"}
    if not kept:
        raise InputError(f"{fields.table.label}: no row has a value for the event '{column}'. Check data.event.")
    gaps = [label for label in labels.names if _meaning(label) not in kept]
    return labels.without(gaps).select(np.arange(len(labels.codes)))


def reading_words(column: str, codes: EventCodes) -> str:
    events, others = ([label for label in codes if codes[label] == side] for side in (True, False))
    return f"'{column}' is {quoted(events)}" + (f"; {quoted(others)} is censored" if others else "") if events else ""


def read_training_follow_up(
    fields: Fields, names: Sequence[str], source: DataSource
) -> tuple[Target, Survival, EventCodes]:
    """`names` are those of the time and the event."""
    (time, event), table = names, fields.table
    labels = _event_labels(fields, event)
    codes = event_codes(labels.names, event, source.positive)
    if not any(codes.values()):
        raise InputError(
            f"{table.label} has no events: every '{event}' is {quoted(labels.names)}, which is read as censored. If "
            "it is the event, name it with data.positive."
        )
    target = _follow_up(fields, names, labels, codes)
    is_training = fields.file_rows(target.rows) < (table.test_start or np.inf)
    codes |= {code: codes[label] for code, label in table.value_labels.get(event, {}).items() if label in codes}
    return target, Survival.at(target.values[is_training], source.horizons, time), codes


def read_new_follow_up(fields: Fields, names: Sequence[str], trained: EventCodes) -> Target:
    labels = _event_labels(fields, names[1])
    return _follow_up(fields, names, labels, _codes_as_trained(labels.names, names[1], trained))


def _follow_up(fields: Fields, names: Sequence[str], labels: Labels, codes: EventCodes) -> Target:
    """The rows that have both a time and an event."""
    (time, event), times = names, fields.numbers(names[0])
    events = np.array([*(codes[label] for label in labels.names), np.nan])[labels.codes]
    if (times < 0).any():
        row = int(np.argmax(times < 0))
        raise InputError(
            f"{fields.place(row, time)}: the time {format_number(float(times[row]))} is negative. It is how long the "
            "row was followed: correct it or, if it means unknown, list it in data.missing."
        )
    for side, noun in (0, "censored rows"), (1, "rows with the event"):
        if 2 * np.isnan(times[events == side]).sum() > max(np.sum(events == side), 2):
            raise InputError(
                f"{fields.table.label}: the time '{time}' is missing in most {noun}, and to leave them out would "
                "distort every risk. Give each row the time to its event or, without one, to its last contact."
            )
    lacking = np.isnan(events) & ~np.isnan(times)
    if lacking.any() and not (events == 0).any():
        raise InputError(
            f"{fields.table.label}: '{event}' is empty in {counted(int(lacking.sum()), 'row')}, and no row is "
            "censored. If an empty cell means that there was no event, write 0 in it."
        )
    target = read_target(replace(fields, gathered=fields.gathered | {event: [events]}), (time, event), False)
    return replace(
        target, notices=[text.replace(quoted([time, event]), f"'{time}' or '{event}'") for text in target.notices]
    )
