import io

import arff
import pytest
from scipy.io.arff import loadarff

from nldacli.data.dataset import Column
from nldacli.errors import InputError

HEAD = "@relation r\n@attribute level numeric\n@attribute class {ill,well}\n@data\n"


def test_why_the_reader_is_our_own():
    """If this fails, a library has learnt the format and could replace readers/arff.py."""
    commented, weighted = HEAD + "1.5,well % checked\n", HEAD + "1.5,well,{2}\n"
    keel = HEAD.replace("numeric", "real [0, 9]") + "1.5, well\n"
    for text in (commented, weighted, keel):
        with pytest.raises(arff.ArffException):
            arff.loads(text)
    with pytest.raises(ValueError, match="checked"):
        loadarff(io.StringIO(commented))
    assert loadarff(io.StringIO(weighted))[0].tolist() == [(1.5, b"well")]  # the weight is lost


def test_comments_and_weights(case, load, write):
    assert case("comments.arff").classes == ("ill", "well")
    data = case("weights.arff")
    assert (data.weights[:4].tolist(), data.target_names, len(data.columns)) == ([2, 2, 1, 3], ("class",), 2)
    data = load(HEAD + "1,ill, {0.5} % why\n2,well\n", test_path=write(HEAD + "3,ill\n", "test.arff"))
    assert data.weights.tolist() == [0.5, 1, 1]


@pytest.mark.parametrize("block_size", [None, 200])
def test_quotes_and_escapes_agree_with_liac_arff(load, monkeypatch, block_size):
    if block_size:
        monkeypatch.setattr("nldacli.data.readers.text.BLOCK_BYTES", block_size)
        monkeypatch.setattr("nldacli.data.readers.text.FEWEST_LINES", 1)
    labels = sorted(["it's", 'say "no" now', "50%", "a,b", "back\\slash", "two\nlines", "tab\there", "{x}", "plain"])
    attributes = [("the dose", "NUMERIC"), ("class", labels)]
    rows = [[row / 2, labels[row % 9]] for row in range(90)] + [[row / 3, "plain"] for row in range(90)]
    data = load(arff.dumps({"relation": "r", "attributes": attributes, "data": rows}))
    assert data.columns == (Column("the dose"),)
    assert [[value, data.classes[label]] for (value,), label in zip(data.inputs, data.target, strict=True)] == rows


def test_sparse_rows_leave_out_zeros_and_first_levels(load):
    data = load(HEAD + "{0 2.5, 1 well}\n{}\n{1 'well'}, {3}\n4 ill\n")
    assert (data.inputs[:, 0].tolist(), data.target.tolist()) == ([2.5, 0, 0, 4], [1, 0, 1, 0])
    assert data.weights.tolist() == [1, 1, 3, 1]


def test_declared_types_come_before_the_cells(load):
    head = "@relation r\n@attribute n integer\n@attribute s string\n"
    head += "@attribute d date yyyyMMdd\n@attribute y {0,1}\n@data\n"
    data = load(head + "007,1,20200101,0\n2.5,2,20200105,1\n")
    assert (data.columns, data.inputs[:, 0].tolist()) == ((Column("n"), Column("s", ("1", "2"))), [7, 2.5])


def test_keel_names_its_inputs_and_gaps(load):
    head = "@relation r\n@attribute a real [0, 9]\n@attribute b {u, v}\n@attribute c real\n@attribute y {p, q}\n"
    data = load(head + "@inputs a, b\n@outputs y\n@data\n1, <null>, 5, p\n2, u, 6, q\n3, v, 6, q\n")
    assert data.columns == (Column("a"), Column("b", ("u", "v")))
    assert "1 in 'b'" in " ".join(data.notices)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,ill\n2,wel\n", "line 6, column 'class': 'wel' is not among the declared"),
        (HEAD + "low,ill\nhigh,well\n", "line 5, column 'level': 'low' is not a finite number"),
        (HEAD + "{7 1}\n", "line 5: a sparse row"),
        (HEAD.replace("numeric", "relational"), "line 2.*'relational'"),
    ],
)
def test_a_faulty_file_is_explained(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
