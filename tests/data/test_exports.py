"""Tables as survey tools and registries export them give what the clean table gives."""

from dataclasses import replace
from itertools import compress, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nldacli.data.columns.answers import find_separator
from nldacli.data.columns.gap_codes import find_gap_codes, without_gap_codes
from nldacli.data.dataset import Column
from nldacli.data.loading import load_dataset
from nldacli.data.new_rows import load_labelled, load_new_rows
from nldacli.data.source import DataSource
from nldacli.errors import InputError
from nldacli.models.archive import SavedModel, load_model, model_bytes
from nldacli.models.kinds import KINDS
from nldacli.models.predictor import fit_predictor

CASES = Path(__file__).parents[1] / "cases"
REGIONS = dict(zip(*(pd.read_csv(CASES / name, dtype=str).region for name in ("codes.csv", "clean.csv")), strict=True))
RNG = np.random.default_rng(0)
MEASURED = RNG.normal(120, 25, 200).round()


def read(path, **keys):
    return load_dataset(DataSource(path=CASES / path, **keys))


def names(data):
    return [column.name for column in data.columns]


def trained(data, write):
    fit = fit_predictor(KINDS["logistic"].options(kind="logistic"), data, np.arange(len(data.inputs)), 0)
    return load_model(write(model_bytes(SavedModel.of(fit.model, data)), "model.npz"))


def new_inputs(path, model, **keys):
    return load_new_rows(CASES / path, model, DataSource(path=path, **keys)).inputs


@pytest.fixture(scope="module")
def clean():
    return read("clean.csv")


@pytest.mark.parametrize(
    ("training", "keys", "new"),
    [
        ("ticks.csv", {}, "ticks.csv"),
        ("ticks.csv", {}, "clean.csv"),
        ("latin.csv", {"encoding": "cp1252"}, "clean.csv"),
        ("labelled.sav", {}, "codes.csv"),
        ("codes.csv", {"recode": {"region": REGIONS}}, "labelled.sav"),
    ],
)
def test_an_export_gives_the_clean_predictions(clean, write, training, keys, new):
    model = trained(read(training, **keys), write)
    expected = trained(clean, write).predictor.predict(clean.inputs).probabilities
    assert_allclose(model.predictor.predict(new_inputs(new, model)).probabilities, expected, atol=1e-6)
    assert_array_equal(load_labelled(CASES / new, model).target, clean.target)


class TestNewTables:
    def test_a_model_of_codes_reads_a_labelled_file(self):
        for keys in ({}, {"categorical": "region"}):
            codes = read("codes.csv", **keys)
            assert_array_equal(new_inputs("labelled.sav", codes), codes.inputs)

    def test_a_stored_encoding_is_ignored(self, clean):
        stored = replace(clean, read_options={**clean.read_options, "encoding": "cp1252"})
        assert_array_equal(new_inputs("clean.csv", stored), clean.inputs)

    def test_a_column_without_a_known_value_is_refused(self, clean):
        with pytest.raises(InputError, match=r"no value of 'region' is known.*data\.recode.*data\.new_levels"):
            new_inputs("codes.csv", clean)
        assert np.isnan(new_inputs("codes.csv", clean, new_levels="region")[:, 3]).all()

    def test_recode_matches_labels_and_classes(self, load, write):
        model = load("sex,y\nFemale,ill\nMale,well\nMale,ill\n")
        new = write("sex,y\nM,w\nF,ill\n", "new.csv")
        with pytest.raises(InputError, match=r"data\.recode"):
            load_new_rows(new, model)
        recode = {"sex": {"F": "Female", "M": "Male"}, "y": {"w": "well"}}
        data = load_labelled(new, model, DataSource(path=new, recode=recode))
        assert (data.inputs.tolist(), data.target.tolist()) == ([[1], [0]], [1, 0])
        with pytest.raises(InputError, match="no column 'gender'"):
            new_inputs(new, model, recode={"gender": {"F": "Female"}})

    @pytest.mark.parametrize(("no", "yes", "gap"), [("0", "1", ""), ("No", "Yes", "NA")])
    def test_ticks_are_not_taken_for_yes_and_gaps(self, load, write, no, yes, gap):
        model = load(f"dose,box,y\n1.5,{no},a\n2.5,{yes},b\n3.5,{no},b\n")
        new = write("dose,box\n" + f"2,{gap}\n2,{yes}\n" * 10, "new.csv")
        with pytest.raises(InputError, match=r"column of ticks.*data\.recode.*data\.new_levels"):
            new_inputs(new, model)
        assert new_inputs(new, model, recode={"box": {gap: no}})[:2, 1].tolist() == [0, 1]
        assert_array_equal(new_inputs(new, model, new_levels="box")[:2, 1], [np.nan, 1])

    @pytest.mark.parametrize(("trained", "new"), [((0, 1), (1, 2)), ((1, 2), (0, 1)), ((0, 1), (-1, 1))])
    def test_two_codes_may_not_change(self, load, write, trained, new):
        model = load("dose,sex,y\n1.5,{0},a\n2.5,{1},b\n3.5,{0},b\n".format(*trained))
        path = write("dose,sex\n" + "2,{}\n2,{}\n".format(*new) * 10, "new.csv")
        with pytest.raises(InputError, match=r"'sex' has the codes.*data\.recode.*data\.new_levels"):
            new_inputs(path, model)
        recode = {"sex": dict(zip(map(str, new), map(str, trained), strict=True))}
        assert new_inputs(path, model, recode=recode)[:2, 1].tolist() == list(trained)
        assert new_inputs(write("dose,sex\n" + "2,0\n2,1\n2,2\n" * 10, "more.csv"), model)[2, 1] == 2

    def test_checked_is_1(self, load, write):
        model = load("box,y\nChecked,a\nUnchecked,b\nChecked,b\n")
        assert new_inputs(write("box\n0\n1\n", "new.csv"), model).tolist() == [[1], [0]]

    def test_a_scale_may_come_with_the_labels_of_its_ends(self, tmp_path, write):
        labels = {"pain": {1: "None", 5: "Always", 9: "Refused"}}
        table = pd.DataFrame({"pain": [1.0, 2, 3, 5, 9], "y": list("ababa")})
        pytest.importorskip("pyreadstat").write_sav(
            table, str(tmp_path / "t.sav"), variable_value_labels=labels, missing_ranges={"pain": [9]}
        )
        new = write("pain\nNone\n2\nAlways\nRefused\n#NULL!\n.a\n")
        assert_array_equal(new_inputs(new, read(tmp_path / "t.sav"))[:, 0], [1, 2, 5, np.nan, np.nan, np.nan])

    def test_the_label_of_a_declared_gap_is_no_class(self, tmp_path, write):
        table = pd.DataFrame({"dose": [1.5, 2, 3, 5], "y": [1.0, 2, 1, 9]})
        about = {"variable_value_labels": {"y": {1: "Ill", 2: "Well", 9: "Refused"}}, "missing_ranges": {"y": [9]}}
        pytest.importorskip("pyreadstat").write_sav(table, str(tmp_path / "t.sav"), **about)
        new = write("dose,y\n1,Refused\n2,Well\n")
        assert load_labelled(new, read(tmp_path / "t.sav")).target.tolist() == [1]

    def test_numbers_as_names_are_matched(self):
        expected = pd.read_csv(CASES / "spectra-new.csv").to_numpy()
        assert_array_equal(new_inputs("spectra-new.csv", read("spectra.csv", header=True)), expected)

    def test_a_header_is_not_predicted_because_training_had_none(self, load, write):
        model = load("1.5,u,a\n2.5,v,b\n3.5,u,a\n", header=False)
        for text in ("dose,kind\n2,v\n", "2,v\n"):
            assert new_inputs(write(text, "new.csv"), model).tolist() == [[2, 1]]

    @pytest.mark.parametrize("training", ["clean.csv", "ticks.csv"])
    def test_a_row_without_a_known_input_keeps_its_line_and_is_not_evaluated(self, write, training):
        model = read(training)
        assert np.isnan(new_inputs("units-row.csv", model)).all(axis=1).tolist() == [True] + [False] * 5
        new = write("age,smoker,diabetes,region,stroke\n50,1,0,Málaga,0\n-,-,-,-,1\n,,,,\n60,0,0,Cádiz,1\n")
        assert load_new_rows(new, model).has_input.tolist() == [True, False, False, True]
        assert load_labelled(new, model).inputs[:, 0].tolist() == [50, 60]


class TestSurveyHeaders:
    def test_surveymonkey_names_its_options_in_a_second_row(self, load):
        rows = "F,Asthma,,,yes\nM,,Gout,Acne,no\nM,Asthma,Gout,,no\n"
        data = load(f"Sex,Which?,,,Ill\nResponse,Asthma,Gout,Acne,Response\n{rows}")
        assert names(data) == ["Sex", "Which? - Asthma", "Which? - Gout", "Which? - Acne"]
        assert data.inputs.tolist() == [[0, 1, 0, 0], [1, 0, 1, 1], [1, 1, 1, 0]]

    def test_response_may_be_a_class(self, load):
        assert len(load("arm,y\nA,Response\nB,Progression\nA,Response\n").inputs) == 3

    def test_one_answer_from_qualtrics(self, load, write):
        new = write('Q1,Q2\nHow old?,Sex?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n50,M\n', "new.csv")
        assert new_inputs(new, load("Q1,Q2,y\n40,F,a\n65,M,b\n51,F,b\n")).tolist() == [[50, 1]]


class TestAnswers:
    @pytest.mark.parametrize(("separator", "quote"), [(", ", ""), (",", ""), (", ", '"'), (";#", ""), ("、", "")])
    def test_an_answer_may_hold_commas_and_brackets(self, load, write, separator, quote):
        answers = ["Cancer, any kind", "Pain (head, neck)", "Yes, at home", "Yes, at work", "b) Gout"]
        ticked = list(product((0, 1), repeat=len(answers)))

        def table(separator, quote=""):
            cells = [separator.join(f"{quote}{each}{quote}" for each in compress(answers, row)) for row in ticked]
            return pd.DataFrame({"q": cells, "y": list("abbab" * 7)[:32]}).to_csv(index=False)

        data = load(table(separator, quote))
        assert names(data) == [f"q={answer}" for answer in answers]
        assert_array_equal(data.inputs, ticked)
        for other in (";", ", "):
            assert_array_equal(new_inputs(write(table(other), "new.csv"), data), ticked)

    def test_each_answer_is_a_flag(self):
        data, table = read("several-answers.csv"), pd.read_csv(CASES / "several-answers.csv")
        expected = table.history.str.get_dummies(", ").drop(columns="None", errors="ignore")
        assert names(data)[:-2] == [f"history={answer}" for answer in expected]
        assert_array_equal(data.inputs[:, :-2], expected)

    def test_keys_name_single_flags_and_a_new_table_may_have_another_separator(self, write):
        data = read("several-answers.csv", features=["history=Gout", "age"])
        assert names(data) == ["history=Gout", "age"]
        new = write("history,age\nAsthma;gout,50\nAsthma,60\n,70\n")
        assert new_inputs(new, data).tolist() == [[1, 50], [0, 60], [0, 70]]
        assert "history=Gout" not in names(read("several-answers.csv", drop="history=Gout"))
        with pytest.raises(InputError, match="no flag 'history=Goat'"):
            read("several-answers.csv", features="history=Goat")

    @pytest.mark.parametrize(
        ("cells", "separator"),
        [
            (["a", "b", "a;b"], ";"),
            (["['a']", "['a', 'b']", "['b']", "[]"], ","),
            (["a", "b", "c", "a b", "a c", "a b c"], " "),
            (["Yes, often", "Yes, rarely", "No"], None),
            (["Married", "Married, apart", "Single", "Single, never married"], None),
            (["good", "very good", "bad", "very bad"], None),
            ([f"{sex}, {age}" for sex in "FM" for age in ("young", "middle", "old")], None),
            ([*(f"Firm {n}" for n in range(40)), "Firm 1, Inc.", "Inc., Firm 2", "Firm 3, Inc.", "FIRM 4"], None),
            ([f"{start},{end}" for start in "ABCD" for end in "ABCD" if start != end], None),
        ],
    )
    def test_only_answers_that_combine_freely_are_split(self, cells, separator):
        assert find_separator(cells) == separator

    def test_numbered_answers_and_a_tick_of_1(self, load):
        data = load("asked,box,y\n" + "1,1,a\n2,,b\n1;2,,a\n2,1,b\n1,,a\n" * 3)
        assert data.inputs[:3].tolist() == [[1, 0, 1], [0, 1, 0], [1, 1, 0]]

    @pytest.mark.parametrize("cells", [["1", "2", "3", "1,2", "1,3", "2,3"], ["1", "2", "1,2", "1,2,3", "3"]])
    def test_numbered_answers_are_no_decimals(self, load, cells):
        data = load("asked;dose;y\n" + "".join(f"{cell};0,5;a\n{cell};1,25;b\n" for cell in cells * 2), keep="dose")
        assert (names(data), data.inputs[1, 3]) == (["asked=1", "asked=2", "asked=3", "dose"], 1.25)

    @pytest.mark.parametrize("name", ["ticks.csv", "several-answers.csv", "gap-code.csv"])
    @pytest.mark.filterwarnings("ignore::nldacli.DataWarning")
    def test_a_frame_is_read_as_its_file(self, name):
        from nldacli import FisherDiscriminant

        table, expected = pd.read_csv(CASES / name), read(name).inputs
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        for given in [X, X.to_numpy()] if name == "gap-code.csv" else [X]:
            assert_array_equal(FisherDiscriminant().fit(given, y)._inputs(given), expected)

    def test_the_onnx_graph_takes_the_raw_columns(self, write):
        onnxruntime = pytest.importorskip("onnxruntime")
        from nldacli.explain.onnx.export import export_model

        table = pd.read_csv(CASES / "several-answers.csv", keep_default_na=False)
        table["box"] = np.where(table.index % 3 == 0, "x", "")
        table.loc[::7, "age"], table.loc[::11, "age"], table.loc[::13, "age"] = -999, np.nan, 55
        keys = {"target": "stroke", "recode": {"region": {"MA": "Málaga"}}, "missing": {"age": "55"}}
        model = trained(read(write(table.to_csv(index=False)), **keys), write)
        table.loc[1:2, ["history", "age", "region", "box"]] = [["gout,Smoking", 9999, "MA", "1"], ["Gouty", 3, "", "z"]]
        table.loc[3, "history"] = "Gout;Smoking"
        session = onnxruntime.InferenceSession(export_model(model).content)
        feed = {name: table[name].to_numpy(float if name == "age" else object) for name in table if name != "stroke"}
        expected = model.predictor.predict(new_inputs(write(table.to_csv(index=False)), model)).probabilities
        assert_allclose(session.run(["probabilities"], feed)[0], expected, atol=1e-9)


class TestGaps:
    @pytest.mark.parametrize(
        ("name", "column", "code"), [("gap-code.csv", "x1", -999), ("zero-for-unmeasured.csv", "glucose", 0)]
    )
    def test_a_code_is_a_gap_that_the_model_remembers(self, write, name, column, code):
        table, data = pd.read_csv(CASES / name), read(name)
        expected = table.replace({column: {code: np.nan}}).to_numpy()[:, :-1]
        assert_array_equal(data.inputs, expected)
        assert_array_equal(new_inputs(name, trained(data, write)), expected)
        assert f"data.numeric={column}" in data.notices[-1]
        for keys in ({"numeric": column}, {"gap_codes": False}):
            assert_array_equal(read(name, **keys).inputs, table.to_numpy()[:, :-1])
        declared = read(name, gap_codes=False, missing={column: str(code)})
        assert_array_equal(declared.target, table.iloc[:, -1])
        assert_array_equal(new_inputs(name, declared), expected)

    def test_kinds_of_gap_are_told_apart(self):
        numbers = np.r_[MEASURED, [np.nan, -999, 998, 999] * 5][:, None]
        inputs, columns, _ = find_gap_codes(numbers, [Column("x")])
        assert [column.name for column in columns] == ["x", "x=-999", "x=998", "x=999"]
        assert np.isnan(inputs[200:, 0]).all()
        assert_array_equal(inputs[200:204, 1:], np.eye(4)[:, 1:])
        assert_array_equal(without_gap_codes(numbers[:, [0] * 4], columns), inputs)

    @pytest.mark.parametrize(
        "values",
        [
            RNG.poisson(2, 300),
            RNG.integers(-1, 12, 300),
            RNG.integers(1, 10, 300),
            np.r_[np.zeros(100), RNG.lognormal(3, 1, 200)],
            RNG.normal(0, 1, 300).clip(-1, 1),
            RNG.integers(18, 100, 900),
        ],
    )
    def test_ordinary_columns_have_no_code(self, values):
        assert find_gap_codes(values[:, None].astype(float), [Column("x")])[2] == []

    def test_a_code_that_training_lacked_is_a_gap_too(self, clean, write):
        new = write("age,smoker,diabetes,region\n-999,1,0,Cádiz\n99,1,0,Cádiz\n")
        assert_array_equal(new_inputs(new, clean)[:, 0], [np.nan, 99])

    def test_a_code_in_a_quantity_leaves_the_row_out(self, load, write):
        text = "x,y\n" + "".join(f"{row}.5,{value}\n" for row, value in enumerate([*MEASURED, -999, -999]))
        data = load(text)
        assert_array_equal(data.target[:, 0], MEASURED)
        assert load_labelled(write("x,y\n1,-999\n2,100\n", "new.csv"), data).target.tolist() == [[100]]
        assert len(load(text, gap_codes=False).target) == 202

    def test_na_in_the_target_is_a_gap_among_numbers(self, clean, load):
        data = read("target-na.csv")
        assert data.classes == ("0", "1")
        assert_array_equal(data.target, clean.target[data.row_numbers - 1])
        assert len(load_labelled(CASES / "target-na.csv", clean).target) == len(data.target) < 300
        assert load("x,y\n" + "1.5,TRUE\n2.5,NA\n3.5,FALSE\n" * 2).classes == ("FALSE", "TRUE")
        assert load("x,y\n" + "1.5,EU\n2.5,NA\n3.5,AS\n" * 2).classes == ("AS", "EU", "NA")


class TestCounts:
    def test_counts_give_the_expanded_table(self, write):
        flags, data = read("flags.csv"), read("counts.csv", count="n")

        def rows(data):
            return sorted(np.column_stack([data.inputs, data.target]).tolist())

        assert (rows(data), data.columns, data.cases.units) == (rows(flags), flags.columns, None)
        assert rows(load_labelled(CASES / "counts.csv", data)) == rows(load_labelled(CASES / "flags.csv", data))

    def test_a_count_of_zero_adds_no_level_or_class_and_a_total_is_no_case(self, load):
        data = load("kind,y,n\nu,a,2\nv,b,3\nw,c,0\nu,b,1\nTotal,,6\n", count="n")
        assert (data.columns[0].categories, data.classes) == (("u", "v"), ("a", "b"))
        assert data.row_numbers.tolist() == [1, 1, 2, 2, 2, 4]

    @pytest.mark.parametrize(
        ("count", "message"), [("1.5", "whole"), ("-1", "whole"), ("", "whole"), ("1e12", "limit")]
    )
    def test_bad_counts_are_refused(self, load, count, message):
        with pytest.raises(InputError, match=message):
            load(f"x,y,n\n1,a,2\n2,b,{count}\n", count="n")

    def test_whole_weights_on_distinct_rows_ask_what_is_meant(self):
        with pytest.raises(InputError, match=r"data\.count=n.*data\.sampling_weights=true"):
            read("counts.csv", weight="n")
        assert read("counts.csv", weight="n", sampling_weights=True).weights.sum() == 1000
