import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read, write
from scipy import stats

from nldacli.report.latex import as_latex
from nldacli.report.tables.differences import corrected_t_test
from nldacli.report.tables.published import verdict
from nldacli.report.tables.sheets import Sheet

MODELS = "models: [{name: linear, kind: fisher}, {name: net, hidden: [3], penalty: 0, epochs: 20}]\n"
LABELS = ["dose [mg]", "[/x]", ":smile:", "$a_b$", "<b>", "=1+1"]


def test_a_report_repeats_what_training_printed(nlda):
    printed = nlda("train", write("s.yaml", "data: iris\n" + MODELS)).stdout
    assert nlda("report").stdout == printed


def test_the_corrected_t_test_widens_scipys_by_the_overlap():
    differences = np.random.default_rng(0).normal(0.01, 0.02, 10)
    plain = stats.ttest_1samp(differences, 0).statistic
    assert corrected_t_test(list(differences), 1 / 4) == pytest.approx(2 * stats.t.sf(plain / np.sqrt(1 + 10 / 4), 9))


def test_several_folders_are_compared_where_they_share_splits(nlda):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        nlda("train", write(f"{name}.yaml", f"data: iris\nevaluation: {{seed: {seed}}}\nmodels: [{{kind: fisher}}]"))
    differences = nlda("report").stdout.partition("Difference from a/fisher")[2]
    assert re.search(r"b/fisher +\+0.00 +\+0.00 ", differences)
    assert "c/fisher" not in differences


@pytest.mark.for_print
def test_the_page_needs_no_other_file_and_its_parts_are_saved(nlda):
    nlda("train", write("s.yaml", "data: iris\nhistory: {accuracy: true, every: auto}\n" + MODELS))
    nlda("report", "--html", "page.html")
    sources = re.findall(r'(?:src|href)="(.{1,10})', Path("page.html").read_text("utf-8"))
    assert sum(source == "data:image" for source in sources) == 5
    assert all(source.startswith(("data:", "#")) for source in sources)
    for name in ("learning", "learning-accuracy", "axes", "curves", "calibration"):
        assert Path(f"page-files/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert Path(f"page-files/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert r"$\pm$" in Path("page-files/tables/spread.tex").read_text("utf-8")


def test_labels_stay_text_everywhere(nlda):
    x = np.random.default_rng(0).normal(size=(60, 2)) + np.arange(60)[:, None] % 6
    pd.DataFrame(x, columns=["$x^$", "\x1b[31m"]).assign(state=LABELS * 10).to_csv("t.csv", index=False)
    result = nlda("train", write("s.yaml", "data: t.csv\nmodels: [{kind: fisher}]"))
    assert all(label in result.stdout for label in LABELS)
    assert "\x1b" not in result.output
    assert "'=1+1" in set(read("results/s", "confusion").actual)
    assert not re.search("(^|,)=", nlda("predict", "results/s/models/fisher.npz", "t.csv").stdout, re.MULTILINE)
    nlda("report", "--html", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert r"\$a\_b\$" in Path("page-files/tables/confusion-fisher.tex").read_text("utf-8")


@pytest.mark.parametrize(
    ("published", "sd", "measured", "is_share", "better", "expected"),
    [
        (2.0, 0.1, 2.2, False, "lower", "matches"),
        (2.0, 0.1, 2.21, False, "lower", "worse"),
        (2.0, 0.001, 2.02, False, "lower", "matches"),
        (2.0, np.nan, 1.97, False, "lower", "better"),
        (0.5, 0.001, 0.49, True, "higher", "matches"),
        (0.5, 0.001, 0.52, True, "higher", "better"),
        (4.0, np.nan, 3.0, False, "neither", "worse"),
    ],
)
def test_verdicts(published, sd, measured, is_share, better, expected):
    assert verdict(published, sd, measured, is_share, better) == expected


def test_a_comparison_has_a_row_for_every_published_figure(nlda):
    nlda("train", write("s.yaml", "data: thyroid\nevaluation: {repeats: 1}\nmodels: [{kind: fisher}]"))
    figures = (
        "data,model,metric,published,if_worse,if_not_run\nthyroid,fisher,accuracy,0.99,Linear.,\nx,net,mse,1,,Get x.\n"
    )
    nlda("report", "results/s", "--published", write("p.csv", figures))
    comparison = read("results/s", "comparison")
    assert list(comparison.verdict) == ["worse", "not-run"]
    assert list(comparison.note) == ["thyroid-redrawn stands in for thyroid. Linear.", "Get x."]
    assert comparison.measured[0] == pytest.approx(read("results/s", "runs").accuracy[0])


def test_a_published_figure_can_be_held_against_the_median_of_some_rows(nlda):
    nlda("train", write("s.yaml", "data: pima-768\nevaluation: {repeats: 2}\nmodels: [{kind: fisher}]"))
    figures = "model,metric,published,where,average\nfisher,log_loss,1,repeat=1,median\n"
    nlda("report", "results/s", "--published", write("p.csv", figures))
    expected = read("results/s", "runs").log_loss[5:].median()
    assert read("results/s", "comparison").measured[0] == pytest.approx(expected)


def test_published_figures_are_read_as_any_table_is_and_a_misspelt_metric_is_refused(nlda):
    nlda("train", write("s.yaml", "data: iris\nmodels: [{kind: fisher}]"))
    nlda("report", "--published", write("p.csv", "model; metric; published\r\n\r\nfisher; accuracy; 0,98\r\n"))
    assert read("results", "comparison").loc[0, ["published", "verdict"]].tolist() == [0.98, "matches"]
    misspelt = write("p.csv", "model,metric,published\nfisher,acuracy,0.98\n")
    assert "Did you mean 'accuracy'?" in nlda("report", "--published", misspelt, status=2).stderr


def test_a_missing_or_newer_folder_is_refused(nlda):
    assert "no results" in nlda("report", status=2).stderr
    nlda("train", write("s.yaml", "data: iris\nmodels: [{kind: fisher}]"))
    manifest = Path("results/s/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "newer format" in nlda("report", status=2).stderr


def test_latex_spells_the_signs_that_pdflatex_lacks():
    labels = ["TNF-α ≥ 3", "CO₂", "a--b", "'ill'", "-0.5", "e\u0301"]
    text = as_latex(Sheet("s", "", ["Name"], [[label] for label in labels]))
    spelt = [r"TNF-$\alpha$ $\geq$ 3", "CO$_2$", "a-{}-b", "`ill'", "$-$0.5", "é"]
    assert text.partition("\\midrule\n")[2].split(" \\\\\n")[:-1] == spelt
    assert "fontenc" in text and "fontenc" not in as_latex(Sheet("s", "", ["Name"], [["α"]]))


def test_a_latex_table_that_is_too_large_for_a_page_is_continued_and_loses_no_cell():
    rows = [[f"r{row}", *(f"{row}.{column} (0.100–0.900)" for column in range(12))] for row in range(30)]
    text = as_latex(Sheet("s", "Title", ["Name", *"abcdefghijkl"], rows))
    tables = text.split(r"\begin{table}")[1:]
    assert len(tables) == 4 and text.count("Title, continued.") == 3
    assert all(table.count(r"\\") <= 41 and "\nName & " in table for table in tables)
    assert sorted(re.findall(r" (\d+\.\d+) ", text)) == sorted(cell.split()[0] for row in rows for cell in row[1:])
