"""Labels that say yes or no: which of two classes is the positive one, and whether a box is ticked."""

import re

from nldacli.data.notation import without_zero_fraction

# These say what they mean beside any other label.
_YES = {"yes", "true", "positive", "pos", "present", "detected", "checked", "ja", "oui", "sí", "si", "sim", "wahr"}
_NO = {"no", "not", "non", "none", "false", "negative", "neg", "absent", "without", "unchecked", "nein", "nee", "não"}
# These do so only as a pair: 1 beside 2 is a mere code, and F beside M is no "false".
_PAIRS = {("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("n", "j"), ("f", "t"), ("-", "+"), ("control", "case")}
_PAIRS |= {("00", "01"), ("controls", "cases"), ("faux", "vrai"), ("falso", "verdadero"), ("off", "on")}
_TICKS = {"1", "y", "t", "x", "✓", "✔", "☑", "☒", "on", "selected"}
_NO_TICKS = {"0", "n", "f", "☐", "off", "not selected"}


def truth_of(label: str) -> bool | None:
    """Whether a cell says that its box is ticked. None for any other label."""
    word = without_zero_fraction(label).casefold()
    return True if word in _YES | _TICKS else False if word in _NO | _NO_TICKS else None


def affirmative_label(first: str, second: str) -> int | None:
    """The position of the label that says yes, as in 0 and 1, No and Yes, or "no stroke" and "stroke"."""
    labels = [without_zero_fraction(label).casefold() for label in (first, second)]
    says_yes = [_affirms(labels[0], labels[1]), _affirms(labels[1], labels[0])]
    return says_yes.index(True) if sum(says_yes) == 1 else None


def _affirms(label: str, other: str) -> bool:
    if (other, label) in _PAIRS or other in (f"non{label}", f"not{label}", f"no{label}"):
        return True
    words, other_words = (set(re.findall(r"[^\W\d_]+", text)) for text in (label, other))
    own, others = words - other_words, other_words - words
    return not own & _NO and bool(own & _YES or others & _NO)
