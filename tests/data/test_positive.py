import pytest


@pytest.mark.parametrize(
    "pair",
    [
        *("0/1", "0.0/1.0", "-1/1", "No/Yes", "FALSE/TRUE", "N/Y", "F/T", "control/case", "nein/ja", "nonspam/spam"),
        *("tested_negative/tested_positive", "no stroke/stroke", "Not detected/Detected", "2 = No/1 = Yes"),
    ],
)
def test_the_label_that_says_yes_is_positive_even_if_it_is_common(load, pair):
    no, yes = pair.split("/")
    data = load(f"x,y\n1.5,{yes}\n2.5,{yes}\n3.5,{no}\n")
    assert data.classes[data.positive] == yes


@pytest.mark.parametrize("pair", ["1/2", "F/M", "good/bad", "north/south"])
def test_of_other_labels_the_rarer_is_positive(load, pair):
    for rare, common in (pair.split("/"), pair.split("/")[::-1]):
        data = load(f"x,y\n1.5,{common}\n2.5,{common}\n3.5,{rare}\n")
        assert data.classes[data.positive] == rare
