"""Which of two classes is the one of interest, where the user does not say."""

import re

from nldacli.data.notation import without_zero_fraction

# These say what they mean beside any other label.
_YES = {"yes", "true", "positive", "pos", "present", "detected", "checked", "ja", "oui", "sí", "si", "sim", "wahr"}
_NO = {"no", "not", "non", "none", "false", "negative", "neg", "absent", "without", "unchecked", "nein", "nee", "não"}
# These do so only as a pair: 1 beside 2 is a mere code, and F beside M is no "false".
_PAIRS = {("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("n", "j"), ("f", "t"), ("-", "+"), ("control", "case")}
_PAIRS |= {("00", "01"), ("controls", "cases"), ("faux", "vrai"), ("falso", "verdadero"), ("off", "on")}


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
