import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nldacli.data.new_rows import load_labelled, load_new_rows
from nldacli.errors import InputError

ROWS = "0.5,red,3,a\n1.5,blue,4,b\n2.5,red,5,a\n3.5,blue,7,b\n"
NAMED = "x,colour,n,y\n" + ROWS


@pytest.fixture
def read(load, write):
    def read(training, new, **keys):
        rows = load_new_rows(write(new, "new.csv"), load(training, **keys))
        return rows.inputs, rows.notices

    return read


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (NAMED, "x,colour,n,y\n1.5,red,2,a\n"),
        (NAMED, "x,colour,n,y\n1.5,red,2,\n"),
        (NAMED, "n,note,colour,x\n2,hello,red,1.5\n"),
        (NAMED, "x;colour;n\n1,5;Red;2\n"),
        (NAMED, "1.5,red,2\n"),
        (NAMED, "N,Colour,X\n2,red,1.5\n"),
        (NAMED, "X,n,colour,x\n9,2,red,1.5\n"),
        (ROWS, "1.5,red,2,a\n"),
        (ROWS, "1.5,red,2\n"),
        (ROWS, "1.5 red 2"),
    ],
)
def test_one_row_is_matched_to_the_model(read, training, new):
    assert read(training, new)[0].tolist() == [[1.5, 1, 2]]


def test_a_row_with_no_input_is_named(read):
    inputs, notices = read(NAMED, "x,colour,n\n-,,-\n1.5,red,2\n")
    assert len(inputs) == 2
    assert "No input is known in 1 row of new.csv, first in line 2." in notices[-1]


def test_a_headerless_file_may_lack_a_leading_target(read):
    assert read("a,1,2\nb,3,4\na,5,6\n", "7,8\n9,10\n", target="1")[0].tolist() == [[7, 8], [9, 10]]


def test_a_single_column_with_decimal_commas(read):
    assert read("x;y\n0,5;a\n1,5;b\n2;a\n", "x\n1,5\n2,250\n")[0].tolist() == [[1.5], [2.25]]


def test_new_categories_and_gaps_keep_their_rows(read):
    inputs, notices = read(NAMED, "x,colour,n\n1,green,gone\n,blue,2\n", missing="gone")
    assert_array_equal(inputs, [[1, np.nan, np.nan], [np.nan, 0, 2]])
    assert "'green'" in notices[0]
    assert "2 missing values" in notices[1]


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        (NAMED, "x,color,n\n1,red,2\n", "lacks 'colour'.*Did you mean 'color'"),
        (NAMED, "x,colour,n\nlow,red,2\n", "line 2, column 'x': 'low'"),
        (ROWS, "1,red\n", "has 2 columns.*had 4"),
    ],
)
def test_a_file_that_does_not_fit_is_explained(read, training, new, message):
    with pytest.raises(InputError, match=message):
        read(training, new)


@pytest.mark.parametrize(("trained", "new"), [(("False", "True"), "1\n0"), (("0", "1"), "TRUE\nFALSE")])
def test_true_and_false_are_one_and_zero(read, trained, new):
    training = "flag,y\n" + "{},a\n{},b\n".format(*trained) * 2
    inputs, notices = read(training, f"flag\n{new}\n", categorical=["flag"])
    assert (inputs.tolist(), notices) == ([[1], [0]], ())


@pytest.mark.parametrize("empty", [",,", ""])
def test_empty_cells_keep_their_row_and_a_blank_line_is_none(load, write, empty):
    rows = load_new_rows(write(f"a,b,c\n1.5,1,2\n{empty}\n2.5,1,3\n", "new.csv"), load("a,b,c,y\n1,1,2,u\n3,2,3,v\n"))
    assert rows.has_input.tolist() == ([True, False, True] if empty else [True, True])


VISITS = "who,x,y\n007,0.5,well\n008,1.5,\n\nNA,2.5,ill\n1.50,3.5,well\n"


def test_rows_keep_their_ids_and_numbers(load, write):
    data = load(VISITS, id="who", test_path=write("x,y,who\n1,,a\n2,ill,b\n", "test.csv"))
    assert (data.id_name, data.ids.tolist()) == ("who", ["007", "NA", "1.50", "b"])
    assert data.row_numbers.tolist() == [1, 3, 4, 2]
    assert [(column.name, column.range) for column in data.columns] == [("x", (0.5, 3.5))]


def test_the_positive_class_is_the_rarer_of_two_unless_named(load):
    assert [load(VISITS, id="who", positive=name).positive for name in (None, "well", "Well")] == [0, 1, 1]
    assert load(NAMED).positive == 1
    assert [load(NAMED + "1,red,2,c\n", positive=name).positive for name in (None, "c")] == [None, 2]
    with pytest.raises(InputError, match=r"no class 'wel' \(data.positive\). Did you mean 'well'"):
        load(VISITS, id="who", positive="wel")


def test_cells_are_kept_as_typed_beside_predictions(load, write):
    model = load(VISITS, id="who")
    rows = load_new_rows(write("note,x,who\nhi,2.50,01\n,3,\n", "new.csv"), model, keep=["x", "note"])
    assert {name: cells.tolist() for name, cells in rows.texts.items()} == {
        "who": ["01", ""],
        "x": ["2.50", "3"],
        "note": ["hi", ""],
    }
    assert (rows.id_name, rows.has_target, rows.inputs.tolist()) == ("who", False, [[2.5], [3]])
    assert load_new_rows(write("x\n1\n", "new.csv"), model).id_name is None
    with pytest.raises(InputError, match=r"no column 'not'\. Did you mean 'note'"):
        load_new_rows(write("x,note\n1,a\n", "new.csv"), model, keep=["not"])


def test_a_labelled_table_gets_the_models_classes(load, write):
    model = load("x,y\n1.5,01\n2.5,02\n3.5,02\n")
    data = load_labelled(write("Y,x\n1,4\n,5\n1.0,6\n", "new.csv"), model)
    assert (data.classes, data.target.tolist(), data.positive) == (("01", "02"), [0, 0], 0)
    assert (data.inputs.tolist(), data.row_numbers.tolist()) == ([[4], [6]], [1, 3])
    with pytest.raises(InputError, match="line 2, column 'y': the training rows have no class '3'"):
        load_labelled(write("y,x\n3,4\n", "new.csv"), model)
