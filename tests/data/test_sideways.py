"""Tables with a sample in each column, and tables of labels."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nldacli.data.loading import load_dataset
from nldacli.data.new_rows import load_labelled, load_new_rows
from nldacli.data.source import DataSource
from nldacli.errors import InputError

SAMPLES = [f"GSM{number}" for number in range(100, 112)]
GENES = pd.DataFrame(
    np.random.default_rng(0).normal(size=(30, 12)).round(2), [*(f"g{n}" for n in range(29)), "MAX"], SAMPLES
)
TISSUES = pd.Series(["tumour", "normal"] * 6, SAMPLES, name="tissue").rename_axis("sample")
TISSUE_ROW = TISSUES.to_frame().T.rename_axis(columns=None)


def read(path, **keys):
    return load_dataset(DataSource(path=path, **keys))


def assert_upright(data):
    assert_array_equal(data.inputs, GENES.T)
    assert [column.name for column in data.columns] == list(GENES.index)
    assert [data.classes[label] for label in data.target] == list(TISSUES)
    assert data.ids.tolist() == SAMPLES


def series_matrix():
    def line(name, cells):
        return "\t".join([name, *(f'"{cell}"' for cell in cells)]) + "\n"

    about = line("!Series_title", ["A study"]) + "\n" + line("!Sample_title", SAMPLES)
    about += line("!Sample_characteristics_ch1", [f"tissue: {tissue}" for tissue in TISSUES])
    about += line("!Sample_characteristics_ch1", [f"stage: {int(tissue == 'tumour')}" for tissue in TISSUES])
    table = GENES.to_csv(sep="\t", index_label="ID_REF", quoting=2)
    return f"{about}!series_matrix_table_begin\n{table}!series_matrix_table_end\n"


SAVINGS = {
    "plain": GENES.to_csv(index_label="ID_REF"),
    "pandas": GENES.to_csv(),
    "R": GENES.to_csv(sep=" ", index_label=False),
    "decimal commas": GENES.to_csv(sep=";", decimal=","),
    "GCT": "#1.2\n30\t12\n" + GENES.assign(Description="a kinase")[["Description", *SAMPLES]].to_csv(sep="\t"),
    "GCT of na": "#1.2\n30\t12\n" + GENES.assign(Description="na")[["Description", *SAMPLES]].to_csv(sep="\t"),
    "cBioPortal": GENES.assign(Entrez_Gene_Id=range(30))[["Entrez_Gene_Id", *SAMPLES]].to_csv(sep="\t"),
    "GEO": series_matrix(),
    "HTSeq": pd.concat([GENES, GENES[:2].set_axis(["__no_feature", "__ambiguous"])]).to_csv(sep="\t"),
    "STAR": pd.concat([GENES[:2].set_axis(["N_unmapped", "N_noFeature"]), GENES]).to_csv(sep="\t"),
}


@pytest.fixture(params=[None, 600], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr("nldacli.data.readers.text.BLOCK_BYTES", request.param)
        monkeypatch.setattr("nldacli.data.readers.text.FEWEST_LINES", 6)


@pytest.fixture
def labels(write):
    return write(TISSUES[::-1].to_csv(), "labels.csv")


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_sideways_table_is_the_upright_one_or_is_noticed(load, labels, blocks, saving):
    assert_upright(load(SAVINGS[saving], transpose=True, labels=labels))
    for keys in ({}, {"labels": labels}, {"target": "tissue"}):
        with pytest.raises(InputError, match=r"data\.transpose"):
            load(SAVINGS[saving], **keys)


def test_workbooks_and_parquet_are_turned_too(tmp_path, labels):
    GENES.to_excel(tmp_path / "t.xlsx")
    GENES.to_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        assert_upright(read(tmp_path / name, transpose=True, labels=labels))


def test_the_target_may_be_a_row_or_a_characteristic(load, blocks):
    assert_upright(load(pd.concat([GENES, TISSUE_ROW]).to_csv(), transpose=True))
    assert_upright(load(pd.concat([TISSUE_ROW, GENES]).to_csv(index_label=False), transpose=True, target="tissue"))
    assert_upright(load(gzip.compress(series_matrix().encode()), "t.txt.gz", transpose=True, target="tissue"))
    for saving in ("plain", "GEO"):
        with pytest.raises(InputError, match=r"'MAX', seems to be an input.*data\.labels"):
            load(SAVINGS[saving], transpose=True)


def test_the_samples_may_have_no_names(load):
    text = pd.concat([GENES, TISSUE_ROW]).to_csv(header=False)
    assert_array_equal(load(text, transpose=True, header=False).inputs, GENES.T)
    with pytest.raises(InputError, match=r"data\.header"):
        load(text, transpose=True)


def test_an_upright_table_is_not_taken_for_a_sideways_one(load):
    named = GENES.set_axis([*(f"x{n}" for n in range(11)), "y"], axis=1)
    assert load(named.to_csv(index_label="id")).target_names == ("y",)
    assert load(GENES.to_csv(), target="GSM111").target_names == ("GSM111",)
    assert load(GENES.to_csv(), transpose=False).target_names == ("GSM111",)


@pytest.mark.parametrize("transpose", [True, None])
def test_samples_missing_on_either_side_are_listed(load, write, labels, blocks, transpose):
    text = (GENES if transpose else GENES.T).to_csv()
    assert_upright(load(text, transpose=transpose, labels=labels))
    others = write(TISSUES.rename({"GSM111": "GSM7"}).to_csv(), "others.csv")
    with pytest.raises(InputError, match=r"others.csv lacks 1 sample: 'GSM111'. table.csv lacks 1 sample: 'GSM7'"):
        load(text, transpose=transpose, labels=others)
    with pytest.raises(InputError, match="more than one row for 'GSM100'"):
        load(text, transpose=transpose, labels=write(TISSUES.to_csv() + "GSM100,normal\n", "twice.csv"))


def test_labels_may_hold_more_columns_and_serve_a_test_file(load, write):
    frame = pd.DataFrame({"patient": np.arange(12) // 2, "accession": SAMPLES, "tissue": TISSUES.to_numpy()})
    keys = {"transpose": True, "labels": write(frame.to_csv(index=False), "labels.csv"), "group": "patient"}
    data = load(GENES.iloc[:, :8].to_csv(), test_path=write(GENES.iloc[:, 8:].to_csv(), "test.csv"), **keys)
    assert_upright(data)
    assert (data.id_name, data.test_start, len(set(data.cases.groups))) == ("accession", 8, 6)
    with pytest.raises(InputError, match="lacks 1 sample: 'GSM111'"):
        load(GENES.iloc[:, :8].to_csv(), test_path=write(GENES.iloc[:, 8:11].to_csv(), "test.csv"), **keys)


def test_a_new_table_may_stand_either_way(load, write, labels):
    model = load(SAVINGS["plain"], transpose=True, labels=labels)
    sideways, upright = write(GENES[::-1].to_csv(), "new.csv"), write(GENES.T.to_csv(index_label="sample"), "up.csv")
    given = DataSource(path=sideways, transpose=True)
    for rows in (load_new_rows(sideways, model, given), load_new_rows(upright, model)):
        assert_array_equal(rows.inputs, GENES.T)
        assert rows.texts["sample"].tolist() == SAMPLES
    assert_upright(load_labelled(sideways, model, DataSource(path=sideways, transpose=True, labels=labels)))
    with pytest.raises(InputError, match="looks sideways"):
        load_new_rows(sideways, model)


def test_a_matrix_of_oddly_named_samples_looks_sideways(write):
    lines = GENES.set_axis([letter * 3 for letter in "ABCDEFGHIJKL"], axis=1)
    with pytest.raises(InputError, match="looks sideways"):
        read(write(lines.to_csv()))


@pytest.mark.parametrize("name", ["sample", "patient"])
def test_the_row_numbers_of_two_files_do_not_pair_their_rows(write, name):
    table = write(GENES.T.reset_index(names="sample").to_csv())
    assert_upright(read(table, labels=write(TISSUES[::-1].rename_axis(name).reset_index().to_csv(), "labels.csv")))


def test_row_numbers_are_not_taken_for_numbered_samples(write):
    labels = write(TISSUES.set_axis(range(12))[::-1].rename_axis("sample").reset_index().to_csv(), "labels.csv")
    data = read(write(GENES.set_axis(range(12), axis=1).to_csv()), labels=labels, transpose=True)
    assert [data.classes[label] for label in data.target] == list(TISSUES)


@pytest.mark.parametrize(("mark", "own_mark"), [".,", ",."])
def test_labels_have_their_own_decimal_mark(write, mark, own_mark):
    about = pd.DataFrame({"bmi": GENES.iloc[0] + 25.0, "tissue": TISSUES}).round(1)
    labels = write(about.to_csv(sep="\t", decimal=own_mark), "labels.csv")
    data = read(write(GENES.to_csv(sep=";", decimal=mark)), labels=labels, transpose=True)
    assert_array_equal(data.inputs, GENES.T.assign(bmi=about.bmi))


def test_comments_that_describe_the_columns_are_skipped(write):
    labels = "#Sample,Tissue\n#Its name,Its kind\n#STRING,STRING\n#1,1\n" + TISSUES.to_csv()
    assert_upright(read(write(GENES.to_csv()), labels=write(labels, "labels.csv"), transpose=True))
